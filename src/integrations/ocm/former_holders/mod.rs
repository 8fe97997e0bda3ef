//! Keeps a cluster's rights from the agents that held its name before.
//!
//! `known_agents` derives which agents have had a name, and `recorder` stores them in its ClusterRecord. `access` says
//! which of them has the rights, `subjects` what a binding may therefore name, and `reader` runs both on the hub's
//! objects. `sweep` rewrites the stored bindings, and `revocation` asks the API server whether that worked.

pub mod access;
pub mod known_agents;
pub mod principal;
pub mod reader;
pub mod recorder;
mod revocation;
pub mod subjects;
pub mod sweep;
