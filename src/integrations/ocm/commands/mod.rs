//! OCM's part of the commands. It runs in the CLI, with the operator's client and none of the server's caches.

pub mod accept;
pub mod choice;
pub mod clusteradm;
pub mod deny;
pub mod doctor;
pub mod inbox;
pub mod members;
pub mod memberships;
pub mod target;
pub mod uninstall;
