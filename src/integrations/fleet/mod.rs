//! Rancher Fleet: decides on ClusterRegistrations, writes their grants and takes them back.
//!
//! A registration passes through these files, in this order:
//!
//! 1. `admission` stamps or refuses it as it is created, and `update_admission` signs an operator's decision on it.
//! 2. `listeners` queues a `job` once it is stored, and `controller` hands that to `reconcile`.
//! 3. `judge` gathers the `callers` and `facts` and runs the pure `decision`, for webhooks and controller alike.
//! 4. `grant` writes its `objects`, or `held` looks after it while it waits. `sharing` adds its agent to a `shard`, and
//!    `readers` its credential to a `reader_role`.
//! 5. `revoke` takes the objects back when it is deleted, and `sweep` finds what that missed. `revocation` does all
//!    of that for a Cluster that an operator has revoked, and checks it.
//!
//! `accounts` and `witnesses` notice when an agent's credential has died.
//! `state` has the caches that they share. `standalone` and `tokens` run only on a hub without Fleet's controller.
//! `protocol` serves the commands and the API, through `inbox`, `target`, `members`, `memberships`, `helm` and `trial`.
//! `invitations` tells the controller of JoinInvitations what is particular to Fleet.

mod accounts;
mod admission;
mod agent;
mod callers;
mod checks;
mod cluster_admission;
mod controller;
mod credentials;
pub mod decision;
mod error;
mod facts;
mod flags;
mod footprint;
mod grant;
mod held;
mod helm;
mod inbox;
mod indexes;
pub mod install;
pub mod integration;
mod invitations;
mod issuance;
mod job;
mod judge;
mod listeners;
mod members;
mod memberships;
pub mod names;
pub mod namespaces;
mod objects;
mod protocol;
mod reader_role;
mod readers;
mod reconcile;
pub mod registration;
mod revocation;
mod revoke;
#[cfg(feature = "sandbox")]
pub mod sandbox;
mod settings;
mod shard;
mod sharing;
mod standalone;
mod state;
mod sweep;
mod target;
mod tokens;
mod trial;
mod trim;
mod uninstall;
mod unshare;
mod update_admission;
mod witnesses;

pub use agent::AGENT_PATIENCE;
pub use settings::DEFAULT_SYSTEM_NAMESPACE;
