//! Lists the ManagedClusters for the commands.

use std::collections::HashMap;

use crate::client::Scope;
use crate::integrations::ocm::former_holders::access::{Access, Agents};
use crate::integrations::ocm::former_holders::known_agents::agents_in;
use crate::integrations::ocm::view::membership;
use crate::join::protocol::Member;
use crate::join::protocol::lister::Lister;
use crate::join::record::cluster_record::ClusterRecord;
use crate::join::view::membership::Membership;
use crate::kinds::ocm::{AWS_ARN, Heartbeat, LEASE, ManagedCluster};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind};
use crate::names::NAMESPACE;
use crate::runtime::clock;

pub(super) fn title(cluster: &ManagedCluster) -> String {
    format!("ManagedCluster {}", cluster.name())
}

fn member(cluster: &ManagedCluster) -> Member {
    Member {
        protocol: Protocol::Ocm,
        metadata: cluster.metadata.clone(),
        names: vec![cluster.name().into()],
        title: title(cluster),
        is_imported: false,
    }
}

pub async fn list(lister: &mut Lister) -> anyhow::Result<Vec<Member>> {
    let clusters = lister.list::<ManagedCluster>(&Scope::all()).await?.objects().unwrap_or_default();
    Ok(clusters.iter().map(|cluster| member(cluster)).collect())
}

pub async fn visit_memberships(lister: &mut Lister, visit: &mut dyn FnMut(Membership)) -> anyhow::Result<()> {
    // Every server has Leases, but only one with ManagedClusters is an OCM hub.
    if !lister.may_list::<ManagedCluster>(&Scope::all()).await? {
        return Ok(());
    }
    let (mut renewals, mut agents) = (HashMap::new(), HashMap::new());
    let note_renewal =
        |lease: &Heartbeat| renewals.extend(lease.renewed.map(|at| (lease.metadata.namespace.clone(), at)));
    lister.visit(&Scope::object(&Key::global(LEASE)), note_renewal).await?;
    let note_agents =
        |record: &ClusterRecord| drop(agents.insert(record.name().to_owned(), agents_in(Some(record)).to_vec()));
    lister.visit(&Scope::namespace(NAMESPACE), note_agents).await?;
    let visit_cluster = |cluster: &ManagedCluster| {
        let access = Access::of(&agents.remove(cluster.name()).unwrap_or_default(), Some(cluster), clock::now());
        let mut remarks = access.add_ons.sentences();
        if access.agents == Agents::Nobody && !access.is_revoked && cluster.metadata.annotation(AWS_ARN).is_none() {
            remarks.push(
                "Its ClusterRecord names only former agents, so no certificate has rights until one is admitted."
                    .into(),
            );
        }
        visit(Membership { remarks, ..membership::of(cluster, renewals.remove(cluster.name())) });
    };
    lister.visit(&Scope::all(), visit_cluster).await?;
    Ok(())
}
