//! Fleet's Cluster. The hub has a kubeconfig only for one that it has imported.

use super::source::{AdmittedAgent, Exportable, Route, SourceKind, trim_joined};
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::trim;
use crate::kinds::fleet::Cluster;
use crate::kinds::fleet_names;
use crate::names::{HOLDER, LABELS_CHECKED};
use crate::runtime::cache::Index;

/// Fleet follows `kubeConfigSecretNamespace` into these alone, and into `cluster-*`. Without the limit, whoever can
/// write a Cluster could borrow any kubeconfig on the hub.
const SECRET_NAMESPACES: [&str; 6] = [
    "fleet-local",
    "fleet-default",
    "cattle-fleet-system",
    "fleet-system",
    "cattle-fleet-clusters-system",
    "fleet-clusters-system",
];

pub const BY_KUBECONFIG: Index<Cluster> =
    Index { name: "kubeconfig", value: |cluster| Some(cluster.route().ok()?.kubeconfig()?.to_string()) };

impl Exportable for Cluster {
    const SOURCE: SourceKind = SourceKind::Fleet;
    const JOINS_THROUGH_HUBGATE: bool = true;

    fn route(&self) -> Result<Route, Problem> {
        if self.spec.kube_config_secret.is_empty() {
            return Err(Problem::failing(
                Reason::SelfRegistered,
                "it registered itself, so the hub has no kubeconfig for it",
            ));
        }
        let own = self.metadata.namespace.as_str();
        let named = self.spec.kube_config_secret_namespace.as_str();
        let namespace = if named.is_empty() { own } else { named };
        let is_followed =
            namespace == own || namespace.starts_with("cluster-") || SECRET_NAMESPACES.contains(&namespace);
        if !is_followed {
            let message = format!("spec.kubeConfigSecretNamespace {namespace:?} is not one that Fleet follows");
            return Err(Problem::failing(Reason::NamespaceNotAllowed, message));
        }
        Ok(Route::Kubeconfig { namespace: namespace.into(), name: self.spec.kube_config_secret.clone() })
    }

    fn agent(&self) -> Option<AdmittedAgent> {
        let meta = &self.metadata;
        let is_admitted = meta.annotation(HOLDER).is_some() || !self.status.agent.last_seen.is_empty();
        // Whoever makes a Cluster for a registration gives it such a name, and the agent's labels.
        let has_unchecked_labels =
            fleet_names::is_derived(&meta.name) && meta.annotation(LABELS_CHECKED) != Some("true");
        is_admitted.then(|| AdmittedAgent { has_unchecked_labels, ..AdmittedAgent::of(meta) })
    }

    fn trim_for_cache(&mut self) -> bool {
        trim_joined(&mut self.metadata);
        trim::text(&mut self.spec.kube_config_secret);
        trim::text(&mut self.spec.kube_config_secret_namespace);
        self.spec.client_id = String::new();
        self.status.namespace = String::new();
        // Only whether it has ever checked in.
        self.status.agent.last_seen = self.status.agent.last_seen.chars().take(1).collect();
        true
    }
}
