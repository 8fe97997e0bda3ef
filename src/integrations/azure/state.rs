//! The integration's settings and caches, and how owners are found in them.

use std::path::PathBuf;
use std::sync::Arc;

use super::cached::{self, EXTERNALLY_MANAGED, WATCH_FILTER};
use crate::client::Scope;
use crate::credentials::Context;
use crate::kinds::azure::{AzureCluster, ControlPlane, Identity, Owner};
use crate::kinds::cluster_api::Cluster;
use crate::kinds::{Key, Kind};
use crate::runtime::cache::{Cache, Caches, Index};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub watch_filter: Option<String>,
    /// The subscription for owners that name none.
    pub subscription_id: Option<String>,
    /// The one folder that a `certPath` may lead into.
    pub certificate_dir: Option<PathBuf>,
}

/// Of two owners of one Cluster, the first in this order gives it its Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum OwnerKind {
    AzureCluster,
    ControlPlane,
}

impl OwnerKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::AzureCluster => AzureCluster::RESOURCE.kind,
            Self::ControlPlane => ControlPlane::RESOURCE.kind,
        }
    }
}

/// An owner's kind and key: an AzureCluster and an AzureManagedControlPlane may have the same name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OwnerId {
    pub kind: OwnerKind,
    pub key: Key,
}

impl OwnerId {
    pub fn credential_name(&self) -> String {
        format!("azure.{}.{}.{}", self.kind.name().to_lowercase(), self.key.namespace, self.key.name)
    }
}

pub trait KnownOwner: Owner {
    const KIND: OwnerKind;

    fn id(&self) -> OwnerId {
        OwnerId { kind: Self::KIND, key: self.key() }
    }
}

impl KnownOwner for AzureCluster {
    const KIND: OwnerKind = OwnerKind::AzureCluster;
}

impl KnownOwner for ControlPlane {
    const KIND: OwnerKind = OwnerKind::ControlPlane;
}

/// What both kinds of owner are indexed by.
#[derive(Clone, Copy)]
pub enum By {
    Identity,
    Cluster,
    Namespace,
}

impl By {
    const ALL: [Self; 3] = [Self::Identity, Self::Cluster, Self::Namespace];

    fn index<K: Owner>(self) -> Index<K> {
        match self {
            Self::Identity => Index { name: "identity", value: |owner| Some(owner.identity()?.to_string()) },
            Self::Cluster => Index { name: "cluster", value: |owner| Some(owner.cluster()?.to_string()) },
            Self::Namespace => Index { name: "namespace", value: |owner| Some(owner.meta().namespace.clone()) },
        }
    }
}

pub const BY_SECRET: Index<Identity> = Index { name: "secret", value: |identity| Some(identity.secret()?.to_string()) };

pub struct AzureState {
    pub context: Context,
    pub settings: Settings,
    pub azure_clusters: Arc<Cache<AzureCluster>>,
    pub control_planes: Arc<Cache<ControlPlane>>,
    pub identities: Arc<Cache<Identity>>,
    pub clusters: Arc<Cache<Cluster>>,
}

impl AzureState {
    pub fn new(context: &Context, settings: Settings, caches: &mut Caches) -> Self {
        Self {
            context: context.clone(),
            settings,
            azure_clusters: caches.watch_some(Scope::all(), By::ALL.map(By::index), cached::azure_cluster),
            control_planes: caches.watch_some(Scope::all(), By::ALL.map(By::index), cached::control_plane),
            identities: caches.watch_some(Scope::all(), [BY_SECRET], cached::identity),
            clusters: caches.watch_some(Scope::all(), [], cached::cluster),
        }
    }

    /// Whether it is hubgate's job to give this owner a Secret.
    pub fn serves(&self, owner: &impl Owner) -> bool {
        let meta = owner.meta();
        meta.annotation(EXTERNALLY_MANAGED).is_none()
            && self.settings.watch_filter.as_deref().is_none_or(|filter| meta.label(WATCH_FILTER) == Some(filter))
    }

    /// The owners of either kind that we serve.
    pub fn owners(&self, by: By, value: &str) -> Vec<OwnerId> {
        let mut owners = self.owners_in(&self.azure_clusters, by, value);
        owners.extend(self.owners_in(&self.control_planes, by, value));
        owners
    }

    fn owners_in<K: KnownOwner>(&self, cache: &Cache<K>, by: By, value: &str) -> Vec<OwnerId> {
        let found = cache.find(&by.index(), value);
        found.iter().map(Arc::as_ref).filter(|&owner| self.serves(owner)).map(K::id).collect()
    }
}
