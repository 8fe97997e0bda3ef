//! Changes that mutating webhooks make to an object's metadata.

use crate::kinds::{Kind, Meta};

/// Sets an annotation, or removes it if `value` is `None`.
pub fn set_annotation(meta: &mut Meta, key: &str, value: Option<String>) {
    match value {
        Some(value) => meta.annotations.insert(key.into(), value),
        None => meta.annotations.remove(key),
    };
}

/// Makes `owner` the only owner of its kind. A reference to a missing one would get the object collected.
pub fn set_owner<K: Kind>(meta: &mut Meta, owner: Option<&K>) {
    meta.owner_references.retain(|reference| !K::RESOURCE.is_kind_of(reference));
    meta.owner_references.extend(owner.map(K::as_owner));
}
