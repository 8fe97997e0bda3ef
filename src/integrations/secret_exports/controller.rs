//! The controller: which changes on the hub wake it, and which pass each job gets.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::connect::keep_connected;
use super::export::{INTEGRATION, OBJECTION, SEAL, SecretExport, Via};
use super::parcels::{self, ParcelJob};
use super::reconcile::NamespacePass;
use super::state::SecretExportState;
use super::{dispatch, status};
use crate::client::access::Action;
use crate::client::{Edit, Error, Scope};
use crate::credentials::Context;
use crate::credentials::copier::Job;
use crate::credentials::ledger::Presence;
use crate::credentials::listing::Credential;
use crate::credentials::priority::priority_of;
use crate::credentials::sources::{Source, SourceId};
use crate::credentials::status::STATUS_DELAY;
use crate::join::guards::enforcement::Guard;
use crate::join::guards::first_install::{Arrival, FirstInstall};
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind};
use crate::runtime::cache::{self, Caches, Change};
use crate::runtime::controller::Controller;
use crate::runtime::queue::{Concurrency, Pass, Priority, Queue, Work};
use crate::runtime::seal::Seal;

const STATUS_DELAY_FOR_EACH_CLUSTER: Duration = Duration::from_millis(2);
const LOOK_FOR_WEBHOOKS_EVERY: Duration = Duration::from_secs(5);

/// Writes the status of the export with this name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct StatusJob(String);

impl Work for StatusJob {
    fn lane(&self) -> &str {
        &self.0
    }
}

pub struct SecretExports {
    pub(super) state: SecretExportState,
    pub(super) guard: Guard,
    first_install: FirstInstall,
    statuses: Queue<StatusJob>,
}

impl SecretExports {
    pub fn new(context: &Context, seal: &Seal, guard: Guard, caches: &mut Caches) -> Arc<Self> {
        let exports = Arc::new(Self {
            state: SecretExportState::new(context, seal, caches),
            guard,
            first_install: FirstInstall::of::<SecretExport>(&context.hub),
            statuses: Queue::new("secret-export-status"),
        });
        if !context.settings.observe {
            exports.listen();
        }
        exports
    }

    pub fn credentials(&self) -> Vec<Credential> {
        status::credentials(&self.state, &self.state.context.problems.published())
    }

    async fn work(&self, job: Job) -> Pass {
        let state = &self.state;
        let Some(id) = SourceId::parse(job.lane()) else { return Ok(None) };
        if !self.has_kinds(&id) {
            return Ok(None);
        }
        match &job {
            Job::Cluster(_) => Ok(keep_connected(state, &id, || self.wake_statuses()).await?),
            Job::Namespace { cluster, name } => {
                let Some(connection) = state.copier.connection(cluster) else { return Ok(None) };
                let pass = NamespacePass { state, connection: &connection, cluster: &id, namespace: name };
                let result = pass.reconcile().await;
                self.wake_statuses();
                Ok(result?)
            }
        }
    }

    async fn send_parcels(&self, job: ParcelJob) -> Pass {
        if !self.has_kinds(&job.0) {
            return Ok(None);
        }
        let result = dispatch::reconcile(&self.state, &job.0).await;
        self.wake_statuses();
        Ok(result?)
    }

    /// Without its CRD no export or cluster seems to exist, and that must not delete a thing.
    fn has_kinds(&self, id: &SourceId) -> bool {
        self.state.exports.state() == cache::CacheState::Synced && self.state.sources.is_served(id.kind)
    }

    async fn write_status(&self, StatusJob(name): StatusJob) -> Pass {
        let SecretExportState { context, exports, copier, issuers, .. } = &self.state;
        let secrets: Vec<_> = exports.all().iter().map(|export| export.secret()).collect();
        copier.contents.retain(|key| secrets.contains(key)).await;
        issuers.log_out().await;
        let Some(export) = exports.get(&Key::global(&name)) else {
            context.problems.forget(|credential, _| credential == status::export_name(&name));
            return Ok(None);
        };
        let export = self.admit(export).await?;
        let status = status::status_of(&self.state, &export).await?;
        if status != export.status {
            exports.wrote(context.writer.edit(&*export, &Edit::if_unchanged(&export.metadata).status(&status)).await?);
        }
        Ok(None)
    }

    /// The new value of its seal annotation, if it is due one: a lasting seal, or a note of why it gets none.
    async fn seal_due_to(&self, export: &SecretExport) -> Result<Option<String>, Error> {
        let seal = &self.state.seal;
        let reviewed_at = export.reviewed_at(seal);
        if reviewed_at.is_none() && export.metadata.annotation(SEAL).is_some() {
            return Ok(None);
        }
        self.guard.confirm().await?;
        if reviewed_at.is_some_and(|at| self.guard.was_in_force_at(at)) {
            return Ok(export.lasting_seal(seal));
        }
        match self.first_install.arrival_of(&export.metadata, INTEGRATION, &self.guard).await? {
            Arrival::WithTheInstall => {
                let rights: Vec<_> = export.secrets_in_use().map(|(_, key)| Action::on::<Secret>("get", key)).collect();
                Ok(match self.first_install.creator_without(&rights, "").await? {
                    // It is stored, or the export would pass once that creator has lost the right to create.
                    Some(objection) => Some(format!("{OBJECTION}{objection}")),
                    None => export.lasting_seal(seal),
                })
            }
            Arrival::TooEarlyToTell => {
                self.statuses.add_after(StatusJob(export.name().into()), LOOK_FOR_WEBHOOKS_EVERY);
                Ok(None)
            }
            Arrival::Otherwise => Ok(None),
        }
    }

    async fn admit(&self, export: Arc<SecretExport>) -> Result<Arc<SecretExport>, Error> {
        let SecretExportState { context, exports, .. } = &self.state;
        let Some(seal) = self.seal_due_to(&export).await? else { return Ok(export) };
        let edit = Edit::if_unchanged(&export.metadata).annotation(SEAL, Some(&seal));
        Ok(exports.wrote(context.writer.edit(&*export, &edit).await?))
    }

    fn listen(self: &Arc<Self>) {
        let state = &self.state;
        let this = self.clone();
        state.exports.on_change(move |change| this.export_changed(change));
        let this = self.clone();
        state.sources.on_change(move |old, new, priority| this.source_changed(old, new, priority));
        state.parcels.listen();
        let this = self.clone();
        state.context.namespaces.on_change(move |change| {
            if let Some(id) = change.new.and_then(|namespace| parcels::cluster_at(&namespace.metadata)) {
                this.wake_parcels_if_concerned(&id, priority_of(change));
            }
        });
        let this = self.clone();
        state.ledgers.on_arrival_or_loss(move |id, presence| {
            // One that we have just written ourselves needs no second pass.
            if presence == Presence::Lost || !this.state.settled.lock().contains(id) {
                this.wake(id, Priority::Background);
            }
        });
        let this = self.clone();
        state.context.secrets.on_touch(move |key| match key {
            Some(key) => this.secret_touched(key),
            None => this.wake_all(),
        });
    }

    fn source_changed(&self, old: Option<Source>, new: Option<Source>, priority: Priority) {
        let Some(source) = new.as_ref().or(old.as_ref()).filter(|_| old != new) else { return };
        self.wake_parcels_if_concerned(&source.id, priority);
        if [Via::Direct, Via::Agent].into_iter().any(|via| self.is_named(&source.id, via)) {
            self.wake_statuses();
        }
        if !old.iter().chain(&new).all(Source::is_self_registered) {
            self.wake_if_concerned(&source.id, priority);
        }
    }

    fn export_changed(&self, change: &Change<SecretExport>) {
        let terms = |export: &SecretExport| {
            (
                export.metadata.uid.clone(),
                export.metadata.generation,
                export.metadata.annotation(SEAL).map(str::to_owned),
            )
        };
        if change.alters(terms) {
            self.state.secrets_changed();
            // Its copies may be in clusters that its spec does not pick.
            if change.old.is_some_and(|old| self.state.check_admitted(old).is_err()) {
                self.wake_all();
            }
            for export in change.both() {
                self.wake_export(export, priority_of(change));
            }
            if let Some(new) = change.new.filter(|new| new.reviewed_at(&self.state.seal).is_some()) {
                self.statuses.add(StatusJob(new.name().into()));
            }
        }
    }

    /// Any Secret may be exported, be a cluster's kubeconfig, or hold the credentials for a Rancher.
    fn secret_touched(&self, key: &Key) {
        for id in self.state.sources.using_kubeconfig(key) {
            self.wake_if_concerned(&id, Priority::New);
        }
        for export in self.state.exports.snapshot().iter() {
            if export.secret() == *key
                || export.spec.rancher.as_ref().is_some_and(|rancher| rancher.credentials_secret() == *key)
            {
                self.state.secrets_changed();
                self.wake_export(export, Priority::New);
            }
        }
    }

    fn wake_all(&self) {
        self.state.secrets_changed();
        for export in self.state.exports.all() {
            self.wake_export(&export, Priority::Background);
        }
        for stored in self.state.ledgers.all() {
            self.wake(&stored.cluster, Priority::Background);
        }
        self.state.parcels.wake_all();
        for id in self.state.issuers.accessed(&self.state.sources) {
            self.wake(&id, Priority::Background);
        }
    }

    fn wake_export(&self, export: &SecretExport, priority: Priority) {
        for source in self.state.selected_by(export) {
            match export.spec.via {
                Via::Direct if source.is_self_registered() => {}
                Via::Direct => self.wake(&source.id, priority),
                Via::Agent => self.state.parcels.queue.add_as(ParcelJob(source.id), priority),
            }
        }
        self.statuses.add_after(StatusJob(export.name().into()), STATUS_DELAY);
    }

    /// A hub has many clusters of kinds that no export names.
    fn wake_if_concerned(&self, id: &SourceId, priority: Priority) {
        if self.is_named(id, Via::Direct) || self.state.stored_ledger(id).is_some() {
            self.wake(id, priority);
            self.wake_statuses();
        }
    }

    fn wake_parcels_if_concerned(&self, id: &SourceId, priority: Priority) {
        if self.is_named(id, Via::Agent) || !self.state.parcels.of(id).is_empty() {
            self.state.parcels.queue.add_as(ParcelJob(id.clone()), priority);
        }
    }

    /// Whether an export that goes that way names the cluster's kind.
    fn is_named(&self, id: &SourceId, via: Via) -> bool {
        self.state.exports.snapshot().iter().any(|export| export.spec.source.kind == id.kind && export.spec.via == via)
    }

    fn wake(&self, id: &SourceId, priority: Priority) {
        self.state.settled.lock().remove(id);
        self.state.copier.queue.add_as(Job::Cluster(id.to_string()), priority);
    }

    fn wake_statuses(&self) {
        let for_copies = STATUS_DELAY_FOR_EACH_CLUSTER * (self.state.ledgers.size() + self.state.parcels.size()) as u32;
        let delay = STATUS_DELAY + for_copies + self.state.sources.status_delay();
        for export in self.state.exports.snapshot().iter() {
            self.statuses.add_after(StatusJob(export.name().into()), delay);
        }
    }
}

impl Controller for SecretExports {
    fn run(&self) -> BoxFuture<'_, ()> {
        async {
            // Another leader may have revoked them meanwhile.
            self.state.logins.lock().clear();
            self.wake_all();
            let copying = self.state.copier.run(|job| self.work(job));
            let reporting = self.statuses.run(Concurrency { total: 4, per_lane: 1 }, |job| self.write_status(job));
            let sending = self.state.parcels.queue.run(parcels::CONCURRENCY, |job| self.send_parcels(job));
            tokio::join!(copying, sending, reporting);
        }
        .boxed()
    }

    fn reseal(&self) -> BoxFuture<'_, anyhow::Result<usize>> {
        async {
            let SecretExportState { context, exports, seal, .. } = &self.state;
            let mut count = 0;
            for export in context.hub.list::<SecretExport>(&Scope::all()).await? {
                if let Some(renewed) = export.resealed(seal) {
                    let edit = Edit::if_unchanged(&export.metadata).annotation(SEAL, Some(&renewed));
                    exports.wrote(context.writer.edit(&export, &edit).await?);
                    count += 1;
                }
            }
            Ok(count)
        }
        .boxed()
    }

    fn stand_by(&self) -> BoxFuture<'_, ()> {
        async {
            tokio::join!(
                self.state.copier.queue.stand_by(),
                self.state.parcels.queue.stand_by(),
                self.statuses.stand_by()
            );
        }
        .boxed()
    }
}
