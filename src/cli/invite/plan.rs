//! What `invite` has to do for one cluster, given what an earlier run left. Pure.

use crate::join::invitation::{Conflict, Invitation, InvitationState};
use crate::join::policy::Fault;
use crate::kinds::Kind;
use crate::runtime::clock::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InviteStep {
    Create,
    /// Delete the invitation that has ended, and create another.
    Renew,
    /// Keep the stored invitation, and raise its ttl if need be.
    Keep,
    /// Do nothing: the cluster was invited before, and has been admitted.
    Skip,
}

pub struct Situation<'a> {
    pub stored: Option<&'a Invitation>,
    pub conflict: Option<Conflict>,
    /// Whether an earlier run for the same CSV has written the stored invitation's file.
    pub has_file: bool,
    pub now: Timestamp,
}

pub fn step(wanted: &Invitation, situation: &Situation) -> Result<InviteStep, Fault> {
    let Situation { stored, conflict, has_file, now } = situation;
    let is_as_wanted = stored.is_some_and(|stored| stored.spec.has_terms_of(&wanted.spec));
    let live = stored.filter(|stored| !stored.has_ended() && *now < stored.expires());
    if live.is_some() && is_as_wanted {
        return Ok(InviteStep::Keep);
    }
    let has_arrived = matches!(conflict, Some(Conflict::Joined | Conflict::Revoked | Conflict::SwitchedOff));
    if stored.is_some() && has_arrived && !wanted.spec.replace {
        return Ok(InviteStep::Skip);
    }
    if let Some(live) = live {
        return Err(Fault::new("", has_other_terms(live)));
    }
    // A second run must not invite a replacement for each replacement that has arrived since.
    let is_spent = stored.is_some_and(|stored| stored.status.state == Some(InvitationState::Spent));
    if is_spent && is_as_wanted && *has_file && wanted.spec.replace {
        return Ok(InviteStep::Skip);
    }
    match conflict {
        Some(conflict @ (Conflict::ClientIdTaken(_) | Conflict::OtherClientId(_))) => {
            Err(Fault::new("clientID", conflict.to_string()))
        }
        Some(conflict @ (Conflict::Joined | Conflict::NameIsClientId(_))) => Err(Fault::new("", conflict.to_string())),
        Some(Conflict::Revoked | Conflict::SwitchedOff) | None => {
            Ok(if stored.is_some() { InviteStep::Renew } else { InviteStep::Create })
        }
    }
}

fn has_other_terms(stored: &Invitation) -> String {
    let delete = format!("kubectl delete joininvitation -n {} {}", stored.metadata.namespace, stored.name());
    format!("it has an invitation with another protocol, clientID, labels or replace; to end that one: {delete}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::join::invitation::InvitationSpec;
    use crate::kinds::protocol::Protocol;
    use crate::runtime::clock::{self, DAY};

    #[test]
    fn a_second_run_keeps_what_works_and_renews_what_has_ended() {
        use InvitationState::*;
        let invitation = |replace| {
            Invitation::new("shops", "store", InvitationSpec { replace, ..InvitationSpec::new(Protocol::Fleet) })
        };
        let now = clock::now();
        // The stored one's state, days of age and replace; the conflict; whether it has a file; the wanted replace.
        for (stored, conflict, has_file, replace, expected) in [
            (None, None, false, false, Ok(InviteStep::Create)),
            (None, Some(Conflict::Revoked), false, true, Ok(InviteStep::Create)),
            (None, Some(Conflict::Joined), false, false, Err("has joined")),
            (None, Some(Conflict::ClientIdTaken("other".into())), false, false, Err("has this clientID")),
            (Some((None, 0, false)), None, false, false, Ok(InviteStep::Keep)),
            (Some((Some(Open), 0, false)), None, false, false, Ok(InviteStep::Keep)),
            (Some((Some(Claimed), 0, false)), Some(Conflict::Joined), true, false, Ok(InviteStep::Keep)),
            (Some((Some(Open), 0, false)), None, false, true, Err("to end that one")),
            (Some((Some(Open), 4, false)), None, true, false, Ok(InviteStep::Renew)),
            (Some((Some(Expired), 0, false)), None, true, false, Ok(InviteStep::Renew)),
            (Some((Some(Expired), 0, false)), Some(Conflict::Joined), true, false, Ok(InviteStep::Skip)),
            (Some((Some(Spent), 0, false)), Some(Conflict::Revoked), true, false, Ok(InviteStep::Skip)),
            (Some((Some(Open), 0, true)), Some(Conflict::Joined), true, false, Ok(InviteStep::Skip)),
            (Some((Some(Spent), 0, false)), Some(Conflict::Joined), false, false, Ok(InviteStep::Skip)),
            (Some((Some(Spent), 0, false)), None, true, false, Ok(InviteStep::Renew)),
            (Some((Some(Spent), 0, false)), None, true, true, Ok(InviteStep::Renew)),
            (Some((Some(Spent), 0, true)), None, true, true, Ok(InviteStep::Skip)),
            (Some((Some(Spent), 0, true)), None, false, true, Ok(InviteStep::Renew)),
        ] {
            let case = format!("{stored:?} {conflict:?} {has_file} {replace}");
            let stored = stored.map(|(state, days, replace)| {
                let mut stored = invitation(replace);
                stored.status.state = state;
                stored.metadata.creation_timestamp = Some(now - DAY * days);
                stored
            });
            match (
                step(&invitation(replace), &Situation { stored: stored.as_ref(), conflict, has_file, now }),
                expected,
            ) {
                (Ok(found), Ok(expected)) => assert_eq!(found, expected, "{case}"),
                (Err(fault), Err(part)) => assert!(fault.problem.contains(part), "{case}: {fault}"),
                (found, _) => panic!("{case}: {found:?}"),
            }
        }
    }
}
