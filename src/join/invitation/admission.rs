//! The webhooks of JoinInvitations.

use std::sync::Arc;

use futures::future::try_join_all;

use super::conflict::conflict;
use super::host::InvitationHost;
use super::object::Invitation;
use super::seals;
use super::store::Invitations;
use crate::admission::guarded_keys;
use crate::admission::review::{Admit, AdmitError, Admitted, Refusal, Review};
use crate::client::access::Action;
use crate::join::guards::approvers;
use crate::join::record::annotations::{INVITED_BY, REASON, Record, Signature};
use crate::join::record::audit::{self, OperatorAction};
use crate::kinds::{Kind, Meta};
use crate::runtime::clock;

const INVALID: &str = "InvalidInvitation";

impl Admit<Invitation> for Invitations {
    async fn mutate(&self, review: &Review<Invitation>) -> Result<Admitted, AdmitError> {
        let invitation = &review.object;
        if review.old().is_some() {
            return Ok(Admitted::default());
        }
        if self.observe {
            // Marked, or it would be taken for one that came with the install.
            let metadata = Some(invitation.metadata.clone().annotated(INVITED_BY, "observed"));
            return Ok(Admitted {
                metadata,
                ..warning("hubgate is only observing, so this invitation will admit nobody")
            });
        }
        self.guard.wait_until_in_force().await;
        let metadata = guarded_keys::without_our_keys(&invitation.metadata);
        // It may have been spent, and its token did not survive. Unsigned, it stays as a record and opens nothing.
        if invitation.metadata.annotation(INVITED_BY).is_some() {
            let copy = warning(
                "this is a copy of an earlier invitation, so it will admit nobody; `hubgate invite` makes a new one",
            );
            return Ok(Admitted { metadata: Some(metadata), ..copy });
        }
        let author = Signature::new(&review.user_info.username, clock::now(), invitation.metadata.annotation(REASON));
        let signature = seals::signed(&self.seal, invitation, author);
        Ok(Admitted::with(metadata.annotated(INVITED_BY, &signature.text())))
    }

    async fn validate(&self, review: &Review<Invitation>) -> Result<Admitted, AdmitError> {
        match review.old() {
            Some(old) => self.validate_update(review, old).await,
            None => self.validate_create(review).await,
        }
    }
}

fn warning(text: &str) -> Admitted {
    Admitted { warnings: vec![text.into()], ..Admitted::default() }
}

impl Invitations {
    async fn validate_create(&self, review: &Review<Invitation>) -> Result<Admitted, AdmitError> {
        let invitation = &review.object;
        guarded_keys::keep_our_keys(&Meta::default(), &invitation.metadata, &[INVITED_BY])?;
        let host = self.demand_authority(review).await?;
        if invitation.metadata.annotation(INVITED_BY).is_none() {
            return Ok(Admitted::default());
        }
        approvers::check_signature(review, INVITED_BY)?;
        if !seals::is_signed(&self.seal, invitation) {
            let message = "spec or metadata.name changed after hubgate signed it; give it a name and no generateName, and see that no later webhook changes it";
            return Err(Refusal::new(INVALID, message).into());
        }
        audit::log_operator_action(review, invitation.name(), OperatorAction::Invited, INVITED_BY);
        let conflict = conflict(invitation, &host.namesakes(invitation));
        Ok(conflict.map(|conflict| warning(&conflict.to_string())).unwrap_or_default())
    }

    async fn validate_update(&self, review: &Review<Invitation>, old: &Invitation) -> Result<Admitted, AdmitError> {
        let new = &review.object;
        let guarded = |message| Err(Refusal::new("GuardedField", message).into());
        // A restore writes each object's status, even one that has not changed.
        if review.sub_resource == "status" && new.status != old.status {
            return guarded("status is written by hubgate alone; delete the invitation to end it");
        }
        guarded_keys::keep_our_keys(&old.metadata, &new.metadata, &[])?;
        if !new.spec.has_terms_of(&old.spec) || new.spec.ttl() < old.spec.ttl() {
            return guarded("spec cannot change, apart from a longer ttl; delete the invitation and make a new one");
        }
        if new.spec.ttl() == old.spec.ttl() {
            return Ok(Admitted::default());
        }
        if old.has_ended() || old.expires() <= clock::now() {
            return guarded("spec.ttl comes too late, as the invitation has ended; delete it and make a new one");
        }
        self.demand_authority(review).await?;
        // With no signature to read, the line names the caller.
        audit::log_operator_action(review, new.name(), OperatorAction::Invited, "");
        Ok(Admitted::default())
    }

    /// Demands that the invitation is sound, and that the caller could accept its cluster by hand.
    async fn demand_authority(&self, review: &Review<Invitation>) -> Result<Arc<dyn InvitationHost>, AdmitError> {
        let invitation = &review.object;
        let Some(host) = self.host(invitation.spec.protocol) else {
            let protocol = invitation.spec.protocol.name();
            let message = format!("spec.protocol: {protocol} is not enabled on this hub; add it to --enable");
            return Err(Refusal::new(INVALID, message).into());
        };
        check_form(invitation, &*host)?;
        let rights = host.authors_rights(invitation);
        let answers = try_join_all(rights.iter().map(|right| self.access.allows(&review.user_info, right))).await?;
        if let Some((Action { verb, group, resource, .. }, _)) =
            rights.iter().zip(answers).find(|(_, is_held)| !is_held)
        {
            let message = format!(
                "only someone who could accept this cluster may invite it, and that needs the verb {verb} on {resource} in {group}; ask for ClusterRole hubgate:approver, or for that right"
            );
            return Err(Refusal::new("NotAnApprover", message).into());
        }
        Ok(host)
    }
}

pub(super) fn check_form(invitation: &Invitation, host: &dyn InvitationHost) -> Result<(), Refusal> {
    let message = match invitation.faults().into_iter().chain(host.faults(invitation)).next() {
        Some(fault) if fault.field.is_empty() => format!("metadata.name: {}", fault.problem),
        Some(fault) => fault.to_string(),
        None => return Ok(()),
    };
    Err(Refusal::new(INVALID, message))
}
