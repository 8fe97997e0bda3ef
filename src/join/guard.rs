//! Protects hubgate's labels and annotations on every hooked kind.

use super::records::{REVOKED, REVOKED_BY, Record, Signature};
use crate::admission::review::{AdmitError, Refusal, Review};
use crate::client::Client;
use crate::client::access::Action;
use crate::kinds::{Key, Kind, Marks, Meta};
use crate::names::KEY_PREFIX;
use crate::runtime::clock;

/// The limit on an operator's reason, which is copied into records and Events.
const NOTE_BYTES: usize = 1024;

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

/// CEL: an update by someone whose right to patch may be only the one that `hubgate:approver` needs for deciding.
pub fn cel_is_mere_approver() -> &'static str {
    "((!has(request.subResource) || request.subResource == '') && !authorizer.requestResource.check('update').allowed() && authorizer.requestResource.check('approve').allowed())"
}

fn is_ours(key: &str) -> bool {
    key.starts_with(KEY_PREFIX)
}

/// For the caches of hooked kinds, of whose annotations only ours are read.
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

/// The keys that are in one map and not, with the same value, in the other.
pub fn altered<'a>(old: &'a Marks, new: &'a Marks) -> impl Iterator<Item = &'a str> {
    let removed = old.keys().filter(|key| !new.contains_key(*key));
    new.keys().filter(|key| old.get(*key) != new.get(*key)).chain(removed).map(String::as_str)
}

pub fn alters_any(old: &Meta, new: &Meta, annotations: &[&str]) -> bool {
    annotations.iter().any(|key| old.annotation(key) != new.annotation(key))
}

/// Refuses a change to any of our keys but the annotations in `open`.
pub fn keep_our_keys(old: &Meta, new: &Meta, open: &[&str]) -> Result<(), Refusal> {
    let labels = altered(&old.labels, &new.labels).map(|key| ("labels", key));
    let annotations = altered(&old.annotations, &new.annotations).filter(|key| !open.contains(key));
    match labels.chain(annotations.map(|key| ("annotations", key))).find(|(_, key)| is_ours(key)) {
        Some((map, key)) => Err(Refusal::new(
            "GuardedField",
            format!("metadata.{map}[{key}] is written by hubgate alone; leave it as it is stored"),
        )),
        None => Ok(()),
    }
}

/// Whether the caller has the verb `approve` on this object, which marks an operator or a restore.
pub async fn is_approver<K: Kind>(hub: &Client, review: &Review<K>) -> anyhow::Result<bool> {
    let object = Key::new(&review.namespace, review.object.name());
    Ok(hub.allows(&review.user_info, &Action::on::<K>("approve", object)).await?)
}

/// RBAC cannot limit a patch to our annotations, so this does. Labels and spec steer workloads.
pub async fn keep_approver_to_deciding<K: Kind>(hub: &Client, review: &Review<K>, old: &K) -> Result<(), AdmitError> {
    let (old, new) = (old.meta(), review.object.meta());
    let changes = [
        ("spec", old.generation != new.generation),
        ("metadata.labels", old.labels != new.labels),
        ("metadata.annotations", altered(&old.annotations, &new.annotations).any(|key| !is_ours(key))),
        ("metadata.finalizers", old.finalizers != new.finalizers),
        ("metadata.ownerReferences", old.owner_references != new.owner_references),
    ];
    let Some((field, _)) = changes.into_iter().find(|(_, is_changed)| *is_changed) else { return Ok(()) };
    let update = Action::on::<K>("update", review.object.key());
    if hub.allows(&review.user_info, &update).await? || !is_approver(hub, review).await? {
        return Ok(());
    }
    let message =
        format!("{field} is not an approver's to change; that needs the verb update on {}", K::RESOURCE.plural);
    Err(Refusal::new("GuardedField", message).into())
}

/// Demands that the caller is an approver, and that `signature` is theirs if the object carries the `word`.
pub async fn demand_signed<K: Kind>(
    hub: &Client,
    review: &Review<K>,
    word: &str,
    signature: &str,
) -> Result<(), AdmitError> {
    let meta = review.object.meta();
    if !is_approver(hub, review).await? {
        let (resource, group) = (K::RESOURCE.plural, K::RESOURCE.group());
        let message = format!(
            "metadata.annotations[{word}] needs the verb approve on {resource}.{group}; ask for ClusterRole hubgate:approver"
        );
        return Err(Refusal::new("NotAnApprover", message).into());
    }
    if meta.annotation(word).is_some() {
        check_signature(review, signature)?;
    }
    Ok(())
}

pub fn check_signature<K: Kind>(review: &Review<K>, key: &str) -> Result<(), Refusal> {
    match Signature::read(review.object.meta(), key) {
        Some(Signature { note: Some(note), .. }) if note.len() > NOTE_BYTES => {
            Err(Refusal::new("ReasonTooLong", format!("the reason has {} bytes; keep it to {NOTE_BYTES}", note.len())))
        }
        Some(Signature { by, .. }) if by == review.user_info.username => Ok(()),
        _ => Err(Refusal::new(
            "GuardedField",
            format!(
                "metadata.annotations[{key}] does not name the caller; check that hubgate's mutating webhook is installed"
            ),
        )),
    }
}

pub const REVOCATION: [&str; 2] = [REVOKED, REVOKED_BY];

/// Signs a revocation that this update makes, or clears the signature of one that it lifts.
pub fn sign_revocation(caller: &str, old: &Meta, new: &mut Meta) {
    if alters_any(old, new, &REVOCATION) {
        let signature = new.annotation(REVOKED).map(|note| Signature::new(caller, clock::now(), Some(note)).text());
        set_annotation(new, REVOKED_BY, signature);
    }
}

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
