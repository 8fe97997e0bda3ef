//! The leader's loop: which changes wake it, and one pass over one cluster for every export.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::export::Export;
use super::registration::LEFT_OUT;
use super::secret::{self, EXPORT, MOVED, TokenRecord};
use super::source::{Source, SourceId, SourceKind};
use super::{ArgoCd, report};
use crate::client::{Edit, ErrorKind};
use crate::credentials::ledger::Problem;
use crate::credentials::priority_of;
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind};
use crate::runtime::cache::Read;
use crate::runtime::clock;
use crate::runtime::queue::{Concurrency, Pass, Priority, Work};

/// Each cluster is a lane, and most of a pass is waiting: many can hang on dead members and leave room.
const CONCURRENCY: Concurrency = Concurrency::fixed(256, 2);
/// Each holds a connection. With the places above, a thousand members can fall silent at once.
pub const ROOM_FOR_STALLED: usize = 768;
const STATUS_DELAY: Duration = Duration::from_millis(300);
/// A status goes through all clusters, so the more there are, the less often.
const STATUS_DELAY_FOR_EACH_CLUSTER: Duration = Duration::from_millis(1);
const LOG_OUT_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Job {
    /// A [`SourceId`] as text.
    Cluster(String),
    Status(String),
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

impl ArgoCd {
    fn wake(&self, id: &SourceId, priority: Priority) {
        self.queue.add_as(Job::Cluster(id.to_string()), priority);
    }

    fn wake_selected_by(&self, export: &Export, priority: Priority) {
        for source in self.sources.all(export.spec.source.kind).iter().filter(|source| export.selects(source)) {
            self.wake(&source.id, priority);
        }
    }

    fn wake_all(&self) {
        for export in self.exports.all() {
            self.wake_selected_by(&export, Priority::Rework);
            self.queue.add_after(Job::Status(export.name().into()), STATUS_DELAY);
        }
        for id in self.our_secrets().iter().filter_map(|stored| secret::source_of(stored)) {
            self.wake(&id, Priority::Rework);
        }
    }

    pub(super) fn listen(self: &Arc<Self>) {
        let argocd = self.clone();
        self.exports.on_change(move |change| {
            if change.alters(|export| export.spec.clone()) {
                argocd.wake_all();
            }
            if let Some(export) = change.created() {
                argocd.wake_selected_by(export, Priority::New);
            }
        });
        let argocd = self.clone();
        self.sources.on_change(move |old, new, priority| {
            let Some(last) = new.as_ref().or(old.as_ref()).filter(|_| old != new) else { return };
            if new.is_some() && !last.meta.is_deleting() {
                argocd.departed.lock().remove(&last.id);
            } else if !argocd.secrets_of(&last.id).is_empty() {
                argocd.departed.lock().insert(last.id.clone(), last.is_paused());
            }
            argocd.wake(&last.id, priority);
        });
        let argocd = self.clone();
        self.labelled.on_change(move |change| {
            for id in change.both().filter(|stored| argocd.is_ours(stored)).filter_map(secret::source_of) {
                if change.new.is_none() {
                    argocd.departed.lock().remove(&id);
                }
                argocd.wake(&id, priority_of(change));
            }
        });
        let argocd = self.clone();
        self.context
            .secrets
            .on_touch(move |key| key.map_or_else(|| argocd.wake_all(), |key| argocd.secret_touched(key)));
    }

    fn secret_touched(&self, key: &Key) {
        if let Some(cluster) = key.name.strip_suffix("-kubeconfig") {
            self.wake(
                &SourceId { kind: SourceKind::ClusterApi, key: Key::new(&key.namespace, cluster) },
                Priority::New,
            );
        }
        self.sources.fleet_clusters_using(key).iter().for_each(|id| self.wake(id, Priority::New));
        for export in &*self.exports.snapshot() {
            let is_credentials = export.spec.rancher.iter().any(|rancher| {
                Key::new(&rancher.credentials_secret_ref.namespace, &rancher.credentials_secret_ref.name) == *key
            });
            if is_credentials {
                self.wake_selected_by(export, Priority::Rework);
            }
        }
    }

    /// Runs until leadership ends and the future is dropped.
    pub async fn lead(&self) {
        self.reserved.lock().clear();
        self.published.lock().clear();
        self.wake_all();
        self.queue.run(CONCURRENCY, |job| self.work(job)).await;
    }

    async fn work(&self, job: Job) -> Pass {
        match job {
            Job::Cluster(id) => {
                let Some(id) = SourceId::parse(&id) else { return Ok(None) };
                let result = self.settle(&id).await;
                self.reserved.lock().retain(|_, holder| *holder != id);
                self.queue.add_after(Job::LogOut, LOG_OUT_AFTER);
                let delay = STATUS_DELAY + STATUS_DELAY_FOR_EACH_CLUSTER * self.labelled.size() as u32;
                for export in self.exports.all().iter().filter(|export| export.spec.source.kind == id.kind) {
                    self.queue.add_after(Job::Status(export.name().into()), delay);
                }
                result
            }
            Job::Status(name) => self.report_status(&name).await,
            Job::LogOut => {
                self.sessions.close_idle().await;
                Ok(None)
            }
        }
    }

    /// For each Argo CD, the oldest export that selects the cluster.
    pub(super) fn exports_of(&self, source: &Source) -> BTreeMap<String, Arc<Export>> {
        let mut exports = self.exports.all();
        exports.retain(|export| export.selects(source) && !source.meta.is_deleting());
        exports.sort_by_key(|export| export.metadata.created());
        exports.into_iter().rev().map(|export| (export.spec.argocd.namespace.clone(), export)).collect()
    }

    async fn settle(&self, id: &SourceId) -> Pass {
        let source = self.sources.read(id, Read::Cached).await?;
        let exports = source.as_ref().map(|source| self.exports_of(source)).unwrap_or_default();
        let part = id.to_string();
        self.context.ledger.forget(|credential, of| {
            of == part && !exports.keys().any(|namespace| report::credential_name(namespace, id) == credential)
        });
        let mut results = Vec::new();
        for stored in self.secrets_of(id) {
            if !exports.contains_key(&stored.metadata.namespace) {
                results.push(self.retire(id, &stored).await);
            }
        }
        if let Some(source) = &source {
            for (namespace, export) in &exports {
                let result = self.register(export, source).await;
                // A lost race is over in a moment, and nothing to tell anyone.
                if !result.as_ref().is_err_and(|error| ErrorKind::of(error) == ErrorKind::Conflict) {
                    let problem = result.as_ref().err().map(Problem::of);
                    self.context.ledger.note(
                        &report::credential_name(namespace, id),
                        &part,
                        source.reference.clone(),
                        problem.clone(),
                    );
                    if id.kind == SourceKind::Verrazzano {
                        results.push(self.tell_verrazzano(&id.key, problem.as_ref()).await.map(|()| None));
                    }
                }
                results.push(match result {
                    // A cluster that is paused or not ready wakes us when that changes.
                    _ if source.route.is_err() => Ok(None),
                    Err(error) if Problem::of(&error).reason == LEFT_OUT => Ok(Some(self.settings.check_every)),
                    result => result.map(Some),
                });
            }
        }
        Ok(results.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().min())
    }

    /// Deals with a Secret that no export wants. Losing it can make Argo CD delete workloads, so in doubt it stays.
    async fn retire(&self, id: &SourceId, stored: &Secret) -> Pass {
        if !self.sources.is_served(id.kind) || stored.metadata.annotation(MOVED) == Some(&token_id(stored)) {
            return Ok(None);
        }
        let export_name = stored.metadata.label(EXPORT).unwrap_or_default();
        let export = self
            .exports
            .read(&Key::global(export_name), Read::Live)
            .await?
            .filter(|export| !export.metadata.is_deleting());
        let source = self.sources.read(id, Read::Live).await?;
        let seen_paused = self.departed.lock().get(id).copied();
        match source.as_ref().filter(|source| !source.meta.is_deleting()) {
            Some(source) => {
                let is_dropped = |export: &Arc<Export>| {
                    export.spec.prune
                        && !(export.selects(source) && export.spec.argocd.namespace == stored.metadata.namespace)
                };
                if source.is_paused() || !export.as_ref().is_some_and(is_dropped) {
                    return Ok(None);
                }
            }
            None if seen_paused == Some(true) || source.as_ref().is_some_and(Source::is_paused) => {
                self.labelled.wrote(
                    self.context
                        .writer
                        .edit(stored, &Edit::of(&stored.metadata).annotation(MOVED, Some(&token_id(stored))))
                        .await?,
                );
                return Ok(None);
            }
            None => {
                let left = clock::between(
                    clock::now(),
                    clock::after(stored.metadata.created(), self.context.settings.sweep_after),
                );
                if seen_paused.is_none() && source.is_none() && !left.is_zero() {
                    return Ok(Some(left));
                }
            }
        }
        self.context.writer.delete(stored).await?;
        self.published.lock().remove(&stored.key());
        tracing::info!(secret = %stored.key(), source = %id, "unregistered a cluster from Argo CD");
        if let Some(record) = TokenRecord::of(stored) {
            let withdrawing = async {
                self.issuer(&record.route, export.as_deref(), secret::mark(id, &stored.metadata.namespace))
                    .await?
                    .withdraw(&record.rights)
                    .await
            };
            if let Err(error) = withdrawing.await {
                tracing::warn!(source = %id, expires = %record.expires, error = Problem::of(&error).message, "cannot revoke its token, which will expire instead");
            }
        }
        Ok(None)
    }
}

/// The mark of a move names the token of that time, so it lapses if the cluster comes back and gets another.
fn token_id(stored: &Secret) -> String {
    TokenRecord::of(stored).map(|record| record.id).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;
    use crate::runtime::queue::Queue;

    /// In virtual time, and with each call to a silent member ending at its deadline.
    #[tokio::test(start_paused = true)]
    async fn five_hundred_silent_members_delay_a_live_one_by_a_second_at_most() {
        for (priority, expected) in [(Priority::Rework, 0), (Priority::New, 1)] {
            let queue = Queue::new("test").with_room_for_stalled(ROOM_FOR_STALLED);
            for number in 0..500 {
                queue.add_as(Job::Cluster(format!("a-silent-{number}")), priority);
            }
            let live = Job::Cluster("live".into());
            queue.add(live.clone());
            let (start, waited) = (Instant::now(), std::sync::OnceLock::new());
            let run = queue.run(CONCURRENCY, async |job| {
                if job == live {
                    waited.get_or_init(|| start.elapsed().as_secs());
                    return Ok(None);
                }
                sleep(Duration::from_secs(10)).await;
                Err(crate::client::Error::Timeout.into())
            });
            tokio::time::timeout(Duration::from_secs(30), run).await.unwrap_err();
            assert_eq!(waited.get(), Some(&expected), "{priority:?}");
        }
    }
}
