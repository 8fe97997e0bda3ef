//! Deals with a Secret that no export wants. Losing it can make a consumer delete workloads, so in doubt it stays.

use std::time::Duration;

use super::export::{Export, export_named_by, mark, recipient_of_secret};
use super::record::{MOVED, TokenRecord};
use super::state::{Departure, State};
use crate::client::Edit;
use crate::credentials::error::{Cause, Error, Result};
use crate::credentials::issuers::Issuers;
use crate::credentials::rancher::RancherSpec;
use crate::credentials::sources::{Source, SourceId};
use crate::kinds::core::Secret;
use crate::kinds::{Head, Key, Kind};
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

/// Returns how soon to look at it again, if at all.
pub async fn prune<E: Export>(state: &State<E>, id: &SourceId, stored: &Secret) -> Result<Option<Duration>> {
    let inventory = &state.inventory;
    if !inventory.sources.is_served(id.kind) || is_moved(stored) {
        return Ok(None);
    }
    let export = inventory.exports.read(&Key::global(export_named_by::<E>(stored)), Read::Live).await?;
    let export = export.as_deref().filter(|export| !export.meta().is_deleting());
    let fate = match inventory.sources.read(id, Read::Live).await? {
        Some(source) if !source.is_leaving() => fate_beside_cluster(stored, &source, export),
        leaving => {
            let departure = state.departed.lock().get(id).copied();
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
        Fate::Delete => delete(state, id, stored, export).await?,
    }
    Ok(None)
}

/// While the cluster is there, its Secret goes only if its export asks for that.
fn fate_beside_cluster(stored: &Secret, source: &Source, export: Option<&impl Export>) -> Fate {
    let Some(export) = export else { return Fate::Keep };
    let spec = export.common_spec();
    let is_still_wanted = spec.source.selects(source, || true) && spec.namespace == stored.metadata.namespace;
    if spec.prune && !is_still_wanted && !source.is_paused() { Fate::Delete } else { Fate::Keep }
}

/// The cluster is gone, or is `leaving`: it is being deleted, or was revoked.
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

async fn delete<E: Export>(state: &State<E>, id: &SourceId, stored: &Secret, export: Option<&E>) -> Result<()> {
    E::remove_companion(&state.context.writer, &stored.key()).await?;
    state.context.writer.delete(stored).await?;
    state.published.lock().remove(&stored.key());
    tracing::info!(secret = %stored.key(), source = %id, "unregistered a cluster from {}", E::CONSUMER.title);
    let Some(record) = TokenRecord::of(stored) else { return Ok(()) };
    let rancher = export.and_then(|export| export.common_spec().rancher);
    if let Err(error) = withdraw::<E>(&state.issuers, id, stored, rancher).await {
        let error = error.to_problem().message;
        tracing::warn!(source = %id, expires = %record.expires, error, "cannot revoke its token, which will expire instead");
    }
    Ok(())
}

/// Revokes the tokens that were minted for `stored`, and removes their account and rights.
pub async fn withdraw<E: Export>(
    issuers: &Issuers,
    id: &SourceId,
    stored: &Secret,
    rancher: Option<&RancherSpec>,
) -> Result<()> {
    let record = TokenRecord::of(stored).ok_or_else(|| Error::other("its record of the token is unreadable"))?;
    let issuer = issuers.find(&record.route, rancher, mark(&recipient_of_secret::<E>(stored), id)).await?;
    issuer.with_account_in(record.rights.account_namespace.as_deref()).withdraw(&record.rights).await
}

/// Does so for a Secret that has been deleted while its cluster stays, or its account would be left with no trace on
/// the hub.
pub async fn withdraw_deleted<E: Export>(state: &State<E>, id: &SourceId, deleted: &Secret) -> Result<()> {
    let State { context, inventory, issuers, .. } = state;
    // To our watch, a Secret that has only lost its label looks deleted too.
    if is_moved(deleted) || context.hub.get::<Head<Secret>>(&deleted.key()).await?.is_some() {
        return Ok(());
    }
    let export = inventory.exports.get(&Key::global(export_named_by::<E>(deleted)));
    E::remove_companion(&context.writer, &deleted.key()).await?;
    match withdraw::<E>(issuers, id, deleted, export.as_ref().and_then(|export| export.common_spec().rancher)).await {
        // Only a server that failed may do better later.
        Err(error) if !matches!(error.cause(), Cause::Call(_)) => {
            tracing::warn!(source = %id, error = error.describe(), "cannot revoke the token of a deleted Secret");
            Ok(())
        }
        withdrawn => withdrawn,
    }
}

/// Whether its cluster lives on under another hub, which has the same mark for it.
pub fn is_moved(stored: &Secret) -> bool {
    stored.metadata.annotation(MOVED) == Some(&token_id(stored))
}

/// The mark of a move names the token of that time, so it lapses if the cluster comes back and gets another.
fn token_id(stored: &Secret) -> String {
    TokenRecord::of(stored).map(|record| record.id).unwrap_or_default()
}
