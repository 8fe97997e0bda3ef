//! Deletes a revoked ManagedCluster. OCM keeps it until its ManifestWorks are gone, and those wait for the agent.

use anyhow::Context;

use crate::client::{Client, Edit, ErrorKind, Scope};
use crate::kinds::ocm::ManagedCluster;
use crate::kinds::ocm_works::ManifestWork;
use crate::kinds::{Head, Kind, Meta};

/// The finalizer that an agent removes once it has uninstalled a work. A revoked one never will.
const AGENTS_FINALIZER: &str = "cluster.open-cluster-management.io/manifest-work-cleanup";

pub async fn delete(hub: &Client, cluster: &Meta) -> anyhow::Result<()> {
    hub.delete(&ManagedCluster { metadata: cluster.clone(), ..Default::default() }).await?;
    let works = match hub.list_if_served::<Head<ManifestWork>>(&Scope::namespace(&cluster.name)).await {
        // The command waits for the deletion, and says so if it does not finish.
        Err(error) if error.kind() == ErrorKind::Forbidden => None,
        listed => listed?,
    };
    for work in works.into_iter().flatten() {
        release(hub, work).await.context("cannot remove the agent's finalizer from its ManifestWorks")?;
    }
    Ok(())
}

async fn release(hub: &Client, mut work: Head<ManifestWork>) -> anyhow::Result<()> {
    while work.metadata.finalizers.iter().any(|finalizer| finalizer == AGENTS_FINALIZER) {
        let others = work.metadata.finalizers.iter().filter(|finalizer| *finalizer != AGENTS_FINALIZER).cloned();
        match hub.edit(&work, &Edit::if_unchanged(&work.metadata).finalizers(others.collect())).await {
            // OCM is deleting the works at this moment.
            Err(error) if error.is_conflict() || error.is_not_found() => {}
            edited => return Ok(edited.map(drop)?),
        }
        let Some(current) = hub.get(&work.key()).await? else { break };
        work = current;
    }
    Ok(())
}
