//! The kinds by which Fleet's agent gets its work.

use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};

use super::core::Condition;
use super::defaults::{is_default, nullable};
use super::fleet::API_VERSION;
use super::meta::Meta;
use super::resource::kind;

/// The type of the Secret that has a BundleDeployment's name, and its chart's values under [`VALUES_KEY`].
pub const VALUES_TYPE: &str = "fleet.cattle.io/bundle-deployment/v1alpha1";
pub const VALUES_KEY: &str = "values";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BundleDeployment {
    pub metadata: Meta,
    #[serde(deserialize_with = "nullable")]
    pub spec: DeploymentSpec,
    #[serde(deserialize_with = "nullable", skip_serializing)]
    pub status: DeploymentStatus,
}
kind!(BundleDeployment, API_VERSION, "BundleDeployment", "bundledeployments");

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeploymentSpec {
    /// The name of a [`Content`], a colon, and any text. The agent deploys again whenever it changes.
    #[serde(rename = "deploymentID")]
    pub deployment_id: String,
    #[serde(rename = "stagedDeploymentID")]
    pub staged_deployment_id: String,
    /// The SHA-256 of the values.
    pub values_hash: String,
    #[serde(skip_deserializing)]
    pub options: DeploymentOptions,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct DeploymentOptions {
    pub namespace: String,
    pub helm: HelmOptions,
    pub diff: DiffOptions,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct HelmOptions {
    /// Whether an upgrade replaces each object, and does not merge it.
    pub force: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DiffOptions {
    pub compare_patches: Vec<IgnoredFields>,
}

/// The fields of one object in which the agent looks for no drift.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct IgnoredFields {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub json_pointers: Vec<&'static str>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeploymentStatus {
    #[serde(rename = "appliedDeploymentID", deserialize_with = "nullable")]
    pub applied_deployment_id: String,
    #[serde(deserialize_with = "nullable")]
    pub resources: Vec<Deployed>,
    #[serde(deserialize_with = "nullable")]
    pub modified_status: Vec<Drift>,
    #[serde(deserialize_with = "nullable")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Deployed {
    #[serde(deserialize_with = "nullable")]
    pub kind: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Drift {
    /// The object is gone, or no longer has the agent's label.
    pub missing: bool,
}

/// The files of a bundle. Any agent can fetch it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Content {
    pub metadata: Meta,
    /// The [`ContentFiles`] as JSON, compressed with gzip.
    #[serde(skip_serializing_if = "is_default")]
    pub content: Option<ByteString>,
}
kind!(Content, API_VERSION, "Content", "contents");

#[derive(Serialize)]
pub struct ContentFiles {
    pub resources: &'static [ContentFile],
}

#[derive(Serialize)]
pub struct ContentFile {
    pub name: &'static str,
    pub content: &'static str,
}
