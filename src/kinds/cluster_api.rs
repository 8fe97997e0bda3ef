//! Cluster API's Cluster, in the fields that v1beta1 and v1beta2 have.

use serde::{Deserialize, Serialize};

use super::core::Condition;
use super::defaults::nullable;
use super::meta::Meta;
use super::resource::kind;

pub const GROUP: &str = "cluster.x-k8s.io";
pub const PAUSED: &str = "cluster.x-k8s.io/paused";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cluster {
    pub metadata: Meta,
    pub spec: ClusterSpec,
    pub status: ClusterStatus,
}
kind!(Cluster, "cluster.x-k8s.io/v1beta2", "Cluster", "clusters", older: "cluster.x-k8s.io/v1beta1");

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterSpec {
    pub paused: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterStatus {
    control_plane_ready: bool,
    initialization: Initialization,
    #[serde(deserialize_with = "nullable")]
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Initialization {
    control_plane_initialized: bool,
}

impl Cluster {
    /// Reduces the status to the one fact that is read from it, for a cache.
    pub fn trim_status(&mut self) {
        self.status = ClusterStatus { control_plane_ready: self.has_control_plane(), ..ClusterStatus::default() };
    }

    pub fn has_control_plane(&self) -> bool {
        let status = &self.status;
        let is_initialized =
            |condition: &Condition| condition.type_ == "ControlPlaneInitialized" && condition.is_true();
        status.control_plane_ready
            || status.initialization.control_plane_initialized
            || status.conditions.iter().any(is_initialized)
    }
}
