//! Rancher Fleet's kinds and keys.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Map, Meta, is_default, kind, nullable};

pub const GROUP: &str = "fleet.cattle.io";
const API_VERSION: &str = "fleet.cattle.io/v1alpha1";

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
#[serde(default)]
pub struct Cluster {
    pub metadata: Meta,
    #[serde(deserialize_with = "nullable")]
    pub spec: ClusterSpec,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub status: ClusterStatus,
}
kind!(Cluster, API_VERSION, "Cluster", "clusters");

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
    /// Text, because the agent writes it: an odd time must not make its Cluster unreadable.
    #[serde(deserialize_with = "nullable")]
    pub last_seen: String,
}

impl Cluster {
    pub fn last_seen(&self) -> Option<Timestamp> {
        self.status.agent.last_seen.parse().ok()
    }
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

/// What an agent lists to try its credential.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BundleDeployment {
    pub metadata: Meta,
}
kind!(BundleDeployment, API_VERSION, "BundleDeployment", "bundledeployments");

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
    let text = Some(String::deserialize(text)?).filter(|text| !text.trim().is_empty());
    Ok(text.map(|text| serde_saphyr::from_str(&text).map_err(|error| error.to_string())))
}

/// Key `config` of the ConfigMap `fleet-controller`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ControllerConfig {
    pub ignore_cluster_registration_labels: bool,
    #[serde(rename = "apiServerURL", deserialize_with = "nullable")]
    pub api_server_url: String,
    #[serde(rename = "apiServerCA", deserialize_with = "nullable")]
    pub api_server_ca: k8s_openapi::ByteString,
}

/// Key `values` of a registration token's Secret: input for the agent's Helm chart.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentValues {
    #[serde(rename = "apiServerCA")]
    pub api_server_ca: String,
    #[serde(rename = "apiServerURL")]
    pub api_server_url: String,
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
