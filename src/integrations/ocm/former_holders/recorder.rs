//! Keeps each name's ClusterRecord, and reads who has its rights.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;

use super::access::{Access, ClosedAddOns};
use super::known_agents;
use super::subjects::{self, Closures};
use crate::client::{Client, Edit, Error};
use crate::integrations::ocm::indexes::BY_LABEL;
use crate::integrations::ocm::job::Job;
use crate::integrations::ocm::state::Ocm;
use crate::join::cluster_record::{ClusterRecord, RecordSpec, RecordedAgent};
use crate::join::records::{Holder, revoked_at};
use crate::join::revocation_check::RevocationCheck;
use crate::kinds::ocm::ManagedCluster;
use crate::kinds::protocol::Protocol;
use crate::kinds::rbac::Subject;
use crate::kinds::{Key, Kind, Meta, syntax};
use crate::names::NAMESPACE;
use crate::runtime::cache::Read;
use crate::runtime::clock;

/// A binding that names more clusters than this is judged on the caches, or its review would not end in time.
const MOST_LIVE_READS: usize = 16;

pub fn record_key(cluster: &str) -> Key {
    Key::new(NAMESPACE, cluster)
}

pub fn agents_in(record: Option<&ClusterRecord>) -> &[RecordedAgent] {
    record.map_or(&[], |record| &record.spec.agents)
}

/// For a command, which has no caches.
pub async fn read_agents(hub: &Client, cluster: &str) -> Result<Vec<RecordedAgent>, Error> {
    Ok(agents_in(hub.get::<ClusterRecord>(&record_key(cluster)).await?.as_ref()).to_vec())
}

impl Ocm {
    /// Brings the record of `name` up to date, and returns its agents.
    pub async fn remember(&self, name: &str) -> Result<Vec<RecordedAgent>, Error> {
        if !syntax::is_dns_label(name) {
            return Ok(Vec::new());
        }
        let csrs = self.csrs.find(&BY_LABEL, name);
        let record = self.records.get(&record_key(name));
        let stored = agents_in(record.as_deref());
        let cluster = self.clusters.read(&Key::global(name), Read::Cached).await?;
        let mut agents = known_agents::merge(stored, cluster.as_deref(), &csrs, clock::now());
        if record.is_none()
            && let Some(wait) = cluster.as_deref().and_then(|cluster| self.wait_for_restored_record(cluster))
        {
            self.queue.add_after(Job::Requests(name.into()), wait);
            return Ok(agents);
        }
        // A revocation that was lifted a moment ago must not bar the replacement, whose CSR is approved only after that.
        if agents != stored && cluster.is_some_and(|cluster| revoked_at(&cluster.metadata).is_some()) {
            let live = self.clusters.read(&Key::global(name), Read::Live).await?;
            agents = known_agents::merge(stored, live.as_deref(), &csrs, clock::now());
        }
        if agents != stored {
            self.write_record(name, record, agents.clone()).await?;
        }
        Ok(agents)
    }

    /// A restore may bring a cluster's record after it, and would not replace one that hubgate has made meanwhile.
    fn wait_for_restored_record(&self, cluster: &ManagedCluster) -> Option<Duration> {
        let meta = &cluster.metadata;
        let wait = clock::between(clock::now(), clock::after(meta.created(), self.sweep_after));
        (Holder::of(meta)?.predates(meta) && !RevocationCheck::is_due(meta) && !wait.is_zero()).then_some(wait)
    }

    pub async fn write_record(
        &self,
        name: &str,
        stored: Option<Arc<ClusterRecord>>,
        agents: Vec<RecordedAgent>,
    ) -> Result<(), Error> {
        let writer = &self.context.writer;
        let spec = RecordSpec { protocol: Protocol::Ocm, agents };
        self.records.wrote(match stored {
            Some(stored) => writer.edit(&*stored, &Edit::if_unchanged(&stored.metadata).spec(&spec)).await?,
            None => writer.create(&ClusterRecord { metadata: Meta::named(NAMESPACE, name), spec }).await?,
        });
        Ok(())
    }

    pub async fn access(&self, name: &str, read: Read) -> Result<Access, Error> {
        let (record_key, cluster_key) = (record_key(name), Key::global(name));
        let (record, cluster) =
            tokio::try_join!(self.records.read(&record_key, read), self.clusters.read(&cluster_key, read))?;
        Ok(Access::of(agents_in(record.as_deref()), cluster.as_deref(), clock::now()))
    }

    /// Those of every name, by the caches.
    pub async fn all_closures(&self) -> Result<Closures, Error> {
        let (records, clusters) = (self.records.snapshot(), self.clusters.snapshot());
        let recorded = records.iter().map(|record| record.name());
        let names: BTreeSet<_> = recorded.chain(clusters.iter().map(|cluster| cluster.name())).collect();
        let mut closures = Closures::default();
        for name in names {
            let access = self.access(name, Read::Cached).await?;
            if !access.is_open() {
                closures.add_ons.merge(&access.add_ons);
                closures.clusters.insert(name.into(), access);
            }
            tokio::task::coop::consume_budget().await;
        }
        Ok(closures)
    }

    /// The same for add-ons alone. It passes quickly over the names that have had one agent, as nearly all have.
    async fn add_ons_closed_anywhere(&self) -> Result<ClosedAddOns, Error> {
        let mut closed = ClosedAddOns::default();
        for record in self.records.snapshot().iter() {
            let has_one_agent = matches!(&record.spec.agents[..], [only] if !only.revoked && !only.tokens_ended);
            if !has_one_agent || self.clusters.get(&Key::global(record.name())).is_none() {
                closed.merge(&self.access(record.name(), Read::Cached).await?.add_ons);
            }
        }
        Ok(closed)
    }

    /// The subjects that a binding in `namespace` is to have in place of `sent`.
    pub async fn confine(&self, namespace: &str, sent: &[Subject], read: Read) -> Result<Vec<Subject>, Error> {
        let written = subjects::as_written(sent);
        let names = subjects::clusters_in(&written);
        let read = if names.len() > MOST_LIVE_READS { Read::Cached } else { read };
        let accesses = try_join_all(names.iter().map(|name| self.access(name, read))).await?;
        let mut closures = Closures::default();
        if subjects::shared_add_ons_in(&written).next().is_some() {
            closures.add_ons = self.add_ons_closed_anywhere().await?;
        }
        for (name, access) in names.into_iter().zip(accesses) {
            closures.add_ons.merge(&access.add_ons);
            closures.clusters.insert(name.into(), access);
        }
        Ok(closures.confine(namespace, &written))
    }
}
