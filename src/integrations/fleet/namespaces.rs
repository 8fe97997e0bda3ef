//! A Cluster's namespace: made by the first grant, and handed to Fleet's clean-up only later.
//!
//! Before 0.15.1, Fleet deletes any namespace with its `managed` label whose Cluster is not yet in its cache. That would
//! take the agent's account with it. So beside Fleet a namespace starts without the label, and gets it from a sweep.

use super::decision::is_namespace_of;
use super::names;
use super::state::Fleet;
use crate::client::{Client, Edit, Error};
use crate::kinds::core::Namespace;
use crate::kinds::fleet::{self, Cluster, ClusterStatus};
use crate::kinds::{Key, Kind, Meta};
use crate::names::{MANAGED_BY, NAME};
use crate::runtime::cache::Read;

/// With no label yet.
pub(super) fn namespace_of(cluster: &Key) -> Namespace {
    let metadata = Meta::named("", &names::cluster_namespace(&cluster.namespace, &cluster.name))
        .annotated(fleet::CLUSTER_NAMESPACE, &cluster.namespace)
        .annotated(fleet::CLUSTER, &cluster.name);
    Namespace { metadata }
}

/// The Cluster that a namespace was made for.
pub(super) fn cluster_of(namespace: &Meta) -> Option<Key> {
    let cluster = Key::new(namespace.annotation(fleet::CLUSTER_NAMESPACE)?, namespace.annotation(fleet::CLUSTER)?);
    (names::cluster_namespace(&cluster.namespace, &cluster.name) == namespace.name).then_some(cluster)
}

/// Whether hubgate made this namespace for a Cluster, and has not yet given it Fleet's label.
pub fn awaits_hand_over(namespace: &Namespace) -> bool {
    let meta = &namespace.metadata;
    meta.label(MANAGED_BY) == Some(NAME)
        && meta.label(fleet::MANAGED).is_none()
        && !meta.is_deleting()
        && cluster_of(meta).is_some()
}

/// From now on the namespace goes with its Cluster.
pub async fn hand_over(hub: &Client, namespace: &Namespace) -> Result<(), Error> {
    let edit = Edit::of(&namespace.metadata).label(fleet::MANAGED, Some("true"));
    match hub.edit(namespace, &edit).await {
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}

impl Fleet {
    /// Whether a live Cluster's namespace is there, and in its status.
    pub(super) fn has_its_namespace(&self, cluster: &Cluster) -> bool {
        let name = names::cluster_namespace(&cluster.metadata.namespace, cluster.name());
        let namespace = self.context.namespaces.get(&Key::global(&name));
        !cluster.metadata.is_deleting()
            && cluster.status.namespace == name
            && namespace.is_some_and(|namespace| is_namespace_of(&namespace.metadata, &cluster.key()))
    }

    pub(super) async fn establish_namespace(&self, cluster: &Key) -> Result<(), Error> {
        let namespaces = &self.context.namespaces;
        let (key, value) = if self.settings.standalone { (fleet::MANAGED, "true") } else { (MANAGED_BY, NAME) };
        let wanted = Namespace { metadata: namespace_of(cluster).metadata.labelled(key, value) };
        let is_ours = |stored: &Meta| is_namespace_of(stored, cluster);
        if !namespaces.get(&wanted.key()).is_some_and(|known| is_ours(&known.metadata)) {
            namespaces.wrote(self.context.writer.create_or_update(&wanted, is_ours).await?);
        }
        Ok(())
    }

    /// Also gives the Cluster a status at all, without which the agent's check-in fails.
    pub(super) async fn publish_namespace(&self, cluster: &Cluster) -> anyhow::Result<()> {
        let namespace = names::cluster_namespace(&cluster.metadata.namespace, cluster.name());
        if cluster.status.namespace != namespace {
            let edit = Edit::of(&cluster.metadata).status(&ClusterStatus { namespace, ..Default::default() });
            self.clusters.wrote(self.context.writer.edit(cluster, &edit).await?);
        }
        Ok(())
    }

    /// A namespace whose Cluster is gone is handed over too, which is what removes it.
    pub(super) async fn hand_over_namespaces(&self) -> Result<(), Error> {
        let mut result = Ok(());
        for namespace in self.context.namespaces.all().iter().filter(|namespace| awaits_hand_over(namespace)) {
            if !self.is_old_enough(&namespace.metadata) {
                continue;
            }
            let Some(key) = cluster_of(&namespace.metadata) else { continue };
            let cluster = match self.clusters.get(&key) {
                None => self.clusters.read(&key, Read::Live).await?,
                cached => cached,
            };
            if cluster.is_none_or(|cluster| self.is_old_enough(&cluster.metadata)) {
                result = result.and(hand_over(&self.context.writer, namespace).await);
            }
        }
        result
    }
}
