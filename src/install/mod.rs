//! Renders the install from the table of integrations. `make manifests` writes it to `manifests/` and the chart.

pub mod chart;
#[cfg(test)]
mod crd_tests;
mod documents;
mod files;
mod roles;
mod webhooks;

pub use files::{DEFAULT_IMAGE, Install, Outside};
pub use roles::own_rules;
pub use webhooks::FLAGS;
