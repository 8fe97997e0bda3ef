//! What OCM's webhooks and its controller share: the caches and the queue.

use std::sync::Arc;
use std::time::Duration;

use super::indexes::{BY_CLUSTER, BY_LABEL};
use super::job::Job;
use super::trim;
use crate::client::{Edit, Error, Scope};
use crate::join::cluster_record::ClusterRecord;
use crate::join::{Context, policies};
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{CLUSTER_NAME, ManagedCluster};
use crate::names::NAMESPACE;
use crate::runtime::cache::{Cache, Caches};
use crate::runtime::queue::Queue;

pub struct Ocm {
    pub context: Context,
    /// Whether the hub has no OCM controller, so that hubgate also does its share of a registration.
    pub standalone: bool,
    pub csrs: Arc<Cache<Csr>>,
    pub clusters: Arc<Cache<ManagedCluster>>,
    pub records: Arc<Cache<ClusterRecord>>,
    /// How often the bindings are looked at while any right is withheld.
    pub sweep_after: Duration,
    pub queue: Queue<Job>,
}

impl Ocm {
    pub fn new(context: Context, standalone: bool, sweep_after: Duration, caches: &mut Caches) -> Arc<Self> {
        let csrs = caches.watch_some(Scope::all().labelled(CLUSTER_NAME), [BY_CLUSTER, BY_LABEL], trim::csr);
        let clusters = caches.watch_some(Scope::all(), [policies::by_policy()], trim::cluster);
        let records = caches.watch(Scope::namespace(NAMESPACE), []);
        context.policies.count_in(&clusters);
        Arc::new(Self { context, standalone, csrs, clusters, records, sweep_after, queue: Queue::new("ocm") })
    }

    /// Waits until the caches know of CRDs that were installed a moment ago.
    pub async fn wait_for_caches(&self) {
        tokio::join!(self.clusters.wait_for_sync(), self.context.policies.cache.wait_for_sync());
    }

    pub async fn edit_cluster(&self, cluster: &ManagedCluster, edit: Edit) -> Result<Arc<ManagedCluster>, Error> {
        Ok(self.clusters.wrote(self.context.writer.edit(cluster, &edit).await?))
    }
}
