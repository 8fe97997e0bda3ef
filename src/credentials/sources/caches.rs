//! The watches of all kinds of cluster.
//!
//! Nothing is made for a self-registered Fleet cluster but through its agent, so only the methods that say so give one.

use std::sync::Arc;
use std::time::Duration;

use super::cluster_api::cluster_using;
use super::fleet::BY_KUBECONFIG;
use super::source::{Exportable, Source, SourceId, SourceKind};
use crate::client::{Client, Error, Scope};
use crate::credentials::priority::priority_of;
use crate::credentials::trim;
use crate::kinds::ocm_addons::ManagedServiceAccount;
use crate::kinds::{Head, Key, Kind, cluster_api, fleet, ocm, rancher, verrazzano};
use crate::names::{MANAGED_BY, NAME};
use crate::runtime::cache::{Cache, CacheState, Caches, Read};
use crate::runtime::queue::Priority;

const STATUS_DELAY_FOR_EACH_CLUSTER: Duration = Duration::from_micros(200);

pub struct Sources {
    pub verrazzano: Arc<Cache<verrazzano::ManagedCluster>>,
    rancher: Arc<Cache<rancher::Cluster>>,
    cluster_api: Arc<Cache<cluster_api::Cluster>>,
    fleet: Arc<Cache<fleet::Cluster>>,
    ocm: Arc<Cache<ocm::ManagedCluster>>,
    /// The ManagedServiceAccounts that hubgate has asked for.
    pub ocm_accounts: Arc<Cache<Head<ManagedServiceAccount>>>,
}

/// Evaluates `$body` with `$cache` bound to the cache of `$kind`.
macro_rules! with_cache {
    ($sources:expr, $kind:expr, $cache:ident => $body:expr) => {
        match ($kind, $sources) {
            (SourceKind::Verrazzano, Sources { verrazzano: $cache, .. }) => $body,
            (SourceKind::Rancher, Sources { rancher: $cache, .. }) => $body,
            (SourceKind::ClusterApi, Sources { cluster_api: $cache, .. }) => $body,
            (SourceKind::Fleet, Sources { fleet: $cache, .. }) => $body,
            (SourceKind::Ocm, Sources { ocm: $cache, .. }) => $body,
        }
    };
}

impl Sources {
    pub fn new(caches: &mut Caches) -> Self {
        Self {
            verrazzano: caches.watch_some(Scope::all(), [], Exportable::trim_for_cache),
            rancher: caches.watch_some(Scope::all(), [], Exportable::trim_for_cache),
            cluster_api: caches.watch_some(Scope::all(), [], Exportable::trim_for_cache),
            fleet: caches.watch_some(Scope::all(), [BY_KUBECONFIG], Exportable::trim_for_cache),
            ocm: caches.watch_some(Scope::all(), [], Exportable::trim_for_cache),
            ocm_accounts: caches.watch_some(
                Scope::all().labelled(format!("{MANAGED_BY}={NAME}")),
                [],
                trim::without_labels,
            ),
        }
    }

    /// Calls `listener` with a source as it was and as it is, self-registered or not.
    pub fn on_change(
        &self,
        listener: impl Fn(Option<Source>, Option<Source>, Priority) + Clone + Send + Sync + 'static,
    ) {
        for kind in SourceKind::ALL {
            with_cache!(self, kind, cache => listen(cache, listener.clone()));
        }
    }

    /// The clusters whose kubeconfig or token is, or would be, in this Secret.
    pub fn using_kubeconfig(&self, secret: &Key) -> Vec<SourceId> {
        let mut clusters = Vec::from_iter(cluster_using(secret));
        for cluster in self.fleet.find(&BY_KUBECONFIG, &secret.to_string()) {
            clusters.push(cluster.source().id);
        }
        if self.ocm_accounts.get(secret).is_some() {
            clusters.push(SourceId { kind: SourceKind::Ocm, key: Key::global(&secret.namespace) });
        }
        clusters
    }

    /// Whether the hub has the kind's CRD, and the cache has its list.
    pub fn is_served(&self, kind: SourceKind) -> bool {
        with_cache!(self, kind, cache => cache.state() == CacheState::Synced)
    }

    pub fn all(&self, kind: SourceKind) -> Vec<Source> {
        let mut sources = self.all_with_self_registered(kind);
        sources.retain(|source| !source.is_self_registered());
        sources
    }

    pub fn all_with_self_registered(&self, kind: SourceKind) -> Vec<Source> {
        with_cache!(self, kind, cache => cache.all().iter().map(|cluster| cluster.source()).collect())
    }

    /// How much longer to gather changes before a status is worked out, as that goes through all clusters.
    pub fn status_delay(&self) -> Duration {
        STATUS_DELAY_FOR_EACH_CLUSTER * (self.fleet.size() + self.ocm.size()) as u32
    }

    /// Waits until the caches of the cluster and of the `exports` that may pick it are known to be right.
    pub async fn confirm<E: Kind>(&self, id: &SourceId, exports: &Cache<E>) -> Result<(), Error> {
        with_cache!(self, id.kind, cache => {
            tokio::try_join!(cache.confirm(&id.key), exports.confirm_all())?;
            cache.require_kind()?;
        });
        exports.require_kind()
    }

    /// The cluster, after [`Self::confirm`].
    pub async fn confirmed<E: Kind>(&self, id: &SourceId, exports: &Cache<E>) -> Result<Option<Source>, Error> {
        self.confirm(id, exports).await?;
        self.read(id, Read::Cached).await
    }

    pub async fn read(&self, id: &SourceId, read: Read) -> Result<Option<Source>, Error> {
        let source =
            with_cache!(self, id.kind, cache => cache.read(&id.key, read).await?.map(|cluster| cluster.source()));
        Ok(source.filter(|source| !source.is_self_registered()))
    }

    /// The cached cluster, self-registered or not.
    pub fn get(&self, id: &SourceId) -> Option<Source> {
        with_cache!(self, id.kind, cache => cache.get(&id.key).map(|cluster| cluster.source()))
    }
}

/// Reads the clusters of one kind from the API server, self-registered or not, for a command, which has no caches.
pub async fn visit(hub: &Client, kind: SourceKind, scope: &Scope, visit: &mut dyn FnMut(Source)) -> Result<(), Error> {
    match kind {
        SourceKind::Verrazzano => visit_each::<verrazzano::ManagedCluster>(hub, scope, visit).await,
        SourceKind::Rancher => visit_each::<rancher::Cluster>(hub, scope, visit).await,
        SourceKind::ClusterApi => visit_each::<cluster_api::Cluster>(hub, scope, visit).await,
        SourceKind::Fleet => visit_each::<fleet::Cluster>(hub, scope, visit).await,
        SourceKind::Ocm => visit_each::<ocm::ManagedCluster>(hub, scope, visit).await,
    }
}

async fn visit_each<K: Exportable>(hub: &Client, scope: &Scope, visit: &mut dyn FnMut(Source)) -> Result<(), Error> {
    let visit_cluster = |cluster: &K| {
        let mut cluster = cluster.clone();
        if cluster.trim_for_cache() {
            visit(cluster.source());
        }
    };
    hub.visit_if_served(scope, visit_cluster).await.map(drop)
}

fn listen<K: Exportable>(
    cache: &Cache<K>,
    listener: impl Fn(Option<Source>, Option<Source>, Priority) + Send + Sync + 'static,
) {
    cache.on_change(move |change| listener(change.old.map(K::source), change.new.map(K::source), priority_of(change)));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::credentials::sources::source::Route;
    use crate::credentials::trim::tests::{bulk, trimmed};

    #[test]
    fn a_cluster_keeps_its_labels_and_its_route() {
        let metadata = json!({ "name": "c", "namespace": "n", "labels": { "env": "prod" } });
        let conditions = |type_| json!([{ "type": type_, "status": "True", "message": bulk() }]);
        let cluster = |spec, status| json!({ "metadata": metadata, "spec": spec, "status": status });
        let kubeconfig = |name: &str| Route::Kubeconfig { namespace: "n".into(), name: name.into() };
        let of_cluster_api = cluster(json!({}), json!({ "conditions": conditions("ControlPlaneInitialized") }));
        let of_fleet = cluster(json!({ "kubeConfigSecret": "k", "clientID": bulk() }), json!({ "namespace": bulk() }));
        let of_rancher = cluster(json!({}), json!({ "agentImage": bulk(), "conditions": conditions("Ready") }));
        let of_verrazzano = cluster(json!({}), json!({ "state": bulk(), "rancherRegistration": { "clusterID": "v" } }));
        let addresses = json!([{ "url": "https://first", "caBundle": bulk() }, { "url": bulk() }]);
        let of_ocm = cluster(
            json!({ "hubAcceptsClient": true, "managedClusterClientConfigs": addresses }),
            json!({ "conditions": conditions(ocm::JOINED) }),
        );
        for (source, route) in [
            (
                trimmed(of_ocm, ocm::ManagedCluster::trim_for_cache).source(),
                Route::Ocm { cluster: "c".into(), server: "https://first".into() },
            ),
            (trimmed(of_cluster_api, cluster_api::Cluster::trim_for_cache).source(), kubeconfig("c-kubeconfig")),
            (trimmed(of_fleet, fleet::Cluster::trim_for_cache).source(), kubeconfig("k")),
            (trimmed(of_rancher, rancher::Cluster::trim_for_cache).source(), Route::Rancher { id: "c".into() }),
            (
                trimmed(of_verrazzano, verrazzano::ManagedCluster::trim_for_cache).source(),
                Route::Verrazzano { id: "v".into() },
            ),
        ] {
            assert_eq!(source.meta.label("env"), Some("prod"));
            assert_eq!(source.route, Ok(route));
        }
    }
}
