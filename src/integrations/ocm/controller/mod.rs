//! OCM's controller, which runs on the leader: it queues all that may be outstanding, and hands each job to its file.

pub mod labels;
pub mod listeners;
pub mod operators;
pub mod requests;

use super::job::Job;
use super::state::Ocm;
use crate::kinds::Kind;
use crate::runtime::cache::Change;
use crate::runtime::queue::{Concurrency, Pass};

/// The more approvals run at once, the more share each confirmation of the policies. No lane waits for another.
const CONCURRENCY: Concurrency = Concurrency { total: 144, per_lane: 48 };

impl Ocm {
    /// Runs until leadership ends and the future is dropped.
    pub async fn run(&self) {
        self.judge_again();
        self.queue.add(Job::Sweep);
        for cluster in self.clusters.all() {
            self.queue.add(Job::Certificate(cluster.name().into()));
            self.cluster_changed(&Change { old: None, new: Some(&cluster), listed: true });
        }
        self.queue.run(CONCURRENCY, |job| self.reconcile(job)).await;
    }

    async fn reconcile(&self, job: Job) -> Pass {
        match job {
            Job::Requests(name) => self.reconcile_requests(&name).await,
            Job::Rights(name) => self.reconcile_rights(&name).await,
            Job::Certificate(name) => self.record_certificate(&name).await,
            Job::Sweep => self.sweep().await,
        }
    }
}
