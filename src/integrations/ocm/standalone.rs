//! What OCM's hub controller would otherwise do: renewals, and an accepted cluster's namespace, rights and Lease.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::controller::stamp_of;
use super::decision::Plan;
use super::edits::conclude;
use super::rights::{self, role_name};
use super::state::Ocm;
use super::{decision, identity, vetting};
use crate::client::access::Action;
use crate::client::{Edit, Error};
use crate::join::audit::Entry;
use crate::join::records;
use crate::join::verdict::{Decision, Reason};
use crate::kinds::certificates::Csr;
use crate::kinds::core::{Condition, Lease, Namespace};
use crate::kinds::ocm::{self, CLUSTER_NAME, ManagedCluster, ManagedClusterStatus};
use crate::kinds::protocol::Protocol;
use crate::kinds::rbac::{ClusterRole, ClusterRoleBinding, PolicyRule, RoleBinding};
use crate::kinds::{Head, Key, Kind, Meta};
use crate::names::{MANAGED_BY, NAME};
use crate::runtime::cache::Read;
use crate::runtime::clock;
use crate::runtime::queue::Pass;

/// Roles and bindings are not watched, so one that someone removes comes back this late.
const REPAIR_EVERY: Duration = Duration::from_secs(3600);

fn binding_key(cluster: &str, role: &str) -> Key {
    Key::new(cluster, &role_name(&format!("{cluster}:{role}")))
}

fn meta(key: &Key, cluster: &str) -> Meta {
    Meta::named(&key.namespace, &key.name).labelled(CLUSTER_NAME, cluster).labelled(MANAGED_BY, NAME)
}

impl Ocm {
    /// Approves an accepted agent's request for its own name. Anything else stays pending.
    pub(super) async fn renew(&self, csr: &Csr) -> anyhow::Result<()> {
        let (name, sender) = (identity::cluster_of(csr).unwrap_or_default(), identity::sender(csr));
        if !vetting::vet(csr).is_ok_and(|agent| agent.common_name == sender.username) {
            return Ok(());
        }
        let is_welcome = |cluster: &ManagedCluster| {
            cluster.spec.hub_accepts_client && records::revoked_at(&cluster.metadata).is_none()
        };
        let renew = Action {
            verb: "renew",
            group: ocm::REGISTER_GROUP,
            resource: "managedclusters/clientcertificates",
            object: Key::default(),
        };
        if self.clusters.read(&Key::global(name), Read::Live).await?.is_some_and(|cluster| is_welcome(&cluster))
            && self.context.hub.allows(&sender, &renew).await?
        {
            let ruling = Reason::Renewal.because("an accepted agent renewed its own certificate");
            let stamp = stamp_of(csr).showing(&Decision::new(ruling, name, None, || Plan {
                cluster: name.into(),
                labels: Default::default(),
            }));
            self.csrs.wrote(conclude(&self.context.writer, csr, "Approved", "HubgateRenew", &stamp.message).await?);
            self.context.report(csr, &Entry::of_controller(Protocol::Ocm, csr, &stamp, None));
        }
        Ok(())
    }

    pub(super) async fn keep_rights(&self, name: &str) -> Pass {
        // Another cluster's name would be that of a shared role.
        if vetting::check_name("", name).is_err() {
            return Ok(None);
        }
        let key = Key::global(name);
        let cluster = match self.clusters.get(&key) {
            Some(cluster) if cluster.spec.hub_accepts_client && !cluster.metadata.is_deleting() => Some(cluster),
            _ => self.clusters.read(&key, Read::Live).await?,
        };
        let Some(cluster) =
            cluster.clone().filter(|cluster| !cluster.metadata.is_deleting() && decision::was_accepted(cluster))
        else {
            self.remove_bindings(name).await?;
            self.remove::<ClusterRoleBinding>(&Key::global(&role_name(name)), name).await?;
            self.remove::<ClusterRole>(&Key::global(&role_name(name)), name).await?;
            if let Some(going) = cluster.filter(|cluster| cluster.metadata.is_deleting()) {
                self.context.writer.release(&*going, &ocm::FINALIZERS).await?;
            }
            return Ok(None);
        };
        let accepted =
            |status, reason, message: &str| Condition::new(ocm::HUB_ACCEPTED, status, reason, message, clock::now());
        let written = if cluster.spec.hub_accepts_client {
            self.give_rights(&cluster)
                .await
                .map(|()| accepted(true, "HubClusterAdminAccepted", "The hub accepts this cluster"))
        } else {
            self.remove_bindings(name).await?;
            let shrunk = self.bind_cluster_role(&cluster, rights::switched_off_rules(name)).await;
            shrunk.map(|()| accepted(false, "HubClusterAdminDenied", "The hub no longer accepts this cluster"))
        };
        let condition = match written {
            Err(foreign @ Error::Foreign { .. }) => accepted(false, "Error", &foreign.to_string()),
            written => written?,
        };
        // The agent writes conditions too, so start from the newest list.
        let newest = self.clusters.read(&key, Read::Cached).await?;
        let cluster = newest
            .filter(|newest| newest.spec.hub_accepts_client == cluster.spec.hub_accepts_client)
            .unwrap_or(cluster);
        if cluster
            .condition(ocm::HUB_ACCEPTED)
            .is_none_or(|old| (&old.status, &old.reason) != (&condition.status, &condition.reason))
        {
            let status = ManagedClusterStatus { conditions: condition.set_in(&cluster.status.conditions) };
            self.edit(&cluster, Edit::if_unchanged(&cluster.metadata).status(&status)).await?;
        }
        Ok(Some(REPAIR_EVERY))
    }

    async fn give_rights(&self, cluster: &ManagedCluster) -> Result<(), Error> {
        let (writer, name) = (&self.context.writer, cluster.name());
        if self.context.namespaces.get(&cluster.key()).is_none() {
            // Whoever accepted a cluster under the name of an existing namespace was warned, and chose so.
            self.context
                .namespaces
                .wrote(writer.establish(&Namespace { metadata: meta(&cluster.key(), name) }, |_| true).await?);
        }
        self.bind_cluster_role(cluster, rights::accepted_rules(name)).await?;
        for (role, rules) in rights::shared_roles() {
            let shared = Key::global(&role_name(role));
            // An existing one stays as it is: another version of OCM may have given its agents other rights.
            if writer.get::<Head<ClusterRole>>(&shared).await?.is_none() {
                writer.establish(&ClusterRole { metadata: meta(&shared, ""), rules }, |_| true).await?;
            }
            let metadata = meta(&binding_key(name, role), name).owned_by(cluster.as_owner());
            let binding = RoleBinding::new::<ClusterRole>(metadata, &shared.name, rights::agents_of(name));
            writer.converge(&binding, |stored| stored.label(CLUSTER_NAME) == Some(name)).await?;
        }
        let spec = LeaseSpec {
            holder_identity: Some(ocm::LEASE.into()),
            renew_time: Some(MicroTime(clock::now())),
            ..Default::default()
        };
        writer.converge(&Lease { metadata: meta(&Key::new(name, ocm::LEASE), name), spec }, |_| true).await?;
        Ok(())
    }

    async fn bind_cluster_role(&self, cluster: &ManagedCluster, rules: Vec<PolicyRule>) -> Result<(), Error> {
        let name = cluster.name();
        let metadata = meta(&Key::global(&role_name(name)), name).owned_by(cluster.as_owner());
        let is_ours = |stored: &Meta| stored.label(CLUSTER_NAME) == Some(name);
        let binding = ClusterRoleBinding::new::<ClusterRole>(metadata.clone(), &metadata.name, rights::agents_of(name));
        self.context.writer.converge(&ClusterRole { metadata, rules }, is_ours).await?;
        self.context.writer.converge(&binding, is_ours).await?;
        Ok(())
    }

    async fn remove_bindings(&self, cluster: &str) -> anyhow::Result<()> {
        self.remove::<RoleBinding>(&binding_key(cluster, rights::REGISTRATION), cluster).await?;
        self.remove::<RoleBinding>(&binding_key(cluster, rights::WORK), cluster).await
    }

    async fn remove<K: Kind>(&self, key: &Key, cluster: &str) -> anyhow::Result<()> {
        let writer = &self.context.writer;
        if let Some(stored) =
            writer.get::<Head<K>>(key).await?.filter(|stored| stored.metadata.label(CLUSTER_NAME) == Some(cluster))
        {
            // Until its finalizer goes, a deleted binding still grants.
            writer.release(&stored, &ocm::FINALIZERS).await?;
            writer.delete(&stored).await?;
        }
        Ok(())
    }
}
