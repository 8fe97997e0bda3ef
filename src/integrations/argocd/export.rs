//! The ArgoCDExport kind.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};

use super::source::{Source, SourceKind};
use crate::kinds::core::Condition;
use crate::kinds::{Meta, kind};

const HOUR: Duration = Duration::from_secs(3600);
const DEFAULT_GRACE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Export {
    pub metadata: Meta,
    pub spec: ExportSpec,
    #[serde(default)]
    pub status: ExportStatus,
}
kind!(Export, "hubgate.dev/v1alpha1", "ArgoCDExport", "argocdexports");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExportSpec {
    pub source: Selection,
    #[serde(default, rename = "argoCD")]
    pub argocd: Destination,
    #[serde(default)]
    token: TokenSpec,
    pub rancher: Option<RancherSpec>,
    #[serde(default)]
    pub adopt: bool,
    #[serde(default)]
    pub prune: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub kind: SourceKind,
    #[serde(default)]
    pub selector: LabelSelector,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Destination {
    pub namespace: String,
    pub copy_labels: Vec<String>,
    pub project: String,
    pub namespaces: Vec<String>,
}

impl Default for Destination {
    fn default() -> Self {
        Self { namespace: "argocd".into(), copy_labels: Vec::new(), project: String::new(), namespaces: Vec::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TokenSpec {
    ttl: Option<kube::core::Duration>,
    renew_before: Option<kube::core::Duration>,
    grace_period: Option<kube::core::Duration>,
    role: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RancherSpec {
    pub url: String,
    pub credentials_secret_ref: SecretRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SecretRef {
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExportStatus {
    pub clusters: usize,
    pub ready: usize,
    pub pending: usize,
    pub failed: usize,
    pub conditions: Vec<Condition>,
}

/// `spec.token` with its defaults filled in.
#[derive(Clone, Debug)]
pub struct Terms {
    pub ttl: Duration,
    pub renew_before: Duration,
    pub grace: Duration,
    pub role: String,
    pub namespaces: Vec<String>,
}

impl Export {
    pub fn selects(&self, source: &Source) -> bool {
        self.spec.source.kind == source.id.kind && source.meta.is_selected_by(&self.spec.source.selector)
    }

    /// Whether the selector demands a label, and so does not pick clusters merely by excluding others.
    pub fn picks_by_label(&self) -> bool {
        !Meta::default().is_selected_by(&self.spec.source.selector)
    }

    pub fn terms(&self) -> Terms {
        let (ttl, role) = match self.spec.source.kind {
            SourceKind::Verrazzano => (4 * HOUR, "cluster-owner"),
            SourceKind::Rancher => (24 * HOUR, "cluster-owner"),
            SourceKind::ClusterApi | SourceKind::Fleet => (24 * HOUR, "cluster-admin"),
        };
        let token = &self.spec.token;
        let ttl = token.ttl.map_or(ttl, Duration::from);
        Terms {
            ttl,
            renew_before: token.renew_before.map(Duration::from).filter(|&before| before < ttl).unwrap_or(ttl / 4),
            grace: token.grace_period.map_or(DEFAULT_GRACE, Duration::from),
            role: token.role.clone().unwrap_or_else(|| role.into()),
            namespaces: self.spec.argocd.namespaces.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_selector_that_demands_a_label_picks_by_it() {
        for (selector, expected) in [
            (json!({}), false),
            (json!({ "matchExpressions": [{ "key": "env", "operator": "NotIn", "values": ["test"] }] }), false),
            (json!({ "matchExpressions": [{ "key": "env", "operator": "Exists" }] }), true),
            (json!({ "matchLabels": { "env": "prod" } }), true),
        ] {
            let export = json!({ "metadata": {}, "spec": { "source": { "kind": "Rancher", "selector": selector } } });
            assert_eq!(serde_json::from_value::<Export>(export).unwrap().picks_by_label(), expected, "{selector}");
        }
    }
}
