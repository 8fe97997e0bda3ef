//! What a policy is told about a request. Each protocol fills it in, so that no policy code knows one from another.

use crate::kinds::protocol::Protocol;

/// A request, as far as `spec.match` looks at it.
pub struct Applicant<'a> {
    pub protocol: Protocol,
    pub username: &'a str,
    pub groups: &'a [String],
    /// What the cluster asks to be known by: the OCM cluster name or the Fleet clientID.
    pub cluster: &'a str,
    /// Where the request came from. `None` in a protocol that has no workspaces.
    pub origin: Option<Origin<'a>>,
    /// The name of the invitation that the caller has, which is also that of its cluster.
    pub invited_as: Option<&'a str>,
    /// Whether the caller was given its identity in order to join.
    /// Any other gets a Grant only from a policy that names it.
    pub is_known_caller: bool,
}

/// What `workspaces`, `tokens` and `preCreated` in `spec.match` look at.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub workspace: &'a str,
    /// The registration token that sent the request.
    pub token: Option<&'a str>,
    /// Whether an operator created the cluster beforehand.
    pub pre_created: bool,
}

/// Whether some agent already has the name that is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupancy {
    Free,
    Silent,
    Alive,
}
