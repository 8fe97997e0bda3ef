//! One pass over one cluster: finds its kubeconfig, and opens, probes or drops its connection.

use std::sync::Arc;
use std::time::Duration;

use super::copy;
use super::listing::member_name;
use super::state::{BY_CLUSTER, BY_CLUSTER_ID, CONSUMER, ProjectSecretState};
use super::watching::watching;
use crate::credentials::context::BY_NAMESPACE;
use crate::credentials::copier::{Connection, Job, PROBE_EVERY};
use crate::credentials::error::{Error, Result, ResultExt};
use crate::credentials::ledger::{self, Ledger, Standing};
use crate::credentials::listing::Health;
use crate::credentials::member::Member;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::sources::{Route, SourceId, SourceKind};
use crate::hash::fingerprint;
use crate::kinds::core::Secret;
use crate::kinds::rancher::LOCAL;
use crate::kinds::{Head, Key, Kind};
use crate::names::NAMESPACE;

/// A cluster with no source is visited once, for copies that are left over, and then let go.
pub async fn keep_connected(state: &ProjectSecretState, cluster: &str) -> Result<Option<Duration>> {
    let projects = state.projects.find(&BY_CLUSTER, cluster);
    let any_source = projects.iter().find_map(|project| state.sources_of(project).into_iter().next());
    let result = connect(state, cluster, any_source.is_some()).await;

    let problems = &state.context.problems;
    let name = member_name(cluster);
    let about = any_source.as_ref().map(|source| source.reference());
    match about.or_else(|| Some(state.ledgers.get(&ledger_key(cluster))?.map.reference())) {
        Some(about) => {
            problems.report(&name, "", about, result.as_ref().err().map(Error::to_problem));
        }
        None => problems.forget(|credential, _| credential == name),
    }
    if result.as_ref().is_ok_and(|connection| any_source.is_some() || connection.has_copies()) {
        return Ok(Some(PROBE_EVERY));
    }
    state.copier.disconnect(cluster);
    if any_source.is_none() {
        settle_ledger(state, cluster, &result).await?;
    }
    match result {
        // A problem with the kubeconfig needs no retry: its remedy wakes us.
        Err(error) if error.as_problem().is_none() => Err(error),
        _ => Ok(None),
    }
}

async fn connect(state: &ProjectSecretState, cluster: &str, has_source: bool) -> Result<Arc<Connection>> {
    let Some(kubeconfig) = kubeconfig_of(state, cluster)? else {
        if cluster != LOCAL {
            return Err(no_route(cluster).into());
        }
        return state.copier.connect(cluster, None, watching(state.mode)).await;
    };
    let member = Member::read(&state.context.hub, &kubeconfig).await?;
    if has_source {
        // The copies that exist are kept up without a ledger. A new one waits for it, and reports why.
        drop(write_ledger(state, cluster, kubeconfig).await);
    }
    state.copier.connect(cluster, Some(member), watching(state.mode)).await
}

async fn write_ledger(state: &ProjectSecretState, cluster: &str, kubeconfig: Key) -> Result<()> {
    let id = SourceId { kind: SourceKind::Rancher, key: Key::global(cluster) };
    let route = Route::Kubeconfig { namespace: kubeconfig.namespace, name: kubeconfig.name };
    state
        .ledgers
        .write(&ledger_key(cluster), &Ledger::new(&id, route))
        .await
        .context("cannot write its cluster's ledger")
}

/// Writes the cluster's ledger, which must come before a new copy. The hub itself needs none, as it is always looked
/// at.
pub async fn ensure_ledger(state: &ProjectSecretState, cluster: &str) -> Result<()> {
    if state.ledgers.get(&ledger_key(cluster)).is_some() {
        return Ok(());
    }
    match kubeconfig_of(state, cluster)? {
        Some(kubeconfig) => write_ledger(state, cluster, kubeconfig).await,
        None => Ok(()),
    }
}

fn no_route(cluster: &str) -> Problem {
    let message = format!(
        "cluster {cluster} has no provisioning Cluster with a kubeconfig, \
         and no Secret in {NAMESPACE} is labelled {}={cluster}",
        copy::MEMBER
    );
    Problem::new(Health::Unreachable, Reason::NoRoute, message)
}

fn ledger_key(cluster: &str) -> Key {
    ledger::key(CONSUMER.id, &fingerprint(cluster))
}

/// Removes or marks the ledger of a cluster with no source. It goes once the member itself has shown that it has no
/// copy, or once the hub has no way to it any more.
async fn settle_ledger(state: &ProjectSecretState, cluster: &str, visit: &Result<Arc<Connection>>) -> Result<()> {
    let key = ledger_key(cluster);
    let Some(stored) = state.ledgers.get(&key) else { return Ok(()) };
    let is_over = match (visit, stored.ledger.route.kubeconfig()) {
        (Ok(connection), _) => {
            connection.close().await;
            connection.copies.confirm_all().await?;
            !connection.has_copies()
        }
        (Err(_), Some(kubeconfig)) => state.context.hub.get::<Head<Secret>>(&kubeconfig).await?.is_none(),
        (Err(_), None) => false,
    };
    if is_over {
        return Ok(state.ledgers.remove(&key).await?);
    }
    if visit.is_ok() {
        // A write was still under way. The next connection finds its copy.
        state.copier.queue.add(Job::Cluster(cluster.into()));
    }
    Ok(state.ledgers.write(&key, &Ledger { standing: Standing::Leftover, ..stored.ledger }).await?)
}

/// An operator's own Secret comes first, so that it can stand in for Rancher's.
fn kubeconfig_of(state: &ProjectSecretState, cluster: &str) -> Result<Option<Key>, Problem> {
    let candidates = state.context.secrets.find(&BY_NAMESPACE, NAMESPACE);
    if let Some(own) = candidates.iter().find(|secret| secret.metadata.label(copy::MEMBER) == Some(cluster)) {
        return Ok(Some(own.key()));
    }
    if cluster == LOCAL {
        return Ok(None);
    }
    match &state.provisioned.find(&BY_CLUSTER_ID, cluster)[..] {
        // One of them may have had its status written to get the other's Secrets.
        [first, second, ..] => {
            let message = format!(
                "provisioning Clusters {} and {} both claim to be cluster {cluster}; delete or mend the wrong one",
                first.key(),
                second.key()
            );
            Err(Problem::new(Health::Conflict, Reason::Conflict, message))
        }
        [only] if !only.status.client_secret_name.is_empty() => {
            Ok(Some(Key::new(&only.metadata.namespace, &only.status.client_secret_name)))
        }
        _ => Ok(None),
    }
}
