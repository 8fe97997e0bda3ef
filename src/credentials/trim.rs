//! What the caches keep of objects that an outsider can write, so that memory follows their count and not their size.

use crate::kinds::{Kind, Meta};
use crate::text;

/// The longest text that a cache keeps. It is far above any name, ID or URL in real use.
pub const MAX_TEXT_BYTES: usize = 2048;

pub fn text(value: &mut String) {
    *value = text::clipped(value, MAX_TEXT_BYTES);
}

/// Keeps an object's identity and times, and these labels and annotations.
pub fn meta(meta: &mut Meta, labels: &[&str], annotations: &[&str]) {
    meta.labels.retain(|key, _| labels.contains(&key.as_ref()));
    selectable_meta(meta, annotations);
}

/// Like [`meta`], but keeps every label, for an object that a selector may pick by any of them.
pub fn selectable_meta(meta: &mut Meta, annotations: &[&str]) {
    let read =
        annotations.iter().filter_map(|&key| Some((key.into(), text::clipped(meta.annotation(key)?, MAX_TEXT_BYTES))));
    meta.annotations = read.collect();
    meta.owner_references.clear();
    meta.finalizers.clear();
    meta.trim(|_| true);
}

/// Trims an object of a kind of which no label or annotation is read.
pub fn without_labels<K: Kind>(object: &mut K) -> bool {
    meta(object.meta_mut(), &[], &[]);
    true
}

#[cfg(test)]
pub mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Valid as base64 too.
    pub fn bulk() -> String {
        "abcd".repeat(25_000)
    }

    /// Puts bulk into the metadata of `object`, and checks that `retain` keeps the object but none of its bulk.
    #[track_caller]
    pub fn trimmed<K: Kind>(mut object: Value, retain: fn(&mut K) -> bool) -> K {
        object["metadata"]["annotations"]["note"] = bulk().into();
        object["metadata"]["finalizers"] = json!([bulk()]);
        let mut object: K = serde_json::from_value(object).unwrap();
        assert!(retain(&mut object));
        let bytes = serde_json::to_vec(&object).unwrap().len();
        assert!(bytes < 8 * MAX_TEXT_BYTES, "{bytes} bytes are left of a {}", K::RESOURCE.kind);
        object
    }
}
