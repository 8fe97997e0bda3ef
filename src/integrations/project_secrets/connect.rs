//! One pass over one cluster: finds its kubeconfig, and opens, probes or drops its connection.

use std::sync::Arc;
use std::time::Duration;

use super::connection::Connection;
use super::copy;
use super::job::Job;
use super::listing::member_name;
use super::state::{BY_CLUSTER, BY_CLUSTER_ID, State};
use crate::credentials::context::BY_NAMESPACE;
use crate::credentials::error::{Error, Result};
use crate::credentials::listing::Health;
use crate::credentials::member::{self, Member};
use crate::credentials::problem::{Problem, Reason};
use crate::kinds::rancher::LOCAL;
use crate::kinds::{Key, Kind};
use crate::names::NAMESPACE;

const PROBE_EVERY: Duration = Duration::from_secs(10);

/// A cluster with no source is visited once, for copies that are left over, and then let go.
pub async fn keep_connected(state: &State, cluster: &str) -> Result<Option<Duration>> {
    let projects = state.projects.find(&BY_CLUSTER, cluster);
    let any_source = projects.iter().find_map(|project| state.sources_of(project).into_iter().next());
    let result = connect(state, cluster).await;

    let problems = &state.context.problems;
    let name = member_name(cluster);
    match &any_source {
        Some(source) => problems.report(&name, "", source.reference(), result.as_ref().err().map(Error::to_problem)),
        None => problems.forget(|credential, _| credential == name),
    }
    match result {
        Ok(connection) if any_source.is_some() || connection.has_copies() => return Ok(Some(PROBE_EVERY)),
        Ok(_) => {}
        Err(error) => {
            if let Some(connection) = state.connection(cluster) {
                connection.mark_down();
            }
            // A problem with the kubeconfig needs no retry: its remedy wakes us.
            if error.as_problem().is_none() {
                return Err(error);
            }
        }
    }
    state.connections.lock().remove(cluster);
    Ok(None)
}

async fn connect(state: &State, cluster: &str) -> Result<Arc<Connection>> {
    let member = read_member(state, cluster).await?;
    let fingerprint = member.as_ref().map(|member| member.fingerprint.clone()).unwrap_or_default();
    if let Some(known) = state.connection(cluster)
        && known.fingerprint == fingerprint
        && known.is_up()
    {
        member::probe(&known.member, "", None).await?;
        return Ok(known);
    }
    // After an outage the watches start afresh, with a list that shows whatever was missed.
    let client = match member {
        Some(member) => state.context.writer.for_server(member.config)?,
        None => state.context.writer.clone(),
    };
    member::probe(&client, "", None).await?;
    let connection = Arc::new(Connection::open(cluster, client, fingerprint, state.mode, &state.queue));
    connection.loaded().await?;

    let its_namespaces = format!("{cluster}/");
    state.context.problems.forget(|_, part| part.starts_with(&its_namespaces));
    state.connections.lock().insert(cluster.into(), connection.clone());
    for namespace in connection.namespaces_of_interest() {
        state.queue.add_rework(Job::namespace(cluster, namespace.name()));
    }
    Ok(connection)
}

/// `None` stands for the hub itself.
async fn read_member(state: &State, cluster: &str) -> Result<Option<Member>> {
    match kubeconfig_of(state, cluster) {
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
fn kubeconfig_of(state: &State, cluster: &str) -> Option<Key> {
    let candidates = state.context.secrets.find(&BY_NAMESPACE, NAMESPACE);
    if let Some(own) = candidates.iter().find(|secret| secret.metadata.label(copy::MEMBER) == Some(cluster)) {
        return Some(own.key());
    }
    if cluster == LOCAL {
        return None;
    }
    let provisioned = state.provisioned.find(&BY_CLUSTER_ID, cluster);
    let found = provisioned.iter().find(|found| !found.status.client_secret_name.is_empty())?;
    Some(Key::new(&found.metadata.namespace, &found.status.client_secret_name))
}
