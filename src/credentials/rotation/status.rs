//! How exported clusters are doing: rows for `kubectl get credentials`, and each export's status. It makes no call.

use std::collections::BTreeSet;

use super::export::{Export, credential_name, default_key, recipient_of_export, recipient_of_secret};
use super::inventory::Inventory;
use super::record::{TokenRecord, source_of};
use super::spec::ExportStatus;
use crate::credentials::listing::{Credential, CredentialSpec, CredentialStatus, Health};
use crate::credentials::problem::Problems;
use crate::credentials::sources::{Source, SourceId};
use crate::kinds::core::{Condition, Secret};
use crate::kinds::rancher::LOCAL;
use crate::kinds::{Key, Meta};
use crate::runtime::clock::Timestamp;

/// How many clusters a condition names.
const NAMED: usize = 3;

pub fn credentials<E: Export>(inventory: &Inventory<E>, problems: &Problems, now: Timestamp) -> Vec<Credential> {
    let mut rows = Vec::new();
    let mut listed = BTreeSet::new();
    for export in inventory.exports.all() {
        for source in inventory.selected_by(&export) {
            if inventory.is_won_by(&source, &export) {
                rows.push(exported_row(inventory, &export, &source, problems, now));
                listed.insert((recipient_of_export(&*export), source.id));
            }
        }
    }
    for secret in inventory.our_secrets() {
        let Some(id) = source_of(&secret) else { continue };
        let is_unlisted = listed.insert((recipient_of_secret::<E>(&secret), id.clone()));
        if is_unlisted {
            rows.push(unmanaged_row::<E>(&id, &secret));
        }
    }
    rows
}

fn exported_row<E: Export>(
    inventory: &Inventory<E>,
    export: &E,
    source: &Source,
    problems: &Problems,
    now: Timestamp,
) -> Credential {
    let name = credential_name::<E>(&recipient_of_export(export), &source.id);
    let secret = inventory.secrets_for(export, &source.id).pop();
    let mut status = match secret.as_deref().and_then(TokenRecord::of) {
        Some(record) => CredentialStatus {
            health: if record.expires <= now { Health::Expired } else { Health::Healthy },
            next_rotation: Some(record.due(&export.common_spec().terms())),
            ..dates(&record)
        },
        None => CredentialStatus { health: Health::Pending, ..CredentialStatus::default() },
    };
    if let Some(problem) = source.route.as_ref().err().or(problems.get(&name)) {
        status = problem.shown_in(status);
    }
    let holder = match &secret {
        Some(secret) => secret.metadata.clone(),
        None => {
            let key = default_key(export, &source.id);
            Meta::named(&key.namespace, &key.name)
        }
    };
    let mut row = row::<E>(&name, &source.display_name, &holder, status);
    row.metadata = row.metadata.labelled(E::LABEL, export.name());
    row
}

fn unmanaged_row<E: Export>(id: &SourceId, secret: &Secret) -> Credential {
    let name = credential_name::<E>(&recipient_of_secret::<E>(secret), id);
    let status = CredentialStatus {
        health: Health::Unmanaged,
        message: "no export selects its cluster, so its token is not renewed".into(),
        ..TokenRecord::of(secret).as_ref().map(dates).unwrap_or_default()
    };
    row::<E>(&name, E::cluster_name_in(secret).unwrap_or_default(), &secret.metadata, status)
}

fn row<E: Export>(name: &str, cluster: &str, holder: &Meta, status: CredentialStatus) -> Credential {
    let spec = CredentialSpec {
        kind: E::CREDENTIAL_KIND,
        cluster: cluster.into(),
        holder: Key::new(&holder.namespace, &holder.name).to_string(),
    };
    Credential::new(name, holder, spec, status)
}

fn dates(record: &TokenRecord) -> CredentialStatus {
    CredentialStatus { issued: Some(record.issued), expires: Some(record.expires), ..CredentialStatus::default() }
}

/// The clusters that an export selects, by how they are doing.
#[derive(Default)]
struct Tally {
    ready: usize,
    pending: Vec<Credential>,
    failing: Vec<Credential>,
    /// Delivered by an older export.
    overlapping: usize,
    /// Selected, but not counted.
    left_out: usize,
}

/// The reason of an export's Ready condition. The names are public interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Readiness {
    InvalidSelector,
    SourceNotInstalled,
    Failing,
    Overlap,
    Pending,
    Registered,
}

pub fn status_of<E: Export>(inventory: &Inventory<E>, export: &E, problems: &Problems, now: Timestamp) -> ExportStatus {
    let tally = tally(inventory, export, problems, now);
    let (readiness, message) = readiness(inventory, export, &tally);
    let is_ready = readiness == Readiness::Registered;
    let condition = Condition {
        observed_generation: export.meta().generation,
        ..Condition::new("Ready", is_ready, &format!("{readiness:?}"), &message, now)
    };
    let pending = tally.pending.len();
    let failed = tally.failing.len() + tally.overlapping;
    ExportStatus {
        clusters: tally.ready + pending + failed,
        ready: tally.ready,
        pending,
        failed,
        conditions: condition.set_in(&export.status().conditions),
    }
}

fn tally<E: Export>(inventory: &Inventory<E>, export: &E, problems: &Problems, now: Timestamp) -> Tally {
    let mut tally = Tally::default();
    for source in inventory.selected_by(export) {
        if source.meta.is_deleting() {
            continue;
        }
        if !inventory.is_won_by(&source, export) {
            tally.overlapping += 1;
            continue;
        }
        let row = exported_row(inventory, export, &source, problems, now);
        match row.status.health {
            Health::Healthy => tally.ready += 1,
            Health::Unmanaged => tally.left_out += 1,
            Health::Pending | Health::Paused => tally.pending.push(row),
            _ => tally.failing.push(row),
        }
    }
    tally
}

/// The worst news, with its message.
fn readiness<E: Export>(inventory: &Inventory<E>, export: &E, tally: &Tally) -> (Readiness, String) {
    let selection = export.common_spec().source;
    if !selection.is_valid() {
        (Readiness::InvalidSelector, "spec.source.selector is invalid".into())
    } else if !inventory.sources.is_served(selection.kind) {
        (Readiness::SourceNotInstalled, "the hub does not have the CRD of spec.source.kind".into())
    } else if !tally.failing.is_empty() {
        (Readiness::Failing, name_some(&tally.failing))
    } else if tally.overlapping > 0 {
        let message =
            format!("an older export registers {} of its clusters in this {}", tally.overlapping, E::CONSUMER.title);
        (Readiness::Overlap, message)
    } else if !tally.pending.is_empty() {
        (Readiness::Pending, name_some(&tally.pending))
    } else if tally.left_out > 0 {
        (Readiness::Registered, format!("every selected cluster but {LOCAL} is registered"))
    } else {
        (Readiness::Registered, "every selected cluster is registered".into())
    }
}

fn name_some(rows: &[Credential]) -> String {
    let describe = |row: &Credential| match row.status.message.as_str() {
        "" => row.spec.cluster.clone(),
        message => format!("{}: {message}", row.spec.cluster),
    };
    let named: Vec<_> = rows.iter().take(NAMED).map(describe).collect();
    named.join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::Meta;

    #[test]
    fn a_cluster_that_has_no_message_yet_is_only_named() {
        let row = |cluster: &str, message: &str| {
            let spec = CredentialSpec { kind: "Plain", cluster: cluster.into(), holder: String::new() };
            let status = CredentialStatus { message: message.into(), ..Default::default() };
            Credential::new(cluster, &Meta::default(), spec, status)
        };
        assert_eq!(name_some(&[row("a", ""), row("b", "it is paused")]), "a; b: it is paused");
    }
}
