//! The work that Fleet's controller queues.

use super::footprint::Footprint;
use crate::kinds::Key;
use crate::kinds::fleet::Registration;
use crate::runtime::queue::Work;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Job {
    /// All registrations of one clientID in one workspace, so that they are judged one at a time.
    Identity {
        workspace: String,
        client_id: String,
    },
    Revoke(Box<Footprint>),
    /// Whether a Cluster's agent still has its ServiceAccount.
    CheckAccount(Key),
    /// Stand-alone: a Cluster's namespace.
    Cluster(Key),
    /// Stand-alone: a token's objects and its expiry.
    Token(Key),
    Prepare,
    /// The record of since when the webhooks are in force.
    Webhooks,
    ExpireCredentials,
    Sweep,
}

impl Job {
    pub(super) fn identity(workspace: &str, client_id: &str) -> Self {
        Self::Identity { workspace: workspace.into(), client_id: client_id.into() }
    }

    pub(super) fn of(registration: &Registration) -> Self {
        Self::identity(&registration.metadata.namespace, &registration.spec.client_id)
    }
}

impl Work for Job {
    fn lane(&self) -> &str {
        match self {
            Self::Identity { workspace, .. } => workspace,
            // No workspace can have these names.
            Self::Revoke(_) => "(revoke)",
            Self::Cluster(_) | Self::CheckAccount(_) => "(clusters)",
            Self::Token(_) => "(tokens)",
            Self::Prepare | Self::Webhooks | Self::ExpireCredentials | Self::Sweep => "(upkeep)",
        }
    }
}
