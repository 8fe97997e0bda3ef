//! One pass over one cluster: finds its kubeconfig, and opens, probes or drops its connection.

use std::sync::Arc;
use std::time::Duration;

use super::copy;
use super::listing::member_name;
use super::state::{BY_CLUSTER, BY_CLUSTER_ID, State};
use super::watching::watching;
use crate::credentials::context::BY_NAMESPACE;
use crate::credentials::copier::{Connection, PROBE_EVERY};
use crate::credentials::error::{Error, Result};
use crate::credentials::listing::Health;
use crate::credentials::member::Member;
use crate::credentials::problem::{Problem, Reason};
use crate::kinds::rancher::LOCAL;
use crate::kinds::{Key, Kind};
use crate::names::NAMESPACE;

/// A cluster with no source is visited once, for copies that are left over, and then let go.
pub async fn keep_connected(state: &State, cluster: &str) -> Result<Option<Duration>> {
    let projects = state.projects.find(&BY_CLUSTER, cluster);
    let any_source = projects.iter().find_map(|project| state.sources_of(project).into_iter().next());
    let result = connect(state, cluster).await;

    let problems = &state.context.problems;
    let name = member_name(cluster);
    match &any_source {
        Some(source) => {
            problems.report(&name, "", source.reference(), result.as_ref().err().map(Error::to_problem));
        }
        None => problems.forget(|credential, _| credential == name),
    }
    if result.as_ref().is_ok_and(|connection| any_source.is_some() || connection.has_copies()) {
        return Ok(Some(PROBE_EVERY));
    }
    state.copier.disconnect(cluster);
    match result {
        // A problem with the kubeconfig needs no retry: its remedy wakes us.
        Err(error) if error.as_problem().is_none() => Err(error),
        _ => Ok(None),
    }
}

async fn connect(state: &State, cluster: &str) -> Result<Arc<Connection>> {
    let member = read_member(state, cluster).await?;
    state.copier.connect(cluster, member, watching(state.mode)).await
}

/// `None` stands for the hub itself.
async fn read_member(state: &State, cluster: &str) -> Result<Option<Member>> {
    match kubeconfig_of(state, cluster)? {
        Some(key) => Ok(Some(Member::read(&state.context.hub, &key).await?)),
        None if cluster == LOCAL => Ok(None),
        None => {
            let message = format!(
                "cluster {cluster} has no provisioning Cluster with a kubeconfig, \
                 and no Secret in {NAMESPACE} is labelled {}={cluster}",
                copy::MEMBER
            );
            Err(Problem::new(Health::Unreachable, Reason::NoRoute, message).into())
        }
    }
}

/// An operator's own Secret comes first, so that it can stand in for Rancher's.
fn kubeconfig_of(state: &State, cluster: &str) -> Result<Option<Key>, Problem> {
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
