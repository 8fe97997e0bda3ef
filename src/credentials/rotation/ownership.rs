//! Tells our Secrets from look-alikes. Whoever can write a Secret in any namespace can give it our labels.

use super::kind::ExportKind;
use super::record::source_of;
use crate::credentials::sources::SourceId;
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind};
use crate::runtime::seal::Seal;

/// An annotation, by which a Secret stays ours after its export has gone or moved to another namespace.
pub const SEAL: &str = "hubgate.dev/secret-seal";

/// What a seal is over, so that it is of no use on a Secret elsewhere, or for another export or cluster.
/// Stored seals depend on these parts.
pub fn sealed_parts(kind: ExportKind, secret: &Key, export: &str, source: &SourceId) -> [String; 5] {
    let purpose = format!("{}-secret", kind.consumer().id);
    [purpose, secret.namespace.clone(), secret.name.clone(), export.into(), source.to_string()]
}

pub fn is_sealed(kind: ExportKind, stored: &Secret, seal: &Seal) -> bool {
    let Some(source) = source_of(stored) else { return false };
    let parts = sealed_parts(kind, &stored.key(), kind.export_named_by(stored), &source);
    seal.holds(stored.metadata.annotation(SEAL), &parts)
}
