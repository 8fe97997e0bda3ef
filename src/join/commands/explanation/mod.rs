//! `hubgate why`: why a cluster is or is not in, and what would change that. All of it is pure.

pub mod exports;
mod history;
pub mod key;
mod remedy;
#[cfg(test)]
mod tests;

use serde::Serialize;

use crate::credentials::sources::{AssertedLabels, SourceId};
use crate::join::decision::invitee::sender_in_short;
use crate::join::decision::verdict::Reason;
use crate::join::invitation::{Invitation, InvitationState};
use crate::join::protocol::options::Filters;
use crate::join::record::annotations::{ASSERTED_LABELS, Holder, REVOKED_BY, Record, Signature};
use crate::join::record::refusals::Refused;
use crate::join::record::revocation_check::RevocationCheck;
use crate::join::view::membership::{Membership, Standing};
use crate::join::view::request::{JoinRequest, RequestState};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind, fleet};
use crate::text::{counted, quoted};
use history::ClusterHistory;
pub use history::Evidence;
pub use remedy::Remedy;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    /// The name of its join protocol, or else of its kind.
    pub protocol: &'static str,
    pub workspace: String,
    pub cluster: String,
    #[serde(rename = "clientID")]
    pub client_id: String,
    /// `None` for a cluster that does not join through hubgate.
    pub is_in: Option<bool>,
    /// What is known of the cluster, one sentence each.
    pub findings: Vec<String>,
    pub remedy: Option<Remedy>,
}

impl Explanation {
    pub fn key(&self) -> Key {
        Key::new(&self.workspace, &self.cluster)
    }

    pub fn is_about(&self, cluster: &SourceId) -> bool {
        self.protocol == cluster.kind.name() && self.key() == cluster.key
    }

    pub fn passes(&self, filters: &Filters) -> bool {
        filters.protocol.is_none_or(|wanted| wanted.name() == self.protocol)
            && filters.workspace.as_ref().is_none_or(|wanted| *wanted == self.workspace)
    }
}

/// An explanation for each cluster that `name` can mean.
pub fn explain(name: &str, evidence: &Evidence) -> Vec<Explanation> {
    evidence.histories(name).iter().map(|history| explanation(history, evidence)).collect()
}

fn explanation(history: &ClusterHistory, evidence: &Evidence) -> Explanation {
    let mut findings = history.cluster.map(about_cluster).unwrap_or_default();
    findings.extend(history.invitations.iter().map(|invitation| about_invitation(invitation)));
    findings.extend(history.requests.iter().map(|request| about_request(request)));
    findings.extend(history.refusals.iter().map(|refused| about_refusal(refused)));
    Explanation {
        protocol: history.protocol.name(),
        workspace: history.key.namespace.clone(),
        cluster: history.key.name.clone(),
        client_id: history.client_id().into(),
        is_in: Some(history.is_in()),
        findings,
        remedy: remedy::for_history(history, &evidence.policies),
    }
}

fn about_cluster(cluster: &Membership) -> Vec<String> {
    let mut findings = Vec::from_iter(cluster.holder.as_ref().map(about_holder));
    if cluster.holder.is_none() && cluster.presumed_holder.is_some() {
        findings.push("It joined without hubgate, so it has no holder; `hubgate adopt` records one.".into());
    }
    findings.push(match (cluster.standing, cluster.last_check_in) {
        (Standing::NotJoined, _) => "Its object exists, and no agent has been admitted.".into(),
        (Standing::Admitted, _) => "Its agent has not checked in with its credential yet.".into(),
        (Standing::Joined, Some(seen)) => format!("Its agent last checked in at {seen:.0}."),
        (Standing::Joined, None) => "When its agent last checked in is not known.".into(),
        (Standing::SwitchedOff, _) => "Its spec.hubAcceptsClient was switched off.".into(),
        (Standing::Deleting, _) => "It is being deleted.".into(),
        (Standing::Exported, _) => "It does not join through hubgate.".into(),
        (Standing::Revoked | Standing::Retired, _) => match Signature::read(&cluster.metadata, REVOKED_BY) {
            Some(Signature { by, at, note, .. }) => format!("{by} revoked it at {at:.0}{}.", saying(note.as_deref())),
            None => "It was revoked.".into(),
        },
    });
    if cluster.standing == Standing::Retired {
        findings.push(format!(
            "It is deleted, so it counts as retired. Its name stays closed, and `hubgate history {}` has its past.",
            cluster.key()
        ));
    }
    if cluster.standing == Standing::Revoked && cluster.protocol == Protocol::Ocm {
        findings.push(new_identity_advice());
    }
    if let Some(problem) = RevocationCheck::of(&cluster.metadata).and_then(|check| check.problem) {
        findings.push(format!("That is not complete: {problem}."));
    }
    findings.extend(cluster.lost_credential.iter().map(|why| format!("But {why}.")));
    findings.extend(cluster.remarks.iter().cloned());
    // No export serves a cluster that has left, whatever its labels.
    if !matches!(cluster.standing, Standing::Revoked | Standing::Retired | Standing::Deleting) {
        findings.extend(about_asserted_labels(cluster));
    }
    findings
}

/// An OCM agent that has a certificate ignores a new invitation, and says nothing of it.
pub fn new_identity_advice() -> String {
    format!("A member that has joined before asks again only after you run `{}` on it.", remedy::DROP_OCM_IDENTITY)
}

fn about_asserted_labels(Membership { metadata: cluster, protocol, .. }: &Membership) -> Option<String> {
    let object = match protocol {
        Protocol::Fleet => format!("clusters.{} -n {} {}", fleet::GROUP, cluster.namespace, cluster.name),
        Protocol::Ocm => format!("managedcluster {}", cluster.name),
    };
    let asserted = AssertedLabels::of(cluster);
    let own = cluster.labels.iter().filter(|(key, value)| asserted.has(key, value));
    let labels: Vec<_> = own.map(|(key, value)| format!("{key}={value}")).collect();
    (!labels.is_empty()).then(|| {
        format!(
            "No export picks it by the labels that it gave itself ({}). If they are right, run `kubectl annotate {object} {ASSERTED_LABELS}-`.",
            labels.join(", ")
        )
    })
}

fn saying(note: Option<&str>) -> String {
    note.filter(|note| !note.is_empty()).map(|note| format!(", saying {}", quoted(note))).unwrap_or_default()
}

fn about_holder(holder: &Holder) -> String {
    let mut sentence = format!("It was admitted at {:.0} as {}", holder.at, holder.reason);
    if !holder.requester.is_empty() || holder.token.is_some() {
        sentence += &format!(", through {}", sender_in_short(&holder.requester, holder.token.as_deref()));
    }
    if let Some(policy) = &holder.policy {
        sentence += &format!(", under JoinPolicy {policy}");
    }
    if let Some(operator) = &holder.decided_by {
        sentence += &format!(", by {operator}{}", saying(holder.note.as_deref()));
    }
    sentence + "."
}

fn about_invitation(invitation: &Invitation) -> String {
    let status = &invitation.status;
    let expires = invitation.expires();
    let standing = match (status.state, &status.message) {
        (None, None) => "has no Secret yet".into(),
        (None, Some(why)) => format!("is not ready: {why}"),
        (Some(InvitationState::Open), _) => format!("is open until {expires:.0}, and has not been used"),
        (Some(InvitationState::Claimed), _) => format!("has been used to ask, and lasts until {expires:.0}"),
        (Some(InvitationState::Spent), _) => "is spent".into(),
        (Some(InvitationState::Expired), None) => format!("expired at {expires:.0}"),
        (Some(InvitationState::Expired), Some(why)) => format!("has ended: {why}"),
    };
    format!("Invitation {} {standing}.", invitation.key())
}

fn about_request(JoinRequest { metadata, spec, status }: &JoinRequest) -> String {
    let opening = format!("Request {} from {} is {}", metadata.name, spec.sender(), status.state);
    match status.state {
        RequestState::Denied if !status.decided_by.is_empty() => {
            format!("{opening}: {} denied it{}.", status.decided_by, saying(Some(&status.note)))
        }
        RequestState::WouldGrant | RequestState::WouldHold | RequestState::WouldRefuse => {
            format!("{opening}, as {}: hubgate only observed it, so its verdict does not count.", status.reason)
        }
        _ if status.message.is_empty() => format!("{opening}."),
        _ if status.reason == Reason::Denied => format!("{opening}: {}.", status.message),
        _ => format!("{opening}, as {}: {}.", status.reason, status.message),
    }
}

fn about_refusal(refused: &Refused) -> String {
    let Refused { reason, message, last, count, .. } = refused;
    let sender = sender_in_short(&refused.requester, refused.token.as_deref());
    let times = counted(usize::try_from(*count).unwrap_or(usize::MAX), "time");
    format!("{sender} was refused {times}, last at {last:.0} as {reason}: {message}.")
}
