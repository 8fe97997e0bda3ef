//! Object metadata without `managedFields` and without a layer of `Option`s.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference};
use serde::{Deserialize, Serialize};

use super::defaults::{is_default, nullable};
use super::interned::interned;
use super::key::Key;

/// The annotation in which `kubectl apply` keeps the whole object as it was sent.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub type Map = BTreeMap<String, String>;
/// Labels or annotations, as a sorted vector: caches hold many, and the smallest B-tree takes half a kilobyte.
/// An empty one serialises as a list, so it must be skipped.
pub type CompactMap = litemap::LiteMap<Arc<str>, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub generate_name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    #[serde(skip_serializing_if = "is_default")]
    pub uid: String,
    #[serde(skip_serializing_if = "is_default")]
    pub resource_version: String,
    #[serde(skip_serializing_if = "is_default")]
    pub generation: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub creation_timestamp: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub deletion_timestamp: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "nullable")]
    pub labels: CompactMap,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "nullable")]
    pub annotations: CompactMap,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "nullable")]
    pub owner_references: Vec<OwnerReference>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "nullable")]
    pub finalizers: Vec<String>,
    /// Whether a cache has left out parts that some reader needs, so that the object suits only an index or a listing.
    #[serde(skip)]
    pub is_clipped: bool,
}

/// Limits on what a cache keeps of one object's metadata. Hardly any real one has more.
const CACHED_LABELS: usize = 32;
const CACHED_ANNOTATIONS: usize = 20;
const CACHED_LIST_ITEMS: usize = 12;
const CACHED_ANNOTATION_BYTES: usize = 12 << 10;
const CACHED_OWNER_BYTES: usize = 1024;

impl Meta {
    pub fn named(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into(), ..Self::default() }
    }

    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn labelled(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    pub fn with_labels(self, labels: Map) -> Self {
        labels.iter().fold(self, |meta, (key, value)| meta.labelled(key, value))
    }

    pub fn annotated(mut self, key: &str, value: &str) -> Self {
        self.annotations.insert(key.into(), value.into());
        self
    }

    pub fn owned_by(mut self, owner: OwnerReference) -> Self {
        self.owner_references.push(owner);
        self
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn label_map(&self) -> Map {
        self.labels.iter().map(|(key, value)| (key.to_string(), value.clone())).collect()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// Trims for a cache: drops the annotations that are not read, interns the keys, and frees spare capacity.
    pub fn trim(&mut self, is_read: impl Fn(&str) -> bool) {
        self.annotations.retain(|key, _| is_read(key));
        self.generate_name.clear();
        for map in [&mut self.labels, &mut self.annotations] {
            *map = std::mem::take(map).into_iter().map(|(key, value)| (interned(&key), value)).collect();
        }
        self.shrink_to_fit();
    }

    /// Bounds the size of metadata that outsiders write, for a cache. The labels in `read` always stay.
    pub fn clip(&mut self, read: &[&str]) {
        let before = self.sizes();
        self.clip_labels(read);
        self.clip_annotations();
        self.finalizers.truncate(CACHED_LIST_ITEMS);
        self.owner_references.truncate(CACHED_LIST_ITEMS);
        self.owner_references.retain(|owner| {
            owner.api_version.len() + owner.kind.len() + owner.name.len() + owner.uid.len() <= CACHED_OWNER_BYTES
        });
        if self.sizes() != before {
            self.is_clipped = true;
            self.shrink_to_fit();
        }
    }

    fn clip_labels(&mut self, read: &[&str]) {
        let mut unread = 0;
        self.labels.retain(|key, _| {
            if read.contains(&&**key) {
                return true;
            }
            unread += 1;
            unread <= CACHED_LABELS
        });
    }

    fn clip_annotations(&mut self) {
        let mut seen = 0;
        self.annotations.retain(|_, _| {
            seen += 1;
            seen <= CACHED_ANNOTATIONS
        });
        let mut bytes_left = CACHED_ANNOTATION_BYTES;
        let mut values: Vec<_> = self.annotations.iter_mut().map(|(_, value)| value).collect();
        // Shortest first, so that one which an outsider has bloated cannot crowd out the others.
        values.sort_by_key(|value| value.len());
        // Cut and not dropped, as an unreadable record counts for more than a missing one.
        for value in values {
            value.truncate(value.floor_char_boundary(bytes_left));
            bytes_left -= value.len();
        }
    }

    /// The size of each part that [`Self::clip`] can reduce.
    fn sizes(&self) -> [usize; 5] {
        let annotation_bytes = self.annotations.values().map(String::len).sum();
        [
            self.labels.len(),
            self.annotations.len(),
            annotation_bytes,
            self.finalizers.len(),
            self.owner_references.len(),
        ]
    }

    /// Frees the spare capacity of every field, by cloning.
    fn shrink_to_fit(&mut self) {
        *self = self.clone();
    }

    pub fn created(&self) -> Timestamp {
        self.creation_timestamp.unwrap_or_default()
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// Whether `selector` matches the labels. An invalid selector matches nothing.
    pub fn is_selected_by(&self, selector: &LabelSelector) -> bool {
        kube::core::Selector::try_from(selector.clone())
            .is_ok_and(|selector| kube::core::SelectorExt::matches(&selector, &self.label_map()))
    }

    pub fn is_owned_by(&self, uid: &str) -> bool {
        self.owner_references.iter().any(|owner| owner.uid == uid)
    }

    /// The resource version as a number, which orders the versions of one kind.
    pub fn revision(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_annotation_leaves_the_small_ones_whole() {
        let mut meta = Meta::default().annotated("grant", &"x".repeat(1 << 20)).annotated("holder", "whole");
        meta.clip(&[]);
        assert!(meta.is_clipped && meta.annotation("grant").unwrap().len() < CACHED_ANNOTATION_BYTES);
        assert_eq!(meta.annotation("holder"), Some("whole"));
    }
}
