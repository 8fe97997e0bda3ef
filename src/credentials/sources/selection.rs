//! Which clusters an export picks.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};

use super::asserted::AssertedLabels;
use super::source::{Source, SourceKind};
use crate::kinds::{Meta, syntax};

/// `spec.source`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Selection {
    pub kind: SourceKind,
    #[serde(default)]
    #[cfg_attr(test, schemars(with = "crate::kinds::schema_check::LabelSelector"))]
    pub selector: LabelSelector,
}

impl Selection {
    /// A label that the cluster asserted can keep it out, but not get it in. `has_delivered` says whether the export
    /// already serves the cluster.
    pub fn selects(&self, source: &Source, has_delivered: impl FnOnce() -> bool) -> bool {
        self.kind == source.id.kind && self.selects_labels(&source.meta, &source.asserted, has_delivered)
    }

    /// The same, for a `cluster` that is of the right kind.
    pub fn selects_labels(
        &self,
        cluster: &Meta,
        asserted: &AssertedLabels,
        has_delivered: impl FnOnce() -> bool,
    ) -> bool {
        if !cluster.is_selected_by(&self.selector) {
            return false;
        }
        if asserted.labels.is_empty() {
            return true;
        }
        let mut vouched = cluster.clone();
        vouched.labels.retain(|key, value| !asserted.has(key, value));
        vouched.is_selected_by(&self.selector) || (asserted.keeps_deliveries && has_delivered())
    }

    /// Whether the cluster has the labels, whoever gave it them.
    pub fn matches(&self, source: &Source) -> bool {
        self.kind == source.id.kind && source.meta.is_selected_by(&self.selector)
    }

    /// The CRDs refuse an invalid one. One that is stored all the same must delete nothing.
    pub fn is_valid(&self) -> bool {
        syntax::is_selector(&self.selector)
    }

    /// Whether the selector demands a label, and so does not pick clusters merely by excluding others.
    pub fn selects_by_label(&self) -> bool {
        !Meta::default().is_selected_by(&self.selector)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::credentials::sources::source::Exportable;
    use crate::kinds::ocm::ManagedCluster;
    use crate::names::ASSERTED_LABELS;

    #[test]
    fn a_label_that_a_cluster_asserted_earns_it_nothing_new() {
        let in_prod = json!({ "matchLabels": { "env": "prod" } });
        let not_in_prod = json!({ "matchExpressions": [{ "key": "env", "operator": "NotIn", "values": ["prod"] }] });
        let asserted = r#"{"labels":{"env":"prod"}}"#;
        let earlier = r#"{"labels":{"env":"prod"},"keepsDeliveries":true}"#;
        for (case, record, selector, has_delivered, expected) in [
            ("an operator's label", None, &in_prod, false, true),
            ("its own", Some(asserted), &in_prod, false, false),
            ("its own, with a Secret from before", Some(asserted), &in_prod, true, false),
            ("changed by an operator", Some(r#"{"labels":{"env":"test"}}"#), &in_prod, false, true),
            ("its own keeps it out", Some(asserted), &not_in_prod, false, false),
            ("no label is asked for", Some(asserted), &json!({}), false, true),
            ("earned before the upgrade", Some(earlier), &in_prod, true, true),
            ("not earned before the upgrade", Some(earlier), &in_prod, false, false),
            ("an unreadable record", Some("{"), &in_prod, false, false),
            ("an unreadable record takes nothing", Some("{"), &in_prod, true, true),
        ] {
            let annotations = record.map(|record| json!({ ASSERTED_LABELS: record }));
            let cluster = json!({ "metadata": { "labels": { "env": "prod" }, "annotations": annotations } });
            let mut cluster: ManagedCluster = serde_json::from_value(cluster).unwrap();
            cluster.trim_for_cache();
            let selection: Selection = serde_json::from_value(json!({ "kind": "OCM", "selector": selector })).unwrap();
            assert_eq!(selection.selects(&cluster.source(), || has_delivered), expected, "{case}");
        }
    }

    #[test]
    fn only_a_selector_that_demands_a_label_selects_by_it() {
        for (selector, expected) in [
            (json!({}), false),
            (json!({ "matchExpressions": [{ "key": "env", "operator": "NotIn", "values": ["test"] }] }), false),
            (json!({ "matchExpressions": [{ "key": "env", "operator": "Exists" }] }), true),
            (json!({ "matchLabels": { "env": "prod" } }), true),
        ] {
            let selection = json!({ "kind": "Rancher", "selector": selector });
            assert_eq!(
                serde_json::from_value::<Selection>(selection).unwrap().selects_by_label(),
                expected,
                "{selector}"
            );
        }
    }
}
