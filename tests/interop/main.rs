//! Joins and deliveries with other projects' own programs. `make interop` runs them; CONTRIBUTING says what they need.

mod argocd;
mod cluster_api;
mod consumers;
mod fleet;
mod gitops;
mod ocm;
mod parcels;
mod peers;
#[allow(dead_code, unused_imports, reason = "the other suite uses the rest")]
#[path = "../hub/support/mod.rs"]
mod support;
#[path = "../upstream/mod.rs"]
mod upstream;
