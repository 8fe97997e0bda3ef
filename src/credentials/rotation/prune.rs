//! Deals with a Secret that no export wants. Losing it can make a consumer delete workloads, so in doubt it stays.

use std::time::Duration;

use super::accounts;
use super::export::Export;
use super::record::{MOVED, is_moved, token_id};
use super::state::{Departure, RotationState};
use crate::client::Edit;
use crate::credentials::error::Result;
use crate::credentials::ledger::Standing;
use crate::credentials::sources::{Source, SourceId};
use crate::kinds::Kind;
use crate::kinds::core::Secret;
use crate::runtime::cache::Read;
use crate::runtime::clock;

enum Fate {
    Keep,
    /// Its cluster lives on under another hub, so it stays for good.
    MarkAsMoved,
    /// It is too young to be taken for an orphan.
    Wait(Duration),
    Delete,
}

/// Keeps, marks or deletes a Secret that no export wants. Returns how soon to look at it again, if at all.
pub async fn prune(state: &RotationState, id: &SourceId, stored: &Secret) -> Result<Option<Duration>> {
    let inventory = &state.inventory;
    if !inventory.sources.is_served(id.kind) || is_moved(stored) {
        return Ok(None);
    }
    let export = inventory.exports.read_live(state.kind.export_named_by(stored)).await?;
    let export = export.as_ref().filter(|export| !export.meta().is_deleting());
    let fate = match inventory.sources.read(id, Read::Live).await? {
        Some(source) if !source.is_leaving() => fate_beside_cluster(stored, &source, export),
        leaving => {
            let was_paused =
                inventory.ledgers.of_cluster(id).iter().any(|stored| stored.ledger.standing == Standing::Paused);
            let seen = state.departed.lock().get(id).copied();
            let departure = seen.or((was_paused && leaving.is_none()).then_some(Departure::Moved));
            fate_without_cluster(stored, leaving.as_ref(), departure, state.context.settings.sweep_after)
        }
    };
    match fate {
        Fate::Keep => {}
        Fate::Wait(left) => return Ok(Some(left)),
        Fate::MarkAsMoved => {
            let edit = Edit::of(&stored.metadata).annotation(MOVED, Some(&token_id(stored)));
            inventory.labelled.wrote(state.context.writer.edit(stored, &edit).await?);
        }
        // Another export may have taken the cluster over.
        Fate::Delete if is_wanted_after_all(state, id, stored).await? => {}
        Fate::Delete => delete(state, id, stored, export).await?,
    }
    Ok(None)
}

async fn is_wanted_after_all(state: &RotationState, id: &SourceId, stored: &Secret) -> Result<bool> {
    let source = state.inventory.confirmed_source(id).await?;
    Ok(source.is_some_and(|source| {
        state.inventory.exports_of(&source).contains_key(&state.kind.recipient_of_secret(stored))
    }))
}

/// While the cluster is there, its Secret goes only if its export asks for that.
fn fate_beside_cluster(stored: &Secret, source: &Source, export: Option<&Export>) -> Fate {
    let Some(export) = export else { return Fate::Keep };
    let spec = export.common_spec();
    let is_still_wanted = spec.source.selects(source, || true) && spec.namespace == stored.metadata.namespace;
    if spec.prune && spec.source.is_valid() && !is_still_wanted && !source.is_paused() {
        Fate::Delete
    } else {
        Fate::Keep
    }
}

/// The fate of a Secret whose cluster is gone, or is `leaving`: it is being deleted, or was revoked.
fn fate_without_cluster(
    stored: &Secret,
    leaving: Option<&Source>,
    departure: Option<Departure>,
    sweep_after: Duration,
) -> Fate {
    if departure == Some(Departure::Moved) || leaving.is_some_and(Source::is_paused) {
        return Fate::MarkAsMoved;
    }
    // Unless we saw the cluster go, a restore may still bring it.
    let was_seen_going = departure.is_some() || leaving.is_some();
    let left = clock::between(clock::now(), clock::after(stored.metadata.created(), sweep_after));
    if was_seen_going || left.is_zero() { Fate::Delete } else { Fate::Wait(left) }
}

/// Deletes the Secret. Its account is removed afterwards, by way of its ledger.
async fn delete(state: &RotationState, id: &SourceId, stored: &Secret, export: Option<&Export>) -> Result<()> {
    // Without a ledger, the Secret is the only trace of its account, and must go last.
    if state.inventory.ledgers.get(&state.kind.ledger_key(&state.kind.recipient_of_secret(stored), id)).is_none()
        && let Some(ledger) =
            accounts::ledger_of(state.kind, stored, export.and_then(|export| export.common_spec().rancher))
    {
        accounts::withdraw(state.kind, &state.issuers, id, &ledger).await?;
    }
    state.kind.remove_companion(&state.context.writer, &stored.key()).await?;
    state.context.writer.delete_unchanged(stored).await?;
    state.published.lock().remove(&stored.key());
    tracing::info!(secret = %stored.key(), source = %id, "unregistered a cluster from {}", state.kind.consumer().title);
    Ok(())
}
