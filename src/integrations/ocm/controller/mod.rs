//! OCM's controller, which runs on the leader: it queues all that may be outstanding, and dispatches each job.

mod labels;
mod listeners;
mod operators;
mod requests;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use self::listeners::Listeners;
use super::caches::{BY_CLUSTER, OcmCaches};
use super::certificate::{CERTIFICATE, Issued};
use super::facts::FactReader;
use super::former_holders::recorder::Recorder;
use super::former_holders::sweep::Sweeper;
use super::grant::GrantWriter;
use super::grant::head_start::HeadStart;
use super::job::Job;
use super::standalone::Standalone;
use crate::client::Edit;
use crate::join::Context;
use crate::join::record::annotations::{Holder, Record};
use crate::kinds::{Key, Kind};
use crate::runtime::controller::Controller;
use crate::runtime::queue::{Concurrency, Pass, Queue};

/// How many jobs run at once. It is high because concurrent approvals share one confirmation of the policies, and so
/// that no lane waits for another.
const CONCURRENCY: Concurrency = Concurrency { total: 144, per_lane: 48 };

/// Who keeps the agents' rights, and renews their certificates.
pub enum Mode {
    /// hubgate does.
    Standalone(Standalone),
    /// OCM's controller does, and hubgate only sets a new cluster up.
    BesideOcm(HeadStart),
}

pub struct OcmController {
    context: Context,
    caches: OcmCaches,
    facts: FactReader,
    grants: GrantWriter,
    queue: Arc<Queue<Job>>,
    listeners: Arc<Listeners>,
    recorder: Arc<Recorder>,
    sweeper: Sweeper,
    mode: Mode,
}

impl OcmController {
    pub fn new(context: &Context, caches: &OcmCaches, mode: Mode, sweep_after: Duration) -> Self {
        let is_standalone = matches!(mode, Mode::Standalone(_));
        let queue = Arc::new(Queue::new("ocm"));
        let recorder = Arc::new(Recorder::new(context, caches, &queue, sweep_after));
        Self {
            context: context.clone(),
            caches: caches.clone(),
            facts: FactReader::new(context, caches),
            grants: GrantWriter::new(context, caches),
            listeners: Arc::new(Listeners::new(context, caches, &queue, is_standalone)),
            sweeper: Sweeper::new(context, caches, &recorder, sweep_after),
            mode,
            recorder,
            queue,
        }
    }

    /// From now on, changes in the caches queue jobs.
    pub fn listen(&self) {
        self.listeners.listen();
    }

    async fn reconcile(&self, job: Job) -> Pass {
        match job {
            Job::Requests(name) => self.reconcile_requests(&name).await,
            Job::Rights(name) => match &self.mode {
                Mode::Standalone(standalone) => standalone.reconcile_rights(&name).await,
                Mode::BesideOcm(_) => Ok(None),
            },
            Job::Certificate(name) => self.record_certificate(&name).await,
            Job::Sweep => self.sweeper.sweep().await,
        }
    }

    async fn record_certificate(&self, name: &str) -> Pass {
        let Some(cluster) = self.caches.clusters.get(&Key::global(name)) else { return Ok(None) };
        if Holder::of(&cluster.metadata).is_some()
            && let Some(newest) = Issued::newest(&cluster, &self.caches.csrs.find(&BY_CLUSTER, cluster.name()))
            && Issued::read(&cluster.metadata, CERTIFICATE).as_ref() != Some(&newest)
        {
            let edit = Edit::of(&cluster.metadata).annotation(CERTIFICATE, Some(&newest.text()));
            self.grants.edit_cluster(&cluster, edit).await?;
        }
        Ok(None)
    }
}

impl Controller for OcmController {
    fn run(&self) -> BoxFuture<'_, ()> {
        async {
            self.listeners.queue_all();
            self.queue.run(CONCURRENCY, |job| self.reconcile(job)).await;
        }
        .boxed()
    }

    fn stand_by(&self) -> BoxFuture<'_, ()> {
        self.queue.stand_by().boxed()
    }
}
