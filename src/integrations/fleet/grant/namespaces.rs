//! Creates each Cluster's namespace, and later hands it to Fleet's clean-up.

use std::sync::Arc;

use crate::client::{Client, Edit, Error};
use crate::integrations::fleet::decision::is_namespace_of;
use crate::integrations::fleet::names;
use crate::integrations::fleet::objects::namespace::{awaits_hand_over, cluster_of, hand_over, namespace_of};
use crate::integrations::fleet::settings::Settings;
use crate::kinds::core::Namespace;
use crate::kinds::fleet::{self, Cluster, ClusterStatus};
use crate::kinds::{Key, Kind, Meta};
use crate::names::{MANAGED_BY, NAME};
use crate::runtime::cache::{Cache, Read};

/// Writes the Clusters' namespaces, and their names in the Clusters' status.
pub struct ClusterNamespaces {
    pub writer: Client,
    pub settings: Arc<Settings>,
    pub namespaces: Arc<Cache<Namespace>>,
    pub clusters: Arc<Cache<Cluster>>,
}

impl ClusterNamespaces {
    /// Whether a live Cluster's namespace is there, and in its status.
    pub fn has_its_namespace(&self, cluster: &Cluster) -> bool {
        let name = names::cluster_namespace(&cluster.metadata.namespace, cluster.name());
        let namespace = self.namespaces.get(&Key::global(&name));
        !cluster.metadata.is_deleting()
            && cluster.status.namespace == name
            && namespace.is_some_and(|namespace| is_namespace_of(&namespace.metadata, &cluster.key()))
    }

    pub async fn establish(&self, cluster: &Key) -> Result<(), Error> {
        let namespaces = &self.namespaces;
        let (key, value) = if self.settings.standalone { (fleet::MANAGED, "true") } else { (MANAGED_BY, NAME) };
        let wanted = Namespace { metadata: namespace_of(cluster).metadata.labelled(key, value) };
        let is_ours = |stored: &Meta| is_namespace_of(stored, cluster);
        if !namespaces.get(&wanted.key()).is_some_and(|known| is_ours(&known.metadata)) {
            namespaces.wrote(self.writer.create_or_update(&wanted, is_ours).await?);
        }
        Ok(())
    }

    /// Writes the namespace's name into the Cluster's status. That also gives the Cluster a status at all, without
    /// which the agent's check-in fails.
    pub async fn publish(&self, cluster: &Cluster) -> anyhow::Result<()> {
        let namespace = names::cluster_namespace(&cluster.metadata.namespace, cluster.name());
        if cluster.status.namespace != namespace {
            let edit = Edit::of(&cluster.metadata).status(&ClusterStatus { namespace, ..Default::default() });
            self.clusters.wrote(self.writer.edit(cluster, &edit).await?);
        }
        Ok(())
    }

    /// Hands each namespace that is old enough to Fleet's clean-up. One whose Cluster is gone is handed over too, which
    /// is what removes it.
    pub async fn hand_over_all(&self) -> Result<(), Error> {
        let mut result = Ok(());
        for namespace in self.namespaces.all().iter().filter(|namespace| awaits_hand_over(namespace)) {
            if !self.settings.is_old_enough(&namespace.metadata) {
                continue;
            }
            let Some(key) = cluster_of(&namespace.metadata) else { continue };
            let cluster = match self.clusters.get(&key) {
                None => self.clusters.read(&key, Read::Live).await?,
                cached => cached,
            };
            if cluster.is_none_or(|cluster| self.settings.is_old_enough(&cluster.metadata)) {
                result = result.and(hand_over(&self.writer, namespace).await);
            }
        }
        result
    }
}
