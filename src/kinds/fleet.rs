//! Rancher Fleet's kinds and keys.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};

use super::defaults::{is_default, nullable};
use super::managed_fields::TrackedMeta;
use super::meta::{Map, Meta};
use super::resource::kind;

pub const GROUP: &str = "fleet.cattle.io";
pub(super) const API_VERSION: &str = "fleet.cattle.io/v1alpha1";

pub const MANAGED: &str = "fleet.cattle.io/managed";
pub const CLUSTER: &str = "fleet.cattle.io/cluster";
pub const CLUSTER_NAMESPACE: &str = "fleet.cattle.io/cluster-namespace";
pub const REGISTRATION: &str = "fleet.cattle.io/cluster-registration";
pub const REGISTRATION_NAMESPACE: &str = "fleet.cattle.io/cluster-registration-namespace";
pub const REGISTRATION_TOKEN: &str = "fleet.cattle.io/registration-token";
pub const AGENT_POD: &str = "fleet.cattle.io/created-by-agent-pod";
pub const MANAGEMENT: &str = "fleet.cattle.io/cluster-management";
pub const FINALIZER: &str = "fleet.cattle.io/cluster-finalizer";
pub const HASH: &str = "objectset.rio.cattle.io/hash";
pub const OWNER_GVK: &str = "objectset.rio.cattle.io/owner-gvk";
pub const OWNER_NAME: &str = "objectset.rio.cattle.io/owner-name";
pub const OWNER_NAMESPACE: &str = "objectset.rio.cattle.io/owner-namespace";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Registration {
    pub metadata: Meta,
    #[serde(deserialize_with = "nullable")]
    pub spec: RegistrationSpec,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub status: RegistrationStatus,
}
kind!(Registration, API_VERSION, "ClusterRegistration", "clusterregistrations");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RegistrationSpec {
    #[serde(rename = "clientID", deserialize_with = "nullable")]
    pub client_id: String,
    #[serde(deserialize_with = "nullable")]
    pub client_random: ClientRandom,
    #[serde(deserialize_with = "nullable")]
    pub cluster_labels: Map,
}

/// The agent's nonce, which must stay out of logs.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ClientRandom(pub String);

impl fmt::Debug for ClientRandom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RegistrationStatus {
    #[serde(deserialize_with = "nullable")]
    pub cluster_name: String,
    pub granted: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "StoredCluster")]
pub struct Cluster {
    pub metadata: Meta,
    pub spec: ClusterSpec,
    #[serde(skip_serializing_if = "is_default")]
    pub status: ClusterStatus,
    /// When the API server saw `status.agent.lastSeen` change or vanish, at the latest.
    #[serde(skip)]
    pub last_seen_changed: Option<Timestamp>,
    /// Since when a joined agent has not been heard. Only the server's cache fills this in, for the metrics.
    #[serde(skip)]
    pub cached_quiet_since: Option<Timestamp>,
}
kind!(Cluster, API_VERSION, "Cluster", "clusters");

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredCluster {
    metadata: TrackedMeta<ClusterFields>,
    #[serde(deserialize_with = "nullable")]
    spec: ClusterSpec,
    #[serde(deserialize_with = "nullable")]
    status: ClusterStatus,
}

#[derive(Default, Deserialize)]
struct ClusterFields {
    #[serde(default, rename = "f:status")]
    status: StatusFields,
}

#[derive(Default, Deserialize)]
struct StatusFields {
    #[serde(default, rename = "f:agent")]
    agent: AgentFields,
}

#[derive(Default, Deserialize)]
struct AgentFields {
    #[serde(rename = "f:lastSeen")]
    last_seen: Option<IgnoredAny>,
}

impl From<StoredCluster> for Cluster {
    fn from(StoredCluster { metadata, spec, status }: StoredCluster) -> Self {
        // Nobody owns a field that was removed. That happened no later than the last write to the status.
        let last_seen_changed = metadata
            .last_change(|entry| entry.fields.status.agent.last_seen.is_some())
            .or_else(|| metadata.last_change(|entry| entry.subresource == "status"));
        Self { metadata: metadata.meta, spec, status, last_seen_changed, cached_quiet_since: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    #[serde(rename = "clientID", deserialize_with = "nullable")]
    pub client_id: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub kube_config_secret: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub kube_config_secret_namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterStatus {
    #[serde(deserialize_with = "nullable")]
    pub namespace: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub agent: AgentStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentStatus {
    /// The time of the last check-in, as text: an odd one from the agent must not make its Cluster unreadable.
    #[serde(deserialize_with = "nullable")]
    pub last_seen: String,
}

impl Cluster {
    /// The agent's last check-in, by the hub's clock wherever the API server has a record of it.
    pub fn last_seen(&self) -> Option<Timestamp> {
        let claimed = &self.status.agent.last_seen;
        if claimed.is_empty() {
            return None;
        }
        self.last_seen_changed.or_else(|| claimed.parse().ok())
    }

    /// The controller other than Fleet's or hubgate that the Cluster's label hands its namespace to.
    pub fn other_manager(&self, own_name: &str) -> Option<&str> {
        self.metadata.label(MANAGEMENT).filter(|manager| !manager.is_empty() && *manager != own_name)
    }
}

/// A Cluster, with the one field by which Fleet is told to deploy an imported agent again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Redeployable {
    pub metadata: Meta,
    #[serde(deserialize_with = "nullable")]
    pub spec: RedeploySpec,
}
kind!(Redeployable, API_VERSION, "Cluster", "clusters");

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RedeploySpec {
    #[serde(deserialize_with = "nullable")]
    pub redeploy_agent_generation: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Token {
    pub metadata: Meta,
    #[serde(deserialize_with = "nullable")]
    pub spec: TokenSpec,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub status: TokenStatus,
}
kind!(Token, API_VERSION, "ClusterRegistrationToken", "clusterregistrationtokens");

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TokenSpec {
    #[serde(skip_serializing_if = "is_default")]
    pub ttl: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TokenStatus {
    #[serde(deserialize_with = "nullable")]
    pub secret_name: String,
    pub expires: Option<Timestamp>,
}

/// The ConfigMap `fleet-controller`, parsed when it arrives and not for each decision.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ControllerConfigMap {
    pub metadata: Meta,
    #[serde(skip_serializing)]
    pub data: ControllerData,
}
kind!(ControllerConfigMap, "v1", "ConfigMap", "configmaps");

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ControllerData {
    #[serde(deserialize_with = "parsed")]
    pub config: Option<Result<Arc<ControllerConfig>, String>>,
}

fn parsed<'de, D: Deserializer<'de>>(text: D) -> Result<Option<Result<Arc<ControllerConfig>, String>>, D::Error> {
    let text = String::deserialize(text)?;
    if text.trim().is_empty() {
        return Ok(None);
    }
    Ok(Some(serde_saphyr::from_str(&text).map_err(|error| error.to_string())))
}

/// Key `config` of the ConfigMap `fleet-controller`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ControllerConfig {
    pub ignore_cluster_registration_labels: bool,
    pub agent_checkin_interval: Option<String>,
    pub agent_image: Option<String>,
    #[serde(rename = "agentTLSMode", deserialize_with = "nullable")]
    pub agent_tls_mode: String,
    #[serde(rename = "apiServerURL", deserialize_with = "nullable")]
    pub api_server_url: String,
    #[serde(rename = "apiServerCA", deserialize_with = "nullable")]
    pub api_server_ca: k8s_openapi::ByteString,
}

/// Key `values` of the Secret of a registration token or an invitation: input for the agent's Helm chart.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentValues {
    /// `strict` trusts the given CA alone. Without it, the agent takes any public CA too.
    #[serde(rename = "agentTLSMode", skip_serializing_if = "is_default")]
    pub agent_tls_mode: String,
    #[serde(rename = "apiServerCA")]
    pub api_server_ca: String,
    #[serde(rename = "apiServerURL")]
    pub api_server_url: String,
    #[serde(rename = "clientID", skip_serializing_if = "is_default")]
    pub client_id: String,
    pub cluster_namespace: String,
    #[serde(skip_serializing_if = "is_default")]
    pub internal: AgentInternals,
    pub system_registration_namespace: String,
    pub token: String,
    pub token_name: String,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentInternals {
    pub system_namespace: String,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_check_in_is_dated_by_the_api_server() {
        let (claimed, checked_in, later) = ("2001-01-01T00:00:00Z", "2026-01-01T10:00:00Z", "2026-01-01T11:00:00Z");
        let entry =
            |time, subresource, fields: Value| json!({ "time": time, "subresource": subresource, "fieldsV1": fields });
        let agent = entry(checked_in, "status", json!({ "f:status": { "f:agent": { ".": {}, "f:lastSeen": {} } } }));
        let controller = entry(later, "status", json!({ "f:status": { "f:display": {} } }));
        let operator = entry("2026-01-01T12:00:00Z", "", json!({ "f:spec": {} }));
        for (case, last_seen, entries, expected, changed) in [
            ("a slow clock", json!(claimed), json!([agent, controller, operator]), Some(checked_in), Some(checked_in)),
            ("an odd time", json!("soon"), json!([agent]), Some(checked_in), Some(checked_in)),
            ("cleared by a redeploy", Value::Null, json!([controller, operator]), None, Some(later)),
            ("no record of the agent", json!(claimed), json!([controller]), Some(later), Some(later)),
            ("no record at all", json!(claimed), Value::Null, Some(claimed), None),
        ] {
            let metadata = json!({ "name": "till", "labels": { "a": "b" }, "managedFields": entries });
            let stored = json!({ "metadata": metadata, "status": { "agent": { "lastSeen": last_seen } } });
            let cluster: Cluster = serde_json::from_str(&stored.to_string()).unwrap();
            let time = |text: Option<&str>| text.map(|text| text.parse().unwrap());
            assert_eq!(cluster.last_seen(), time(expected), "{case}");
            assert_eq!(cluster.last_seen_changed, time(changed), "{case}");
            assert_eq!(cluster.metadata, Meta::named("", "till").labelled("a", "b"));
        }
    }
}
