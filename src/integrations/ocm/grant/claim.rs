//! What a grant records: the stamp on its CSR, and the holder and the acceptance on its ManagedCluster.

use serde_json::json;

use super::edits::accepting;
use crate::client::Edit;
use crate::client::access::User;
use crate::credentials::sources::AssertedLabels;
use crate::integrations::ocm::decision::vetting::Agent;
use crate::integrations::ocm::former_holders::known_agents;
use crate::integrations::ocm::{decision, identity};
use crate::join::invitation::Invited;
use crate::join::policy::LabelRules;
use crate::join::record::annotations::{self, Holder, Record, Signature, Stamp};
use crate::join::record::cluster_record::RecordedAgent;
use crate::kinds::Kind;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{AWS_ARN, JOINED, ManagedCluster};
use crate::names::USERNAME;
use crate::runtime::clock;
use crate::text::clipped;

/// How much of a condition's time is kept. An agent writes it, so it can be of any length.
const TIME_BYTES: usize = 64;

/// A new stamp for a stored CSR, with the UID and time of its admission from the stored stamp, and the sender from its
/// spec.
pub fn stamp_of(csr: &Csr) -> Stamp {
    let stored = Stamp::of(&csr.metadata).unwrap_or(Stamp { at: csr.metadata.created(), ..Default::default() });
    Stamp::sent_by(&identity::sender(csr), &stored.admission_uid, stored.at)
}

/// `holder`, with what tells its `agent` from the others that are `known` to have had the name.
pub fn of_agent(holder: Holder, agent: Agent, known: &[RecordedAgent]) -> Holder {
    let has_predecessor = known_agents::knows_another(known, &agent.common_name);
    Holder { key: Some(agent.key), common_name: Some(agent.common_name), has_predecessor, ..holder }
}

/// Records the holder. The first claim also removes the labels that the agent gave its cluster and may not keep.
pub fn claim(cluster: &ManagedCluster, mut holder: Holder, rules: &LabelRules, invited: Option<&Invited>) -> Edit {
    if let Some(invited) = invited {
        let joined = cluster.condition(JOINED).map(|joined| joined.last_transition_time.as_deref().unwrap_or_default());
        holder =
            Holder { former_check_in: joined.map(|time| clipped(time, TIME_BYTES)), ..invited.recorded_in(holder) };
    }
    let meta = &cluster.metadata;
    let mut edit = Edit::if_unchanged(meta).annotation(annotations::HOLDER, Some(&holder.text()));
    let mut asserted = AssertedLabels::of(meta);
    asserted.labels.retain(|key, _| !rules.vouches_for(key));
    if Holder::of(meta).is_none()
        && let Some(stamp) = Stamp::of(meta)
    {
        for key in &stamp.asserted_labels {
            if !decision::may_assert(rules, key, meta.label(key)) {
                edit = edit.label(key, None);
                asserted.labels.remove(key);
            }
        }
    }
    edit = edit.annotation(annotations::ASSERTED_LABELS, asserted.annotation().as_deref());
    if has_foreign_address(cluster, &holder) {
        edit = edit.spec(&json!({ "managedClusterClientConfigs": null }));
    }
    for (key, value) in &rules.set {
        edit = edit.label(key, Some(value));
    }
    edit
}

/// Whether the cluster's address may be from another agent than `holder`. Exports send the holder's token there, and a
/// stock agent never removes one.
pub fn has_foreign_address(cluster: &ManagedCluster, holder: &Holder) -> bool {
    match Holder::of(&cluster.metadata) {
        Some(former) => holder.has_predecessor && former.common_name != holder.common_name,
        None if cluster.condition(JOINED).is_some() => holder.has_predecessor,
        None => Stamp::of(&cluster.metadata).is_some_and(|stamp| {
            let creator = User::new(&stamp.requester, &stamp.groups);
            // A former agent that has kept a shared bootstrap identity can make the ManagedCluster again.
            let may_be_another = holder.has_predecessor || creator.username != holder.requester;
            may_be_another && identity::is_bootstrap(&creator, cluster.name())
        }),
    }
}

/// Whether hubgate may switch the cluster on. Once a cluster has been accepted, a `false` is an operator's decision.
/// Approving a CSR says nothing of an AWS identity.
pub fn is_ours_to_accept(cluster: &ManagedCluster) -> bool {
    !decision::was_accepted(cluster) && cluster.metadata.annotation(AWS_ARN).is_none()
}

/// Adds the acceptance to `edit`, if that is ours to give. With no `signature` it is in hubgate's name.
pub fn accept_once(cluster: &ManagedCluster, edit: Edit, signature: Option<&Signature>) -> Edit {
    if !is_ours_to_accept(cluster) {
        return edit;
    }
    let signature = signature.cloned().unwrap_or_else(|| Signature::new(USERNAME, clock::now(), None));
    edit.annotation(annotations::ACCEPTED, Some(&signature.text())).spec(&accepting(true))
}
