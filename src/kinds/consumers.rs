//! The objects that some consumers of a credential need beside its Secret.

use serde::{Deserialize, Serialize};

use super::defaults::{is_default, nullable};
use super::meta::Meta;
use super::resource::kind;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MultiKueueCluster {
    pub metadata: Meta,
    pub spec: KueueSpec,
}
kind!(MultiKueueCluster, "kueue.x-k8s.io/v1beta2", "MultiKueueCluster", "multikueueclusters");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KueueSpec {
    pub cluster_source: KueueSource,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KueueSource {
    pub kube_config: KueueLocation,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KueueLocation {
    pub location_type: String,
    pub location: String,
}

/// The label that must have the name of a ClusterProfile's manager.
pub const CLUSTER_MANAGER: &str = "x-k8s.io/cluster-manager";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterProfile {
    pub metadata: Meta,
    pub spec: ProfileSpec,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub status: ProfileStatus,
}
kind!(ClusterProfile, "multicluster.x-k8s.io/v1alpha1", "ClusterProfile", "clusterprofiles");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProfileSpec {
    pub display_name: String,
    pub cluster_manager: Manager,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manager {
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProfileStatus {
    pub access_providers: Vec<AccessProvider>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AccessProvider {
    pub name: String,
    pub cluster: kube::config::Cluster,
}

/// kube's type cannot be compared by itself.
impl PartialEq for AccessProvider {
    fn eq(&self, other: &Self) -> bool {
        serde_json::json!(self) == serde_json::json!(other)
    }
}
