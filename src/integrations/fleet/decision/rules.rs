//! The ruling on a request that has passed the checks. The first rule that applies decides.

use super::case::Case;
use super::facts::{Caller, CallerToken};
use super::silence::may_have_had_an_agent;
use crate::integrations::fleet::agent::REDEPLOY;
use crate::integrations::fleet::registration::{Answer, OperatorDecision};
use crate::integrations::fleet::{names, renewal};
use crate::join::decision::verdict::{Reason, Ruling, Verdict};
use crate::join::member::agent::tenure;
use crate::join::policy::{ASK_AN_OPERATOR, Occupancy, Policy, Rejoin, Rulebook};
use crate::join::record::annotations::{self, Holder};
use crate::kinds::Kind;
use crate::kinds::fleet;
use crate::names::{NAME, USERNAME};
use crate::text::quoted;

impl Case<'_> {
    pub(super) fn rule(&self, rulebook: &Rulebook, policy: Option<&Policy>) -> Ruling {
        if let Some(renewed) = renewal::tenure_of(self.request) {
            return self.rule_on_renewal(renewed);
        }
        let occupancy = self.occupancy();
        let operator = self.facts.operator_decision.as_ref();
        let revocations = self.facts.revocations();
        let obstacle = self.obstacle();
        let is_denied = operator.is_some_and(|operator| operator.answer == Answer::Deny);
        // The webhook refuses a denial after the claim, so this one came first, and the claim rested on a cache.
        if is_denied && self.own_claim().is_some() {
            return denied();
        }
        if obstacle.is_none()
            && revocations.is_empty()
            && let Some(claim) = self.claim_to_finish()
        {
            return resumed(&claim);
        }
        if let Some(refusal) = policy.and_then(|policy| policy.refusal(occupancy)) {
            return refusal;
        }
        if is_denied {
            return denied();
        }
        if let Some(obstacle) = obstacle {
            return obstacle;
        }
        // An operator cannot accept past a refusal, so losing the seal must not be a way around one.
        if self.facts.caller.is_none()
            && let Some(policy) = rulebook.possible_refusal(&self.applicant(&Caller::default()), occupancy)
        {
            return Reason::PossiblyRefused.because(format!(
                "no valid seal shows who sent this request, and JoinPolicy {} might refuse that caller; restart its agent, or wait until it asks again",
                policy.name()
            ));
        }
        // An accept from before a revocation does not lift it, nor does a tenant's lift an administrator's.
        if let Some(OperatorDecision { signature, .. }) = operator
            && revocations.iter().all(|revocation| signature.at > revocation.at && signature.may_lift(revocation))
        {
            return Reason::Accepted.because("an operator accepted this request");
        }
        if !revocations.is_empty() {
            let accept = format!("hubgate accept {} --force", self.cluster_name());
            let is_marked = self.cluster.is_some_and(|cluster| annotations::revoked_at(&cluster.metadata).is_some());
            let revoked = if is_marked { "the Cluster" } else { "a former Cluster with this name or clientID" };
            return Reason::Revoked
                .because(format!("{revoked} was revoked; an operator can admit it again with `{accept}`"));
        }
        let Some(caller) = &self.facts.caller else {
            return Reason::Unsealed.because(format!("no valid seal shows who sent this request; {ASK_AN_OPERATOR}"));
        };
        let ruling = match &caller.invited {
            Some(invited) => invited.rule(policy, occupancy != Occupancy::Free, self.now),
            None => self.under_policy(caller, rulebook, policy),
        };
        match self.security_hold() {
            Some(hold) if ruling.verdict() == Verdict::Grant => hold,
            _ => ruling,
        }
    }

    /// The ruling on a registration that hubgate has sent for a member. The policies have had their say by then, and an
    /// operator has none: nobody would fetch the token.
    fn rule_on_renewal(&self, renewed: &str) -> Ruling {
        if self.facts.caller.as_ref().is_none_or(|caller| caller.username != USERNAME) {
            return Reason::Unsealed
                .because("no valid seal shows that hubgate sent this renewal; its member asks again");
        }
        if let Some(obstacle) = self.obstacle() {
            return obstacle;
        }
        if !self.facts.revocations().is_empty() {
            return Reason::Revoked.because("the Cluster was revoked, so its member's key gets nothing");
        }
        if self.cluster.and_then(|cluster| tenure(&cluster.metadata)).as_deref() != Some(renewed) {
            return Reason::ClusterTaken.because("the holder whose member asked for this renewal has lost the Cluster");
        }
        Reason::Renewal.because("the member asked for a new credential with its key")
    }

    /// The Hold for an exposed token, or for a namespace of unknown origin. Only an operator's accept overrides it.
    fn security_hold(&self) -> Option<Ruling> {
        if let Some(CallerToken { name, exposed_by: Some(revoked), .. }) = self.facts.token() {
            return Some(Reason::TokenExposed.because(format!(
                "the revoked Cluster {} may still have token {name}; register with a new token, or {ASK_AN_OPERATOR}",
                quoted(revoked)
            )));
        }
        let namespace = &self.facts.namespace.as_ref().filter(|_| self.facts.has_unproven_namespace)?.metadata;
        // Fleet makes the namespace after the Cluster. hubgate makes it first, and then records a holder.
        let came_with_its_cluster = self.cluster.is_some_and(|cluster| {
            namespace.created() >= cluster.metadata.created()
                || self.holder().is_some()
                || cluster.last_seen().is_some()
        });
        (!came_with_its_cluster).then(|| {
            Reason::NamespaceTaken.because(format!(
                "namespace {} was there before its Cluster, and hubgate did not see who made it; delete it, or {ASK_AN_OPERATOR}",
                namespace.name
            ))
        })
    }

    /// The built-in ruling, as `policy` amends it.
    fn under_policy(&self, caller: &Caller, rulebook: &Rulebook, policy: Option<&Policy>) -> Ruling {
        let holder = self.holder();
        let occupancy = self.occupancy();
        let built_in = self.built_in(caller, holder.as_ref(), occupancy);
        let Some(policy) = policy else { return built_in };
        // Fleet has deleted the old credential by now, so holding a redeploy would take a joined cluster offline.
        let is_imported = self.cluster.is_some_and(|cluster| !cluster.spec.kube_config_secret.is_empty());
        let is_redeploy = is_imported && built_in.reason == Reason::ImportToken && occupancy != Occupancy::Free;
        if is_redeploy && policy.spec.rejoin != Some(Rejoin::Hold) {
            return built_in;
        }
        let counted = holder.is_some_and(|holder| holder.counted_under() == Some(policy.name()));
        rulebook.amend(policy, built_in, occupancy, counted, self.now)
    }

    /// Holds a grant that comes too late for its agent, and says until when a Hold can still end in one.
    pub(super) fn in_time(&self, ruling: Ruling) -> Ruling {
        let token_expires = self.facts.token().and_then(|token| token.expires);
        match (ruling.verdict(), token_expires) {
            // It would displace the agent at work, and nobody would fetch the credential.
            (Verdict::Grant, _) if self.facts.is_abandoned => Reason::Abandoned
                .because("its agent has stopped waiting for this request; a running one asks again within two minutes, and the same caller's next request inherits an operator's decision"),
            (Verdict::Hold, Some(expires)) => ruling.reason.because(format!(
                "{}. Its token expires at {expires:.0}, and it cannot be granted after that",
                ruling.message
            )),
            _ => ruling,
        }
    }

    /// The ruling if a grant would be useless, whoever wants it: its token is gone, or its Cluster is another manager's
    /// or being deleted.
    fn obstacle(&self) -> Option<Ruling> {
        if let Some(token) = self.facts.token().filter(|token| token.is_deleted) {
            let is_import = token.name.starts_with(names::IMPORT_TOKEN_PREFIX);
            let remedy = if is_import { REDEPLOY } else { "register again with a current one" };
            return Some(Reason::TokenDeleted.because(format!("the token that sent this request is gone; {remedy}")));
        }
        if let Some(cluster) = self.cluster
            && let Some(manager) = cluster.other_manager(NAME)
        {
            let namespace = names::cluster_namespace(self.workspace(), cluster.name());
            if cluster.status.namespace != namespace {
                return Some(Reason::ManagedElsewhere.because(format!(
                    "label {} hands the Cluster's namespace to {}, and hubgate grants only in {namespace}; remove the label, or have that manager register the agent",
                    fleet::MANAGEMENT,
                    quoted(manager)
                )));
            }
        }
        let namespace_is_going =
            self.facts.namespace.as_ref().is_some_and(|namespace| namespace.metadata.is_deleting());
        let cluster_is_going = self.cluster.is_some_and(|cluster| cluster.metadata.is_deleting());
        if namespace_is_going || cluster_is_going {
            let message =
                "the Cluster or its namespace is being deleted; the request is judged again once that is done";
            return Some(Reason::ClusterDeleting.because(message));
        }
        None
    }

    /// The ruling before any policy amends it.
    fn built_in(&self, caller: &Caller, holder: Option<&Holder>, occupancy: Occupancy) -> Ruling {
        let Some(cluster) = self.cluster else {
            return Reason::NewCluster.because("the clientID is new, so a Cluster is created for it");
        };
        if self.facts.token().is_some_and(|token| token.imports.is_some()) {
            return Reason::ImportToken.because("the caller is the Cluster's own import token");
        }
        if occupancy == Occupancy::Free {
            return if cluster.spec.kube_config_secret.is_empty() {
                Reason::PreCreated.because("the Cluster was created beforehand and has never joined")
            } else {
                Reason::ManagerInitiated
                    .because(format!("the Cluster is waiting for its own import token; {ASK_AN_OPERATOR}"))
            };
        }
        if let Some(holder) = holder
            && is_holder(caller, holder)
            && !may_have_had_an_agent(cluster, holder, self.facts.has_restored_grant)
        {
            return Reason::Rejoin.because("the caller holds this Cluster, and its agent has not checked in yet");
        }
        Reason::ClusterTaken.because(format!(
            "spec.clientID is that of a Cluster that has joined; if this replaces its agent, {ASK_AN_OPERATOR}"
        ))
    }
}

pub fn denied() -> Ruling {
    Reason::Denied.because("an operator denied this request; `hubgate accept` reverses that")
}

/// A grant that has claimed its Cluster is finished on the same grounds, even if a policy has changed since.
fn resumed(holder: &Holder) -> Ruling {
    let reason = match holder.reason.known() {
        Some(
            reason @ (Reason::PreCreated | Reason::ImportToken | Reason::Rejoin | Reason::Accepted | Reason::Invited),
        ) => reason,
        _ => Reason::NewCluster,
    };
    reason.because("this request has claimed the Cluster")
}

/// Whether `caller` is who joined as the Cluster: the same token, or with no token the same user.
fn is_holder(caller: &Caller, holder: &Holder) -> bool {
    match &caller.token {
        Some(token) => holder.token.as_ref() == Some(&token.name),
        None => holder.token.is_none() && holder.requester == caller.username,
    }
}
