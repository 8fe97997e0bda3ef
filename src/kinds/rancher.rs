//! Rancher's kinds.

use serde::{Deserialize, Serialize};

use super::core::Condition;
use super::defaults::nullable;
use super::meta::Meta;
use super::resource::kind;

pub const GROUP: &str = "management.cattle.io";
/// The cluster ID of the hub itself.
pub const LOCAL: &str = "local";
const API_VERSION: &str = "management.cattle.io/v3";

/// A cluster as Rancher manages it. Its name is the cluster ID.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cluster {
    pub metadata: Meta,
    pub spec: ClusterSpec,
    pub status: ClusterStatus,
}
kind!(Cluster, API_VERSION, "Cluster", "clusters");

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    pub display_name: String,
    /// Whether this is the hub itself, which has no agent.
    pub internal: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterStatus {
    #[serde(deserialize_with = "nullable")]
    pub conditions: Vec<Condition>,
    pub agent_image: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    pub metadata: Meta,
    pub username: String,
}
kind!(User, API_VERSION, "User", "users");

/// A Rancher project. It lives in the namespace that is named after its cluster's ID.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Project {
    pub metadata: Meta,
    pub status: ProjectStatus,
}
kind!(Project, API_VERSION, "Project", "projects");

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProjectStatus {
    backing_namespace: String,
}

impl Project {
    pub fn cluster(&self) -> &str {
        &self.metadata.namespace
    }

    /// The hub's namespace that holds the project's Secrets.
    pub fn backing_namespace(&self) -> &str {
        if self.status.backing_namespace.is_empty() { &self.metadata.name } else { &self.status.backing_namespace }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProvisioningCluster {
    pub metadata: Meta,
    pub status: ProvisioningStatus,
}
kind!(ProvisioningCluster, "provisioning.cattle.io/v1", "Cluster", "clusters");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProvisioningStatus {
    /// The cluster ID.
    pub cluster_name: String,
    pub client_secret_name: String,
}
