//! The webhooks of Fleet Clusters and their status.

use std::sync::Arc;

use crate::admission::guarded_keys;
use crate::admission::review::{Admit, AdmitError, Admitted, Refusal, Review};
use crate::client::Client;
use crate::integrations::fleet::names;
use crate::join::guards::{adoption, approvers, orders, revocation};
use crate::join::history::History;
use crate::join::record::annotations::{
    LABELS_CHECKED, LIFTED, RETIRED, REVOKED, REVOKED_BY, Reach, Record, Signature,
};
use crate::join::record::audit;
use crate::join::record::cluster_record::ClusterName;
use crate::kinds::fleet::Cluster;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Kind, rbac};

/// Guards hubgate's records on a Cluster, and signs an operator's revocation or adoption.
pub struct ClusterWebhook {
    pub hub: Client,
    pub history: Arc<History>,
}

impl ClusterWebhook {
    /// Whether the caller may create the Cluster with our annotations, as a restore does. Those could say that a
    /// revocation was lifted, so a tenant may bring none that would override one: on record now, or still to come.
    async fn may_restore(&self, review: &Review<Cluster>) -> anyhow::Result<bool> {
        if !approvers::is_approver(&self.hub, review).await? {
            return Ok(false);
        }
        let caller = approvers::callers_signature(&self.hub, review).await?;
        let sent = &review.object.metadata;
        let is_postdated = |key| Signature::read(sent, key).is_some_and(|signature| signature.at > caller.at);
        if caller.reach == Some(Reach::Workspace) && [REVOKED_BY, LIFTED, RETIRED].into_iter().any(is_postdated) {
            return Ok(false);
        }
        let closed = self.history.closed(&ClusterName::of(Protocol::Fleet, sent), "", None::<&Cluster>);
        Ok(closed.iter().all(|closed| caller.may_lift(&closed.revocation)))
    }
}

impl Admit<Cluster> for ClusterWebhook {
    async fn mutate(&self, review: &Review<Cluster>) -> Result<Admitted, AdmitError> {
        let mut metadata = review.object.metadata.clone();
        match review.old() {
            Some(old) => {
                let mut open = adoption::open_keys(&old.metadata, &metadata);
                open.extend(approvers::removable_keys_missing_from(&metadata));
                open.extend(orders::KEYS);
                open.push(LABELS_CHECKED);
                if !approvers::predates(&old.metadata, &metadata, REVOKED, REVOKED_BY) {
                    open.extend(revocation::KEYS);
                }
                if let Some(undone) = approvers::undo_restore(&self.hub, review, old, &open).await? {
                    return Ok(undone);
                }
                revocation::sign(&self.hub, review, &old.metadata, &mut metadata).await?;
                orders::sign(&review.user_info.username, &old.metadata, &mut metadata);
                adoption::sign(&review.user_info.username, &old.metadata, &mut metadata);
            }
            None if self.may_restore(review).await? => {}
            None => metadata = guarded_keys::without_our_keys(&metadata),
        }
        Ok(Admitted::with(metadata))
    }

    async fn validate(&self, review: &Review<Cluster>) -> Result<Admitted, AdmitError> {
        let new = &review.object;
        match review.old() {
            Some(old) if review.sub_resource == "status" => guard_status(&review.user_info.username, old, new)?,
            Some(old) => {
                let mut open = adoption::validate(&self.hub, review, old).await?;
                open.extend(approvers::validate_removals(&self.hub, review, old).await?);
                open.extend(revocation::KEYS.into_iter().chain(orders::KEYS));
                // Whoever may edit a Cluster may also say that its labels are right.
                open.push(LABELS_CHECKED);
                guarded_keys::keep_our_keys(&old.metadata, &new.metadata, &open)?;
                approvers::keep_approver_to_deciding(&self.hub, review, old).await?;
                revocation::validate(&self.hub, &self.history, review, old).await?;
                orders::validate(&self.hub, review, &old.metadata).await?;
                audit::log_vouching(review, &old.metadata);
            }
            None if self.may_restore(review).await? => {}
            None => guarded_keys::keep_our_keys(&Default::default(), &new.metadata, &[])?,
        }
        Ok(Admitted::default())
    }
}

/// Keeps an agent from changing `status.namespace`. Fleet binds rights in the namespace that the status names, and
/// deletes it with the Cluster.
fn guard_status(caller: &str, old: &Cluster, new: &Cluster) -> Result<(), Refusal> {
    let own_namespaces = [&names::cluster_namespace(&old.metadata.namespace, old.name()), &old.status.namespace];
    let is_agent = rbac::account_of(caller).is_some_and(|account| own_namespaces.contains(&&account.namespace));
    if is_agent && old.status.namespace != new.status.namespace {
        return Err(Refusal::new(
            "GuardedField",
            "status.namespace is not an agent's to change; patch status.agent alone",
        ));
    }
    Ok(())
}
