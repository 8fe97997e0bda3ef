//! The kind by which OCM's agent gets its work.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::core::Conditions;
use super::defaults::{is_default, nullable};
use super::meta::Meta;
use super::resource::kind;

/// The types of conditions that the agent reports, of a work and of each of its objects.
pub const APPLIED: &str = "Applied";
pub const AVAILABLE: &str = "Available";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ManifestWork {
    pub metadata: Meta,
    pub spec: WorkSpec,
    #[serde(deserialize_with = "nullable", skip_serializing)]
    pub status: WorkStatus,
}
kind!(ManifestWork, "work.open-cluster-management.io/v1", "ManifestWork", "manifestworks");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkSpec {
    pub workload: Workload,
    #[serde(skip_deserializing, skip_serializing_if = "is_default")]
    pub manifest_configs: Vec<ManifestConfig>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workload {
    /// Objects of any kind.
    pub manifests: Vec<Value>,
}

/// How the agent treats one of a work's objects.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ManifestConfig {
    pub resource_identifier: ResourceIdentifier,
    pub update_strategy: UpdateStrategy,
    pub feedback_rules: Vec<FeedbackRule>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ResourceIdentifier {
    pub resource: &'static str,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "type")]
pub enum UpdateStrategy {
    /// The agent only reports on the object.
    ReadOnly,
    /// The agent applies the object, and fails where someone else has set a field to another value.
    ServerSideApply,
}

/// The fields of the object that the agent reports.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type")]
pub enum FeedbackRule {
    #[serde(rename = "JSONPaths", rename_all = "camelCase")]
    JsonPaths { json_paths: Vec<JsonPath> },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct JsonPath {
    pub name: &'static str,
    pub path: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkStatus {
    #[serde(flatten)]
    pub conditions: Conditions,
    #[serde(deserialize_with = "nullable")]
    pub resource_status: ResourceStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ResourceStatus {
    #[serde(deserialize_with = "nullable")]
    pub manifests: Vec<ManifestStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManifestStatus {
    #[serde(flatten)]
    pub conditions: Conditions,
    #[serde(deserialize_with = "nullable")]
    pub status_feedback: Feedback,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Feedback {
    #[serde(deserialize_with = "nullable")]
    pub values: Vec<FeedbackValue>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FeedbackValue {
    pub field_value: FieldValue,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct FieldValue {
    pub string: Option<String>,
}
