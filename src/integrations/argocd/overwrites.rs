//! Notices another writer that keeps replacing our token, so that the two do not take turns without end. All pure.

use std::time::Duration;

use super::secret::{self, ROTATE, TokenRecord};
use crate::credentials::courier::REVERTED;
use crate::credentials::ledger::Problem;
use crate::credentials::listing::Health;
use crate::hash::fingerprint;
use crate::kinds::Kind;
use crate::kinds::core::Secret;
use crate::runtime::clock::{self, Timestamp};

/// One or two are an accident: Argo CD itself can put the previous token back just after a rotation.
const OVERWRITES_OF_A_CONFLICT: u32 = 3;
/// Each new token makes Argo CD list the cluster again. But the other writer may have stopped, and its token will end.
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(30 * 60);

/// The token that we last wrote to a Secret. It is kept in memory, as the other writer may remove our record too.
pub struct Published {
    pub record: TokenRecord,
    /// How many tokens in a row were overwritten before this one.
    pub overwrites: u32,
}

impl Published {
    /// How many tokens in a row have been overwritten by now, or the conflict that forbids another for the time being.
    pub fn check(&self, stored: &Secret, now: Timestamp) -> Result<u32, Problem> {
        if secret::bearer_token(stored).is_some_and(|token| fingerprint(token) == self.record.fingerprint) {
            return Ok(0);
        }
        let overwrites = self.overwrites.saturating_add(1);
        let next_try = clock::after(self.record.issued, TRY_AGAIN_AFTER);
        let is_asked_for =
            stored.metadata.annotation(ROTATE).is_some_and(|asked| Some(asked) != self.record.rotate.as_deref());
        if overwrites < OVERWRITES_OF_A_CONFLICT || now >= next_try || is_asked_for {
            return Ok(overwrites);
        }
        let message = format!(
            "something keeps replacing the token in Secret {}; stop it, and hubgate writes another at {next_try:.0}, \
             or at once when annotation {ROTATE} gets a new value",
            stored.key()
        );
        Err(Problem::new(Health::Conflict, REVERTED, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::integrations::argocd::source::Route;
    use crate::kinds::Meta;
    use crate::kinds::core::OPAQUE;

    #[test]
    fn the_third_overwrite_in_a_row_is_a_conflict_until_time_passes_or_an_operator_asks() {
        let record = TokenRecord {
            id: "id".into(),
            fingerprint: fingerprint("ours"),
            issued: Timestamp::UNIX_EPOCH,
            expires: Timestamp::MAX,
            server: "s".into(),
            route: Route::Rancher { id: "c".into() },
            rights: Default::default(),
            retired: Vec::new(),
            rotate: Some("answered".into()),
        };
        let ours = r#"{"bearerToken":"ours"}"#;
        let theirs = r#"{"bearerToken":"theirs"}"#;
        for (case, overwrites, config, rotate, minutes, expected) in [
            ("our token ends the run", 9, ours, "answered", 0, Ok(0)),
            ("the second", 1, theirs, "answered", 0, Ok(2)),
            ("the third", 2, theirs, "answered", 29, Err(REVERTED)),
            ("no token at all", 2, "{", "answered", 0, Err(REVERTED)),
            ("later", 2, theirs, "answered", 30, Ok(3)),
            ("asked for", 2, theirs, "new", 0, Ok(3)),
        ] {
            let stored = Secret::new(Meta::default().annotated(ROTATE, rotate), OPAQUE, [("config", config)]);
            let now = clock::after(record.issued, Duration::from_secs(60 * minutes));
            let checked = Published { record: record.clone(), overwrites }.check(&stored, now);
            assert_eq!(checked.map_err(|problem| problem.reason), expected.map_err(String::from), "{case}");
        }
    }
}
