//! The names that hubgate goes by on a hub.

/// The name of hubgate's ServiceAccount, Service, Deployment, Secret, Lease and webhook configurations.
pub const NAME: &str = "hubgate";
pub const NAMESPACE: &str = "hubgate-system";
pub const USERNAME: &str = "system:serviceaccount:hubgate-system:hubgate";
/// Starts every label and annotation that belongs to hubgate.
pub const KEY_PREFIX: &str = "hubgate.dev/";
/// With the value [`NAME`], marks the objects that hubgate made.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
