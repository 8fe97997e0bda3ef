//! The table of integrations, and a folder for each.

pub mod argocd;
pub mod azure;
pub mod fleet;
pub mod ocm;
pub mod project_secrets;
