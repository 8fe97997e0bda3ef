//! The leader's word on a revocation: it has taken the rights away, and has asked the API server whether they are gone.
//!
//! `hubgate revoke` waits for this, so an approver needs no right to review others' access.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::annotations::{self, REVOCATION_CHECK, Record};
use crate::client::access::{Action, User};
use crate::client::{Client, Edit, Error};
use crate::kinds::{Key, Kind, Meta, is_default};
use crate::runtime::clock::Timestamp;
use crate::text::clipped;

const PROBLEM_BYTES: usize = 2048;
/// The pauses before a right is reviewed again, as the API server takes a moment to learn of a changed binding.
const PAUSES: [Duration; 3] = [Duration::from_millis(50), Duration::from_millis(250), Duration::from_secs(1)];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RevocationCheck {
    /// The time of the revocation that was checked.
    revoked_at: Timestamp,
    /// What failed, or which right is left. The leader keeps trying.
    #[serde(default, skip_serializing_if = "is_default")]
    pub problem: Option<String>,
    /// What else the operator should know, a sentence each.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
}

impl Record for RevocationCheck {}

impl RevocationCheck {
    /// The check of the cluster's present revocation, if there is one.
    pub fn of(cluster: &Meta) -> Option<Self> {
        Self::read(cluster, REVOCATION_CHECK).filter(|check| Some(check.revoked_at) == annotations::revoked_at(cluster))
    }

    /// Whether the cluster is revoked, and not yet known to have lost its rights.
    pub fn is_due(cluster: &Meta) -> bool {
        annotations::revoked_at(cluster).is_some() && Self::of(cluster).is_none_or(|check| check.problem.is_some())
    }
}

/// What the steps of one revocation have come to. A step that fails stops no other.
#[derive(Default)]
pub struct Findings {
    problems: Vec<String>,
    pub notes: Vec<String>,
}

impl Findings {
    /// Returns the value of `result`, or adds the problem "cannot `doing`".
    pub fn attempt<T>(&mut self, doing: &str, result: Result<T, impl Into<anyhow::Error>>) -> Option<T> {
        result.map_err(|error| self.add_problem(format!("cannot {doing}: {:#}", error.into()))).ok()
    }

    pub fn add_problem(&mut self, problem: String) {
        self.problems.push(problem);
    }

    pub fn note_ended_invitations(&mut self, ended: anyhow::Result<Vec<Key>>) {
        for invitation in self.attempt("end its invitation", ended).unwrap_or_default() {
            self.notes.push(format!("Its invitation {invitation} has ended."));
        }
    }

    /// Asks the API server, and adds a problem if `agent` still has one of `rights`.
    pub async fn check_rights(&mut self, hub: &Client, agent: &User, rights: &[Action<'_>]) {
        if let Some(Some(right)) = self.attempt("review its access", right_left(hub, agent, rights).await) {
            self.add_problem(format!("{} may still {right}", agent.username));
        }
    }

    /// Writes the findings on the revoked `cluster`. Fails if there is a problem, so that the queue tries again.
    pub async fn record<K: Kind>(self, writer: &Client, cluster: &K) -> anyhow::Result<()> {
        let meta = cluster.meta();
        let problem = (!self.problems.is_empty()).then(|| clipped(&self.problems.join("; "), PROBLEM_BYTES));
        let revoked_at = annotations::revoked_at(meta).unwrap_or_default();
        let check = RevocationCheck { revoked_at, problem, notes: self.notes };
        if RevocationCheck::of(meta).as_ref() != Some(&check) {
            writer.edit(cluster, &Edit::of(meta).annotation(REVOCATION_CHECK, Some(&check.text()))).await?;
        }
        match check.problem {
            Some(problem) => anyhow::bail!("the revocation of {} is not complete: {problem}", cluster.key()),
            None => Ok(()),
        }
    }
}

async fn right_left<'a>(hub: &Client, agent: &User, rights: &'a [Action<'a>]) -> Result<Option<&'a Action<'a>>, Error> {
    let mut pauses = PAUSES.into_iter();
    for right in rights {
        while hub.allows(agent, right).await? {
            let Some(pause) = pauses.next() else { return Ok(Some(right)) };
            tokio::time::sleep(pause).await;
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::join::record::annotations::{REVOKED, REVOKED_BY};

    #[test]
    fn only_a_clean_check_of_this_very_revocation_settles_it() {
        let clean = r#"{"revokedAt":"2026-01-02T03:04:05Z","notes":["n"]}"#;
        let revoked = Meta::default().annotated(REVOKED, "").annotated(REVOKED_BY, r#"{"at":"2026-01-02T03:04:05Z"}"#);
        assert!(!RevocationCheck::is_due(&Meta::default()));
        assert!(RevocationCheck::is_due(&revoked));
        for (stored, is_due) in [
            (clean, false),
            (r#"{"revokedAt":"2026-01-02T03:04:05Z","problem":"p"}"#, true),
            (r#"{"revokedAt":"2025-01-02T03:04:05Z"}"#, true),
            ("{}", true),
        ] {
            assert_eq!(
                RevocationCheck::is_due(&revoked.clone().annotated(REVOCATION_CHECK, stored)),
                is_due,
                "{stored}"
            );
        }
        assert_eq!(RevocationCheck::of(&revoked.annotated(REVOCATION_CHECK, clean)).unwrap().text(), clean);
    }
}
