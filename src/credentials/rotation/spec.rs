//! The parts of spec and status that every kind of export has.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};

use crate::credentials::rancher::RancherSpec;
use crate::credentials::sources::{Source, SourceKind};
use crate::kinds::Meta;
use crate::kinds::core::Condition;
use crate::runtime::clock::Span;

const HOUR: Duration = Duration::from_secs(3600);
const DEFAULT_GRACE: Duration = Duration::from_secs(300);

/// What rotation reads of an export's spec.
pub struct CommonSpec<'a> {
    pub source: &'a Selection,
    pub token: &'a TokenSpec,
    pub rancher: Option<&'a RancherSpec>,
    /// The hub's namespace that the Secrets go into.
    pub namespace: &'a str,
    /// The member's namespaces that the role is confined to. Empty means the whole cluster.
    pub member_namespaces: &'a [String],
    /// Whether a Secret goes when its cluster is no longer selected.
    pub prune: bool,
}

/// `spec.source`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub kind: SourceKind,
    #[serde(default)]
    pub selector: LabelSelector,
}

/// `spec.token`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenSpec {
    ttl: Option<Span>,
    renew_before: Option<Span>,
    grace_period: Option<Span>,
    role: Option<String>,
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

impl Selection {
    pub fn selects(&self, source: &Source) -> bool {
        self.kind == source.id.kind && source.meta.is_selected_by(&self.selector)
    }

    pub fn is_valid(&self) -> bool {
        kube::core::Selector::try_from(self.selector.clone()).is_ok()
    }

    /// Whether the selector demands a label, and so does not pick clusters merely by excluding others.
    pub fn picks_by_label(&self) -> bool {
        !Meta::default().is_selected_by(&self.selector)
    }
}

impl CommonSpec<'_> {
    pub fn terms(&self) -> Terms {
        let (default_ttl, default_role) = match self.source.kind {
            SourceKind::Verrazzano => (4 * HOUR, "cluster-owner"),
            SourceKind::Rancher => (24 * HOUR, "cluster-owner"),
            SourceKind::ClusterApi | SourceKind::Fleet => (24 * HOUR, "cluster-admin"),
        };
        let token = self.token;
        let duration = |span: &Option<Span>| span.as_ref().map(|span| span.duration);
        let ttl = duration(&token.ttl).unwrap_or(default_ttl);
        Terms {
            ttl,
            renew_before: duration(&token.renew_before).filter(|&before| before < ttl).unwrap_or(ttl / 4),
            grace: duration(&token.grace_period).unwrap_or(DEFAULT_GRACE),
            role: token.role.clone().unwrap_or_else(|| default_role.into()),
            namespaces: self.member_namespaces.into(),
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
            let selection = json!({ "kind": "Rancher", "selector": selector });
            assert_eq!(
                serde_json::from_value::<Selection>(selection).unwrap().picks_by_label(),
                expected,
                "{selector}"
            );
        }
    }
}
