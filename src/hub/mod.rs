//! Reading from, writing to and being called by an API server, with no knowledge of any integration.

pub mod access;
pub mod body;
pub mod budget;
pub mod cache;
mod client;
pub mod clock;
pub mod credential;
mod edit;
pub mod events;
pub mod hash;
pub mod kubeconfig;
pub mod leader;
pub mod metrics;
pub mod owned;
pub mod queue;
pub mod review;
pub mod rounds;
pub mod text;
pub mod throttle;
mod transport;
mod watch;

pub use client::{Error, Hub, Scope, answered, decode};
pub use edit::Edit;

/// The name of hubgate's ServiceAccount, Service, Deployment, Secret, Lease and webhook configurations.
pub const NAME: &str = "hubgate";
pub const NAMESPACE: &str = "hubgate-system";
pub const USERNAME: &str = "system:serviceaccount:hubgate-system:hubgate";
/// Starts every label and annotation that belongs to hubgate.
pub const KEY_PREFIX: &str = "hubgate.dev/";
/// With the value [`NAME`], marks the objects that hubgate made.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
