//! `deny` for an OCM cluster: denies its agent's CSRs.

use super::target::{AttemptError, OcmTarget, retry_on_conflict};
use crate::client::{Client, Edit};
use crate::integrations::ocm::decision::vetting;
use crate::integrations::ocm::grant::edits::conclude;
use crate::integrations::ocm::identity;
use crate::join::protocol::Messages;
use crate::join::protocol::options::{CsrFilter, DenyOptions};
use crate::join::record::annotations::REVOKED;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{AWS_ARN, ManagedCluster};
use crate::kinds::{Key, Kind};

pub async fn deny(
    hub: &Client,
    target: &OcmTarget,
    options: &DenyOptions,
    messages: &mut Messages,
) -> anyhow::Result<()> {
    Ok(retry_on_conflict(messages, async |messages| attempt(hub, target, options, messages).await).await?)
}

async fn attempt(
    hub: &Client,
    target: &OcmTarget,
    options: &DenyOptions,
    messages: &mut Messages,
) -> Result<(), AttemptError> {
    let reason = options.write.reason.as_deref();
    let csrs = target.csrs(hub).await?;
    let mut is_any_denied = false;
    for csr in csrs.iter().filter(|csr| target.means(csr) && is_picked(csr, &options.csr_filter)) {
        if csr.is_pending() {
            conclude(hub, csr, "Denied", "HubgateDeny", reason.unwrap_or_default()).await?;
            messages.push(options.write.done(format!("CSR {} denied", csr.name())));
            is_any_denied = true;
        } else if csr.rejection().is_some() {
            messages.push(format!("CSR {} already denied", csr.name()));
            is_any_denied = true;
        }
    }
    if is_any_denied {
        return Ok(());
    }
    let cluster = hub.get::<ManagedCluster>(&Key::global(&target.cluster)).await?;
    if !options.csr_filter.is_narrowed()
        && let Some(cluster) = cluster.as_ref().filter(|cluster| waits_without_csr(cluster))
    {
        hub.edit(cluster, &Edit::of(&cluster.metadata).annotation(REVOKED, Some(reason.unwrap_or("denied")))).await?;
        messages.push(options.write.done(format!("managed cluster {} denied", cluster.name())));
        return Ok(());
    }
    let relayed = csrs.iter().find(|csr| csr.is_pending() && identity::grpc_cluster_of(csr).is_some());
    Err(AttemptError::Final(match relayed.map(Kind::name) {
        Some(name) => format!("CSR {name} came through gRPC; `kubectl certificate deny {name}` turns it down"),
        None if cluster.is_some_and(|cluster| cluster.spec.hub_accepts_client) => {
            format!("no request of cluster {} is waiting; `hubgate revoke` ends a cluster's rights", target.cluster)
        }
        None => format!("no request of cluster {} is waiting; `hubgate requests` shows who is asking", target.cluster),
    }))
}

fn is_picked(csr: &Csr, csr_filter: &CsrFilter) -> bool {
    if !identity::is_first_time(csr) {
        return false;
    }
    match vetting::describe(csr) {
        Some(agent) => csr_filter.covers(&agent.common_name, &agent.key),
        None => !csr_filter.is_narrowed(),
    }
}

/// Whether the cluster waits with an AWS identity, and so has no CSR to carry the denial.
fn waits_without_csr(cluster: &ManagedCluster) -> bool {
    cluster.metadata.annotation(AWS_ARN).is_some() && !cluster.spec.hub_accepts_client
}
