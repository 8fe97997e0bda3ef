//! Invitations for the two decisions.

use super::choices::Choices;
use crate::join::decision::invitee::Invitee;
use crate::join::invitation::{Invited, Terms};
use crate::join::protocol::join_review::IMAGINED_UID;
use crate::kinds::Key;

pub const NAMESPACE: &str = "shops";

fn invitee(namespace: &str, name: &str) -> Invitee {
    Invitee { invitation: Key::new(namespace, name), uid: IMAGINED_UID.into() }
}

/// The caller with the usual invitation, for a holder record that it has left.
pub fn usual_invitee() -> String {
    invitee(NAMESPACE, "store-1").username()
}

pub fn choose(choices: &mut Choices) -> Option<Invited> {
    choices.pick(&[false, false, false, true]).then(|| Invited {
        account: invitee(&choices.text(&[NAMESPACE]), &choices.text(&["store-1"])),
        terms: Terms {
            author: None,
            client_id: choices.text(&["store-1"]),
            labels: [("tier".into(), "invited".into())].into(),
            replace: choices.flag(),
        },
        ended: choices.rarely().then(|| "has expired".into()),
    })
}
