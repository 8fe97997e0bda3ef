//! A cluster, whichever kind of object stands for it.

use std::fmt;

use k8s_openapi::api::core::v1::ObjectReference;
use serde::{Deserialize, Serialize};

use crate::credentials::listing::Health;
use crate::credentials::problem::Problem;
use crate::kinds::{Key, Kind, Meta};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SourceKind {
    Verrazzano,
    Rancher,
    #[serde(rename = "ClusterAPI")]
    ClusterApi,
    Fleet,
}

impl SourceKind {
    pub(super) const ALL: [Self; 4] = [Self::Verrazzano, Self::Rancher, Self::ClusterApi, Self::Fleet];

    /// As it is stored in annotations and seals.
    fn name(self) -> &'static str {
        match self {
            Self::Verrazzano => "verrazzano",
            Self::Rancher => "rancher",
            Self::ClusterApi => "clusterapi",
            Self::Fleet => "fleet",
        }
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
        let kind = SourceKind::ALL.into_iter().find(|known| known.name() == kind)?;
        Some(Self { kind, key: Key::parse(key) })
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
        match self {
            Self::Kubeconfig { namespace, name } => Some(Key::new(namespace, name)),
            Self::Rancher { .. } | Self::Verrazzano { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub id: SourceId,
    /// Its labels and deletion time alone, so that a status update is no change.
    pub meta: Meta,
    pub reference: ObjectReference,
    pub display_name: String,
    /// Or why there is none for now.
    pub route: Result<Route, Problem>,
}

impl Source {
    pub fn is_paused(&self) -> bool {
        self.route.as_ref().is_err_and(|problem| problem.health == Health::Paused)
    }
}

/// A kind of object that stands for a cluster.
pub trait Exportable: Kind {
    const SOURCE: SourceKind;

    fn route(&self) -> Result<Route, Problem>;

    /// Cuts it down to what [`Self::source`] reads, and says whether to cache it at all.
    fn trim_for_cache(&mut self) -> bool;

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
