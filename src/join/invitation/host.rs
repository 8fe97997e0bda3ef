//! What a running protocol tells the webhooks and the controller of its invitations.

use futures::future::BoxFuture;

use super::object::Invitation;
use crate::client::access::Action;
use crate::join::membership::Membership;
use crate::join::policy::Fault;
use crate::kinds::protocol::Protocol;
use crate::kinds::rbac::PolicyRule;

/// How far an invitation's agent has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    None,
    Asked,
    /// As `Asked`, but no watch will show the next step, so the controller has to look again.
    Unwatched,
    /// It has used its own credential.
    Joined,
}

pub trait Host: Send + Sync {
    fn protocol(&self) -> Protocol;

    /// Its mistakes beyond those that it would have in any protocol.
    fn faults(&self, invitation: &Invitation) -> Vec<Fault>;

    /// What it would take to accept the cluster by hand.
    fn authors_rights(&self, invitation: &Invitation) -> Vec<Action<'static>>;

    /// The least that its agent needs: in the workspace, or on the whole hub if the protocol has none.
    fn agents_rights(&self, invitation: &Invitation) -> Vec<PolicyRule>;

    /// The clusters that have its name or its clientID.
    fn namesakes(&self, invitation: &Invitation) -> Vec<Membership>;

    /// The keys and values of its Secret.
    fn secret(&self, invitation: &Invitation, token: String) -> anyhow::Result<Vec<(&'static str, String)>>;

    /// The protocol calls `Invitations::notice` when this may have changed.
    fn progress<'a>(&'a self, invitation: &'a Invitation) -> BoxFuture<'a, anyhow::Result<Progress>>;
}
