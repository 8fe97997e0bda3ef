//! Exports of every kind in one shape, and the clusters that they pick, for `why` and `clusters`. All pure.

use std::sync::Arc;

use super::rotation::ExportKind;
use super::sources::{Selection, Source, SourceId};
use super::status::ExportStatus;
use crate::kinds::{Key, Kind};

pub struct ExportSummary {
    pub kind: &'static str,
    pub name: String,
    pub selection: Selection,
    pub status: ExportStatus,
    pub payload: Payload,
}

/// What an export delivers for each of its clusters.
pub enum Payload {
    /// A token, in a Secret in this namespace of the hub.
    Token { kind: ExportKind, namespace: String },
    /// Copies of a Secret. `problem_names` gives their keys in the problem store, from the export's name.
    /// The last is also the name of their row among the credentials.
    Copies { problem_names: fn(&str, &SourceId) -> Vec<String>, secret: Key, is_via_agent: bool },
}

impl ExportSummary {
    pub fn new<K: Kind>(export: &K, selection: &Selection, status: &ExportStatus, payload: Payload) -> Self {
        let name = export.name().into();
        Self { kind: K::RESOURCE.kind, name, selection: selection.clone(), status: status.clone(), payload }
    }

    /// The Secret that it sends through agents, if it does that.
    pub fn sent_through_agents(&self) -> Option<&Key> {
        match &self.payload {
            Payload::Copies { secret, is_via_agent: true, .. } => Some(secret),
            Payload::Copies { .. } | Payload::Token { .. } => None,
        }
    }

    /// The export as `KIND/NAME`, since exports of different kinds may share a name.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.kind, self.name)
    }
}

/// A cluster that at least one export picks.
pub struct ExportedCluster {
    pub source: Source,
    pub exports: Vec<Arc<ExportSummary>>,
}

impl ExportedCluster {
    /// The cluster with those of `exports` that pick it, or `None` if none does.
    pub fn of(source: Source, exports: &[Arc<ExportSummary>]) -> Option<Self> {
        // Only a delivery shows what a cluster's own labels earned it in the past, so those labels do not count here.
        let picking = exports.iter().filter(|export| export.selection.selects(&source, || false));
        let exports: Vec<_> = picking.cloned().collect();
        (!exports.is_empty()).then_some(Self { source, exports })
    }

    /// The names that an operator knows the cluster by.
    pub fn names(&self) -> [String; 3] {
        let key = &self.source.id.key;
        [key.name.clone(), key.to_string(), self.source.display_name.clone()]
    }

    pub fn export_names(&self) -> Vec<String> {
        self.exports.iter().map(|export| export.full_name()).collect()
    }
}
