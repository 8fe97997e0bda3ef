//! Lists the ManagedClusters for the commands, and marks and switches off the one that `revoke` names.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;

use crate::client::{Client, Edit, Scope};
use crate::integrations::ocm::former_holders::access::{Access, Agents};
use crate::integrations::ocm::former_holders::known_agents::agents_in;
use crate::integrations::ocm::grant::edits::accepting;
use crate::integrations::ocm::view::membership;
use crate::join::protocol::lister::Lister;
use crate::join::protocol::{Member, Step};
use crate::join::record::cluster_record::ClusterRecord;
use crate::join::view::membership::Membership;
use crate::kinds::ocm::{AWS_ARN, Heartbeat, LEASE, ManagedCluster};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Head, Key, Kind, Meta};
use crate::names::NAMESPACE;
use crate::runtime::clock;

impl Member for ManagedCluster {
    fn protocol(&self) -> Protocol {
        Protocol::Ocm
    }

    fn metadata(&self) -> &Meta {
        &self.metadata
    }

    fn is_called(&self, name: &str) -> bool {
        self.name() == name
    }

    fn title(&self) -> String {
        format!("ManagedCluster {}", self.name())
    }

    fn mark<'a>(&'a self, hub: &'a Client, edit: Edit) -> Step<'a> {
        async move { Ok(hub.edit(self, &edit.spec(&accepting(false))).await.map(drop)?) }.boxed_local()
    }

    fn read_again<'a>(&'a self, hub: &'a Client) -> Step<'a, Option<Meta>> {
        async { Ok(hub.get::<Head<Self>>(&self.key()).await?.map(|stored| stored.metadata)) }.boxed_local()
    }
}

pub async fn list(lister: &mut Lister) -> anyhow::Result<Vec<Arc<dyn Member>>> {
    let clusters = lister.list::<ManagedCluster>(&Scope::all()).await?.objects().unwrap_or_default();
    Ok(clusters.into_iter().map(|cluster| cluster as Arc<dyn Member>).collect())
}

pub async fn list_memberships(lister: &mut Lister) -> anyhow::Result<Vec<Membership>> {
    let Some(clusters) = lister.list::<ManagedCluster>(&Scope::all()).await?.objects() else { return Ok(Vec::new()) };
    let leases = lister.list::<Heartbeat>(&Scope::object(&Key::global(LEASE))).await?.objects().unwrap_or_default();
    let renewals: HashMap<_, _> =
        leases.iter().map(|lease| (lease.metadata.namespace.as_str(), lease.renewed)).collect();
    let records = lister.list::<ClusterRecord>(&Scope::namespace(NAMESPACE)).await?.objects().unwrap_or_default();
    let records: HashMap<_, _> = records.iter().map(|record| (record.name(), &**record)).collect();
    let with_remarks = |cluster: &Arc<ManagedCluster>| {
        let access = Access::of(agents_in(records.get(cluster.name()).copied()), Some(cluster), clock::now());
        let mut remarks = access.add_ons.sentences();
        if access.agents == Agents::Nobody && !access.is_revoked && cluster.metadata.annotation(AWS_ARN).is_none() {
            remarks.push(
                "Its ClusterRecord names only former agents, so no certificate has rights until one is admitted."
                    .into(),
            );
        }
        Membership { remarks, ..membership::of(cluster, renewals.get(cluster.name()).copied().flatten()) }
    };
    Ok(clusters.iter().map(with_remarks).collect())
}
