//! What a copy has of its source. All pure.

use crate::credentials::secret_writer::SOURCE;
use crate::kinds::core::{ACCOUNT_TOKEN_TYPE, Secret};
use crate::kinds::{Key, Kind, LAST_APPLIED, Meta};
use crate::names::KEY_PREFIX;

/// Keys that start so stay behind: they hold the source's values, or would make another tool claim or prune the copy.
const NOT_COPIED: &[&str] = &[
    KEY_PREFIX,
    // kubectl, and the labels that many tools prune by.
    LAST_APPLIED,
    "app.kubernetes.io/managed-by",
    "app.kubernetes.io/instance",
    "applyset.kubernetes.io/",
    "config.k8s.io/owning-inventory",
    "addonmanager.kubernetes.io/",
    // Rancher and Fleet.
    "field.cattle.io/projectId",
    "cattle.io/creator",
    "lifecycle.cattle.io/",
    "objectset.rio.cattle.io/",
    "fleet.cattle.io/",
    "management.cattle.io/project-scoped-secret",
    "management.cattle.io/rancher-managed-pull-secret",
    "secret.user.cattle.io/secret",
    // Argo CD, Helm and Flux.
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/installation-id",
    "argocd.argoproj.io/hook",
    "meta.helm.sh/",
    "helm.sh/",
    "helm.toolkit.fluxcd.io/",
    "kustomize.toolkit.fluxcd.io/",
    "resourceset.fluxcd.controlplane.io/",
    "fluxcd.io/sync-",
    // Other tools that deploy and prune.
    "tanka.dev/",
    "kapp.k14s.io/",
    "kluctl.io/",
    "kubecfg.ksonnet.io/",
    "qbec.io/",
    "werf.io/",
    "project.werf.io/",
    "instance.timoni.sh/",
    "configsync.gke.io/",
    "configmanagement.gke.io/",
    "pipecd.dev/",
    "skaffold.dev/",
    "moniker.spinnaker.io/",
    "artifact.spinnaker.io/",
    "pulumi.com/",
    "app.oam.dev/",
    "projectsveltos.io/",
    "karmada.io/managed",
    "work.karmada.io/",
    "resourcebinding.karmada.io/",
    "apps.open-cluster-management.io/",
    "reconcile.external-secrets.io/",
];

/// The starts of keys that give orders to other replicators. A copy does not get them, as they would carry it further
/// or write over it.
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

/// Whether a copy gets this label or annotation of its source. `uncopied` are the operator's own starts of keys.
fn travels(key: &str, uncopied: &[String]) -> bool {
    let is_known = NOT_COPIED.iter().chain(&REPLICATORS).any(|prefix| key.starts_with(prefix));
    (key == DO_NOT_PROPAGATE || !is_known) && !uncopied.iter().any(|prefix| key.starts_with(prefix))
}

/// Whether a Secret may be copied. An account's token may not: it would hand out that account's rights on the hub.
pub fn is_copyable(source: &Secret) -> bool {
    source.type_ != ACCOUNT_TOKEN_TYPE
}

/// The copy of `source` at `key`. It is never immutable, so that it can follow its source with no moment of absence.
pub fn copy_of(source: &Secret, key: &Key, uncopied: &[String]) -> Secret {
    let mut metadata = Meta {
        labels: source.metadata.labels.clone(),
        annotations: source.metadata.annotations.clone(),
        ..Meta::named(&key.namespace, &key.name)
    };
    metadata.labels.retain(|key, _| travels(key, uncopied));
    metadata.annotations.retain(|key, _| travels(key, uncopied));
    Secret { metadata: metadata.annotated(SOURCE, &source.key().to_string()), immutable: false, ..source.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_of_ownership_and_orders_to_other_replicators_stay_behind() {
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
            ("tanka.dev/environment", false),
            ("management.cattle.io/project-scoped-secret", false),
            ("management.cattle.io/project-scoped-secret-copy", false),
            ("management.cattle.io/rancher-managed-pull-secret", false),
            ("secret.user.cattle.io/secret", false),
            ("deploy.example.com/stack", false),
            ("argocd.argoproj.io/secret-type", true),
            ("cert-manager.io/issuer-name", true),
            ("team", true),
        ] {
            assert_eq!(travels(key, &["deploy.example.com/".into()]), expected, "{key}");
        }
    }
}
