//! A cluster, whichever kind of object stands for it.

use std::fmt;

use k8s_openapi::api::core::v1::ObjectReference;
use serde::{Deserialize, Serialize};

use super::asserted::AssertedLabels;
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::trim;
use crate::hash::fingerprint;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind, Meta};
use crate::names::{ASSERTED_LABELS, HOLDER, LABELS_CHECKED, REVOKED};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum SourceKind {
    Verrazzano,
    Rancher,
    #[serde(rename = "ClusterAPI")]
    ClusterApi,
    Fleet,
    #[serde(rename = "OCM")]
    Ocm,
}

impl SourceKind {
    pub(super) const ALL: [Self; 5] = [Self::Verrazzano, Self::Rancher, Self::ClusterApi, Self::Fleet, Self::Ocm];

    /// Whether its tokens come from Rancher, which knows role templates and no rules.
    pub fn is_behind_rancher(self) -> bool {
        matches!(self, Self::Rancher | Self::Verrazzano)
    }

    /// The protocol by which its clusters join through hubgate, if they do.
    pub fn protocol(self) -> Option<Protocol> {
        match self {
            Self::Fleet => Some(Protocol::Fleet),
            Self::Ocm => Some(Protocol::Ocm),
            Self::Verrazzano | Self::Rancher | Self::ClusterApi => None,
        }
    }

    pub fn has_namespaces(self) -> bool {
        !matches!(self, Self::Rancher | Self::Ocm)
    }

    /// The role that may do anything on a cluster.
    pub fn administrator_role(self) -> &'static str {
        if self.is_behind_rancher() { "cluster-owner" } else { "cluster-admin" }
    }

    /// The kind's name, as it is stored in annotations and seals.
    pub fn name(self) -> &'static str {
        match self {
            Self::Verrazzano => "verrazzano",
            Self::Rancher => "rancher",
            Self::ClusterApi => "clusterapi",
            Self::Fleet => "fleet",
            Self::Ocm => "ocm",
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
    /// Through a ManagedServiceAccount, at the address that the ManagedCluster gives.
    Ocm {
        cluster: String,
        server: String,
    },
}

impl Route {
    pub fn kubeconfig(&self) -> Option<Key> {
        match self {
            Self::Kubeconfig { namespace, name } => Some(Key::new(namespace, name)),
            Self::Rancher { .. } | Self::Verrazzano { .. } | Self::Ocm { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub id: SourceId,
    /// Its labels and deletion time alone, so that a status update is no change.
    pub meta: Meta,
    pub asserted: AssertedLabels,
    pub reference: ObjectReference,
    pub display_name: String,
    pub is_revoked: bool,
    /// `None` unless the cluster has an agent that the hub lets in.
    pub agent: Option<AdmittedAgent>,
    /// How to get a token for the cluster, or why there is no way for now.
    pub route: Result<Route, Problem>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AdmittedAgent {
    /// A fingerprint of the holder record, which changes when another agent takes the name. It is empty if there is none.
    pub holder: String,
    /// Whether it may have given its cluster any of its labels, with no record of which.
    pub has_unchecked_labels: bool,
}

impl AdmittedAgent {
    /// `cluster` has been through [`trim_joined`].
    pub(super) fn of(cluster: &Meta) -> Self {
        Self { holder: cluster.annotation(HOLDER).unwrap_or_default().into(), has_unchecked_labels: false }
    }
}

impl Source {
    /// Whether it is to lose all that was exported for it.
    pub fn is_leaving(&self) -> bool {
        self.is_revoked || self.meta.is_deleting()
    }

    pub fn is_paused(&self) -> bool {
        self.route.as_ref().is_err_and(|problem| problem.health == Health::Paused)
    }

    /// Whether it is a Fleet cluster of which the hub knows only the agent.
    pub fn is_self_registered(&self) -> bool {
        self.route.as_ref().is_err_and(|problem| problem.reason == Reason::SelfRegistered)
    }

    /// Why the hub has no address to dial for it, if it has none.
    pub fn why_out_of_reach(&self) -> Option<&Problem> {
        self.route.as_ref().err().filter(|problem| matches!(problem.reason, Reason::SelfRegistered | Reason::NoAddress))
    }
}

/// The record of asserted labels stays whole, as the labels themselves do.
pub(super) fn trim_joined(cluster: &mut Meta) {
    let asserted = cluster.annotations.remove(ASSERTED_LABELS);
    if let Some(holder) = cluster.annotations.get_mut(HOLDER) {
        *holder = fingerprint(&holder);
    }
    trim::selectable_meta(cluster, &[REVOKED, HOLDER, LABELS_CHECKED]);
    cluster.annotations.extend(asserted.map(|record| (ASSERTED_LABELS.into(), record)));
}

/// A kind of object that stands for a cluster.
pub trait Exportable: Kind {
    const SOURCE: SourceKind;
    /// Whether its clusters join through hubgate. If so, its cache must use [`trim_joined`].
    const JOINS_THROUGH_HUBGATE: bool = false;

    fn route(&self) -> Result<Route, Problem>;

    /// Cuts it down to what [`Self::source`] reads, and says whether to cache it at all.
    fn trim_for_cache(&mut self) -> bool;

    fn display_name(&self) -> &str {
        self.name()
    }

    fn agent(&self) -> Option<AdmittedAgent> {
        None
    }

    fn source(&self) -> Source {
        let meta = Meta {
            labels: self.meta().labels.clone(),
            deletion_timestamp: self.meta().deletion_timestamp,
            ..Meta::default()
        };
        let id = SourceId { kind: Self::SOURCE, key: self.key() };
        Source {
            id,
            meta,
            asserted: if Self::JOINS_THROUGH_HUBGATE {
                AssertedLabels::of(self.meta())
            } else {
                AssertedLabels::default()
            },
            reference: self.reference(),
            display_name: self.display_name().into(),
            is_revoked: Self::JOINS_THROUGH_HUBGATE && self.meta().annotation(REVOKED).is_some(),
            agent: self.agent(),
            route: self.route(),
        }
    }
}
