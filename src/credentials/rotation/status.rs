//! How exported clusters are doing: rows for `kubectl get credentials`, and each export's status. It makes no call.

use std::collections::BTreeSet;

use super::export::Export;
use super::inventory::Inventory;
use super::kind::ExportKind;
use super::record::{TokenRecord, source_of};
use crate::credentials::listing::{Credential, CredentialSpec, CredentialStatus, Health, LEFTOVER};
use crate::credentials::problem::Problems;
use crate::credentials::sources::{Source, SourceId};
use crate::credentials::status::{ExportStatus, Readiness, Tally};
use crate::kinds::core::Secret;
use crate::kinds::{Key, Meta};
use crate::runtime::clock::Timestamp;

pub fn credentials(inventory: &Inventory, problems: &Problems, now: Timestamp) -> Vec<Credential> {
    let mut rows = Vec::new();
    let mut listed = BTreeSet::new();
    for export in inventory.exports.all() {
        for source in inventory.selected_by(&export) {
            if inventory.is_won_by(&source, &export) {
                rows.push(exported_row(inventory, &export, &source, problems, now));
                listed.insert((export.recipient(), source.id));
            }
        }
    }
    for secret in inventory.our_secrets() {
        let Some(id) = source_of(&secret) else { continue };
        let is_unlisted = listed.insert((inventory.kind.recipient_of_secret(&secret), id.clone()));
        if is_unlisted {
            rows.push(unmanaged_row(inventory.kind, &id, &secret));
        }
    }
    for stored in inventory.ledgers.all() {
        let Some(account) = &stored.ledger.account else { continue };
        let recipient = inventory.kind.recipient_of_account(account);
        let name = inventory.kind.credential_name(&recipient, &stored.cluster);
        if !listed.contains(&(recipient, stored.cluster.clone())) {
            rows.extend(stored.leftover_row(&name, inventory.kind.credential_kind(), problems));
        }
    }
    rows
}

fn exported_row(
    inventory: &Inventory,
    export: &Export,
    source: &Source,
    problems: &Problems,
    now: Timestamp,
) -> Credential {
    let name = inventory.kind.credential_name(&export.recipient(), &source.id);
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
            let key = export.default_key(&source.id);
            Meta::named(&key.namespace, &key.name)
        }
    };
    row(inventory.kind, &name, &source.display_name, &holder, status).labelled(inventory.kind.label(), export.name())
}

fn unmanaged_row(kind: ExportKind, id: &SourceId, secret: &Secret) -> Credential {
    let name = kind.credential_name(&kind.recipient_of_secret(secret), id);
    let status = CredentialStatus {
        health: Health::Unmanaged,
        message: "no export selects its cluster for this place, so its token is not renewed; see `hubgate leftovers`"
            .into(),
        ..TokenRecord::of(secret).as_ref().map(dates).unwrap_or_default()
    };
    let cluster = kind.cluster_name_in(secret).unwrap_or(&id.key.name);
    row(kind, &name, cluster, &secret.metadata, status).labelled(LEFTOVER, "true")
}

fn row(kind: ExportKind, name: &str, cluster: &str, holder: &Meta, status: CredentialStatus) -> Credential {
    let spec = CredentialSpec {
        kind: kind.credential_kind(),
        cluster: cluster.into(),
        holder: Key::new(&holder.namespace, &holder.name).to_string(),
    };
    Credential::new(name, holder, spec, status)
}

fn dates(record: &TokenRecord) -> CredentialStatus {
    CredentialStatus { issued: Some(record.issued), expires: Some(record.expires), ..CredentialStatus::default() }
}

pub fn status_of(inventory: &Inventory, export: &Export, problems: &Problems, now: Timestamp) -> ExportStatus {
    let mut tally = Tally::default();
    let sources = inventory.sources.all_with_self_registered(export.common_spec().source.kind);
    for source in sources.iter().filter(|source| !source.is_leaving()) {
        if !inventory.selects(export, source) {
            tally.pass_over(source, export.common_spec().source);
            continue;
        }
        if tally.add_if_out_of_reach(source) {
            continue;
        }
        if inventory.is_won_by(source, export) {
            tally.add(exported_row(inventory, export, source, problems, now));
        } else {
            tally.overlapping += 1;
        }
    }
    let success = match export {
        Export::ArgoCd(_) => Readiness::Registered,
        Export::Formatted(_) => Readiness::Delivered,
    };
    let readiness = tally.readiness(export.common_spec().source, &inventory.sources, success);
    tally.status(readiness, export.meta(), export.status(), now)
}
