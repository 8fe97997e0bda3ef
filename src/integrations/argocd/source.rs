//! The four kinds of cluster that can be exported, seen in one shape.

use std::fmt;
use std::sync::Arc;

use k8s_openapi::api::core::v1::ObjectReference;
use serde::{Deserialize, Serialize};

use super::cached;
use crate::client::{Error, Scope};
use crate::credentials::ledger::Problem;
use crate::credentials::listing::Health;
use crate::credentials::priority_of;
use crate::kinds::{Key, Kind, Meta, cluster_api, fleet, rancher, verrazzano};
use crate::runtime::cache::{Cache, Caches, Index, Read, State};
use crate::runtime::queue::Priority;

/// Fleet follows `kubeConfigSecretNamespace` into these alone, and into `cluster-*`. Without the limit, whoever can
/// write a Cluster could borrow any kubeconfig on the hub.
const FLEET_SECRET_NAMESPACES: [&str; 6] = [
    "fleet-local",
    "fleet-default",
    "cattle-fleet-system",
    "fleet-system",
    "cattle-fleet-clusters-system",
    "fleet-clusters-system",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SourceKind {
    Verrazzano,
    Rancher,
    #[serde(rename = "ClusterAPI")]
    ClusterApi,
    Fleet,
}

impl SourceKind {
    const ALL: [Self; 4] = [Self::Verrazzano, Self::Rancher, Self::ClusterApi, Self::Fleet];

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SourceId {
    pub kind: SourceKind,
    pub key: Key,
}

impl SourceId {
    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        let (kind, key) = text.split_once('/')?;
        Some(Self { kind: SourceKind::ALL.into_iter().find(|known| known.name() == kind)?, key: Key::parse(key) })
    }
}

impl fmt::Display for SourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.name(), self.key)
    }
}

/// How to get a token for a cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Route {
    /// Through the kubeconfig in this Secret.
    Kubeconfig {
        namespace: String,
        name: String,
    },
    Rancher {
        id: String,
    },
    Verrazzano {
        id: String,
    },
}

impl Route {
    pub fn kubeconfig(&self) -> Option<Key> {
        if let Self::Kubeconfig { namespace, name } = self { Some(Key::new(namespace, name)) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub id: SourceId,
    /// Its labels and deletion time alone, so that a status update is no change.
    pub meta: Meta,
    pub reference: ObjectReference,
    pub display_name: String,
    pub route: Result<Route, Problem>,
}

impl Source {
    pub fn is_paused(&self) -> bool {
        self.route.as_ref().is_err_and(|problem| problem.health == Health::Paused)
    }
}

pub trait Exportable: Kind {
    const SOURCE: SourceKind;

    fn route(&self) -> Result<Route, Problem>;

    fn display_name(&self) -> &str {
        self.name()
    }

    fn source(&self) -> Source {
        let meta = Meta {
            labels: self.meta().labels.clone(),
            deletion_timestamp: self.meta().deletion_timestamp,
            ..Meta::default()
        };
        let id = SourceId { kind: Self::SOURCE, key: self.key() };
        Source { id, meta, reference: self.reference(), display_name: self.display_name().into(), route: self.route() }
    }
}

fn waiting(message: &str) -> Problem {
    Problem::new(Health::Pending, "Waiting", message)
}

impl Exportable for cluster_api::Cluster {
    const SOURCE: SourceKind = SourceKind::ClusterApi;

    fn route(&self) -> Result<Route, Problem> {
        if self.spec.paused || self.metadata.annotation(cluster_api::PAUSED).is_some() {
            return Err(Problem::new(Health::Paused, "Paused", "the Cluster is paused, so its token is not rotated"));
        }
        let route = Route::Kubeconfig {
            namespace: self.metadata.namespace.clone(),
            name: format!("{}-kubeconfig", self.name()),
        };
        self.has_control_plane().then_some(route).ok_or_else(|| waiting("the control plane is not initialised yet"))
    }
}

impl Exportable for fleet::Cluster {
    const SOURCE: SourceKind = SourceKind::Fleet;

    fn route(&self) -> Result<Route, Problem> {
        let (own, named) = (self.metadata.namespace.as_str(), self.spec.kube_config_secret_namespace.as_str());
        let namespace = if named.is_empty() { own } else { named };
        if namespace != own && !namespace.starts_with("cluster-") && !FLEET_SECRET_NAMESPACES.contains(&namespace) {
            return Err(Problem::failing(
                "NamespaceNotAllowed",
                format!("spec.kubeConfigSecretNamespace {namespace:?} is not one that Fleet follows"),
            ));
        }
        Ok(Route::Kubeconfig { namespace: namespace.into(), name: self.spec.kube_config_secret.clone() })
    }
}

impl Exportable for rancher::Cluster {
    const SOURCE: SourceKind = SourceKind::Rancher;

    fn route(&self) -> Result<Route, Problem> {
        let is_ready = self.status.conditions.iter().any(|condition| condition.type_ == "Ready" && condition.is_true());
        let is_active = is_ready && (self.spec.internal || !self.status.agent_image.is_empty());
        is_active
            .then(|| Route::Rancher { id: self.name().into() })
            .ok_or_else(|| waiting("the cluster is not ready in Rancher"))
    }

    fn display_name(&self) -> &str {
        if self.spec.display_name.is_empty() { self.name() } else { &self.spec.display_name }
    }
}

impl Exportable for verrazzano::ManagedCluster {
    const SOURCE: SourceKind = SourceKind::Verrazzano;

    /// The ID may be empty: what to say then depends on the Verrazzano install.
    fn route(&self) -> Result<Route, Problem> {
        Ok(Route::Verrazzano { id: self.status.rancher_registration.cluster_id.clone() })
    }
}

const BY_KUBECONFIG: Index<fleet::Cluster> =
    Index { name: "kubeconfig", value: |cluster| Some(cluster.route().ok()?.kubeconfig()?.to_string()) };

pub struct Sources {
    pub verrazzano: Arc<Cache<verrazzano::ManagedCluster>>,
    rancher: Arc<Cache<rancher::Cluster>>,
    cluster_api: Arc<Cache<cluster_api::Cluster>>,
    fleet: Arc<Cache<fleet::Cluster>>,
}

/// Evaluates `$body` with `$cache` bound to the cache of `$kind`.
macro_rules! with_cache {
    ($sources:expr, $kind:expr, $cache:ident => $body:expr) => {
        match ($kind, $sources) {
            (SourceKind::Verrazzano, Sources { verrazzano: $cache, .. }) => $body,
            (SourceKind::Rancher, Sources { rancher: $cache, .. }) => $body,
            (SourceKind::ClusterApi, Sources { cluster_api: $cache, .. }) => $body,
            (SourceKind::Fleet, Sources { fleet: $cache, .. }) => $body,
        }
    };
}

impl Sources {
    pub fn new(caches: &mut Caches) -> Self {
        Self {
            verrazzano: caches.watch_some(Scope::all(), [], cached::verrazzano),
            rancher: caches.watch_some(Scope::all(), [], cached::rancher),
            cluster_api: caches.watch_some(Scope::all(), [], cached::cluster_api),
            fleet: caches.watch_some(Scope::all(), [BY_KUBECONFIG], cached::fleet),
        }
    }

    /// Calls `listener` with a source as it was and as it is.
    pub fn on_change(
        &self,
        listener: impl Fn(Option<Source>, Option<Source>, Priority) + Clone + Send + Sync + 'static,
    ) {
        for kind in SourceKind::ALL {
            let listener = listener.clone();
            with_cache!(self, kind, cache => cache.on_change(move |change| listener(change.old.map(Exportable::source), change.new.map(Exportable::source), priority_of(change))));
        }
    }

    pub fn fleet_clusters_using(&self, kubeconfig: &Key) -> Vec<SourceId> {
        self.fleet.find(&BY_KUBECONFIG, &kubeconfig.to_string()).iter().map(|cluster| cluster.source().id).collect()
    }

    pub fn is_served(&self, kind: SourceKind) -> bool {
        with_cache!(self, kind, cache => cache.state() == State::Synced)
    }

    pub fn all(&self, kind: SourceKind) -> Vec<Source> {
        with_cache!(self, kind, cache => cache.all().iter().map(|cluster| cluster.source()).collect())
    }

    pub async fn read(&self, id: &SourceId, read: Read) -> Result<Option<Source>, Error> {
        Ok(with_cache!(self, id.kind, cache => cache.read(&id.key, read).await?.map(|cluster| cluster.source())))
    }
}
