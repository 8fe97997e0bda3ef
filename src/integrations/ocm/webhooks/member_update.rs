//! What an agent may change on its own ManagedCluster. OCM lets it change nearly all, and most of that steers work.

use crate::admission::guarded_keys::{altered, is_ours};
use crate::admission::review::{AdmitError, Refusal, Review};
use crate::client::Client;
use crate::client::access::Action;
use crate::join::Context;
use crate::join::policy::Policy;
use crate::join::policy::policies::Policies;
use crate::join::record::annotations::Holder;
use crate::kinds::ocm::{self, AGENT_PREFIX, AWS_ARN, ManagedCluster};
use crate::kinds::{Key, Meta};
use crate::runtime::cache::Read;
use crate::text::quoted;

pub async fn check(context: &Context, review: &Review<ManagedCluster>, old: &Meta) -> Result<(), AdmitError> {
    let new = &review.object.metadata;
    check_all_but_labels(old, new)?;
    if old.labels != new.labels {
        check_labels(&context.policies, old, new).await?;
        check_cluster_set(&context.hub, review, old).await?;
    }
    Ok(())
}

async fn check_labels(policies: &Policies, old: &Meta, new: &Meta) -> Result<(), AdmitError> {
    let holder = Holder::of(old).unwrap_or_default();
    let policy = match &holder.policy {
        Some(name) => policies.cache.read(&Key::global(name), Read::Live).await?,
        None => None,
    };
    for key in altered(&old.labels, &new.labels) {
        if let Some(why) = why_not_its_own(key, &holder, policy.as_deref()) {
            return Err(label_not_allowed(key, &why).into());
        }
    }
    Ok(())
}

async fn check_cluster_set(hub: &Client, review: &Review<ManagedCluster>, old: &Meta) -> Result<(), AdmitError> {
    let old_set = old.label(ocm::CLUSTER_SET);
    let new_set = review.object.metadata.label(ocm::CLUSTER_SET);
    if old_set == new_set {
        return Ok(());
    }
    for set in [old_set, new_set].into_iter().flatten() {
        let join =
            Action { verb: "create", group: ocm::GROUP, resource: "managedclustersets/join", object: Key::global(set) };
        if !hub.allows(&review.user_info, &join).await? {
            let why = "needs the right to join both the old and the new set";
            return Err(label_not_allowed(ocm::CLUSTER_SET, why).into());
        }
    }
    Ok(())
}

/// Refuses changes outside the labels, the status and the annotations that are left to agents. The spec has the taints
/// that placements go by, and the address that exports send a token to.
fn check_all_but_labels(old: &Meta, new: &Meta) -> Result<(), Refusal> {
    let is_left_to_agents = |key: &str| is_ours(key) || (key.starts_with(AGENT_PREFIX) && key != AWS_ARN);
    let annotation = altered(&old.annotations, &new.annotations).find(|key| !is_left_to_agents(key));
    let changes = [
        (old.generation != new.generation).then(|| "spec".into()),
        annotation.map(|key| format!("metadata.annotations[{}]", quoted(key))),
        (old.finalizers != new.finalizers).then(|| "metadata.finalizers".into()),
        (old.owner_references != new.owner_references).then(|| "metadata.ownerReferences".into()),
    ];
    match changes.into_iter().flatten().next() {
        Some(field) => {
            Err(Refusal::new("GuardedField", format!("{field} is not an agent's to change; ask an operator")))
        }
        None => Ok(()),
    }
}

/// Why the cluster may not change label `key`, or `None` if it may. `policy` is the one that `holder` names, if it
/// still exists.
fn why_not_its_own(key: &str, holder: &Holder, policy: Option<&Policy>) -> Option<String> {
    if let Some(invitation) = &holder.invitation
        && holder.invited_labels.iter().any(|invited| invited == key)
    {
        return Some(format!("is one that invitation {invitation} does not leave to the cluster"));
    }
    match (&holder.policy, policy) {
        (_, Some(policy)) if policy.spec.labels.names(key) => None,
        (Some(name), Some(_)) => Some(format!("is one that JoinPolicy {name} does not leave to the cluster")),
        (Some(name), None) => Some(format!("is one that JoinPolicy {name} can no longer allow, as it is gone")),
        (None, _) => Some("is not the cluster's to change, as it joined under no JoinPolicy that allows it".into()),
    }
}

fn label_not_allowed(key: &str, why: &str) -> Refusal {
    Refusal::new("LabelNotAllowed", format!("metadata.labels[{}] {why}; ask an operator to set it", quoted(key)))
}
