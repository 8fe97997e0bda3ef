//! Calls to one API server, and the kubeconfigs that lead to it.

pub mod access;
pub(crate) mod api;
mod edit;
mod error;
pub mod kubeconfig;
pub mod owned;
mod transport;

pub use api::{Client, Scope, decode};
pub use edit::Edit;
pub use error::{Error, ErrorKind};
