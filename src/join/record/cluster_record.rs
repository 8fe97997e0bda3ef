//! The ClusterRecord kind: what must be remembered of a cluster's name after its object is gone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::kinds::protocol::Protocol;
use crate::kinds::{Meta, is_default, kind};
use crate::runtime::clock::Timestamp;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterRecord {
    pub metadata: Meta,
    pub spec: RecordSpec,
}
kind!(ClusterRecord, "hubgate.dev/v1alpha1", "ClusterRecord", "clusterrecords");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RecordSpec {
    pub protocol: Protocol,
    /// The agents that have had the name, oldest first.
    #[serde(default)]
    pub agents: Vec<RecordedAgent>,
}

/// An OCM agent that has had a certificate under the name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct RecordedAgent {
    /// The common name of the agent's certificates. Empty if hubgate never saw it.
    #[serde(skip_serializing_if = "is_default")]
    pub common_name: String,
    /// Whether a holder record has named the agent.
    #[serde(skip_serializing_if = "is_default")]
    pub has_held: bool,
    /// Whether the cluster was revoked since this agent joined. The agent is then never admitted again.
    #[serde(skip_serializing_if = "is_default")]
    pub revoked: bool,
    /// For each add-on, when the last certificate that this agent got for it expires.
    #[serde(skip_serializing_if = "is_default")]
    pub add_ons: BTreeMap<String, Timestamp>,
    /// Until this time, the agent may have add-on certificates that hubgate has no record of.
    #[serde(skip_serializing_if = "is_default")]
    pub unrecorded_until: Option<Timestamp>,
    /// Whether the add-on tokens that the agent could mint as the holder have been ended.
    #[serde(skip_serializing_if = "is_default")]
    pub tokens_ended: bool,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_stored_record_opens_whole() {
        let stored: Value = serde_json::from_str(include_str!("../../../tests/data/cluster-record.json")).unwrap();
        assert_eq!(json!(ClusterRecord::deserialize(&stored).unwrap().spec), stored["spec"]);
    }
}
