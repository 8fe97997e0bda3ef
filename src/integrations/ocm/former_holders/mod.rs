//! Keeps a cluster's rights from the agents that held its name before.
//!
//! `known_agents` derives which agents have had a name, and `recorder` stores them in its ClusterRecord. `access` says
//! which of them has the rights, and `subjects` what a binding may therefore name. `sweep` rewrites the stored
//! bindings, and `revocation` asks the API server whether that worked.

pub mod access;
pub mod known_agents;
pub mod principal;
pub mod recorder;
pub mod revocation;
pub mod subjects;
pub mod sweep;
