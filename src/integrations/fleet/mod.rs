//! Rancher Fleet: decides on ClusterRegistrations, writes their grants and takes them back.

mod accounts;
mod admission;
mod agent;
mod checks;
mod cluster_admission;
mod controller;
mod credentials;
pub mod decision;
mod enforcement;
mod facts;
mod flags;
mod footprint;
mod grant;
mod indexes;
pub mod install;
pub mod integration;
mod job;
pub mod names;
pub mod namespaces;
mod objects;
pub mod registration;
mod revoke;
#[cfg(feature = "sandbox")]
pub mod sandbox;
mod settings;
mod standalone;
mod state;
mod sweep;
mod tokens;
mod trim;
mod uninstall;

pub use agent::{ABANDONED_AFTER, AGENT_PATIENCE, TO_REGISTER_AGAIN};
pub use settings::DEFAULT_SYSTEM_NAMESPACE;
pub use state::Fleet;
