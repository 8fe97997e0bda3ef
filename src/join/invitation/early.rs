//! Does the webhooks' work for an invitation that [came with the install](crate::join::first_install).

use std::sync::Arc;

use super::admission::check_form;
use super::host::Host;
use super::object::Invitation;
use super::seals;
use super::store::Invitations;
use crate::client::{Client, Edit, Error};
use crate::join::audit;
use crate::join::first_install::Arrival;
use crate::join::records::{INVITED_BY, REASON, Record, Signature};
use crate::names::{NAMESPACE, USERNAME};
use crate::runtime::clock;

impl Invitations {
    /// One that has another author than hubgate is a copy, or has met a webhook that was not in force.
    pub(super) fn arrival_of(&self, invitation: &Invitation) -> Arrival {
        let is_unsigned = invitation.metadata.annotation(INVITED_BY).is_none();
        if is_unsigned || invitation.author().is_some_and(|author| author.by == USERNAME) {
            return Arrival::of(&invitation.metadata, &self.guard);
        }
        Arrival::Otherwise
    }

    /// Why it cannot be signed, if it cannot.
    pub(super) async fn objection_to(&self, host: &dyn Host, invitation: &Invitation) -> Result<Option<String>, Error> {
        if let Err(refusal) = check_form(invitation, host) {
            return Ok(Some(refusal.message));
        }
        let namespace = &invitation.metadata.namespace;
        // Whoever rules another namespace could have created it there, and then have given that right up.
        if !invitation.spec.protocol.has_workspaces() && namespace != NAMESPACE {
            return Ok(Some(format!("it is not in namespace {NAMESPACE}")));
        }
        self.creators.one_without(&host.authors_rights(invitation), namespace).await
    }

    /// Signs it in hubgate's own name.
    pub(super) async fn sign(&self, writer: &Client, invitation: &Invitation) -> Result<Arc<Invitation>, Error> {
        if seals::is_signed(&self.seal, invitation) {
            return Ok(invitation.clone().into());
        }
        let note = invitation.metadata.annotation(REASON).unwrap_or("it came with the install");
        let signature = seals::signed(&self.seal, invitation, Signature::new(USERNAME, clock::now(), Some(note)));
        let edit = Edit::if_unchanged(&invitation.metadata).annotation(INVITED_BY, Some(&signature.text()));
        let signed = writer.edit(invitation, &edit).await?;
        audit::log_invitation_with_install(&signed, &signature);
        Ok(self.cache.wrote(signed))
    }
}
