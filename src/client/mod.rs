//! Calls to one API server, and the kubeconfigs that lead to it.

pub mod access;
pub(crate) mod api;
mod edit;
pub mod kubeconfig;
pub mod owned;
mod transport;

pub use api::{Client, Error, Scope, answered, decode};
pub use edit::Edit;
