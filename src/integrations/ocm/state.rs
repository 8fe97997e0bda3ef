//! What OCM's webhooks and its controller share: the caches and the queue.

use std::sync::Arc;

use super::identity::agent_csrs;
use super::indexes::BY_CLUSTER;
use super::job::Job;
use super::trim;
use crate::client::{Edit, Error, Scope};
use crate::join::{Context, policies};
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::ManagedCluster;
use crate::runtime::cache::{Cache, Caches};
use crate::runtime::queue::Queue;

pub struct Ocm {
    pub(super) context: Context,
    /// Whether the hub has no OCM controller, so that hubgate also does its share of a registration.
    pub(super) standalone: bool,
    pub csrs: Arc<Cache<Csr>>,
    pub clusters: Arc<Cache<ManagedCluster>>,
    pub queue: Queue<Job>,
}

impl Ocm {
    pub fn new(context: Context, standalone: bool, caches: &mut Caches) -> Arc<Self> {
        let csrs = caches.watch_some(agent_csrs(), [BY_CLUSTER], trim::csr);
        let clusters = caches.watch_some(Scope::all(), [policies::by_policy()], trim::cluster);
        context.policies.count_in(&clusters);
        Arc::new(Self { context, standalone, csrs, clusters, queue: Queue::new("ocm") })
    }

    /// Waits until the caches know of CRDs that were installed a moment ago.
    pub(super) async fn wait_for_caches(&self) {
        tokio::join!(self.clusters.wait_for_sync(), self.context.policies.cache.wait_for_sync());
    }

    pub(super) async fn edit_cluster(
        &self,
        cluster: &ManagedCluster,
        edit: Edit,
    ) -> Result<Arc<ManagedCluster>, Error> {
        Ok(self.clusters.wrote(self.context.writer.edit(cluster, &edit).await?))
    }
}
