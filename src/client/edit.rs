//! Merge patches, which touch only the fields that they name.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Serialize;
use serde_json::{Value, json};

use crate::kinds::{Meta, is_default};

#[derive(Clone, Default, Serialize)]
pub struct Edit {
    metadata: MetaEdit,
    #[serde(skip_serializing_if = "is_default")]
    spec: serde_json::Map<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    status: Option<Value>,
}

/// Changes to labels or annotations. A value of `None` removes the key.
type MapEdit = BTreeMap<String, Option<String>>;

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct MetaEdit {
    #[serde(skip_serializing_if = "is_default")]
    uid: String,
    #[serde(skip_serializing_if = "is_default")]
    resource_version: String,
    #[serde(skip_serializing_if = "is_default")]
    labels: MapEdit,
    #[serde(skip_serializing_if = "is_default")]
    annotations: MapEdit,
    #[serde(skip_serializing_if = "is_default")]
    owner_references: Option<Vec<OwnerReference>>,
    #[serde(skip_serializing_if = "is_default")]
    finalizers: Option<Vec<String>>,
}

impl Edit {
    /// An edit that fails with a conflict if the object has changed since `meta` was read.
    pub fn if_unchanged(meta: &Meta) -> Self {
        let metadata = MetaEdit { resource_version: meta.resource_version.clone(), ..Default::default() };
        Self { metadata, ..Self::default() }
    }

    /// An edit that fails only if another object has taken the name of `meta`.
    pub fn of(meta: &Meta) -> Self {
        Self { metadata: MetaEdit { uid: meta.uid.clone(), ..Default::default() }, ..Self::default() }
    }

    pub fn label(mut self, key: &str, value: Option<&str>) -> Self {
        self.metadata.labels.insert(key.into(), value.map(Into::into));
        self
    }

    pub fn annotation(mut self, key: &str, value: Option<&str>) -> Self {
        self.metadata.annotations.insert(key.into(), value.map(Into::into));
        self
    }

    pub fn owners(mut self, owners: Vec<OwnerReference>) -> Self {
        self.metadata.owner_references = Some(owners);
        self
    }

    pub fn finalizers(mut self, finalizers: Vec<String>) -> Self {
        self.metadata.finalizers = Some(finalizers);
        self
    }

    /// Sets these fields of `spec`, in addition to those of earlier calls.
    pub fn spec(mut self, spec: &impl Serialize) -> Self {
        if let Value::Object(fields) = json!(spec) {
            self.spec.extend(fields);
        }
        self
    }

    /// Sends the edit to the status subresource.
    pub fn status(self, status: &impl Serialize) -> Self {
        Self { status: Some(json!(status)), ..self }
    }

    pub(super) fn subresource(&self) -> Option<&'static str> {
        self.status.as_ref().map(|_| "status")
    }
}
