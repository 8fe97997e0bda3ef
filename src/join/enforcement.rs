//! Since when the webhooks have guarded one kind without a break.
//!
//! Anyone who reaches hubgate's port can have a stamp or a decision sealed, under any name. What keeps those off a
//! stored object is that the webhooks overwrite or refuse them. So a seal counts only if the webhooks were in force
//! when it was stored, and have been ever since.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::client::{Client, Edit, Scope};
use crate::kinds::admission::{Configuration, Mutating, Validating};
use crate::kinds::{Key, Record};
use crate::names::NAME;
use crate::runtime::cache::{Cache, Caches};
use crate::runtime::clock::{self, Timestamp};
use crate::runtime::queue::Pass;

/// Which webhook is watched.
#[derive(Clone, Copy)]
pub struct Guard {
    pub webhook: &'static str,
    /// The annotation of each webhook configuration that has its [`Enforced`].
    pub record: &'static str,
}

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

fn enforces(guard: Guard, configuration: &impl Configuration) -> bool {
    configuration.webhooks().iter().any(|webhook| webhook.name == guard.webhook && webhook.fails_closed())
}

/// `has_a_past` tells a record that was lost, as to `kubectl replace`, from an install that has never had one.
fn enforced_since(guard: Guard, configuration: &impl Configuration, has_a_past: bool) -> Option<Timestamp> {
    let meta = configuration.meta();
    if !enforces(guard, configuration) {
        return None;
    }
    if meta.annotation(guard.record).is_none() && !has_a_past {
        return Some(meta.created());
    }
    // A generation that nobody saw may have let anything through.
    let is_unbroken = |record: &Enforced| matches!(meta.generation.checked_sub(record.generation), Some(0 | 1));
    let recorded = Enforced::read(meta, guard.record).filter(is_unbroken).and_then(|record| record.since);
    recorded.or(configuration.last_changed()).map(|since| since.max(meta.created()))
}

pub struct Watched<K: Configuration> {
    guard: Guard,
    pub cache: Arc<Cache<K>>,
    /// Whether this replica has seen it with a record, or failing open.
    has_a_past: Arc<AtomicBool>,
}

impl<K: Configuration> Watched<K> {
    fn new(guard: Guard, caches: &mut Caches) -> Self {
        let cache = caches.watch::<K>(Scope::object(&Webhooks::key()), []);
        let has_a_past = Arc::new(AtomicBool::new(false));
        let noted = has_a_past.clone();
        cache.on_change(move |change| {
            let shows_a_past = |seen: &K| seen.meta().annotation(guard.record).is_some() || !enforces(guard, seen);
            noted.fetch_or(change.both().any(shows_a_past), Ordering::Relaxed);
        });
        Self { guard, cache, has_a_past }
    }

    fn since(&self, configuration: &K) -> Option<Timestamp> {
        enforced_since(self.guard, configuration, self.has_a_past.load(Ordering::Relaxed))
    }

    fn in_force_since(&self) -> Option<Timestamp> {
        self.since(&*self.cache.get(&Webhooks::key())?)
    }

    async fn record(&self, writer: &Client) -> Pass {
        let Some(configuration) = self.cache.get(&Webhooks::key()) else { return Ok(None) };
        let meta = configuration.meta();
        let current = Enforced { generation: meta.generation, since: self.since(&configuration) };
        if Enforced::read(meta, self.guard.record) != Some(current) {
            let edit = Edit::if_unchanged(meta).annotation(self.guard.record, Some(&current.text()));
            self.cache.wrote(writer.edit(&*configuration, &edit).await?);
        }
        Ok(None)
    }
}

pub struct Webhooks {
    pub mutating: Watched<Mutating>,
    pub validating: Watched<Validating>,
}

impl Webhooks {
    pub fn key() -> Key {
        Key::global(NAME)
    }

    pub fn new(guard: Guard, caches: &mut Caches) -> Self {
        Self { mutating: Watched::new(guard, caches), validating: Watched::new(guard, caches) }
    }

    pub fn on_change(&self, listener: impl Fn() + Clone + Send + Sync + 'static) {
        let also = listener.clone();
        self.mutating.cache.on_change(move |_| listener());
        self.validating.cache.on_change(move |_| also());
    }

    /// What was stored from this time on has passed both webhooks.
    fn in_force_from(&self) -> Option<Timestamp> {
        let mutating = self.mutating.in_force_since()?;
        let validating = self.validating.in_force_since()?;
        Some(clock::after(mutating.max(validating), TAKES_EFFECT_WITHIN))
    }

    pub fn were_in_force_at(&self, time: Timestamp) -> bool {
        self.in_force_from().is_some_and(|from| from <= time)
    }

    /// Just after an install, holds a review back until its seal will count.
    pub async fn wait_until_in_force(&self) {
        let wait = self.in_force_from().map_or(Duration::ZERO, |from| clock::between(clock::now(), from));
        if !wait.is_zero() {
            tokio::time::sleep(wait.min(TAKES_EFFECT_WITHIN) + Duration::from_millis(10)).await;
        }
    }

    pub async fn record(&self, writer: &Client) -> Pass {
        self.mutating.record(writer).await?;
        self.validating.record(writer).await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const WEBHOOK: &str = "things.hubgate.dev";
    const ENFORCED: &str = "hubgate.dev/things-enforced";
    const GUARD: Guard = Guard { webhook: WEBHOOK, record: ENFORCED };

    #[test]
    fn only_an_unbroken_run_of_enforcing_generations_counts() {
        let created = "2026-01-01T00:00:00Z";
        let recorded = "2026-02-01T00:00:00Z";
        let changed = "2026-03-01T00:00:00Z";
        let record =
            |generation, since: Option<&str>| Some(json!({ "generation": generation, "since": since }).to_string());
        for (case, failure_policy, record, expected) in [
            ("from an earlier release", "Fail", None, Some(created)),
            ("replaced", "Fail", None, Some(changed)),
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
            let has_a_past = case != "from an earlier release";
            assert_eq!(
                enforced_since(GUARD, &configuration, has_a_past),
                expected.map(|time| time.parse().unwrap()),
                "{case}"
            );
        }
    }
}
