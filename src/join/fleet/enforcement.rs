//! Since when the webhooks have guarded registrations without a break.
//!
//! Anyone who reaches hubgate's port can have a stamp or a decision sealed, under any name. What keeps those off a
//! stored registration is that the webhooks overwrite or refuse them. So a seal counts only if the webhooks were in force
//! when it was stored, and have been ever since.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Fleet;
use super::registration::{self, Answer, Word};
use crate::hub::cache::{Cache, Caches};
use crate::hub::clock::{self, Timestamp};
use crate::hub::queue::Pass;
use crate::hub::{Edit, Hub, NAME, Scope};
use crate::join::records::{Record, Stamp};
use crate::kinds::Key;
use crate::kinds::admission::{Configuration, Mutating, Validating};
use crate::kinds::fleet::Registration;

/// An [`Enforced`], on each webhook configuration.
const ENFORCED: &str = "hubgate.dev/enforced";
const WEBHOOK: &str = "clusterregistrations.hubgate.dev";
/// Times are noted to the second, and API servers take a moment to act on a configuration.
const TAKES_EFFECT_WITHIN: Duration = Duration::from_secs(2);

/// Lets an upgrade or a new CA change a configuration without a break.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Enforced {
    generation: i64,
    /// `None` if that generation did not enforce.
    since: Option<Timestamp>,
}

impl Record for Enforced {}

fn enforced_since(configuration: &impl Configuration) -> Option<Timestamp> {
    let meta = configuration.meta();
    configuration.webhooks().iter().find(|webhook| webhook.name == WEBHOOK && webhook.fails_closed())?;
    if meta.annotation(ENFORCED).is_none() {
        return Some(meta.created());
    }
    // A generation that nobody saw may have let anything through.
    let is_unbroken = |record: &Enforced| matches!(meta.generation.checked_sub(record.generation), Some(0 | 1));
    let recorded = Enforced::read(meta, ENFORCED).filter(is_unbroken).and_then(|record| record.since);
    recorded.or(configuration.last_changed()).map(|since| since.max(meta.created()))
}

pub(super) struct Webhooks {
    pub mutating: Arc<Cache<Mutating>>,
    pub validating: Arc<Cache<Validating>>,
}

impl Webhooks {
    pub fn key() -> Key {
        Key::global(NAME)
    }

    pub fn new(caches: &mut Caches) -> Self {
        let scope = || Scope::object(&Self::key());
        Self { mutating: caches.watch(scope(), []), validating: caches.watch(scope(), []) }
    }

    /// What was stored from this time on has passed both webhooks.
    fn in_force_from(&self) -> Option<Timestamp> {
        let mutating = enforced_since(&*self.mutating.get(&Self::key())?)?;
        let validating = enforced_since(&*self.validating.get(&Self::key())?)?;
        Some(clock::after(mutating.max(validating), TAKES_EFFECT_WITHIN))
    }

    fn were_in_force_at(&self, time: Timestamp) -> bool {
        self.in_force_from().is_some_and(|from| from <= time)
    }

    /// Just after an install, holds a review back until its seal will count.
    pub async fn taken_effect(&self) {
        let wait = self.in_force_from().map_or(Duration::ZERO, |from| clock::between(clock::now(), from));
        if !wait.is_zero() {
            tokio::time::sleep(wait.min(TAKES_EFFECT_WITHIN) + Duration::from_millis(10)).await;
        }
    }

    pub async fn record(&self, writer: &Hub) -> Pass {
        record(&self.mutating, writer).await?;
        record(&self.validating, writer).await
    }
}

async fn record<K: Configuration>(cache: &Cache<K>, writer: &Hub) -> Pass {
    let Some(configuration) = cache.get(&Webhooks::key()) else { return Ok(None) };
    let meta = configuration.meta();
    let current = Enforced { generation: meta.generation, since: enforced_since(&*configuration) };
    if Enforced::read(meta, ENFORCED) != Some(current) {
        let edit = Edit::if_unchanged(meta).annotation(ENFORCED, Some(&current.text()));
        cache.wrote(writer.edit(&*configuration, &edit).await?);
    }
    Ok(None)
}

impl Fleet {
    /// The stamp, if it proves who sent this stored registration.
    pub(super) fn trusted_stamp(&self, request: &Registration) -> Option<Stamp> {
        registration::proven_stamp(&self.context.seal, request)
            .filter(|_| self.webhooks.were_in_force_at(request.metadata.created()))
    }

    /// An operator's decision. A denial opens nothing, so it outlasts a break.
    pub(super) fn trusted_word(&self, request: &Registration) -> Option<Word> {
        Word::proven(&self.context.seal, request)
            .filter(|word| word.answer == Answer::Deny || self.webhooks.were_in_force_at(word.signature.at))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_unbroken_run_of_enforcing_generations_counts() {
        let (created, recorded, changed) = ("2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z", "2026-03-01T00:00:00Z");
        let record =
            |generation, since: Option<&str>| Some(json!({ "generation": generation, "since": since }).to_string());
        for (case, failure_policy, record, expected) in [
            ("from an earlier release", "Fail", None, Some(created)),
            ("unchanged", "Fail", record(5, Some(recorded)), Some(recorded)),
            ("upgraded", "Fail", record(4, Some(recorded)), Some(recorded)),
            ("changed twice unseen", "Fail", record(3, Some(recorded)), Some(changed)),
            ("switched back on", "Fail", record(4, None), Some(changed)),
            ("restored from a backup", "Fail", record(5, Some("2025-01-01T00:00:00Z")), Some(created)),
            ("an unreadable record", "Fail", Some("{".into()), Some(changed)),
            ("failing open", "Ignore", record(5, Some(recorded)), None),
        ] {
            let metadata = json!({
                "generation": 5,
                "creationTimestamp": created,
                "annotations": record.map(|record| json!({ ENFORCED: record })),
                "managedFields": [{ "time": changed, "fieldsV1": { "f:webhooks": {} } }],
            });
            let stored =
                json!({ "metadata": metadata, "webhooks": [{ "name": WEBHOOK, "failurePolicy": failure_policy }] });
            let configuration: Mutating = serde_json::from_value(stored).unwrap();
            assert_eq!(enforced_since(&configuration), expected.map(|time| time.parse().unwrap()), "{case}");
        }
    }
}
