//! The labels that a cluster gave itself at its join, and that nobody on the hub has vouched for.

use serde::{Deserialize, Serialize};

use crate::kinds::{Map, Meta, Record, is_default};
use crate::names::ASSERTED_LABELS;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AssertedLabels {
    /// The asserted labels, with their values, so that a label which an operator has changed since is the operator's.
    pub labels: Map,
    /// Set on a cluster that joined before these were noted: what they have earned it stays.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keeps_deliveries: bool,
}

impl Record for AssertedLabels {}

impl AssertedLabels {
    /// An unreadable record casts doubt on every label, and takes nothing away.
    pub fn of(cluster: &Meta) -> Self {
        if cluster.annotation(ASSERTED_LABELS).is_none() {
            return Self::default();
        }
        Self::read(cluster, ASSERTED_LABELS)
            .unwrap_or_else(|| Self { labels: cluster.label_map(), keeps_deliveries: true })
    }

    pub fn has(&self, key: &str, value: &str) -> bool {
        self.labels.get(key).is_some_and(|asserted| asserted == value)
    }

    /// The value of the annotation, or `None` if there is nothing to note.
    pub fn annotation(&self) -> Option<String> {
        (!self.labels.is_empty()).then(|| self.text())
    }
}
