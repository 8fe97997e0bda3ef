//! The names that hubgate goes by on a hub.

/// The name of hubgate's ServiceAccount, Service, Deployment, Secret, Lease and webhook configurations.
pub const NAME: &str = "hubgate";
pub const NAMESPACE: &str = "hubgate-system";
pub const USERNAME: &str = "system:serviceaccount:hubgate-system:hubgate";
/// The prefix of every label and annotation that belongs to hubgate.
pub const KEY_PREFIX: &str = "hubgate.dev/";
/// The label that, with the value [`NAME`], marks the objects that hubgate made.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The label, with the value [`NAME`], on all that `hubgate manifests` prints.
pub const APP_LABEL: &str = "app.kubernetes.io/name";
/// The group of the aggregated API, and its APIService.
pub const API_GROUP: &str = "ops.hubgate.dev";
pub const API_SERVICE: &str = "v1alpha1.ops.hubgate.dev";
/// The ConfigMap in `kube-system` by which the aggregated API tells that a request came through the API server.
pub const FRONT_PROXY_CONFIG_MAP: &str = "extension-apiserver-authentication";
/// The annotation with the verdict on a join request. It is all that `--observe` writes.
pub const GRANT: &str = "hubgate.dev/grant";
/// The annotation by which an operator has revoked a cluster. It ends both the cluster's rights and its exports.
pub const REVOKED: &str = "hubgate.dev/revoked";
/// The annotation with the labels that a cluster gave itself, by which no export picks it.
pub const ASSERTED_LABELS: &str = "hubgate.dev/asserted-labels";
/// The annotation that says of a Fleet Cluster that it has no labels from its agent but those in [`ASSERTED_LABELS`].
pub const LABELS_CHECKED: &str = "hubgate.dev/labels-checked";
/// The annotation that says who was admitted as a cluster.
pub const HOLDER: &str = "hubgate.dev/holder";
/// The label on the work by which an agent brings a SecretExport's copy to its cluster.
pub const PARCEL: &str = "hubgate.dev/parcel";
/// The key in hubgate's own Secret that seals are made with.
pub const SEAL_KEY: &str = "seal.key";
/// While that key is rotated, the Secret has first the next one, and then the former.
pub const NEXT_SEAL_KEY: &str = "seal.next";
pub const FORMER_SEAL_KEY: &str = "seal.former";
/// The image that the manifests use. A release is built with the name of the image that it publishes.
pub const DEFAULT_IMAGE: &str = match option_env!("HUBGATE_PUBLISHED_IMAGE") {
    Some(published) => published,
    None => concat!("hubgate:", env!("CARGO_PKG_VERSION")),
};
/// The name of the helper's objects on a member, and of the Bundle or ManifestWork that brings them.
pub const HELPER: &str = "hubgate-member";
