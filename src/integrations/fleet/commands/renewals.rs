//! Fleet's part of `rotate` and `recover`.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use crate::client::{Client, Scope};
use crate::integrations::fleet::{names, registration};
use crate::join::protocol::Member;
use crate::kinds::fleet::{Cluster, Registration};
use crate::kinds::fleet_bundles::BundleDeployment;
use crate::kinds::{Head, Key, Kind};
use crate::names::{HELPER, PARCEL, REVOKED};
use crate::runtime::clock::Timestamp;

const ASK_EVERY: Duration = Duration::from_secs(1);

pub async fn without_work(hub: &Client, clusters: &[Member]) -> anyhow::Result<BTreeSet<Key>> {
    let mut with_work = HashSet::new();
    let note = |work: &Head<BundleDeployment>| {
        if !work.name().starts_with("fleet-agent-") && work.name() != HELPER && work.metadata.label(PARCEL).is_none() {
            with_work.insert(work.metadata.namespace.clone());
        }
        false
    };
    hub.list_where(&Scope::all(), note).await?;
    let keys = clusters.iter().map(|cluster| cluster.metadata.key());
    Ok(keys.filter(|key| !with_work.contains(&names::cluster_namespace(&key.namespace, &key.name))).collect())
}

pub async fn await_rotation(hub: &Client, cluster: &Member, ordered: Timestamp) -> anyhow::Result<String> {
    let stored = Cluster { metadata: cluster.metadata.clone(), ..Default::default() };
    let is_former = |grant: &Registration| {
        registration::has_a_credential(grant)
            && registration::cluster_of(grant) == stored.name()
            && registration::granted_at(grant, Some(&stored)) < ordered
    };
    let former = hub.list_where(&Scope::namespace(&stored.metadata.namespace), is_former).await?;
    anyhow::ensure!(!former.is_empty(), "it has no registration, so hubgate cannot tell when its token ends");
    for grant in former {
        while hub.get::<Head<Registration>>(&grant.key()).await?.is_some() {
            tokio::time::sleep(ASK_EVERY).await;
        }
    }
    let is_revoked = |now: Head<Cluster>| now.metadata.annotation(REVOKED).is_some();
    anyhow::ensure!(
        hub.get(&stored.key()).await?.is_some_and(|now| !is_revoked(now)),
        "it was revoked or deleted meanwhile"
    );
    Ok("its former token has ended".into())
}
