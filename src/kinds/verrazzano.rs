//! Verrazzano's kinds, and the Ingress through which it reaches Rancher.

use k8s_openapi::api::networking::v1::IngressSpec;
use serde::{Deserialize, Serialize};

use super::defaults::is_default;
use super::meta::Meta;
use super::resource::kind;

pub const CREATED: &str = "verrazzano.io/create-timestamp";
pub const EXPIRES: &str = "verrazzano.io/expires-at-timestamp";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ManagedCluster {
    pub metadata: Meta,
    pub status: ManagedClusterStatus,
}
kind!(ManagedCluster, "clusters.verrazzano.io/v1alpha1", "VerrazzanoManagedCluster", "verrazzanomanagedclusters");

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedClusterStatus {
    #[serde(skip_serializing_if = "is_default")]
    pub state: String,
    #[serde(skip_serializing)]
    pub rancher_registration: RancherRegistration,
    #[serde(rename = "argoCDRegistration")]
    pub argocd_registration: ArgoCdRegistration,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct RancherRegistration {
    #[serde(rename = "clusterID")]
    pub cluster_id: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ArgoCdRegistration {
    pub status: String,
    pub message: String,
    pub last_set_timestamp: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Install {
    pub metadata: Meta,
    pub spec: InstallSpec,
    pub status: InstallStatus,
}
kind!(Install, "install.verrazzano.io/v1beta1", "Verrazzano", "verrazzanos");

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InstallSpec {
    pub components: Components,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Components {
    #[serde(rename = "argoCD")]
    pub argocd: Component,
    pub rancher: Component,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Component {
    pub enabled: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InstallStatus {
    pub instance: Instance,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Instance {
    pub rancher_url: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ingress {
    pub metadata: Meta,
    pub spec: IngressSpec,
}
kind!(Ingress, "networking.k8s.io/v1", "Ingress", "ingresses");
