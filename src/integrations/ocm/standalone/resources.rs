//! Stand-alone: an accepted cluster's namespace, rights and Lease, which OCM's hub controller would otherwise supply.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::Standalone;
use crate::client::{Edit, Error};
use crate::integrations::ocm::decision::{self, vetting};
use crate::integrations::ocm::grant::objects::{self, binding_key, meta};
use crate::integrations::ocm::grant::rights::{self, role_name};
use crate::kinds::core::{Condition, Conditions, Lease};
use crate::kinds::ocm::{self, CLUSTER_NAME, ManagedCluster};
use crate::kinds::rbac::{ClusterRole, ClusterRoleBinding, PolicyRule, RoleBinding, Subject};
use crate::kinds::{Head, Key, Kind, Meta};
use crate::names::{MANAGED_BY, NAME};
use crate::runtime::cache::Read;
use crate::runtime::clock;
use crate::runtime::queue::Pass;

/// How often roles and bindings are written again. They are not watched, so one that someone removes comes back this
/// late.
const REPAIR_EVERY: Duration = Duration::from_secs(3600);

/// With no OCM on the hub, hubgate marks the objects as its own, and has them go with their cluster.
fn ours<K: Kind>(mut object: K, cluster: Option<&ManagedCluster>) -> K {
    let meta = object.meta_mut();
    meta.labels.insert(MANAGED_BY.into(), NAME.into());
    meta.owner_references.extend(cluster.map(Kind::as_owner));
    object
}

fn not_accepted(reason: &str, message: &str) -> Condition {
    Condition::new(ocm::HUB_ACCEPTED, false, reason, message, clock::now())
}

impl Standalone {
    pub async fn reconcile_rights(&self, name: &str) -> Pass {
        // Another cluster's name would be that of a shared role. Without the CRD every cluster looks deleted.
        if vetting::check_name("", name).is_err() || self.caches.clusters.require_kind().is_err() {
            return Ok(None);
        }
        let key = Key::global(name);
        let cluster = match self.caches.clusters.get(&key) {
            Some(cluster) if cluster.spec.hub_accepts_client && !cluster.metadata.is_deleting() => Some(cluster),
            _ => self.caches.clusters.read(&key, Read::Live).await?,
        };
        match cluster {
            Some(cluster) if cluster.metadata.is_deleting() => {
                self.remove_rights(name).await?;
                self.context.writer.remove_finalizers(&*cluster, &ocm::FINALIZERS).await?;
                Ok(None)
            }
            Some(cluster) if decision::was_accepted(&cluster) => {
                let condition = match self.write_rights(&cluster).await {
                    Err(foreign @ Error::Foreign { .. }) => not_accepted("Error", &foreign.to_string()),
                    written => written?,
                };
                self.set_condition(cluster, condition).await?;
                Ok(Some(REPAIR_EVERY))
            }
            _ => {
                self.remove_rights(name).await?;
                Ok(None)
            }
        }
    }

    /// Gives a cluster that was once accepted the rights that it has now, and returns the condition that says so.
    async fn write_rights(&self, cluster: &ManagedCluster) -> Result<Condition, Error> {
        if cluster.spec.hub_accepts_client {
            self.give_rights(cluster).await?;
            return Ok(objects::accepted(clock::now()));
        }
        self.remove_bindings(cluster.name()).await?;
        self.bind_cluster_role(cluster, rights::switched_off_rules(cluster.name())).await?;
        Ok(not_accepted("HubClusterAdminDenied", "The hub no longer accepts this cluster"))
    }

    async fn set_condition(&self, mut cluster: Arc<ManagedCluster>, condition: Condition) -> Result<(), Error> {
        // The agent writes conditions too, so start from the newest list.
        if let Some(newest) = self.caches.clusters.read(&cluster.key(), Read::Cached).await?
            && newest.spec.hub_accepts_client == cluster.spec.hub_accepts_client
        {
            cluster = newest;
        }
        let old = cluster.condition(ocm::HUB_ACCEPTED);
        if old.is_some_and(|old| old.status == condition.status && old.reason == condition.reason) {
            return Ok(());
        }
        let status = Conditions { conditions: condition.set_in(&cluster.status.conditions) };
        self.grants.edit_cluster(&cluster, Edit::if_unchanged(&cluster.metadata).status(&status)).await?;
        Ok(())
    }

    async fn give_rights(&self, cluster: &ManagedCluster) -> Result<(), Error> {
        let writer = &self.context.writer;
        let name = cluster.name();
        if self.context.namespaces.get(&cluster.key()).is_none() {
            let namespace = ours(objects::namespace(name), None);
            self.context
                .namespaces
                .wrote(writer.create_or_update(&namespace, |stored| stored.label(CLUSTER_NAME) == Some(name)).await?);
        }
        self.bind_cluster_role(cluster, rights::accepted_rules(name)).await?;
        for (role, rules) in rights::shared_roles() {
            let shared = Key::global(&role_name(role));
            // An existing one stays as it is: another version of OCM may have given its agents other rights.
            if writer.get::<Head<ClusterRole>>(&shared).await?.is_none() {
                writer
                    .create_or_update(&ours(ClusterRole { metadata: meta(&shared, ""), rules }, None), |_| true)
                    .await?;
            }
            let binding = ours(objects::binding(name, role, self.agents_of(name).await?), Some(cluster));
            writer.ensure(&binding, |stored| stored.label(CLUSTER_NAME) == Some(name)).await?;
        }
        let spec = LeaseSpec {
            holder_identity: Some(ocm::LEASE.into()),
            renew_time: Some(MicroTime(clock::now())),
            ..Default::default()
        };
        writer.ensure(&ours(Lease { metadata: meta(&Key::new(name, ocm::LEASE), name), spec }, None), |_| true).await?;
        Ok(())
    }

    /// The subjects of a cluster's bindings. They are confined here, because no webhook sees hubgate's own writes.
    async fn agents_of(&self, cluster: &str) -> Result<Vec<Subject>, Error> {
        self.access.confine(cluster, &rights::agents_of(cluster), Read::Cached).await
    }

    async fn bind_cluster_role(&self, cluster: &ManagedCluster, rules: Vec<PolicyRule>) -> Result<(), Error> {
        let name = cluster.name();
        let is_ours = |stored: &Meta| stored.label(CLUSTER_NAME) == Some(name);
        let binding = ours(objects::cluster_binding(name, self.agents_of(name).await?), Some(cluster));
        self.context.writer.ensure(&ours(objects::cluster_role(name, rules), Some(cluster)), is_ours).await?;
        self.context.writer.ensure(&binding, is_ours).await?;
        Ok(())
    }

    async fn remove_rights(&self, cluster: &str) -> Result<(), Error> {
        self.remove_bindings(cluster).await?;
        let role = Key::global(&role_name(cluster));
        self.remove::<ClusterRoleBinding>(&role, cluster).await?;
        self.remove::<ClusterRole>(&role, cluster).await
    }

    async fn remove_bindings(&self, cluster: &str) -> Result<(), Error> {
        self.remove::<RoleBinding>(&binding_key(cluster, rights::REGISTRATION), cluster).await?;
        self.remove::<RoleBinding>(&binding_key(cluster, rights::WORK), cluster).await
    }

    async fn remove<K: Kind>(&self, key: &Key, cluster: &str) -> Result<(), Error> {
        let writer = &self.context.writer;
        if let Some(stored) = writer.get::<Head<K>>(key).await?
            && stored.metadata.label(CLUSTER_NAME) == Some(cluster)
        {
            // Until its finalizer goes, a deleted binding still grants.
            writer.remove_finalizers(&stored, &ocm::FINALIZERS).await?;
            writer.delete(&stored).await?;
        }
        Ok(())
    }
}
