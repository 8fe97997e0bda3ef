//! Copies one Secret into namespaces of many clusters. `credentials::copier` does the copying; here are the
//! SecretExport kind, who may write one, and which copies it asks for.

mod access;
mod admission;
mod connect;
mod controller;
mod copy;
#[cfg(test)]
mod crd_tests;
mod export;
pub mod integration;
mod reconcile;
mod state;
mod status;
