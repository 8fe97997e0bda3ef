//! OCM's part of `rotate` and `recover`.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use crate::client::{Client, Scope};
use crate::join::commands::members::record_of;
use crate::join::protocol::Member;
use crate::kinds::ocm_works::ManifestWork;
use crate::kinds::{Head, Key, Kind};
use crate::names::{HELPER, PARCEL};
use crate::runtime::clock::Timestamp;

const ASK_EVERY: Duration = Duration::from_secs(1);

pub async fn without_work(hub: &Client, clusters: &[Member]) -> anyhow::Result<BTreeSet<Key>> {
    let mut with_work = HashSet::new();
    let note = |work: &Head<ManifestWork>| {
        if work.name() != HELPER && work.metadata.label(PARCEL).is_none() {
            with_work.insert(work.metadata.namespace.clone());
        }
        false
    };
    hub.list_where(&Scope::all(), note).await?;
    let names = clusters.iter().map(|cluster| &cluster.metadata.name);
    Ok(names.filter(|name| !with_work.contains(*name)).map(|name| Key::global(name)).collect())
}

pub async fn await_rotation(hub: &Client, cluster: &Member, ordered: Timestamp) -> anyhow::Result<String> {
    loop {
        let renewed = record_of(hub, cluster).await?.and_then(|record| record.spec.member?.renewed);
        if renewed.is_some_and(|renewed| renewed.at >= ordered) {
            return Ok("its former certificate still works until it expires, and can renew itself; to end a copy, revoke the cluster".into());
        }
        tokio::time::sleep(ASK_EVERY).await;
    }
}
