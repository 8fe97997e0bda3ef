//! The controller: its queue of owners, the changes that fill it, and its rows in `kubectl get credentials`.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::reconcile::reconcile;
use super::secret;
use super::state::{AzureState, BY_SECRET, By, KnownOwner, OwnerId, OwnerKind, Settings};
use crate::credentials::Context;
use crate::credentials::listing::{Credential, CredentialSpec};
use crate::credentials::problem::{Problems, status_with};
use crate::kinds::{Key, Kind};
use crate::runtime::cache::{Cache, Caches, Change};
use crate::runtime::controller::Controller;
use crate::runtime::events::Severity;
use crate::runtime::queue::{Concurrency, Pass, Queue, Work};

const CONCURRENCY: Concurrency = Concurrency { total: 16, per_lane: 8 };

impl Work for OwnerId {
    fn lane(&self) -> &str {
        &self.key.namespace
    }
}

pub struct Azure {
    pub(super) state: AzureState,
    queue: Queue<OwnerId>,
}

impl Azure {
    pub fn new(context: &Context, settings: Settings, caches: &mut Caches) -> Arc<Self> {
        let azure = Arc::new(Self { state: AzureState::new(context, settings, caches), queue: Queue::new("azure") });
        if !context.settings.observe {
            azure.listen();
        }
        azure
    }

    async fn work(&self, id: OwnerId) -> Pass {
        let state = &self.state;
        Ok(match id.kind {
            OwnerKind::AzureCluster => reconcile(state, &state.azure_clusters, &id).await?,
            OwnerKind::ControlPlane => reconcile(state, &state.control_planes, &id).await?,
        })
    }

    pub fn credentials(&self) -> Vec<Credential> {
        let problems = self.state.context.problems.published();
        let mut rows = self.rows(&self.state.azure_clusters, &problems);
        rows.extend(self.rows(&self.state.control_planes, &problems));
        rows
    }

    fn rows<K: KnownOwner>(&self, owners: &Cache<K>, problems: &Problems) -> Vec<Credential> {
        let mut rows = Vec::new();
        for owner in owners.all() {
            if self.state.serves(&*owner)
                && let Some(cluster) = owner.cluster()
            {
                let name = owner.id().credential_name();
                let holder = secret::key_for(&cluster).to_string();
                let spec = CredentialSpec { kind: "Azure", holder, cluster: cluster.name };
                rows.push(Credential::new(&name, owner.meta(), spec, status_with(problems.get(&name))));
            }
        }
        rows
    }

    fn listen(self: &Arc<Self>) {
        let state = &self.state;
        let this = self.clone();
        state.azure_clusters.on_change(move |change| this.owner_changed(change));
        let this = self.clone();
        state.control_planes.on_change(move |change| this.owner_changed(change));
        let this = self.clone();
        state.identities.on_change(move |change| {
            for identity in change.both() {
                this.wake(By::Identity, &identity.key().to_string());
            }
        });
        let this = self.clone();
        state.clusters.on_change(move |change| {
            if change.alters(|cluster| cluster.spec.paused) {
                for cluster in change.both() {
                    this.wake(By::Cluster, &cluster.key().to_string());
                }
            }
        });
        let this = self.clone();
        state.context.namespaces.on_change(move |change| {
            if let Some(namespace) = change.new
                && change.alters(|namespace| namespace.metadata.labels.clone())
            {
                this.wake(By::Namespace, namespace.name());
            }
        });
        let this = self.clone();
        state.context.secrets.on_touch(move |key| match key {
            Some(key) => this.secret_touched(key),
            None => this.wake_all(),
        });
    }

    fn owner_changed<K: KnownOwner>(&self, change: &Change<K>) {
        for owner in change.both() {
            self.queue.add(owner.id());
            if let Some(cluster) = owner.cluster() {
                self.wake(By::Cluster, &cluster.to_string());
            }
        }
        if let (Some(gone), None) = (change.old, change.new)
            && self.state.serves(gone)
        {
            // With the reason that CAPZ gives, for whoever watches for that.
            let kind = K::RESOURCE.kind;
            let note = format!("{kind} {} no longer exists, so no Secret is written for it", gone.key());
            let reason = format!("{kind}ObjectNotFound");
            self.state.context.events.publish(gone.reference(), Severity::Normal, &reason, &note);
        }
    }

    /// Any Secret may be an identity's, or one that we write.
    fn secret_touched(&self, key: &Key) {
        for identity in self.state.identities.find(&BY_SECRET, &key.to_string()) {
            self.wake(By::Identity, &identity.key().to_string());
        }
        if let Some(cluster) = key.name.strip_suffix(secret::SUFFIX) {
            self.wake(By::Cluster, &Key::new(&key.namespace, cluster).to_string());
        }
    }

    fn wake(&self, by: By, value: &str) {
        for owner in self.state.owners(by, value) {
            self.queue.add(owner);
        }
    }

    fn wake_all(&self) {
        for owner in self.state.azure_clusters.all() {
            self.queue.add_background(owner.id());
        }
        for owner in self.state.control_planes.all() {
            self.queue.add_background(owner.id());
        }
    }
}

impl Controller for Azure {
    fn run(&self) -> BoxFuture<'_, ()> {
        async {
            self.wake_all();
            self.queue.run(CONCURRENCY, |id| self.work(id)).await;
        }
        .boxed()
    }

    fn stand_by(&self) -> BoxFuture<'_, ()> {
        self.queue.stand_by().boxed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::credentials::context::tests::{context, stored};
    use crate::kinds::azure::AzureCluster;

    #[tokio::test]
    async fn an_observer_queues_nothing() {
        for observe in [false, true] {
            let (context, mut caches) = context(observe);
            let azure = Azure::new(&context, Settings::default(), &mut caches);
            azure.state.azure_clusters.wrote(AzureCluster { metadata: stored(), ..Default::default() });
            assert_eq!(azure.queue.is_empty(), observe);
        }
    }
}
