//! How a copy is marked, and which export gets a name in a namespace. All pure.

use std::sync::Arc;

use super::export::SecretExport;
use crate::client::Scope;
use crate::credentials::copier::Watching;
use crate::credentials::ledger;
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::secret_writer::Wanted;
use crate::credentials::sources::SourceId;
use crate::credentials::trim;
use crate::hash::fingerprint;
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind, Meta};

/// A label and an annotation, so that a copy which loses one is repaired and not taken for someone else's.
const COPY: &str = "hubgate.dev/secret-export-copy";
/// Annotations: the export's name, and the UID of the ledger under which the copy was written.
pub const EXPORT: &str = "hubgate.dev/secret-export";
const LEDGER: &str = "hubgate.dev/ledger";

/// Two objects on the hub may stand for one member, and neither may prune the other's copies.
pub fn mark(cluster: &SourceId) -> String {
    fingerprint(cluster.to_string())
}

pub fn ledger_key(cluster: &SourceId) -> Key {
    ledger::key("copies", &mark(cluster))
}

pub fn scope(cluster: &SourceId) -> Scope {
    Scope::all().labelled(format!("{COPY}={}", mark(cluster)))
}

pub fn watching(cluster: &SourceId) -> Watching {
    Watching {
        namespace_indexes: Vec::new(),
        trim_namespace: |namespace| {
            trim::selectable_meta(&mut namespace.metadata, &[]);
            true
        },
        is_of_interest: |_| true,
        ours: scope(cluster),
        trim_copy: |copy| {
            trim::meta(&mut copy.metadata, &[], &[EXPORT, LEDGER]);
            true
        },
        inherited: None,
    }
}

pub fn is_ours(stored: &Meta, cluster: &SourceId) -> bool {
    [stored.label(COPY), stored.annotation(COPY)].contains(&Some(&mark(cluster)))
}

pub fn export_of(copy: &Meta) -> Option<&str> {
    copy.annotation(EXPORT)
}

pub fn was_written_under(copy: &Meta, ledger: &Meta) -> bool {
    copy.annotation(LEDGER) == Some(&ledger.uid)
}

/// What goes into a copy, besides its source.
pub fn terms(export: &SecretExport, ledger: &Meta) -> String {
    format!("{} {}", export.name(), ledger.uid)
}

pub fn wanted(copy: Secret, export: &SecretExport, cluster: &SourceId, ledger: &Meta) -> Wanted {
    let mark = mark(cluster);
    let metadata = copy
        .metadata
        .labelled(COPY, &mark)
        .annotated(COPY, &mark)
        .annotated(EXPORT, export.name())
        .annotated(LEDGER, &ledger.uid);
    Wanted::exactly(Secret { metadata, ..copy }).remembering_keys()
}

/// An export that picks a namespace.
pub struct Claim<'a> {
    pub export: &'a SecretExport,
    /// An older one that wants the same name there.
    pub beaten_by: Option<&'a SecretExport>,
}

impl Claim<'_> {
    /// Fails if an older export has the name.
    pub fn check_won(&self) -> Result<(), Problem> {
        let Some(older) = self.beaten_by else { return Ok(()) };
        let message = format!("the older SecretExport {} also wants the name {}", older.name(), older.copy_name());
        Err(Problem::new(Health::Conflict, Reason::Conflict, message))
    }
}

/// `exports` are those that select the namespace's cluster, the oldest first.
pub fn claims<'a>(exports: &'a [Arc<SecretExport>], namespace: &Meta) -> Vec<Claim<'a>> {
    let mut claims: Vec<Claim> = Vec::new();
    for export in exports.iter().filter(|export| !namespace.is_deleting() && export.spec.namespaces.selects(namespace))
    {
        let beaten_by = claims.iter().map(|claim| claim.export).find(|older| older.copy_name() == export.copy_name());
        claims.push(Claim { export, beaten_by });
    }
    claims
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::export::tests::export;
    use super::*;

    #[test]
    fn the_oldest_export_that_selects_a_namespace_gets_the_name() {
        let exports = [
            export("elsewhere", json!({ "namespaces": { "names": ["web"] } })),
            export("first", json!({})),
            export("renamed", json!({ "name": "pull" })),
            export("second", json!({ "secretRef": { "name": "other" }, "name": "registry" })),
        ]
        .map(Arc::new);
        let found = claims(&exports, &Meta::named("", "shop"));
        let found: Vec<_> = found.iter().map(|claim| (claim.export.name(), claim.beaten_by.map(Kind::name))).collect();
        assert_eq!(found, [("first", None), ("renamed", None), ("second", Some("first"))]);
    }

    #[test]
    fn either_mark_makes_a_copy_ours_and_another_clusters_does_not() {
        let [ours, other] = ["fleet/a/b", "clusterapi/a/b"].map(|id| SourceId::parse(id).unwrap());
        for (stored, expected) in [
            (Meta::default().labelled(COPY, &mark(&ours)), true),
            (Meta::default().annotated(COPY, &mark(&ours)), true),
            (Meta::default().labelled(COPY, &mark(&other)), false),
            (Meta::default().annotated(EXPORT, "registry"), false),
        ] {
            assert_eq!(is_ours(&stored, &ours), expected, "{stored:?}");
        }
    }
}
