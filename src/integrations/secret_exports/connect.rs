//! One pass over one cluster: keeps its ledger and its connection, and lets go of both after its last copy.

use std::sync::Arc;
use std::time::Duration;

use super::export::{SecretExport, Via};
use super::state::{Login, SecretExportState};
use super::{access, copy, status};
use crate::client::ErrorKind;
use crate::credentials::copier::{Connection, Job, PROBE_EVERY};
use crate::credentials::error::{Error, Result};
use crate::credentials::ledger::{Ledger, Standing, shows_member_destroyed};
use crate::credentials::sources::{Source, SourceId};
use crate::kinds::core::Secret;
use crate::kinds::{Head, Kind};
use crate::runtime::cache::Read;

/// What became of a pass.
enum Outcome {
    /// The cluster answers, and nothing has changed.
    Probed,
    Connected,
    /// Nothing is to be done until something changes on the hub.
    Idle,
}

/// Keeps a cluster's ledger and connection, and calls `tell` if a status may have changed. Returns how soon to run
/// again, if at all.
pub async fn keep_connected(state: &SecretExportState, id: &SourceId, tell: impl FnOnce()) -> Result<Option<Duration>> {
    let mut source = state.sources.read(id, Read::Cached).await?;
    let has_anything = state.stored_ledger(id).is_some() || state.issuers.has_access(id, &state.sources);
    if has_anything && state.exports_of(source.as_ref(), Via::Direct).is_empty() {
        source = state.confirmed_source(id).await?;
    }
    let result = visit(state, id, source.as_ref()).await;
    let is_connected = matches!(result, Ok(Outcome::Probed | Outcome::Connected));
    if !is_connected {
        state.settled.lock().remove(id);
        state.copier.disconnect(&id.to_string());
    }
    let error = result.as_ref().err();
    if error.is_some_and(|error| matches!(error.kind(), ErrorKind::Unauthorized | ErrorKind::Forbidden)) {
        access::renew_login_soon(state, id);
    }
    let about = source.map(|source| source.reference).or_else(|| Some(state.stored_ledger(id)?.map.reference()));
    // A lost race is over in a moment, and nothing to tell anyone.
    let problem = error.filter(|error| error.kind() != ErrorKind::Conflict).map(Error::to_problem);
    let is_news = state.context.problems.report(&status::member_name(id), "", about.unwrap_or_default(), problem);
    if is_news || matches!(result, Ok(Outcome::Connected | Outcome::Idle)) {
        tell();
    }
    result.map(|_| is_connected.then_some(PROBE_EVERY))
}

async fn visit(state: &SecretExportState, id: &SourceId, source: Option<&Source>) -> Result<Outcome> {
    let was_settled = !state.settled.lock().insert(id.clone());
    let is_login_due = state.logins.lock().get(id).is_some_and(Login::is_due);
    let mut exports = state.exports_of(source, Via::Direct);
    let is_wanted = !exports.is_empty();
    let in_use = state.copier.connection(&id.to_string()).filter(|known| is_wanted || known.has_copies());
    if let Some(known) = in_use.filter(|_| was_settled && !is_login_due) {
        known.probe().await?;
        return Ok(Outcome::Probed);
    }

    let keeps_deliveries = source.is_some_and(|source| source.asserted.keeps_deliveries);
    let serving = keeps_deliveries.then(|| exports.iter().map(|export| export.name().to_owned()).collect());
    // One that was not admitted holds on to the copies that it has, and opens no way to a cluster.
    exports.retain(|export| state.check_admitted(export).is_ok());
    match next_action(id, source, is_wanted, exports.first().map(Arc::as_ref), state.ledger(id)) {
        ClusterAction::Nothing if is_wanted || !state.issuers.has_access(id, &state.sources) => {}
        ClusterAction::Nothing => state.issuers.give_up_access(id).await?,
        ClusterAction::Forget => forget(state, id).await?,
        ClusterAction::Record(ledger) => state.write_ledger(id, &ledger).await?,
        ClusterAction::Connect(ledger) => {
            match serve(state, id, &Ledger { exports: serving, ..ledger.clone() }).await {
                // A restore may still bring the cluster back.
                Err(error)
                    if source.is_none() && shows_member_destroyed(id, &error) && state.sweep_wait(id).is_zero() =>
                {
                    forget(state, id).await?;
                }
                outcome => return outcome,
            }
        }
    }
    Ok(Outcome::Idle)
}

/// Connects, and has every namespace looked at.
async fn serve(state: &SecretExportState, id: &SourceId, ledger: &Ledger) -> Result<Outcome> {
    let cluster = id.to_string();
    let is_leftover = ledger.standing == Standing::Leftover;
    if let Some(stored) = state.ledger(id) {
        // No pass may send what is meant for the new Rancher to the former.
        if stored.rancher != ledger.rancher {
            state.copier.disconnect(&cluster);
        }
        state.write_ledger(id, ledger).await?;
    }
    let connection = match (access::obtain(state, id, ledger).await, state.copier.connection(&cluster)) {
        (Ok(member), _) => state.copier.connect(&cluster, Some(member), copy::watching(id)).await?,
        // The credential of a cluster that is leaving often goes before its copies have.
        (Err(_), Some(known)) if is_leftover => known.probe().await.map(|()| known)?,
        (Err(error), _) => return Err(error),
    };
    if is_leftover && !connection.has_copies() {
        return release(state, id, &connection).await.map(|()| Outcome::Idle);
    }
    // Only now, as a member that was never reached has nothing to clean up.
    if state.ledger(id).is_none() {
        state.write_ledger(id, ledger).await?;
    }
    for namespace in connection.namespaces.all() {
        state.copier.queue.add_background(Job::namespace(&cluster, namespace.name()));
    }
    Ok(Outcome::Connected)
}

#[derive(Debug, PartialEq)]
enum ClusterAction {
    Nothing,
    /// Delete the ledger, and leave the member alone.
    Forget,
    /// Write the ledger, and leave the member alone.
    Record(Ledger),
    Connect(Ledger),
}

/// What to do about a cluster. `admitted` is the oldest admitted export among those that want it.
fn next_action(
    id: &SourceId,
    source: Option<&Source>,
    is_wanted: bool,
    admitted: Option<&SecretExport>,
    stored: Option<Ledger>,
) -> ClusterAction {
    let route = source.and_then(|source| source.route.clone().ok());
    match (stored, admitted, route) {
        (Some(stored), ..) if source.is_some_and(Source::is_paused) => {
            ClusterAction::Record(Ledger { standing: Standing::Paused, ..stored })
        }
        (Some(stored), ..) if source.is_none() && stored.standing == Standing::Paused => ClusterAction::Forget,
        (stored, Some(export), Some(route)) => ClusterAction::Connect(Ledger {
            rancher: export.spec.rancher.clone(),
            binding: stored.and_then(|stored| stored.binding),
            ..Ledger::new(id, route)
        }),
        (Some(stored), None, Some(route)) if is_wanted => {
            ClusterAction::Connect(Ledger { standing: Standing::Exported, route, ..stored })
        }
        (Some(stored), _, route) if !is_wanted => ClusterAction::Connect(Ledger {
            standing: Standing::Leftover,
            route: route.unwrap_or(stored.route),
            ..stored
        }),
        _ => ClusterAction::Nothing,
    }
}

async fn release(state: &SecretExportState, id: &SourceId, connection: &Connection) -> Result<()> {
    connection.close().await;
    if !connection.member.list::<Head<Secret>>(&copy::scope(id)).await?.is_empty() {
        // A write was still under way. The next connection finds its copy.
        state.copier.queue.add(Job::Cluster(id.to_string()));
        return Ok(());
    }
    if let Some(ledger) = state.ledger(id) {
        access::give_up(state, id, &ledger).await?;
    }
    forget(state, id).await
}

async fn forget(state: &SecretExportState, id: &SourceId) -> Result<()> {
    state.ledgers.remove(&copy::ledger_key(id)).await?;
    state.copier.forget_problems_of_copies(&id.to_string());
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::export::tests::export;
    use super::*;
    use crate::credentials::listing::Health;
    use crate::credentials::problem::{Problem, Reason};
    use crate::credentials::sources::Route;
    use crate::kinds::Meta;

    #[test]
    fn a_member_is_visited_while_it_is_wanted_or_may_have_copies_and_never_while_paused() {
        use Standing::{Exported, Leftover, Paused};
        let id = SourceId::parse("clusterapi/a/b").unwrap();
        let route = Route::Kubeconfig { namespace: "a".into(), name: "b-kubeconfig".into() };
        let ledger = |standing| Ledger { standing, ..Ledger::new(&id, route.clone()) };
        let source = |route| Source {
            asserted: Default::default(),
            id: id.clone(),
            meta: Meta::default(),
            reference: Default::default(),
            display_name: "b".into(),
            is_revoked: false,
            agent: None,
            route,
        };
        let ready = source(Ok(route.clone()));
        let waiting = source(Err(Problem::waiting("")));
        let paused = source(Err(Problem::new(Health::Paused, Reason::Paused, "")));
        let export = export("e", json!({}));
        let (admitted, unadmitted, unwanted) = ((true, Some(&export)), (true, None), (false, None));
        for (row, (source, (is_wanted, export), stored, expected)) in [
            (Some(&ready), admitted, None, ClusterAction::Connect(ledger(Exported))),
            (Some(&ready), admitted, Some(Paused), ClusterAction::Connect(ledger(Exported))),
            (Some(&ready), unadmitted, None, ClusterAction::Nothing),
            (Some(&ready), unadmitted, Some(Leftover), ClusterAction::Connect(ledger(Exported))),
            (Some(&ready), unwanted, None, ClusterAction::Nothing),
            (Some(&ready), unwanted, Some(Exported), ClusterAction::Connect(ledger(Leftover))),
            (Some(&waiting), admitted, Some(Exported), ClusterAction::Nothing),
            (Some(&waiting), unwanted, Some(Exported), ClusterAction::Connect(ledger(Leftover))),
            (Some(&paused), admitted, None, ClusterAction::Nothing),
            (Some(&paused), unwanted, Some(Exported), ClusterAction::Record(ledger(Paused))),
            (None, unwanted, Some(Exported), ClusterAction::Connect(ledger(Leftover))),
            (None, unwanted, Some(Paused), ClusterAction::Forget),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(next_action(&id, source, is_wanted, export, stored.map(ledger)), expected, "row {row}");
        }
    }
}
