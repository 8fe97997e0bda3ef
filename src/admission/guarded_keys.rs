//! Protects hubgate's own labels and annotations on every hooked kind.

use super::review::Refusal;
use crate::kinds::{CompactMap, Meta};
use crate::names::KEY_PREFIX;

pub fn is_ours(key: &str) -> bool {
    key.starts_with(KEY_PREFIX)
}

/// CEL: the object has one of our keys.
pub fn cel_has_our_keys() -> String {
    let has = |map| format!("object.metadata.?{map}.orValue({{}}).exists(k, k.startsWith('{KEY_PREFIX}'))");
    format!("{} || {}", has("annotations"), has("labels"))
}

/// CEL: an update adds, changes or removes one of our keys.
pub fn cel_alters_our_keys() -> String {
    let alters = |map| {
        format!(
            "p[0].?{map}.orValue({{}}).exists(k, k.startsWith('{KEY_PREFIX}') && p[0].?{map}[?k] != p[1].?{map}[?k])"
        )
    };
    let pairs = "[[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]]";
    format!("{pairs}.exists(p, {} || {})", alters("annotations"), alters("labels"))
}

/// Trims metadata for the cache of a kind that has a webhook. Only our own annotations are kept.
pub fn trim(meta: &mut Meta, labels_read: &[&str]) {
    meta.trim(is_ours);
    meta.clip(labels_read);
}

pub fn without_our_keys(meta: &Meta) -> Meta {
    let mut meta = meta.clone();
    meta.labels.retain(|key, _| !is_ours(key));
    meta.annotations.retain(|key, _| !is_ours(key));
    meta
}

/// `new` with our keys as `old` has them.
pub fn with_our_keys_of(old: &Meta, new: &Meta) -> Meta {
    let mut meta = without_our_keys(new);
    for (stored, wanted) in [(&old.labels, &mut meta.labels), (&old.annotations, &mut meta.annotations)] {
        for (key, value) in stored.iter().filter(|(key, _)| is_ours(key)) {
            wanted.insert(key.clone(), value.clone());
        }
    }
    meta
}

/// The keys that are in one map and not, with the same value, in the other.
pub fn altered<'a>(old: &'a CompactMap, new: &'a CompactMap) -> impl Iterator<Item = &'a str> {
    let removed = old.keys().filter(|key| !new.contains_key(*key));
    new.keys().filter(|key| old.get(*key) != new.get(*key)).chain(removed).map(AsRef::as_ref)
}

pub fn alters_any(old: &Meta, new: &Meta, annotations: &[&str]) -> bool {
    annotations.iter().any(|key| old.annotation(key) != new.annotation(key))
}

/// Refuses a change to any of our keys but the annotations in `open`.
pub fn keep_our_keys(old: &Meta, new: &Meta, open: &[&str]) -> Result<(), Refusal> {
    if let Some(key) = altered(&old.labels, &new.labels).find(|key| is_ours(key)) {
        return Err(guarded("labels", key));
    }
    if let Some(key) = altered(&old.annotations, &new.annotations).find(|key| is_ours(key) && !open.contains(key)) {
        return Err(guarded("annotations", key));
    }
    Ok(())
}

fn guarded(map: &str, key: &str) -> Refusal {
    Refusal::new("GuardedField", format!("metadata.{map}[{key}] is written by hubgate alone; leave it as it is stored"))
}
