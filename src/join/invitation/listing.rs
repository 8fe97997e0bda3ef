//! Invitations in `kubectl get credentials` and in the metrics.

use std::time::Duration;

use super::object::{Invitation, InvitationState};
use super::store::Invitations;
use crate::credentials::listing::{Credential, CredentialSpec, CredentialStatus, Health};
use crate::join::view::tally::Tally;
use crate::kinds::Kind;
use crate::kinds::protocol::Protocol;
use crate::runtime::clock::{self, DAY, Timestamp};
use crate::runtime::metrics;

/// The longest that an invitation counts as expiring. It outlasts a weekend.
const LONGEST_NOTICE: Duration = DAY.saturating_mul(3);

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

    /// Counts the invitations of `protocol` that are about to expire.
    pub fn expiring(&self, protocol: Protocol, now: Timestamp) -> Tally {
        let mut stored = self.cache.all();
        stored.retain(|invitation| invitation.spec.protocol == protocol);
        stored.iter().map(|invitation| (workspace_of(invitation), is_expiring(invitation, now))).collect()
    }
}

/// The invitation's workspace. It is empty for OCM, whose invitations may be in any namespace.
fn workspace_of(invitation: &Invitation) -> &str {
    if invitation.spec.protocol.has_workspaces() { invitation.metadata.namespace.as_str() } else { "" }
}

/// Whether an invitation is still in use and near its end. The notice shrinks with the ttl, so that a short invitation
/// is not near its end from the start.
fn is_expiring(invitation: &Invitation, now: Timestamp) -> bool {
    let notice = LONGEST_NOTICE.min(invitation.spec.ttl() / 4);
    matches!(invitation.status.state, Some(InvitationState::Open | InvitationState::Claimed))
        && clock::between(now, invitation.expires()) <= notice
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
    // One that was ended early has a message, and did not last until the end of its ttl.
    let was_ended_early = health == Health::Expired && status.message.is_some();
    let status = CredentialStatus {
        health,
        message: status.message.clone().unwrap_or(message.into()),
        issued: metadata.creation_timestamp,
        expires: (!was_ended_early).then(|| invitation.expires()),
        next_rotation: None,
    };
    Some(Credential::new(&format!("invitation.{}.{}", metadata.namespace, metadata.name), metadata, spec, status))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::join::invitation::InvitationSpec;

    #[test]
    fn an_invitation_is_expiring_in_its_last_quarter_and_for_three_days_at_most() {
        use InvitationState::*;
        for (ttl, age, state, expected) in [
            ("1h", "0s", Some(Open), false),
            ("1h", "44m", Some(Open), false),
            ("1h", "45m", Some(Open), true),
            ("30d", "26d", Some(Open), false),
            ("30d", "27d", Some(Open), true),
            ("30d", "29d", Some(Claimed), true),
            ("30d", "29d", Some(Spent), false),
            ("30d", "29d", Some(Expired), false),
            ("30d", "29d", None, false),
        ] {
            let spec = InvitationSpec { ttl: Some(ttl.parse().unwrap()), ..InvitationSpec::new(Protocol::Fleet) };
            let mut invitation = Invitation::new("shops", "till", spec);
            invitation.status.state = state;
            let now = clock::after(invitation.metadata.created(), clock::parse_duration(age).unwrap());
            assert_eq!(is_expiring(&invitation, now), expected, "{ttl} {age} {state:?}");
        }
    }

    #[test]
    fn an_invitation_that_was_ended_early_shows_no_time_of_expiry() {
        use InvitationState::*;
        for (state, message, has_time) in [(Open, None, true), (Expired, None, true), (Expired, Some("revoked"), false)]
        {
            let mut invitation = Invitation::new("shops", "till", InvitationSpec::new(Protocol::Fleet));
            invitation.status.state = Some(state);
            invitation.status.message = message.map(Into::into);
            assert_eq!(credential(&invitation).unwrap().status.expires.is_some(), has_time, "{state} {message:?}");
        }
    }
}
