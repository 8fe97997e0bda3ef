//! The webhooks of an update to a ClusterRegistration, which is how an operator accepts or denies it.

use super::RegistrationWebhook;
use crate::admission::review::{AdmitError, Admitted, Refusal, Review};
use crate::admission::{guarded_keys, mutation};
use crate::integrations::fleet::registration::{self, Answer, Manager, OperatorDecision};
use crate::join::decision::verdict::Verdict;
use crate::join::guards::{approvers, revocation};
use crate::join::record::annotations::{DECIDED, DECISION, REASON, Reach, Record, Signature, Stamp};
use crate::join::record::audit::{self, OperatorAction};
use crate::join::record::cluster_record::ClusterName;
use crate::kinds::fleet::{MANAGEMENT, Registration};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Meta, syntax};
use crate::runtime::cache::Read;

const DECISION_KEYS: [&str; 3] = [DECISION, REASON, DECIDED];

impl RegistrationWebhook {
    pub(super) async fn mutate_update(
        &self,
        review: &Review<Registration>,
        old: &Registration,
    ) -> Result<Admitted, AdmitError> {
        let is_older = approvers::predates(&old.metadata, &review.object.metadata, DECISION, DECIDED);
        let open = if is_older { &[][..] } else { &DECISION_KEYS };
        let undone = approvers::undo_restore(&self.context.hub, review, old, open).await?;
        match undone {
            Some(undone) => Ok(undone),
            None => Ok(self.sign_decision(review, old).await?),
        }
    }

    async fn sign_decision(&self, review: &Review<Registration>, old: &Registration) -> anyhow::Result<Admitted> {
        let mut metadata = review.object.metadata.clone();
        if guarded_keys::alters_any(&old.metadata, &metadata, &DECISION_KEYS) {
            let caller = approvers::callers_signature(&self.context.hub, review).await?;
            let signature = caller.saying(metadata.annotation(REASON));
            let decision = Answer::of(&review.object).map(|answer| OperatorDecision { answer, signature });
            // The stored UID and spec: a replace may leave the first out, and may not change the second.
            let sealed = decision.map(|decision| decision.sealed_for(&self.context.seal, old).text());
            mutation::set_annotation(&mut metadata, DECIDED, sealed);
        }
        Ok(Admitted::with(metadata))
    }

    pub(super) async fn validate_update(
        &self,
        review: &Review<Registration>,
        old: &Registration,
    ) -> Result<Admitted, AdmitError> {
        let new = &review.object;
        guarded_keys::keep_our_keys(&old.metadata, &new.metadata, &DECISION_KEYS)?;
        if [old, new].into_iter().any(|version| registration::manager(version) == Manager::Hubgate) {
            check_guarded(old, new)?;
        }
        approvers::keep_approver_to_deciding(&self.context.hub, review, old).await?;
        if guarded_keys::alters_any(&old.metadata, &new.metadata, &DECISION_KEYS) {
            self.check_decidable(old, &new.metadata)?;
            approvers::demand_signed(&self.context.hub, review, DECISION, DECIDED).await?;
            let action = match Answer::of(new) {
                Some(Answer::Accept) => {
                    self.check_may_lift(new).await?;
                    OperatorAction::Accepted
                }
                Some(Answer::Deny) => {
                    self.check_unclaimed(old).await?;
                    OperatorAction::Denied
                }
                None => return Ok(Admitted::default()),
            };
            audit::log_operator_action(review, &registration::cluster_of(new), action, DECIDED);
        }
        Ok(Admitted::default())
    }

    /// Refuses to deny a grant that has claimed its Cluster. The claim has replaced the former holder and lifted any
    /// revocation, and a denial would restore neither.
    async fn check_unclaimed(&self, request: &Registration) -> Result<(), AdmitError> {
        let Some(stamp) = Stamp::of(&request.metadata).filter(|stamp| stamp.verdict == Verdict::Grant) else {
            return Ok(());
        };
        let cluster = self.clusters.read(&Key::new(&request.metadata.namespace, &stamp.cluster), Read::Live).await?;
        if registration::has_claimed(request, cluster.as_deref()) {
            let message = format!(
                "the denial comes too late, as the request has claimed its Cluster; `hubgate revoke {}` stops its grant",
                stamp.cluster
            );
            return Err(Refusal::new("NotPending", message).into());
        }
        Ok(())
    }

    /// Refuses an accept that the decision would ignore, as its author may not lift the cluster's revocation.
    async fn check_may_lift(&self, request: &Registration) -> Result<(), AdmitError> {
        let operator = Signature::read(&request.metadata, DECIDED).unwrap_or_default();
        let key = Key::new(&request.metadata.namespace, &registration::cluster_of(request));
        if operator.reach != Some(Reach::Workspace) || !syntax::is_dns_subdomain(&key.name) {
            return Ok(());
        }
        let cluster = self.clusters.read(&key, Read::Live).await?;
        let name = ClusterName { protocol: Protocol::Fleet, key };
        for closed in self.context.history.closed(&name, &request.spec.client_id, cluster.as_deref()) {
            revocation::check_may_lift(&operator, &closed.revocation)?;
        }
        Ok(())
    }

    fn check_decidable(&self, old: &Registration, new: &Meta) -> Result<(), Refusal> {
        let field = format!("metadata.annotations[{DECISION}]");
        if new.annotation(DECISION).is_some_and(|text| Answer::parse(text).is_none()) {
            return Err(Refusal::new("InvalidDecision", format!("{field} must be accept or deny")));
        }
        if !registration::is_pending(old) {
            let message = format!(
                "{field} comes too late, as the registration is no longer waiting; `hubgate revoke` ends its rights"
            );
            return Err(Refusal::new("NotPending", message));
        }
        if !self.settings.manages(old) {
            return Err(Refusal::new(
                "NotPending",
                format!("{field} has no effect, as another controller manages this registration"),
            ));
        }
        Ok(())
    }
}

fn check_guarded(old: &Registration, new: &Registration) -> Result<(), Refusal> {
    if old.spec != new.spec {
        return Err(Refusal::new("GuardedField", "spec cannot change once it is judged; create a new registration"));
    }
    if old.metadata.label(MANAGEMENT) != new.metadata.label(MANAGEMENT) {
        let message =
            format!("metadata.labels[{MANAGEMENT}] decides who grants this registration; leave it as it is stored");
        return Err(Refusal::new("GuardedField", message));
    }
    Ok(())
}
