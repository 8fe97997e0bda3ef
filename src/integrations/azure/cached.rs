//! What is cached of owners, identities and Clusters.

use crate::credentials::trim;
use crate::kinds::azure::{AzureCluster, ControlPlane, Identity, IdentitySpec, OwnerSpec, Reference};
use crate::kinds::cluster_api::{self, Cluster};
use crate::kinds::{Kind, Meta};

/// A label that shares owners out among several controllers.
pub const WATCH_FILTER: &str = "cluster.x-k8s.io/watch-filter";
/// An annotation on an owner that some other system looks after.
pub const EXTERNALLY_MANAGED: &str = "cluster.x-k8s.io/managed-by";

pub fn azure_cluster(cluster: &mut AzureCluster) -> bool {
    owner(&mut cluster.metadata, &mut cluster.spec);
    true
}

pub fn control_plane(plane: &mut ControlPlane) -> bool {
    owner(&mut plane.metadata, &mut plane.spec);
    true
}

fn owner(meta: &mut Meta, spec: &mut OwnerSpec) {
    let cluster = meta.owner_references.iter().find(|owner| Cluster::RESOURCE.is_kind_of(owner)).cloned();
    trim::meta(meta, &[WATCH_FILTER], &[EXTERNALLY_MANAGED, cluster_api::PAUSED]);
    if let Some(mut cluster) = cluster {
        trim::text(&mut cluster.api_version);
        trim::text(&mut cluster.name);
        cluster.uid = String::new();
        meta.owner_references = vec![cluster];
    }
    trim::text(&mut spec.subscription_id);
    spec.identity_ref = spec.identity_ref.take().map(reference);
}

fn reference(mut reference: Reference) -> Reference {
    trim::text(&mut reference.namespace);
    trim::text(&mut reference.name);
    reference
}

/// A pass reads its identity live. The cache only tells whom a changed Secret concerns.
pub fn identity(identity: &mut Identity) -> bool {
    let client_secret = identity.spec.client_secret.take().map(reference);
    identity.spec = IdentitySpec { client_secret, ..IdentitySpec::default() };
    trim::without_labels(identity)
}

/// Only `spec.paused` is read.
pub fn cluster(cluster: &mut Cluster) -> bool {
    cluster.trim_status();
    trim::without_labels(cluster)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::credentials::trim::tests::{bulk, trimmed};
    use crate::kinds::Key;
    use crate::kinds::azure::Owner;

    #[test]
    fn what_refers_to_another_object_is_kept() {
        let owned_by =
            |kind| json!({ "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind, "name": "c", "uid": bulk() });
        let metadata = json!({ "namespace": "n", "ownerReferences": [owned_by("Other"), owned_by("Cluster")] });
        let spec = json!({ "identityRef": { "name": "i" }, "subscriptionID": bulk() });
        let kept = trimmed(json!({ "metadata": metadata, "spec": spec }), azure_cluster);
        assert_eq!(kept.cluster(), Some(Key::new("n", "c")));
        assert_eq!(kept.identity(), Some(Key::new("n", "i")));

        let spec = json!({ "clientSecret": { "name": "s" }, "allowedNamespaces": { "list": [bulk()] } });
        let kept = trimmed(json!({ "metadata": metadata, "spec": spec }), identity);
        assert_eq!(kept.secret(), Some(Key::new("n", "s")));
    }
}
