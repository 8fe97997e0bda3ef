//! Notices another writer that keeps replacing our token, so that the two do not take turns without end. All pure.

use std::time::Duration;

use super::record::{ROTATE, TokenRecord};
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::kinds::Kind;
use crate::kinds::core::Secret;
use crate::runtime::clock::{self, Timestamp};

/// How many overwrites in a row make a conflict. One or two are an accident: a consumer can itself put the previous
/// token back just after a rotation.
const OVERWRITES_OF_A_CONFLICT: u32 = 3;
/// How long a conflict keeps us from writing a token. Each new one costs the consumer a new list of the cluster, but
/// the other writer may have stopped, and its token will end.
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(30 * 60);

/// The token that we last wrote to a Secret. It is kept in memory, as the other writer may remove our record too.
pub struct Published {
    pub record: TokenRecord,
    /// How many tokens in a row were overwritten before this one.
    pub overwrites: u32,
}

impl Published {
    /// How many tokens in a row have been overwritten by now, or the conflict that forbids another for the time being.
    /// `token` is the one in `stored`.
    pub fn check(&self, stored: &Secret, token: Option<&str>, now: Timestamp) -> Result<u32, Problem> {
        if token.is_some_and(|token| self.record.describes(token)) {
            return Ok(0);
        }
        let overwrites = self.overwrites.saturating_add(1);
        let next_try = clock::after(self.record.issued, TRY_AGAIN_AFTER);
        let is_asked_for = self.record.is_rotation_asked_by(&stored.metadata);
        if overwrites < OVERWRITES_OF_A_CONFLICT || now >= next_try || is_asked_for {
            return Ok(overwrites);
        }
        let message = format!(
            "something keeps replacing the token in Secret {}; stop it, and hubgate writes another at {next_try:.0}, \
             or at once when annotation {ROTATE} gets a new value",
            stored.key()
        );
        Err(Problem::new(Health::Conflict, Reason::Reverted, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::credentials::rotation::record::tests::{HOUR, record};
    use crate::kinds::Meta;

    #[test]
    fn the_third_overwrite_in_a_row_is_a_conflict_until_time_passes_or_an_operator_asks() {
        let record = TokenRecord { rotate: Some("answered".into()), ..record("id", HOUR) };
        let ours = Some("token");
        let theirs = Some("theirs");
        for (case, overwrites, token, rotate, minutes, expected) in [
            ("our token ends the run", 9, ours, "answered", 0, Ok(0)),
            ("the second", 1, theirs, "answered", 0, Ok(2)),
            ("the third", 2, theirs, "answered", 29, Err(Reason::Reverted)),
            ("no token at all", 2, None, "answered", 0, Err(Reason::Reverted)),
            ("later", 2, theirs, "answered", 30, Ok(3)),
            ("asked for", 2, theirs, "new", 0, Ok(3)),
        ] {
            let stored = Secret { metadata: Meta::default().annotated(ROTATE, rotate), ..Secret::default() };
            let now = clock::after(record.issued, Duration::from_secs(60 * minutes));
            let checked = Published { record: record.clone(), overwrites }.check(&stored, token, now);
            assert_eq!(checked.map_err(|problem| problem.reason), expected, "{case}");
        }
    }
}
