//! Open Cluster Management's kinds and keys.

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::LeaseSpec;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::core::{Condition, Conditions};
use super::defaults::{is_default, nullable};
use super::managed_fields::TrackedMeta;
use super::meta::Meta;
use super::resource::kind;

pub const GROUP: &str = "cluster.open-cluster-management.io";
pub const REGISTER_GROUP: &str = "register.open-cluster-management.io";

pub const CLUSTER_NAME: &str = "open-cluster-management.io/cluster-name";
pub const ADDON_NAME: &str = "open-cluster-management.io/addon-name";
pub const CLUSTER_SET: &str = "cluster.open-cluster-management.io/clusterset";
/// A label on the accounts for which an agent mints its add-ons' tokens.
pub const TOKEN_INFRASTRUCTURE: &str = "addon.open-cluster-management.io/token-infrastructure";
/// The prefix of the annotations that OCM leaves to an agent.
pub const AGENT_PREFIX: &str = "agent.open-cluster-management.io/";
pub const AWS_ARN: &str = "agent.open-cluster-management.io/managed-cluster-arn";
pub const GRPC_SIGNER: &str = "open-cluster-management.io/grpc";
/// The annotation that names the caller for whom the gRPC relay sent a CSR.
pub const GRPC_CALLER: &str = "open-cluster-management.io/csr-user";
/// The finalizers that OCM's controller puts on a ManagedCluster and its work binding, and that only it removes.
pub const FINALIZERS: [&str; 3] =
    ["cluster.open-cluster-management.io/resource-cleanup", RIGHTS_FINALIZER, WORK_FINALIZER];
/// On a ManagedCluster, until its rights are removed.
pub const RIGHTS_FINALIZER: &str = "cluster.open-cluster-management.io/api-resource-cleanup";
/// On a work binding, until the agent has cleaned up after its works.
pub const WORK_FINALIZER: &str = "cluster.open-cluster-management.io/manifest-work-cleanup";
pub const LEASE: &str = "managed-cluster-lease";

pub const HUB_ACCEPTED: &str = "HubAcceptedManagedCluster";
pub const JOINED: &str = "ManagedClusterJoined";
pub const AVAILABLE: &str = "ManagedClusterConditionAvailable";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ManagedCluster {
    pub metadata: Meta,
    #[serde(deserialize_with = "nullable")]
    pub spec: ManagedClusterSpec,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub status: Conditions,
}
kind!(ManagedCluster, "cluster.open-cluster-management.io/v1", "ManagedCluster", "managedclusters");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedClusterSpec {
    pub hub_accepts_client: bool,
    /// How often the agent renews its Lease.
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub lease_duration_seconds: i64,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub managed_cluster_client_configs: Vec<ClientConfig>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClientConfig {
    pub url: String,
    /// Base64 of PEM. It is text here, because agents write it: bad base64 must not make their object unreadable.
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub ca_bundle: String,
}

impl ManagedCluster {
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.status.get(type_)
    }
}

/// The Lease that an agent renews.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "StoredHeartbeat")]
pub struct Heartbeat {
    pub metadata: Meta,
    /// When the Lease was last renewed, by the hub's clock wherever the API server has a record of it.
    #[serde(skip)]
    pub renewed: Option<Timestamp>,
}
kind!(Heartbeat, "coordination.k8s.io/v1", "Lease", "leases");

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredHeartbeat {
    metadata: TrackedMeta<LeaseFields>,
    spec: LeaseSpec,
}

#[derive(Default, Deserialize)]
struct LeaseFields {
    #[serde(default, rename = "f:spec")]
    spec: LeaseSpecFields,
}

#[derive(Default, Deserialize)]
struct LeaseSpecFields {
    #[serde(rename = "f:renewTime")]
    renew_time: Option<IgnoredAny>,
}

impl From<StoredHeartbeat> for Heartbeat {
    fn from(StoredHeartbeat { metadata, spec }: StoredHeartbeat) -> Self {
        let claimed = spec.renew_time.map(|time| time.0);
        let renewed = metadata.last_change(|entry| entry.fields.spec.renew_time.is_some()).or(claimed);
        Self { metadata: metadata.meta, renewed }
    }
}
