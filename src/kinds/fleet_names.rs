//! How Fleet shortens and hashes names, and so which namespace a Cluster has. Lengths count bytes.

use super::fleet::{CLUSTER, CLUSTER_NAMESPACE};
use super::key::Key;
use super::meta::Meta;
use super::syntax;
use crate::hash::sha256;

/// Fleet hashes no more of a clientID than this, so longer ones would collide.
pub const HASHED_BYTES: usize = 100;

/// Joins `parts` with dashes, and shortens the result to 63 bytes with a hash.
pub fn safe(parts: &[&str]) -> String {
    let joined = parts.join("-");
    let bytes = joined.as_bytes();
    if bytes.len() <= 63 {
        return joined;
    }
    let kept = if syntax::is_lower_alphanumeric(&bytes[56]) { 57 } else { 56 };
    format!("{}-{}", String::from_utf8_lossy(&bytes[..kept]), &sha256(bytes)[..62 - kept])
}

pub fn key_hash(text: &str) -> String {
    sha256(&text.as_bytes()[..text.len().min(HASHED_BYTES)])[..12].into()
}

/// Whether a Cluster has the kind of name that is derived from a clientID, as it is for one that a registration made.
pub fn is_derived(cluster: &str) -> bool {
    cluster
        .strip_prefix("cluster-")
        .is_some_and(|hash| hash.len() == 12 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

pub fn cluster_namespace(workspace: &str, cluster: &str) -> String {
    safe(&["cluster", workspace, cluster, &key_hash(&format!("{workspace}::{cluster}"))])
}

/// The Cluster that a namespace was made for.
pub fn cluster_of(namespace: &Meta) -> Option<Key> {
    let cluster = Key::new(namespace.annotation(CLUSTER_NAMESPACE)?, namespace.annotation(CLUSTER)?);
    (cluster_namespace(&cluster.namespace, &cluster.name) == namespace.name).then_some(cluster)
}
