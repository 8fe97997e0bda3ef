//! Derives each Azure cluster's Secret for Azure Service Operator from its identity, as CAPZ's controller would.
//!
//! An *owner* is the AzureCluster or AzureManagedControlPlane that names the identity and owns the Secret.

mod admission;
mod cached;
mod controller;
pub mod integration;
mod reconcile;
mod secret;
mod state;
