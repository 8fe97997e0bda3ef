//! Which state an invitation is in. Pure, like every decision.

use super::host::Progress;
use super::object::InvitationState;

/// The state that follows `state`. A new invitation has none yet.
pub(super) fn next_state(state: Option<InvitationState>, progress: Progress, is_due: bool) -> InvitationState {
    match (state, progress) {
        // An agent that was admitted just in time may check in after the end.
        (Some(InvitationState::Spent), _) | (_, Progress::Joined) => InvitationState::Spent,
        (Some(InvitationState::Expired), _) => InvitationState::Expired,
        _ if is_due => InvitationState::Expired,
        (Some(InvitationState::Claimed), _) | (_, Progress::Asked | Progress::Unwatched) => InvitationState::Claimed,
        (None | Some(InvitationState::Open), Progress::None) => InvitationState::Open,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_invitation_never_opens_again() {
        use InvitationState::*;
        // After no progress, a request and a join: first in time, and then too late.
        for (state, expected) in [
            (None, [Open, Claimed, Spent, Expired, Expired, Spent]),
            (Some(Open), [Open, Claimed, Spent, Expired, Expired, Spent]),
            (Some(Claimed), [Claimed, Claimed, Spent, Expired, Expired, Spent]),
            (Some(Expired), [Expired, Expired, Spent, Expired, Expired, Spent]),
            (Some(Spent), [Spent; 6]),
        ] {
            let steps = [Progress::None, Progress::Asked, Progress::Joined];
            let found = [false, true].map(|is_due| steps.map(|progress| next_state(state, progress, is_due)));
            assert_eq!(found.concat(), expected, "{state:?}");
        }
    }
}
