//! ManagedClusters as `clusters`, `why`, `adopt` and `policy diff` see them.

use std::collections::HashMap;
use std::sync::Arc;

use crate::client::Scope;
use crate::integrations::ocm::decision;
use crate::integrations::ocm::former_holders::access::{Access, Agents};
use crate::integrations::ocm::former_holders::recorder::agents_in;
use crate::integrations::ocm::identity::{BOOTSTRAP_GROUP, BOOTSTRAP_TOKEN_PREFIX};
use crate::join::cluster_record::ClusterRecord;
use crate::join::lister::Lister;
use crate::join::membership::{Membership, Standing};
use crate::join::records::{Holder, Stamp};
use crate::kinds::ocm::{AWS_ARN, Heartbeat, JOINED, LEASE, ManagedCluster};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind};
use crate::names::NAMESPACE;
use crate::runtime::clock::{self, Timestamp};

pub async fn list(lister: &mut Lister) -> anyhow::Result<Vec<Membership>> {
    let Some(clusters) = lister.list::<ManagedCluster>(&Scope::all()).await?.objects() else { return Ok(Vec::new()) };
    let leases = lister.list::<Heartbeat>(&Scope::object(&Key::global(LEASE))).await?.objects().unwrap_or_default();
    let renewals: HashMap<_, _> =
        leases.iter().map(|lease| (lease.metadata.namespace.as_str(), lease.renewed)).collect();
    let records = lister.list::<ClusterRecord>(&Scope::namespace(NAMESPACE)).await?.objects().unwrap_or_default();
    let records: HashMap<_, _> = records.iter().map(|record| (record.name(), &**record)).collect();
    let membership = |cluster: &Arc<ManagedCluster>| {
        let access = Access::of(agents_in(records.get(cluster.name()).copied()), Some(cluster), clock::now());
        let mut remarks = access.add_ons.sentences();
        if access.agents == Agents::Nobody && !access.is_revoked && cluster.metadata.annotation(AWS_ARN).is_none() {
            remarks.push(
                "Its ClusterRecord names only former agents, so no certificate has rights until one is admitted."
                    .into(),
            );
        }
        Membership { remarks, ..of(cluster, renewals.get(cluster.name()).copied().flatten()) }
    };
    Ok(clusters.iter().map(membership).collect())
}

/// `renewed` is the last renewal of its Lease, if that is known.
pub fn of(cluster: &ManagedCluster, renewed: Option<Timestamp>) -> Membership {
    let holder = Holder::of(&cluster.metadata);
    let has_joined = cluster.condition(JOINED).is_some();
    let standing = if decision::is_switched_off(cluster) {
        Standing::SwitchedOff
    } else if has_joined {
        Standing::Joined
    } else if holder.is_some() {
        Standing::Admitted
    } else {
        Standing::NotJoined
    };
    // The stamp is that of whoever created the cluster, which is usually its agent.
    let Stamp { requester: creator, groups, .. } = Stamp::of(&cluster.metadata).unwrap_or_default();
    let groups = match &holder {
        Some(holder) if holder.requester != creator => usual_groups(&holder.requester),
        _ => groups,
    };
    let presumed = Holder { requester: creator, ..Holder::adopted(cluster.metadata.created()) };
    Membership {
        presumed_holder: (Holder::is_open_to_adoption(holder.as_ref()) && has_joined).then_some(presumed),
        groups,
        // The hub makes the Lease, with a renewal of its own.
        last_check_in: renewed.filter(|_| has_joined),
        ..Membership::new(Protocol::Ocm, &cluster.metadata, standing)
    }
}

fn usual_groups(username: &str) -> Vec<String> {
    Vec::from_iter(username.starts_with(BOOTSTRAP_TOKEN_PREFIX).then(|| BOOTSTRAP_GROUP.into()))
}
