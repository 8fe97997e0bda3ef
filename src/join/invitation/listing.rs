//! Invitations in `kubectl get credentials` and in the metrics.

use super::object::{Invitation, InvitationState};
use super::store::Invitations;
use crate::credentials::listing::{Credential, CredentialSpec, CredentialStatus, Health};
use crate::kinds::Kind;
use crate::kinds::protocol::Protocol;
use crate::runtime::metrics;

impl Invitations {
    /// The invitations as credentials. A spent one is left out, as its cluster's own credential has replaced it.
    pub fn credentials(&self) -> Vec<Credential> {
        self.cache.all().iter().filter_map(|invitation| credential(invitation)).collect()
    }

    pub fn measure(&self, protocol: Protocol) {
        let mut stored = self.cache.all();
        stored.retain(|invitation| invitation.spec.protocol == protocol);
        for state in InvitationState::ALL {
            let count = stored.iter().filter(|invitation| invitation.status.state == Some(state)).count();
            let gauge = metrics::INVITATIONS.with_label_values(&[protocol.name(), &state.to_string()]);
            gauge.set(count.try_into().unwrap_or(i64::MAX));
        }
    }
}

fn credential(invitation: &Invitation) -> Option<Credential> {
    let Invitation { metadata, status, .. } = invitation;
    let (health, message) = match status.state {
        None => (Health::Pending, "it has no Secret yet"),
        Some(InvitationState::Open) => (Health::Healthy, ""),
        Some(InvitationState::Claimed) => (Health::Pending, "its agent has asked, and has not joined yet"),
        Some(InvitationState::Expired) => (Health::Expired, ""),
        Some(InvitationState::Spent) => return None,
    };
    let spec = CredentialSpec {
        kind: "Invitation",
        cluster: invitation.name().into(),
        holder: status.invited_by.clone().unwrap_or_default(),
    };
    let status = CredentialStatus {
        health,
        message: status.message.clone().unwrap_or(message.into()),
        issued: metadata.creation_timestamp,
        expires: Some(invitation.expires()),
        next_rotation: None,
    };
    Some(Credential::new(&format!("invitation.{}.{}", metadata.namespace, metadata.name), metadata, spec, status))
}
