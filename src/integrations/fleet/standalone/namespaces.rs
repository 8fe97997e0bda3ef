//! Stand-alone: gives each Cluster its namespace, and deletes that with the Cluster.

use std::time::Duration;

use super::Standalone;
use crate::client::Error;
use crate::integrations::fleet::objects::namespace;
use crate::join::record::annotations::Holder;
use crate::kinds::fleet::{self, Cluster};
use crate::kinds::{Key, Kind, Meta, syntax};
use crate::names::NAME;
use crate::runtime::cache::Read;
use crate::runtime::clock;
use crate::runtime::events::Severity;
use crate::runtime::queue::Pass;

/// How long a Cluster's namespace is left to its grant, which makes it itself. Making it here as well would only cost
/// calls.
const LEAVE_TO_GRANT: Duration = Duration::from_secs(30);

impl Standalone {
    pub async fn reconcile_cluster_namespace(&self, key: &Key) -> Pass {
        let namespace = namespace::namespace_of(key).key();
        let Some(cluster) = self.clusters.get(key).filter(|cluster| !cluster.metadata.is_deleting()) else {
            self.remove_cluster_namespace(key, &namespace).await?;
            if let Some(going) = self.clusters.get(key).filter(|cluster| cluster.metadata.is_deleting()) {
                self.context.writer.remove_finalizers(&*going, &[fleet::FINALIZER]).await?;
            }
            return Ok(None);
        };
        if cluster.other_manager(NAME).is_some() {
            return Ok(None);
        }
        if is_being_granted(&cluster) {
            return Ok(Some(LEAVE_TO_GRANT));
        }
        if !syntax::is_dns_label(&namespace.name) {
            let note = format!("its namespace {namespace} would be invalid; create it again without dots in its name");
            self.context.events.publish(cluster.reference(), Severity::Warning, "NameCollision", &note);
            return Ok(None);
        }
        match self.cluster_namespaces.establish(key).await {
            Ok(()) => self.cluster_namespaces.publish(&cluster).await?,
            Err(foreign @ Error::Foreign { .. }) => {
                self.context.events.publish(
                    cluster.reference(),
                    Severity::Warning,
                    "NameCollision",
                    &foreign.to_string(),
                );
            }
            Err(error) => return Err(error.into()),
        }
        Ok(None)
    }

    async fn remove_cluster_namespace(&self, cluster: &Key, namespace: &Key) -> anyhow::Result<()> {
        let Some(namespace) = self.context.namespaces.get(namespace) else { return Ok(()) };
        if cluster_of(&namespace.metadata).as_ref() == Some(cluster)
            && self.clusters.read(cluster, Read::Live).await?.is_none_or(|live| live.metadata.is_deleting())
        {
            self.context.writer.delete(&*namespace).await?;
        }
        Ok(())
    }

    /// The Clusters that have left a namespace behind.
    pub fn clusters_of_old_namespaces(&self) -> Vec<Key> {
        let mut gone = Vec::new();
        for namespace in self.context.namespaces.all() {
            if self.settings.is_old_enough(&namespace.metadata)
                && let Some(cluster) = cluster_of(&namespace.metadata)
                && self.clusters.get(&cluster).is_none()
            {
                gone.push(cluster);
            }
        }
        gone
    }
}

fn is_being_granted(cluster: &Cluster) -> bool {
    Holder::of(&cluster.metadata).is_some_and(|holder| clock::between(holder.at, clock::now()) < LEAVE_TO_GRANT)
}

/// The Cluster that a live namespace goes with.
fn cluster_of(namespace: &Meta) -> Option<Key> {
    if namespace.label(fleet::MANAGED) != Some("true") || namespace.is_deleting() {
        return None;
    }
    namespace::cluster_of(namespace)
}
