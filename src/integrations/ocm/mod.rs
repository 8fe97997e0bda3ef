//! Open Cluster Management: vets and approves an agent's CSR, and accepts its ManagedCluster.
//!
//! A CSR passes through these files, in this order:
//!
//! 1. `admission` stamps or refuses it as it is created, as `cluster_admission` does its ManagedCluster.
//! 2. `listeners` queues a `job` once it is stored, and `controller` hands that to `reconcile`.
//! 3. `judge` runs `vetting`, gathers the facts and runs the pure `decision`, for webhooks and controller alike.
//! 4. `reconcile` writes the `claim` and approves it, or `operators` follows an approval by hand.
//!
//! `state` has the caches that they share. `standalone` and `renewal` run only on a hub without OCM's controller.
//! `protocol` serves the commands and the API, through `inbox`, `accept`, `deny`, `members`, `memberships`,
//! `clusteradm` and `trial`. `invitations` tells the controller of JoinInvitations what is particular to OCM.

mod accept;
mod admission;
mod checks;
pub mod choice;
mod claim;
mod cluster_admission;
mod clusteradm;
mod controller;
pub mod credentials;
pub mod decision;
mod deny;
mod edits;
pub mod identity;
mod inbox;
mod indexes;
pub mod install;
pub mod integration;
mod invitations;
mod job;
mod judge;
mod listeners;
mod members;
mod memberships;
mod operators;
mod protocol;
mod reconcile;
mod renewal;
pub mod restarts;
mod rights;
#[cfg(feature = "sandbox")]
pub mod sandbox;
mod standalone;
mod state;
mod target;
mod trial;
mod trim;
pub mod vetting;
pub mod view;
