//! One pass over one cluster, for every export.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::deliver::deliver;
use super::export::{Export, credential_name, recipient_of_secret};
use super::prune::{prune, withdraw_deleted};
use super::state::State;
use crate::client::ErrorKind;
use crate::credentials::error::{Error, FirstError, Result};
use crate::credentials::problem::Reason;
use crate::credentials::sources::{Source, SourceId};
use crate::runtime::cache::Read;

/// Returns how soon it wants to run again, if at all. One Secret that fails does not hold up the others.
pub async fn reconcile<E: Export>(state: &State<E>, id: &SourceId) -> Result<Option<Duration>> {
    let inventory = &state.inventory;
    let source = inventory.sources.read(id, Read::Cached).await?;
    let exports = source.as_ref().map(|source| inventory.exports_of(source)).unwrap_or_default();
    forget_problems_but(state, id, exports.keys());

    let mut errors = FirstError::default();
    let mut waits = Vec::new();
    for stored in inventory.secrets_of(id) {
        if exports.contains_key(&recipient_of_secret::<E>(&stored)) {
            continue;
        }
        match prune(state, id, &stored).await {
            Ok(wait) => waits.extend(wait),
            Err(error) => errors.add(error),
        }
    }
    errors.note(follow_up_deletions(state, id, source.as_ref(), &exports).await);
    if exports.is_empty() && inventory.secrets_of(id).is_empty() && !state.deleted.lock().contains_key(id) {
        errors.note(state.issuers.give_up_access(id, Some(&inventory.sources)).await);
    }
    if let Some(source) = &source {
        for (recipient, export) in &exports {
            let result = deliver(state, export, source).await;
            errors.note(report(state, recipient, source, result.as_ref().err()).await);
            match result {
                Ok(wait) => waits.push(wait),
                // A cluster that is paused or not ready wakes us when that changes.
                Err(_) if source.route.is_err() => {}
                Err(error) if error.has_reason(Reason::LeftOut) => waits.push(state.check_every),
                Err(error) => errors.add(error),
            }
        }
    }
    errors.into_result()?;
    Ok(waits.into_iter().min())
}

/// Withdraws what was minted for the deleted Secrets that are not going to be written again.
async fn follow_up_deletions<E: Export>(
    state: &State<E>,
    id: &SourceId,
    source: Option<&Source>,
    exports: &BTreeMap<String, Arc<E>>,
) -> Result<()> {
    let deleted = state.deleted.lock().remove(id).unwrap_or_default();
    if source.is_none_or(|source| source.is_paused() || source.meta.is_deleting()) {
        return Ok(());
    }
    let stored = state.inventory.secrets_of(id);
    let mut errors = FirstError::default();
    for secret in deleted {
        let recipient = recipient_of_secret::<E>(&secret);
        let is_in_use =
            exports.contains_key(&recipient) || stored.iter().any(|other| recipient_of_secret::<E>(other) == recipient);
        if !is_in_use && errors.note(withdraw_deleted(state, id, &secret).await).is_none() {
            state.deleted.lock().entry(id.clone()).or_default().push(secret);
        }
    }
    errors.into_result()
}

/// Drops the cluster's problems with any recipient that no longer gets it. Other kinds of export keep theirs.
fn forget_problems_but<'a, E: Export>(state: &State<E>, id: &SourceId, recipients: impl Iterator<Item = &'a String>) {
    let kept: Vec<_> = recipients.map(|recipient| credential_name::<E>(recipient, id)).collect();
    state.context.problems.forget_part(&part::<E>(id), &kept);
}

/// Under this name the problem store finds all of one controller's problems with a cluster.
fn part<E: Export>(id: &SourceId) -> String {
    format!("{} {id}", E::CONSUMER.id)
}

async fn report<E: Export>(state: &State<E>, recipient: &str, source: &Source, error: Option<&Error>) -> Result<()> {
    // A lost race is over in a moment, and nothing to tell anyone.
    if error.is_some_and(|error| error.kind() == ErrorKind::Conflict) {
        return Ok(());
    }
    let problem = error.map(Error::to_problem);
    let credential = credential_name::<E>(recipient, &source.id);
    state.context.problems.report(&credential, &part::<E>(&source.id), source.reference.clone(), problem.clone());
    state.rules.report(&source.id, problem.as_ref()).await
}
