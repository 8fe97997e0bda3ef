//! Beside OCM: writes a new cluster's namespace, rights and condition, which OCM's controller does for one cluster at a
//! time.
//!
//! That controller ignores a cluster until it is accepted. So the rights come before the acceptance, and it then finds
//! them as it wants them. Whatever is not plain, or fails, is left to it, and so is all upkeep.

use std::sync::Arc;

use super::claim::{accept_once, is_ours_to_accept};
use super::{GrantWriter, objects, rights};
use crate::client::{Edit, Error, Scope};
use crate::integrations::ocm::caches::OcmCaches;
use crate::integrations::ocm::former_holders::reader::AccessReader;
use crate::join::Context;
use crate::join::record::annotations::{HOLDER, revoked_at};
use crate::kinds::core::Conditions;
use crate::kinds::ocm::{CLUSTER_NAME, HUB_ACCEPTED, ManagedCluster, RIGHTS_FINALIZER, WORK_FINALIZER};
use crate::kinds::rbac::ClusterRole;
use crate::kinds::{Head, Key, Kind};
use crate::names::{MANAGED_BY, NAME};
use crate::runtime::cache::{Cache, Caches, Read};
use crate::runtime::clock;

/// How often a ManagedCluster is edited. OCM's controllers give a new one a taint and finalizers meanwhile.
const TRIES: usize = 5;

pub struct HeadStart {
    context: Context,
    caches: OcmCaches,
    access: AccessReader,
    grants: GrantWriter,
    /// The role that OCM's controller makes for all agents, once there is a cluster.
    shared_role: Arc<Cache<Head<ClusterRole>>>,
}

/// The name of the role by which hubgate knows that OCM's controller is there.
pub fn shared_role_name() -> String {
    rights::role_name(rights::REGISTRATION)
}

impl HeadStart {
    pub fn new(context: &Context, ocm: &OcmCaches, caches: &mut Caches) -> Self {
        Self {
            context: context.clone(),
            caches: ocm.clone(),
            access: AccessReader::new(ocm),
            grants: GrantWriter::new(context, ocm),
            shared_role: caches.watch(Scope::object(&Key::global(&shared_role_name())), []),
        }
    }

    /// Whether the cluster is accepted for the first time, on a hub where OCM's controller will take its rights back.
    pub fn applies_to(&self, cluster: &ManagedCluster) -> bool {
        self.has_controller() && is_ours_to_accept(cluster)
    }

    fn has_controller(&self) -> bool {
        self.shared_role.snapshot().iter().any(|role| role.metadata.label(MANAGED_BY) != Some(NAME))
    }

    /// Gives the condition to a cluster that got its rights, and was switched off before it had that.
    pub async fn finish_if_cut_short(&self, cluster: &Arc<ManagedCluster>) -> Result<(), Error> {
        let has_rights = cluster.metadata.finalizers.iter().any(|name| name == RIGHTS_FINALIZER);
        if has_rights && !cluster.spec.hub_accepts_client && self.has_controller() {
            self.edit_latest(cluster, condition).await?;
        }
        Ok(())
    }

    /// Sets the cluster up around the two steps of every grant, `claim` and `approve`. Returns it as it was claimed.
    pub async fn grant(
        &self,
        name: &str,
        claim: impl Future<Output = anyhow::Result<Arc<ManagedCluster>>>,
        approve: impl Future<Output = Result<(), Error>>,
    ) -> anyhow::Result<Arc<ManagedCluster>> {
        // The namespace comes early, as the API server sleeps for 50 ms on a create in one that its cache lacks.
        let (claimed, namespace) = tokio::join!(claim, self.make_namespace(name));
        let claimed = claimed?;
        let (approved, role) = tokio::join!(approve, self.make_role(name));
        approved?;
        let finished = match namespace.and(role) {
            Ok(()) => self.finish(&claimed).await,
            failed => failed,
        };
        if let Err(error) = finished {
            tracing::info!(cluster = name, %error, "leaving a new cluster's rights to OCM's controller");
        }
        Ok(claimed)
    }

    /// Makes the cluster's namespace, which gives nobody a right. Fails if it is someone else's.
    async fn make_namespace(&self, name: &str) -> Result<(), Error> {
        let wanted = objects::namespace(name);
        let stored = match self.context.namespaces.get(&wanted.key()) {
            Some(stored) => stored,
            None => self.context.namespaces.wrote(self.context.writer.create(&wanted).await?),
        };
        if stored.metadata.label(CLUSTER_NAME) != Some(name) {
            return Err(Error::Foreign { kind: "Namespace", key: stored.key() });
        }
        Ok(())
    }

    /// Makes the cluster's role, which is bound to nobody yet. Fails if there is one, whose rules may be anything.
    async fn make_role(&self, name: &str) -> Result<(), Error> {
        self.context.writer.create(&objects::cluster_role(name, rights::accepted_rules(name))).await.map(drop)
    }

    /// Binds the rights, accepts the cluster and says so in its status. `claimed` has its holder, whose CSR is approved.
    async fn finish(&self, claimed: &Arc<ManagedCluster>) -> Result<(), Error> {
        // OCM's writes for a name that has had other agents are confined by the webhook.
        if !self.access.of(claimed.name(), Read::Cached).await?.is_open() {
            return Ok(());
        }
        self.bind(claimed.name()).await?;
        let accepted = self.edit_latest(claimed, |latest| acceptance(latest, claimed)).await?;
        self.edit_latest(&accepted, condition).await.map(drop)
    }

    async fn bind(&self, name: &str) -> Result<(), Error> {
        let (writer, agents) = (&self.context.writer, rights::agents_of(name));
        let on_cluster = objects::cluster_binding(name, agents.clone());
        let registration = objects::binding(name, rights::REGISTRATION, agents.clone());
        let mut work = objects::binding(name, rights::WORK, agents);
        work.metadata.finalizers.push(WORK_FINALIZER.into());
        // Not `try_join`: a write that is abandoned halfway could land after a sweep.
        let (on_cluster, registration, work) =
            tokio::join!(writer.create(&on_cluster), writer.create(&registration), writer.create(&work));
        on_cluster.and(registration).and(work).map(drop)
    }

    /// Makes the edit that `wanted` gives for the cluster as it is by then, and returns the cluster.
    async fn edit_latest(
        &self,
        cluster: &Arc<ManagedCluster>,
        wanted: impl Fn(&ManagedCluster) -> Option<Edit>,
    ) -> Result<Arc<ManagedCluster>, Error> {
        let mut read = Read::Cached;
        for _ in 0..TRIES {
            let latest = self.caches.clusters.read(&cluster.key(), read).await?;
            let Some(latest) = latest.filter(|latest| latest.metadata.uid == cluster.metadata.uid) else { break };
            let Some(edit) = wanted(&latest) else { return Ok(latest) };
            match self.grants.edit_cluster(&latest, edit).await {
                Err(error) if error.is_conflict() => read = Read::Live,
                edited => return edited,
            }
        }
        Ok(cluster.clone())
    }
}

/// The edit that accepts the cluster, unless it has been decided on since it was `claimed`.
fn acceptance(latest: &ManagedCluster, claimed: &ManagedCluster) -> Option<Edit> {
    let meta = &latest.metadata;
    let is_as_claimed = meta.annotation(HOLDER) == claimed.metadata.annotation(HOLDER) && revoked_at(meta).is_none();
    if !is_as_claimed || meta.is_deleting() || !is_ours_to_accept(latest) {
        return None;
    }
    let mut finalizers = meta.finalizers.clone();
    if !finalizers.iter().any(|name| name == RIGHTS_FINALIZER) {
        finalizers.push(RIGHTS_FINALIZER.into());
    }
    Some(accept_once(latest, Edit::if_unchanged(meta).finalizers(finalizers), None))
}

/// The edit that says that the cluster has its rights. It is due even if the cluster has been switched off since, as
/// OCM takes rights back only from a cluster that has this condition.
fn condition(latest: &ManagedCluster) -> Option<Edit> {
    if is_ours_to_accept(latest) || latest.condition(HUB_ACCEPTED).is_some() {
        return None;
    }
    let status = Conditions { conditions: objects::accepted(clock::now()).set_in(&latest.status.conditions) };
    Some(Edit::if_unchanged(&latest.metadata).status(&status))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::join::record::annotations::{ACCEPTED, REVOKED};

    #[test]
    fn a_cluster_is_accepted_only_as_it_was_claimed_and_gets_its_condition_even_if_switched_off() {
        let cluster = |changes: Value| {
            let mut cluster = json!({ "metadata": { "annotations": { HOLDER: "first" } } });
            json_patch::merge(&mut cluster, &changes);
            serde_json::from_value::<ManagedCluster>(cluster).unwrap()
        };
        let annotated = |key: &str| json!({ "metadata": { "annotations": { key: "other" } } });
        for (case, changes, is_to_accept, needs_condition) in [
            ("as claimed", json!({}), true, false),
            ("with a finalizer", json!({ "metadata": { "finalizers": ["other"] } }), true, false),
            ("with another holder", annotated(HOLDER), false, false),
            ("revoked", annotated(REVOKED), false, false),
            ("deleted", json!({ "metadata": { "deletionTimestamp": "2026-01-01T00:00:00Z" } }), false, false),
            ("accepted", json!({ "spec": { "hubAcceptsClient": true } }), false, true),
            ("switched off", annotated(ACCEPTED), false, true),
            (
                "set up by OCM",
                json!({ "status": { "conditions": [{ "type": HUB_ACCEPTED, "status": "True" }] } }),
                false,
                false,
            ),
        ] {
            let latest = cluster(changes);
            assert_eq!(acceptance(&latest, &cluster(json!({}))).is_some(), is_to_accept, "{case}");
            assert_eq!(condition(&latest).is_some(), needs_condition, "{case}");
        }
    }
}
