//! The account of an invitation. Its name leads back to the invitation, even once that is gone.

use crate::kinds::{Key, Meta, rbac, syntax};

const PREFIX: &str = "invitation.";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Invitee {
    pub invitation: Key,
    /// The invitation's UID, which keeps a later one of the same name from reviving this one's token.
    pub uid: String,
}

impl Invitee {
    pub fn of(invitation: &Meta) -> Self {
        Self { invitation: invitation.key(), uid: invitation.uid.clone() }
    }

    /// The invitee that `username` is named as, if any. Anyone can give an account such a name, so it proves nothing.
    pub fn called(username: &str) -> Option<Self> {
        let account = rbac::account_of(username)?;
        let (name, uid) = account.name.strip_prefix(PREFIX)?.split_once('.')?;
        syntax::is_uid(uid).then(|| Self { invitation: Key::new(&account.namespace, name), uid: uid.into() })
    }

    pub fn account(&self) -> Key {
        Key::new(&self.invitation.namespace, &format!("{PREFIX}{}.{}", self.invitation.name, self.uid))
    }

    pub fn username(&self) -> String {
        rbac::username_of(&self.account())
    }
}

/// The invitation that `username` is the account of, as `namespace/name`, or nothing.
pub fn invitation_of(username: &str) -> String {
    Invitee::called(username).map(|invitee| invitee.invitation.to_string()).unwrap_or_default()
}

/// A caller as tables show it: `token/NAME`, `invitation/NAME` or its username.
pub fn sender_in_short(username: &str, token: Option<&str>) -> String {
    match (token, Invitee::called(username)) {
        (Some(token), _) => format!("token/{token}"),
        (None, Some(invitee)) => format!("invitation/{}", invitee.invitation.name),
        (None, None) => username.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UID: &str = "0b9d41f7-6cb1-4e0a-9d57-3f9a61c07be2";

    #[test]
    fn only_an_invitations_account_leads_back_to_one() {
        let invitee = Invitee { invitation: Key::new("shops", "store-1"), uid: UID.into() };
        assert_eq!(invitee.username(), format!("system:serviceaccount:shops:invitation.store-1.{UID}"));
        assert_eq!(Invitee::called(&invitee.username()), Some(invitee));
        // The first two are the accounts of Fleet tokens with awkward names.
        for account in [format!("invitation.store-{UID}"), format!("invitation.store.a-{UID}"), "invitation.a.b".into()]
        {
            assert_eq!(Invitee::called(&format!("system:serviceaccount:shops:{account}")), None, "{account}");
        }
        assert_eq!(Invitee::called(&format!("invitation.store-1.{UID}")), None);
    }
}
