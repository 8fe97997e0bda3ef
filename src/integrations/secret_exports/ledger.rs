//! The record, on the hub, that a cluster may have copies. It is written before the first and deleted after the last,
//! so that copies are found again when their export, their cluster's object or hubgate's memory is gone.

use serde::{Deserialize, Serialize};

use super::copy::mark;
use crate::client::{Client, Error, Scope};
use crate::credentials::rancher::RancherSpec;
use crate::credentials::sources::{Route, SourceId};
use crate::kinds::core::ConfigMap;
use crate::kinds::{Key, Kind, Meta, Record, is_default};
use crate::names::{MANAGED_BY, NAME, NAMESPACE};

const LABEL: &str = "hubgate.dev/secret-export-ledger";
const DATA_KEY: &str = "ledger.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    /// A [`SourceId`] as text.
    pub cluster: String,
    pub standing: Standing,
    pub route: Route,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rancher: Option<RancherSpec>,
    /// The Rancher binding that lets hubgate in, if it was we who created it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub binding: Option<String>,
    /// The exports that serve the cluster. It is kept only for one whose own labels may keep what they have earned.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exports: Option<Vec<String>>,
}

impl Record for Ledger {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    Exported,
    /// If its object goes now, it has moved to another hub, and keeps its copies.
    Paused,
    /// No export wants it, and its copies are still to be removed.
    Leftover,
}

pub fn scope() -> Scope {
    Scope::namespace(NAMESPACE).labelled(LABEL)
}

pub fn key(cluster: &SourceId) -> Key {
    Key::new(NAMESPACE, &format!("{NAME}-copies-{}", mark(cluster)))
}

impl Ledger {
    pub fn in_map(stored: &ConfigMap) -> Option<Self> {
        serde_json::from_str(stored.data.get(DATA_KEY)?).ok()
    }

    /// Whether the export of this name may have put copies there.
    pub fn is_for(&self, export: &str) -> bool {
        self.exports.as_ref().is_none_or(|exports| exports.iter().any(|name| name == export))
    }

    pub fn as_map(&self, cluster: &SourceId) -> ConfigMap {
        let metadata = Meta::named(NAMESPACE, &key(cluster).name).labelled(LABEL, "true").labelled(MANAGED_BY, NAME);
        ConfigMap { metadata, data: [(DATA_KEY.into(), self.text())].into() }
    }

    /// For a command. Each comes with the name of its ConfigMap.
    pub async fn list(hub: &Client) -> Result<Vec<(String, Self)>, Error> {
        let maps = hub.list::<ConfigMap>(&scope()).await?;
        Ok(maps.iter().filter_map(|map| Some((map.name().into(), Self::in_map(map)?))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_ledger_opens_whole() {
        let stored = include_str!("../../../tests/data/ledger.json").trim();
        assert_eq!(serde_json::from_str::<Ledger>(stored).unwrap().text(), stored);
    }
}
