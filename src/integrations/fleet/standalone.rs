//! What Fleet's controller would otherwise supply: shared objects and cluster namespaces.

use std::time::Duration;

use super::shard::CONTENT_ROLE;
use super::state::Fleet;
use super::{namespaces, objects};
use crate::client::Error;
use crate::join::records::Holder;
use crate::kinds::core::Namespace;
use crate::kinds::fleet::{self, Cluster};
use crate::kinds::rbac::ClusterRole;
use crate::kinds::{Key, Kind, Meta, syntax};
use crate::names::{MANAGED_BY, NAME};
use crate::runtime::cache::Read;
use crate::runtime::clock;
use crate::runtime::events::Severity;
use crate::runtime::queue::Pass;

/// A grant makes its Cluster's namespace itself; doing so here as well would only cost calls.
const LEAVE_TO_GRANT: Duration = Duration::from_secs(30);

impl Fleet {
    /// Existing ones stay as they are: another version of Fleet may have given its agents other rights.
    pub(super) async fn supply_shared_objects(&self) -> anyhow::Result<()> {
        let writer = &self.context.writer;
        let namespaces = &self.context.namespaces;
        let meta = |name| Meta::named("", name).labelled(MANAGED_BY, NAME);
        for name in [&self.settings.system_namespace, &self.credential_namespace] {
            if namespaces.get(&Key::global(name)).is_none() {
                namespaces
                    .wrote(writer.create_or_update(&Namespace { metadata: meta(name.as_str()) }, |_| true).await?);
            }
        }
        for (name, rules) in [(objects::BUNDLE_ROLE, objects::bundle_rules()), (CONTENT_ROLE, objects::content_rules())]
        {
            if writer.get::<ClusterRole>(&Key::global(name)).await?.is_none() {
                writer.create(&ClusterRole { metadata: meta(name), rules }).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn reconcile_cluster_namespace(&self, key: &Key) -> Pass {
        let namespace = namespaces::namespace_of(key).key();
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
        match self.establish_namespace(key).await {
            Ok(()) => self.publish_namespace(&cluster).await?,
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
    pub(super) fn clusters_of_old_namespaces(&self) -> Vec<Key> {
        let mut gone = Vec::new();
        for namespace in self.context.namespaces.all() {
            if self.is_old_enough(&namespace.metadata)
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
    namespaces::cluster_of(namespace)
}
