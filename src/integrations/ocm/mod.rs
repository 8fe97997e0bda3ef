//! Open Cluster Management: vets and approves an agent's CSR, and accepts its ManagedCluster.
//!
//! A CSR passes through these files, in this order:
//!
//! 1. `admission` stamps or refuses it as it is created, as `cluster_admission` does its ManagedCluster.
//! 2. `listeners` queues a `job` once it is stored, and `controller` hands that to `reconcile`.
//! 3. `judge` runs `vetting`, gathers the facts and runs the pure `decision`, for webhooks and controller alike.
//! 4. `reconcile` writes the `claim` and approves it, or `operators` follows an approval by hand.
//!
//! A name has one holder. `recorder` keeps its `memory` of agents, and `access` says which of them has its rights.
//! `binding_admission` and `sweep` give each binding the `subjects` for that, and `revocation` checks the result.
//! `add_on_admission` and `member_updates` limit what a joined agent can ask for.
//!
//! `state` has the caches that they share. `standalone` and `renewal` run only on a hub without OCM's controller.
//! `protocol` serves the commands and the API, through `inbox`, `accept`, `deny`, `members`, `memberships`,
//! `clusteradm` and `trial`. `invitations` tells the controller of JoinInvitations what is particular to OCM.

mod accept;
mod access;
mod add_on_admission;
mod admission;
mod binding_admission;
mod certificate;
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
mod labels;
mod listeners;
mod member_updates;
mod members;
mod memberships;
mod memory;
mod operators;
mod principal;
mod protocol;
mod reconcile;
mod recorder;
mod renewal;
pub mod restarts;
mod revocation;
mod rights;
#[cfg(feature = "sandbox")]
pub mod sandbox;
mod standalone;
mod state;
mod subjects;
mod sweep;
mod target;
mod trial;
mod trim;
mod uninstall;
pub mod vetting;
pub mod view;
