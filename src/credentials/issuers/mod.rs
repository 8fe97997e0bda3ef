//! Whoever makes a cluster's tokens: the member's own API server, or Rancher.

mod account;
mod bindings;
mod issuer;
mod ocm;
mod rancher;
mod routes;

pub use issuer::Issuer;
pub use ocm::access_warning;
pub use routes::Issuers;
