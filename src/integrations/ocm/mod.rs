//! Open Cluster Management: vets and approves an agent's CSR, and accepts its ManagedCluster.
//!
//! A CSR passes through these folders, in this order:
//!
//! 1. `webhooks` stamps or refuses the CSR and its ManagedCluster as they are created.
//! 2. `controller` queues a `job` once the CSR is stored, and the leader judges it again.
//! 3. `facts` reads the `caches` or the API server and runs the pure `decision`, for webhooks and controller alike.
//! 4. `grant` records the holder on the ManagedCluster, approves the CSR, and beside OCM gives a new cluster its rights.
//!
//! `former_holders` keeps a name's rights from the agents that had it before. `standalone` runs only on a hub without
//! OCM's controller. `invitations` tells the controller of JoinInvitations what is particular to OCM.
//!
//! Operators are served by `commands` in the CLI, through `protocol`, and by `api` in the server. Both show what `view`
//! makes of the stored objects. `integration` starts the server's parts, and `install` lists their webhooks and rights.

mod api;
mod caches;
mod certificate;
mod commands;
mod controller;
pub mod decision;
mod facts;
mod former_holders;
mod grant;
mod hub_address;
pub mod identity;
mod install;
pub mod integration;
mod invitations;
mod job;
mod members;
mod protocol;
#[cfg(feature = "sandbox")]
pub mod sandbox;
mod standalone;
pub mod view;
mod webhooks;
