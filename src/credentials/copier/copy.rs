//! What a copy has of its source. All pure.

use crate::credentials::secret_writer::SOURCE;
use crate::kinds::core::{ACCOUNT_TOKEN_TYPE, Secret};
use crate::kinds::{Key, Kind, LAST_APPLIED, Meta};
use crate::names::KEY_PREFIX;

/// Keys that start so stay behind: they hold the source's values, or would make another tool claim or prune the copy.
const NOT_COPIED: [&str; 19] = [
    KEY_PREFIX,
    "field.cattle.io/projectId",
    "cattle.io/creator",
    "lifecycle.cattle.io/",
    "objectset.rio.cattle.io/",
    LAST_APPLIED,
    "app.kubernetes.io/managed-by",
    "app.kubernetes.io/instance",
    "applyset.kubernetes.io/",
    "config.k8s.io/owning-inventory",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/installation-id",
    "meta.helm.sh/",
    "helm.sh/",
    "helm.toolkit.fluxcd.io/",
    "kustomize.toolkit.fluxcd.io/",
    "kapp.k14s.io/",
    "reconcile.external-secrets.io/",
];

/// So do orders to other replicators, which would carry the copy further or write over it.
const REPLICATORS: [&str; 17] = [
    "replicator.v1.mittwald.de/",
    "secret-generator.v1.mittwald.de/",
    "reflector.v1.k8s.emberstack.com/",
    "kubed.appscode.com/",
    "synator/",
    "propagate.hnc.x-k8s.io/",
    "hnc.x-k8s.io/",
    "accurate.cybozu.com/",
    "generate.kyverno.io/",
    "secret.jenkins-x.io/replica",
    "k8ssandra.io/replicated-by",
    "replizieren.dev/",
    "secretgen.carvel.dev/",
    "clustersecret.io",
    "capsule.clastix.io/resources",
    "provisioning.cattle.io/sync",
    "rke.cattle.io/object-authorized-for-clusters",
];

/// The one order that can only keep a copy from spreading.
const DO_NOT_PROPAGATE: &str = "propagate.hnc.x-k8s.io/none";

/// Whether a copy gets this label or annotation of its source.
fn travels(key: &str) -> bool {
    key == DO_NOT_PROPAGATE || !NOT_COPIED.iter().chain(&REPLICATORS).any(|prefix| key.starts_with(prefix))
}

/// A token would hand out the rights of an account on the hub.
pub fn is_copyable(source: &Secret) -> bool {
    source.type_ != ACCOUNT_TOKEN_TYPE
}

/// It is never immutable, so that it can follow its source with no moment of absence.
pub fn copy_of(source: &Secret, key: &Key) -> Secret {
    let mut metadata = Meta {
        labels: source.metadata.labels.clone(),
        annotations: source.metadata.annotations.clone(),
        ..Meta::named(&key.namespace, &key.name)
    };
    metadata.labels.retain(|key, _| travels(key));
    metadata.annotations.retain(|key, _| travels(key));
    Secret { metadata: metadata.annotated(SOURCE, &source.key().to_string()), immutable: false, ..source.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_to_other_replicators_stay_behind() {
        for (key, expected) in [
            ("replicator.v1.mittwald.de/replicate-to", false),
            ("replicator.v1.mittwald.de/replication-allowed", false),
            ("reflector.v1.k8s.emberstack.com/reflection-auto-enabled", false),
            ("kubed.appscode.com/sync", false),
            ("propagate.hnc.x-k8s.io/all", false),
            ("propagate.hnc.x-k8s.io/select", false),
            ("propagate.hnc.x-k8s.io/none", true),
            ("secret.jenkins-x.io/replicate-to", false),
            ("secretgen.carvel.dev/image-pull-secret", false),
            ("provisioning.cattle.io/sync-target-namespace", false),
            ("cert-manager.io/issuer-name", true),
            ("team", true),
        ] {
            assert_eq!(travels(key), expected, "{key}");
        }
    }
}
