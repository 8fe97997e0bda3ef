//! Tells our Secrets from look-alikes. Whoever can write a Secret in any namespace can give it our labels.

use std::sync::Arc;

use super::export::{Export, export_named_by};
use super::record::source_of;
use crate::credentials::sources::SourceId;
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind};
use crate::runtime::cache::Cache;
use crate::runtime::seal::Seal;

/// An annotation, by which a Secret stays ours after its export has gone or moved to another namespace.
pub const SEAL: &str = "hubgate.dev/secret-seal";

/// What a seal is over, so that it is of no use on a Secret elsewhere, or for another export or cluster.
/// Stored seals depend on these parts.
pub fn sealed_parts<E: Export>(secret: &Key, export: &str, source: &SourceId) -> [String; 5] {
    let purpose = format!("{}-secret", E::CONSUMER.id);
    [purpose, secret.namespace.clone(), secret.name.clone(), export.into(), source.to_string()]
}

pub fn is_sealed<E: Export>(stored: &Secret, seal: &Seal) -> bool {
    let Some(source) = source_of(stored) else { return false };
    let parts = sealed_parts::<E>(&stored.key(), export_named_by::<E>(stored), &source);
    seal.holds(stored.metadata.annotation(SEAL), &parts)
}

/// Whoever can write Secrets there controls that consumer and its tokens anyway, so there a label is believed.
pub fn is_consumers_namespace<'a, E: Export>(namespace: &str, exports: impl IntoIterator<Item = &'a E>) -> bool {
    exports.into_iter().any(|export| export.common_spec().namespace == namespace)
}

/// `stored` has our label.
pub fn is_ours<E: Export>(stored: &Secret, exports: &Cache<E>, seal: &Seal) -> bool {
    let namespace = &stored.metadata.namespace;
    // The label chooses whose credentials act on the Secret's record, so one consumer must not name another's export.
    let is_at_home = match exports.get(&Key::global(export_named_by::<E>(stored))) {
        Some(named) => named.common_spec().namespace == namespace,
        None => is_consumers_namespace(namespace, exports.snapshot().iter().map(Arc::as_ref)),
    };
    is_at_home || is_sealed::<E>(stored, seal)
}
