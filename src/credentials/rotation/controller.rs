//! The controller of one kind of export: its queue, and the changes that fill it.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::export::{Export, ExportCache};
use super::inventory::Inventory;
use super::kind::ExportKind;
use super::ownership;
use super::reconcile::reconcile;
use super::record::source_of;
use super::state::{Departure, RotationState};
use super::status;
use crate::client::Edit;
use crate::credentials::context::Context;
use crate::credentials::issuers::Issuers;
use crate::credentials::listing::Credential;
use crate::credentials::priority::priority_of;
use crate::credentials::sources::{Source, SourceId};
use crate::credentials::status::STATUS_DELAY;
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind};
use crate::runtime::cache::{Caches, Change};
use crate::runtime::clock::{self, Timestamp};
use crate::runtime::controller;
use crate::runtime::queue::{Concurrency, Pass, Priority, Queue, Work};
use crate::runtime::seal::Seal;

/// Each cluster is a lane. Most of a pass is waiting, so the limit is high: many can hang on dead members.
const CONCURRENCY: Concurrency = Concurrency { total: 128, per_lane: 2 };
/// How many passes may wait for a silent member beyond [`CONCURRENCY`]. Each holds a connection, and together a
/// thousand members can fall silent at once.
const ROOM_FOR_STALLED: usize = 896;
const STATUS_DELAY_FOR_EACH_CLUSTER: Duration = Duration::from_millis(1);
const LOG_OUT_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Job {
    /// Reconciles the cluster that has this [`SourceId`], as text.
    Cluster(String),
    /// Writes the status of the export with this name.
    Status(String),
    /// Logs out of the Rancher sessions that are idle.
    LogOut,
}

impl Work for Job {
    fn lane(&self) -> &str {
        match self {
            Self::Cluster(id) => id,
            Self::Status(_) => "(status)",
            Self::LogOut => "(sessions)",
        }
    }
}

pub struct Controller {
    pub(super) state: RotationState,
    pub(super) queue: Queue<Job>,
}

impl Controller {
    /// `check_every` is how often a token that is not due is tried.
    pub fn new(
        kind: ExportKind,
        context: &Context,
        check_every: Duration,
        seal: &Seal,
        caches: &mut Caches,
    ) -> Arc<Self> {
        let state = RotationState {
            kind,
            context: context.clone(),
            inventory: Inventory::new(kind, context, seal.clone(), caches),
            issuers: Issuers::new(context, kind.consumer()),
            reservations: Mutex::default(),
            check_every,
            published: Mutex::default(),
            departed: Mutex::default(),
        };
        let queue = Queue::new(kind.consumer().id).with_room_for_stalled(ROOM_FOR_STALLED);
        let controller = Arc::new(Self { state, queue });
        if !context.settings.observe {
            controller.listen();
        }
        controller
    }

    pub fn credentials(&self, now: Timestamp) -> Vec<Credential> {
        status::credentials(&self.state.inventory, &self.state.context.problems.published(), now)
    }

    async fn work(&self, job: Job) -> Pass {
        match job {
            Job::Cluster(id) => {
                let Some(id) = SourceId::parse(&id) else { return Ok(None) };
                let result = reconcile(&self.state, &id).await;
                self.follow_up(&id);
                Ok(result?)
            }
            Job::Status(name) => self.write_status(&name).await,
            Job::LogOut => {
                self.state.issuers.log_out().await;
                Ok(None)
            }
        }
    }

    /// Does what is due after any pass over a cluster, however it went.
    fn follow_up(&self, id: &SourceId) {
        self.state.reservations.lock().retain(|_, holder| holder != id);
        self.queue.add_after(Job::LogOut, LOG_OUT_AFTER);
        self.wake_statuses(id);
    }

    fn wake_statuses(&self, id: &SourceId) {
        let inventory = &self.state.inventory;
        let for_secrets = STATUS_DELAY_FOR_EACH_CLUSTER * inventory.labelled.size() as u32;
        let delay = STATUS_DELAY + for_secrets + inventory.sources.status_delay();
        for export in inventory.exports.all() {
            if export.common_spec().source.kind == id.kind {
                self.queue.add_after(Job::Status(export.name().into()), delay);
            }
        }
    }

    async fn write_status(&self, name: &str) -> Pass {
        let RotationState { context, inventory, .. } = &self.state;
        let Some(export) = inventory.exports.get(name) else { return Ok(None) };
        let status = status::status_of(inventory, &export, &context.problems.found(), clock::now());
        if status != *export.status() {
            let edit = Edit::if_unchanged(export.meta()).status(&status);
            inventory.exports.edit(&context.writer, name, &edit).await?;
        }
        Ok(Some(self.state.check_every))
    }

    fn listen(self: &Arc<Self>) {
        let inventory = &self.state.inventory;
        let this = self.clone();
        match &inventory.exports {
            ExportCache::ArgoCd(exports) => {
                exports.on_change(move |change| this.export_changed(change, Export::ArgoCd))
            }
            ExportCache::Formatted(exports) => {
                exports.on_change(move |change| this.export_changed(change, Export::Formatted))
            }
        }
        let this = self.clone();
        inventory.sources.on_change(move |old, new, priority| this.source_changed(old, new, priority));
        let this = self.clone();
        inventory.labelled.on_change(move |change| this.labelled_secret_changed(change));
        let this = self.clone();
        inventory.ledgers.on_arrival_or_loss(move |id, _| this.wake(id, Priority::Background));
        let this = self.clone();
        self.state.context.secrets.on_touch(move |key| match key {
            Some(key) => this.secret_touched(key),
            None => this.wake_all(),
        });
    }

    fn export_changed<K: Kind>(&self, change: &Change<K>, as_export: fn(Arc<K>) -> Export) {
        // The generation moves with the spec, and not with the status.
        if change.alters(|export| (export.meta().uid.clone(), export.meta().generation)) {
            self.wake_all();
        }
        if let Some(export) = change.created() {
            self.wake_selected_by(&as_export(Arc::new(export.clone())), Priority::New);
        }
    }

    fn source_changed(&self, old: Option<Source>, new: Option<Source>, priority: Priority) {
        if old == new {
            return;
        }
        if let Some(source) = old.as_ref().or(new.as_ref()) {
            self.wake_statuses(&source.id);
        }
        let [old, new] = [old, new].map(|source| source.filter(|source| !source.is_self_registered()));
        let is_there = new.as_ref().is_some_and(|source| !source.is_leaving());
        let Some(last) = new.or(old) else { return };
        if is_there {
            self.state.departed.lock().remove(&last.id);
        } else if !self.state.inventory.secrets_of(&last.id).is_empty() {
            let departure = if last.is_paused() { Departure::Moved } else { Departure::Deleted };
            self.state.departed.lock().insert(last.id.clone(), departure);
        }
        self.wake(&last.id, priority);
    }

    fn labelled_secret_changed(&self, change: &Change<Secret>) {
        let ours = change.both().filter(|stored| self.state.inventory.is_ours(stored));
        for id in ours.filter_map(source_of) {
            if change.new.is_none() {
                self.state.departed.lock().remove(&id);
            }
            self.wake(&id, priority_of(change));
        }
    }

    /// Any Secret may be a cluster's kubeconfig, or hold the credentials for a Rancher.
    fn secret_touched(&self, key: &Key) {
        let inventory = &self.state.inventory;
        for id in inventory.sources.using_kubeconfig(key) {
            self.wake(&id, Priority::New);
        }
        for export in &inventory.exports.all() {
            if export.common_spec().rancher.is_some_and(|rancher| rancher.credentials_secret() == *key) {
                self.wake_selected_by(export, Priority::Background);
            }
        }
    }

    fn wake_all(&self) {
        let inventory = &self.state.inventory;
        for export in inventory.exports.all() {
            self.wake_selected_by(&export, Priority::Background);
            self.queue.add_after(Job::Status(export.name().into()), STATUS_DELAY);
        }
        for id in inventory.our_secrets().iter().filter_map(|stored| source_of(stored)) {
            self.wake(&id, Priority::Background);
        }
        for stored in inventory.ledgers.all() {
            self.wake(&stored.cluster, Priority::Background);
        }
        for id in self.state.issuers.accessed(&inventory.sources) {
            self.wake(&id, Priority::Background);
        }
    }

    fn wake_selected_by(&self, export: &Export, priority: Priority) {
        for source in self.state.inventory.selected_by(export) {
            self.wake(&source.id, priority);
        }
    }

    fn wake(&self, id: &SourceId, priority: Priority) {
        self.queue.add_as(Job::Cluster(id.to_string()), priority);
    }
}

impl controller::Controller for Controller {
    fn run(&self) -> BoxFuture<'_, ()> {
        async {
            // The last term as leader may have ended in the middle of a pass.
            self.state.reservations.lock().clear();
            self.state.published.lock().clear();
            self.wake_all();
            self.queue.run(CONCURRENCY, |job| self.work(job)).await;
        }
        .boxed()
    }

    fn reseal(&self) -> BoxFuture<'_, anyhow::Result<usize>> {
        ownership::reseal(self.state.kind, &self.state.context.writer, &self.state.inventory.seal).boxed()
    }

    fn stand_by(&self) -> BoxFuture<'_, ()> {
        self.queue.stand_by().boxed()
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    /// In virtual time, and with each call to a silent member ending at its deadline.
    #[tokio::test(start_paused = true)]
    async fn five_hundred_silent_members_delay_a_live_one_by_three_seconds_at_most() {
        for (priority, expected) in [(Priority::Background, 0), (Priority::New, 3)] {
            let queue = Queue::new("test").with_room_for_stalled(ROOM_FOR_STALLED);
            for number in 0..500 {
                queue.add_as(Job::Cluster(format!("a-silent-{number}")), priority);
            }
            let live = Job::Cluster("live".into());
            queue.add(live.clone());
            let start = Instant::now();
            let waited = std::sync::OnceLock::new();
            let run = queue.run(CONCURRENCY, async |job| {
                if job == live {
                    waited.get_or_init(|| start.elapsed().as_secs());
                    return Ok(None);
                }
                sleep(Duration::from_secs(10)).await;
                Err(crate::client::Error::Timeout(Duration::from_secs(10)).into())
            });
            tokio::time::timeout(Duration::from_secs(30), run).await.unwrap_err();
            assert_eq!(waited.get(), Some(&expected), "{priority:?}");
        }
    }
}
