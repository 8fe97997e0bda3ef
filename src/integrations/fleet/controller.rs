//! Fleet's controller, which runs on the leader: it queues all that may be outstanding, and hands each job to its file.

use super::indexes::within;
use super::job::Job;
use super::state::Fleet;
use crate::runtime::cache::Change;
use crate::runtime::queue::{Concurrency, Pass};

/// A grant has up to five calls in flight, and a join in another workspace waits behind them at the API server.
/// A workspace that is alone gets `SOLE_WORKSPACE_LIMIT` instead. `docs/performance.md` has the measurement.
const CONCURRENCY: Concurrency = Concurrency { total: 64, per_lane: 4 };

impl Fleet {
    /// Runs until leadership ends and the future is dropped.
    pub async fn run(&self) {
        for job in [Job::Prepare, Job::ExpireCredentials, Job::Sweep, Job::CheckWitnesses] {
            self.queue.add(job);
        }
        self.check_all_shards();
        self.judge_again();
        self.refresh_tokens();
        for cluster in self.clusters.all() {
            self.cluster_changed(&Change { old: None, new: Some(&cluster), listed: true });
            // On a large hub this loop would keep the Lease waiting.
            tokio::task::coop::consume_budget().await;
        }
        self.queue.run(CONCURRENCY, |job| self.reconcile(job)).await;
    }

    async fn reconcile(&self, job: Job) -> Pass {
        match job {
            Job::Identity { workspace, client_id } => self.reconcile_identity(&within(&workspace, &client_id)).await,
            Job::Revoke(footprint) => self.revoke_deleted(&footprint).await.map(|()| None),
            // Without Fleet's CRDs everything looks deleted. Their first lists queue these again.
            Job::Share(_) | Job::Reader(..) | Job::Cluster(_) if !self.is_installed() => Ok(None),
            Job::Share(shard) => self.reconcile_shard(shard).await,
            Job::Reader(role, changed) => Ok(self.review_reader_role(&role, changed).await.map(|()| None)?),
            Job::CheckAccount(cluster) => self.check_account(&cluster).await,
            Job::CheckWitnesses => self.check_witnesses().await,
            Job::Cluster(key) => self.reconcile_cluster_namespace(&key).await,
            Job::Token(key) => self.reconcile_token(&key).await,
            Job::Prepare => self.prepare().await,
            Job::ExpireCredentials => self.expire_credentials().await,
            Job::Sweep => self.sweep().await,
        }
    }
}
