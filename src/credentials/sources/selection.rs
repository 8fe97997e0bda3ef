//! Which clusters an export picks.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};

use super::source::{Source, SourceKind};
use crate::kinds::Meta;

/// `spec.source`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub kind: SourceKind,
    #[serde(default)]
    pub selector: LabelSelector,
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
