//! Which ServiceAccount a granted registration's agent has, and why its credential may be dead.

use super::agent::TO_REGISTER_AGAIN;
use super::{decision, names, registration, renewal};
use crate::kinds::Key;
use crate::kinds::fleet::{Cluster, Registration};
use crate::runtime::clock::Timestamp;

pub(super) fn cluster_key(granted: &Registration) -> Key {
    Key::new(&granted.metadata.namespace, &registration::cluster_of(granted))
}

/// The account that hubgate made for this registration, unless it is known to be lost.
pub(super) fn expected_account(granted: &Registration) -> Option<Key> {
    // A restored registration has a new UID, which no longer gives its account's name.
    if !registration::has_a_live_grant_of_ours(granted) || registration::is_restored(granted) {
        return None;
    }
    let cluster = cluster_key(granted);
    let namespace = names::cluster_namespace(&cluster.namespace, &cluster.name);
    Some(Key::new(&namespace, &names::account(&granted.metadata)))
}

/// Why an agent's credential no longer works.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Loss {
    AccountDeleted,
    /// A token is tied to its account's UID, which a restore of objects changes.
    Restored,
    /// The hub has another token issuer, audience or signing key.
    TokenRejected,
}

/// What a granted registration shows of whether its credential still works.
pub(super) struct Marks {
    pub created: Timestamp,
    is_renewal: bool,
    is_restored: bool,
    has_lost_its_account: bool,
    token_rejected_at: Option<Timestamp>,
}

impl Marks {
    pub(super) fn of(granted: &Registration) -> Self {
        Self {
            created: granted.metadata.created(),
            is_renewal: renewal::is_renewal(granted),
            is_restored: registration::is_restored(granted),
            has_lost_its_account: registration::has_lost_its_account(granted),
            token_rejected_at: registration::token_rejected_at(granted),
        }
    }

    pub(super) fn loss(&self, cluster: Option<&Cluster>) -> Option<Loss> {
        // By the agent's own clock, since a restore that brings the status back looks like a check-in.
        let checked_in = cluster.and_then(|cluster| cluster.status.agent.last_seen.parse::<Timestamp>().ok());
        let has_worked = checked_in.is_some_and(|at| at > self.created);
        // A renewal is how a restored Cluster gets a credential that works.
        let restorable = cluster.filter(|_| !self.is_renewal);
        if !has_worked && decision::was_restored(restorable, self.is_restored) {
            return Some(Loss::Restored);
        }
        if self.has_lost_its_account {
            return Some(Loss::AccountDeleted);
        }
        let rejected_at = self.token_rejected_at?;
        // A token from just before the change was noticed may be of the new kind.
        cluster.and_then(Cluster::last_seen).is_none_or(|seen| seen <= rejected_at).then_some(Loss::TokenRejected)
    }
}

impl Loss {
    pub(super) fn of(granted: &Registration, cluster: Option<&Cluster>) -> Option<Self> {
        Marks::of(granted).loss(cluster)
    }

    pub(super) fn cause(self) -> &'static str {
        match self {
            Self::AccountDeleted => "the agent's ServiceAccount was deleted",
            Self::Restored => "the agent's ServiceAccount came from a backup",
            Self::TokenRejected => "the hub's token issuer, audience or signing key has changed",
        }
    }

    pub(super) fn remedy(self) -> String {
        match self {
            Self::TokenRejected => format!("let the API server accept the former one too; or, {TO_REGISTER_AGAIN}"),
            Self::AccountDeleted | Self::Restored => TO_REGISTER_AGAIN.into(),
        }
    }

    pub(super) fn message(self) -> String {
        format!("{}, so its credential is dead; {}", self.cause(), self.remedy())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::join::record::annotations::{ACCOUNT_LOST, HOLDER, Holder, RESTORED, Record, TOKEN_REJECTED};
    use crate::kinds::Meta;

    #[test]
    fn a_restored_or_rejected_credential_is_dead_until_its_agent_shows_otherwise() {
        let (before, restored_at, after) = ("2026-01-01T09:00:00Z", "2026-01-01T10:00:00Z", "2026-01-01T11:00:00Z");
        for (mark, last_seen, expected) in [
            ("example.com/none", before, None),
            (ACCOUNT_LOST, after, Some(Loss::AccountDeleted)),
            (RESTORED, before, Some(Loss::Restored)),
            (RESTORED, "", Some(Loss::Restored)),
            (RESTORED, after, None),
            (TOKEN_REJECTED, before, Some(Loss::TokenRejected)),
            (TOKEN_REJECTED, "", Some(Loss::TokenRejected)),
            (TOKEN_REJECTED, after, None),
        ] {
            let metadata =
                Meta { creation_timestamp: restored_at.parse().ok(), ..Meta::default() }.annotated(mark, restored_at);
            let mut cluster = Cluster::default();
            cluster.status.agent.last_seen = last_seen.into();
            let granted = Registration { metadata, ..Default::default() };
            assert_eq!(Loss::of(&granted, Some(&cluster)), expected, "{mark} {last_seen}");
        }
    }

    #[test]
    fn a_cluster_that_is_newer_than_its_holder_was_restored() {
        let restored_at: Timestamp = "2026-01-01T10:00:00Z".parse().unwrap();
        for (joined, expected) in [("2026-01-01T09:00:00Z", Some(Loss::Restored)), ("2026-01-01T10:00:00Z", None)] {
            let metadata = Meta { creation_timestamp: Some(restored_at), ..Meta::default() };
            let granted = Registration { metadata: metadata.clone(), ..Default::default() };
            let holder = Holder::adopted(joined.parse().unwrap());
            let cluster = Cluster { metadata: metadata.annotated(HOLDER, &holder.text()), ..Default::default() };
            assert_eq!(Loss::of(&granted, Some(&cluster)), expected, "{joined}");
        }
    }
}
