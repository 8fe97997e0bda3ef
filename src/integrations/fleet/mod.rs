//! Rancher Fleet: decides on ClusterRegistrations, writes their grants and takes them back.

mod accounts;
mod admission;
mod agent;
mod cluster_admission;
mod controller;
mod credentials;
pub mod decision;
mod enforcement;
mod facts;
mod footprint;
mod grant;
mod indexes;
pub mod install;
mod job;
pub mod names;
pub mod namespaces;
mod objects;
pub mod registration;
mod revoke;
mod settings;
mod standalone;
mod state;
mod sweep;
mod tokens;
mod trim;

pub use agent::{ABANDONED_AFTER, AGENT_PATIENCE, TO_REGISTER_AGAIN};
pub use revoke::carries_a_grant;
pub use settings::{DEFAULT_SYSTEM_NAMESPACE, Settings};
pub use state::Fleet;
