//! Open Cluster Management: vets and approves an agent's CSR, and accepts its ManagedCluster.

mod admission;
mod checks;
pub mod choice;
mod cluster_admission;
mod controller;
pub mod credentials;
pub mod decision;
mod edits;
pub mod identity;
mod indexes;
pub mod install;
pub mod integration;
mod job;
mod judge;
pub mod restarts;
mod rights;
#[cfg(feature = "sandbox")]
pub mod sandbox;
mod standalone;
mod state;
mod trim;
pub mod vetting;
pub mod view;

pub use edits::{accepting, conclude};
pub use identity::agent_csrs;
pub use state::Ocm;
