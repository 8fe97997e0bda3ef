//! YAML documents, and the metadata that all installed objects have.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Serialize;

use crate::kinds::{Kind, Meta, Typed};
use crate::names::{APP_LABEL, NAME};

#[derive(Default)]
pub struct Documents(pub Vec<String>);

impl Documents {
    pub fn push(&mut self, document: &impl Serialize) -> anyhow::Result<()> {
        // Through a JSON value, which sorts the keys as kubectl does.
        self.0.push(serde_saphyr::to_string(&serde_json::to_value(document)?)?);
        Ok(())
    }

    pub fn push_object(&mut self, object: &impl Kind) -> anyhow::Result<()> {
        self.push(&Typed::new(object))
    }
}

pub fn meta(namespace: &str, name: &str) -> Meta {
    Meta::named(namespace, name).labelled(APP_LABEL, NAME)
}

pub fn object_meta(namespace: Option<&str>, name: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.into()),
        namespace: namespace.map(Into::into),
        labels: Some(meta("", "").label_map()),
        ..Default::default()
    }
}
