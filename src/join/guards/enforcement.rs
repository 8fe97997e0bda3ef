//! Since when the webhooks have guarded a kind without a break.
//!
//! Anyone who reaches hubgate's port can have a stamp, a decision or an export sealed, under any name. What keeps those
//! off a stored object is that the webhooks overwrite or refuse them. So what a webhook vouches for counts only if it
//! was in force when the object was stored, and has been ever since.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use crate::admission::hook::{Hook, Phase};
use crate::client::{Client, Edit, Error, Scope};
use crate::kinds::admission::{Configuration, Mutating, Validating};
use crate::kinds::{Key, Meta, Record};
use crate::names::NAME;
use crate::runtime::cache::{Cache, Caches, Change};
use crate::runtime::clock::{self, Timestamp};
use crate::runtime::queue::{Concurrency, Pass, Queue, Work};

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

struct Watched {
    hook: Hook,
    /// The annotation of each webhook configuration that has its [`Enforced`].
    record: &'static str,
    /// What this replica last saw of each configuration, by UID. An upgrade that adds a webhook is followed at once by
    /// our patch of its CA, before the annotation has caught up.
    seen: Mutex<HashMap<String, Enforced>>,
}

impl Watched {
    fn new(hook: Hook, record: &'static str) -> Self {
        Self { hook, record, seen: Mutex::default() }
    }

    fn note<K: Configuration>(&self, change: &Change<K>, phase: Phase) {
        if let Some(gone) = change.gone() {
            self.seen.lock().remove(&gone.meta().uid);
        }
        // A list may follow a restore, after which generations are used again.
        if let Some(old) = change.old.filter(|_| change.listed) {
            self.seen.lock().remove(&old.meta().uid);
        }
        if let Some(configuration) = change.new {
            let Meta { uid, generation, .. } = configuration.meta();
            let since = self.enforced_since(configuration, phase);
            self.seen.lock().insert(uid.clone(), Enforced { generation: *generation, since });
        }
    }

    fn enforced_since(&self, configuration: &impl Configuration, phase: Phase) -> Option<Timestamp> {
        if self.hook.gap_in(configuration.webhooks(), phase).is_some() {
            return None;
        }
        let meta = configuration.meta();
        // A generation that nobody saw may have let anything through.
        let is_unbroken = |record: &Enforced| matches!(meta.generation.checked_sub(record.generation), Some(0 | 1));
        let seen = self.seen.lock().get(&meta.uid).copied();
        let known = [Enforced::read(meta, self.record), seen].into_iter().flatten().find(is_unbroken);
        let recorded = known.and_then(|record| record.since);
        recorded.or(configuration.last_changed()).map(|since| since.max(meta.created()))
    }
}

/// The job of bringing the records up to date.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RecordJob;

impl Work for RecordJob {
    fn lane(&self) -> &str {
        ""
    }
}

/// Watches the two webhook configurations for all guards.
pub struct Enforcement {
    mutating: Arc<Cache<Mutating>>,
    validating: Arc<Cache<Validating>>,
    watched: RwLock<Vec<Arc<Watched>>>,
    pub queue: Arc<Queue<RecordJob>>,
}

fn key() -> Key {
    Key::global(NAME)
}

/// Whether `configuration` has all of `hook`, and has had time to take effect.
fn calls(configuration: &impl Configuration, hook: &Hook, phase: Phase) -> bool {
    let changed = configuration.last_changed().unwrap_or(configuration.meta().created());
    hook.gap_in(configuration.webhooks(), phase).is_none() && clock::after(changed, TAKES_EFFECT_WITHIN) <= clock::now()
}

impl Enforcement {
    pub fn new(caches: &mut Caches) -> Arc<Self> {
        let enforcement = Self {
            mutating: caches.watch(Scope::object(&key()), []),
            validating: caches.watch(Scope::object(&key()), []),
            watched: RwLock::default(),
            queue: Queue::new("webhooks").into(),
        };
        let queue = enforcement.queue.clone();
        enforcement.on_change(move || queue.add(RecordJob));
        Arc::new(enforcement)
    }

    /// Keeps a record of `hook` in the annotation `record` from now on.
    pub fn guard(self: &Arc<Self>, hook: Hook, record: &'static str) -> Guard {
        let watched = Arc::new(Watched::new(hook, record));
        let (of_mutating, of_validating) = (watched.clone(), watched.clone());
        self.mutating.on_change(move |change| of_mutating.note(change, Phase::Mutate));
        self.validating.on_change(move |change| of_validating.note(change, Phase::Validate));
        self.watched.write().push(watched.clone());
        Guard { enforcement: self.clone(), watched }
    }

    /// Whether API servers call `hook` now, however long they have done so.
    pub fn is_in_force(&self, hook: &Hook) -> bool {
        hook.phases.iter().all(|&phase| match phase {
            Phase::Mutate => self.mutating.get(&key()).is_some_and(|stored| calls(&*stored, hook, phase)),
            Phase::Validate => self.validating.get(&key()).is_some_and(|stored| calls(&*stored, hook, phase)),
        })
    }

    pub fn on_change(&self, listener: impl Fn() + Clone + Send + Sync + 'static) {
        let also = listener.clone();
        self.mutating.on_change(move |_| listener());
        self.validating.on_change(move |_| also());
    }

    /// Waits until the caches have the configurations of `phases` as the API server does.
    pub async fn confirm(&self, phases: &[Phase]) -> Result<(), Error> {
        let confirm = async |phase: Phase| match phase {
            Phase::Mutate => self.mutating.confirm(&key()).await,
            Phase::Validate => self.validating.confirm(&key()).await,
        };
        futures::future::try_join_all(phases.iter().copied().map(confirm)).await.map(drop)
    }

    /// Runs until leadership ends and the future is dropped.
    pub async fn run(&self, writer: &Client) {
        self.queue.add(RecordJob);
        let pass = async |RecordJob| {
            let of_mutating = self.record(writer, &self.mutating, Phase::Mutate).await;
            self.record(writer, &self.validating, Phase::Validate).await.and(of_mutating)
        };
        self.queue.run(Concurrency { total: 1, per_lane: 1 }, pass).await;
    }

    async fn record<K: Configuration>(&self, writer: &Client, cache: &Cache<K>, phase: Phase) -> Pass {
        let Some(configuration) = cache.get(&key()) else { return Ok(None) };
        let meta = configuration.meta();
        let mut edit = None;
        for watched in self.watched.read().iter().filter(|watched| watched.hook.phases.contains(&phase)) {
            let since = watched.enforced_since(&*configuration, phase);
            let current = Enforced { generation: meta.generation, since };
            if Enforced::read(meta, watched.record) != Some(current) {
                let so_far = edit.unwrap_or_else(|| Edit::if_unchanged(meta));
                edit = Some(so_far.annotation(watched.record, Some(&current.text())));
            }
        }
        if let Some(edit) = edit {
            cache.wrote(writer.edit(&*configuration, &edit).await?);
        }
        Ok(None)
    }
}

/// The webhooks of one kind.
#[derive(Clone)]
pub struct Guard {
    enforcement: Arc<Enforcement>,
    watched: Arc<Watched>,
}

impl Guard {
    /// What was stored from this time on has passed all of them.
    pub fn in_force_from(&self) -> Option<Timestamp> {
        let Enforcement { mutating, validating, .. } = &*self.enforcement;
        let mut latest = Timestamp::MIN;
        for &phase in self.watched.hook.phases {
            let since = match phase {
                Phase::Mutate => self.watched.enforced_since(&*mutating.get(&key())?, phase)?,
                Phase::Validate => self.watched.enforced_since(&*validating.get(&key())?, phase)?,
            };
            latest = latest.max(since);
        }
        Some(clock::after(latest, TAKES_EFFECT_WITHIN))
    }

    pub fn was_in_force_at(&self, time: Timestamp) -> bool {
        self.in_force_from().is_some_and(|from| from <= time)
    }

    /// Just after an install, holds a review back until its seal will count.
    pub async fn wait_until_in_force(&self) {
        let wait = self.in_force_from().map_or(Duration::ZERO, |from| clock::between(clock::now(), from));
        if !wait.is_zero() {
            tokio::time::sleep(wait.min(TAKES_EFFECT_WITHIN) + Duration::from_millis(10)).await;
        }
    }

    /// Waits until its answers rest on the configurations as they are now.
    pub async fn confirm(&self) -> Result<(), Error> {
        self.enforcement.confirm(self.watched.hook.phases).await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kinds::core::Namespace;

    const ENFORCED: &str = "hubgate.dev/things-enforced";

    #[test]
    fn only_an_unbroken_run_of_enforcing_generations_counts() {
        let watched = Watched::new(Hook::new::<Namespace>("true", "true"), ENFORCED);
        let whole = watched.hook.webhook(Phase::Mutate, false, None);
        let narrowed = Hook::new::<Namespace>("false", "true").webhook(Phase::Mutate, false, None);
        let created = "2026-01-01T00:00:00Z";
        let recorded = "2026-02-01T00:00:00Z";
        let changed = "2026-03-01T00:00:00Z";
        let record =
            |generation, since: Option<&str>| Some(json!({ "generation": generation, "since": since }).to_string());
        for (case, webhook, record, expected) in [
            ("no record", &whole, None, Some(changed)),
            ("unchanged", &whole, record(5, Some(recorded)), Some(recorded)),
            ("upgraded", &whole, record(4, Some(recorded)), Some(recorded)),
            ("changed twice unseen", &whole, record(3, Some(recorded)), Some(changed)),
            ("switched back on", &whole, record(4, None), Some(changed)),
            ("restored from a backup", &whole, record(5, Some("2025-01-01T00:00:00Z")), Some(created)),
            ("an unreadable record", &whole, Some("{".into()), Some(changed)),
            ("narrowed", &narrowed, record(5, Some(recorded)), None),
        ] {
            let metadata = json!({
                "generation": 5,
                "creationTimestamp": created,
                "annotations": record.map(|record| json!({ ENFORCED: record })),
                "managedFields": [{ "time": changed, "fieldsV1": { "f:webhooks": {} } }],
            });
            let configuration: Mutating =
                serde_json::from_value(json!({ "metadata": metadata, "webhooks": [webhook] })).unwrap();
            let since = watched.enforced_since(&configuration, Phase::Mutate);
            assert_eq!(since, expected.map(|time| time.parse().unwrap()), "{case}");
        }
    }

    #[test]
    fn generations_that_this_replica_saw_one_by_one_are_no_break() {
        let hook = |condition| Hook::new::<Namespace>(condition, "true");
        let (installed, changed) = ("2026-01-01T00:00:00Z", "2026-03-01T00:00:00Z");
        let version = |generation, condition| -> Mutating {
            let metadata = json!({
                "generation": generation,
                "creationTimestamp": installed,
                "annotations": { ENFORCED: json!({ "generation": 1, "since": installed }).to_string() },
                "managedFields": [{ "time": changed, "fieldsV1": { "f:webhooks": {} } }],
            });
            let webhook = hook(condition).webhook(Phase::Mutate, false, None);
            serde_json::from_value(json!({ "metadata": metadata, "webhooks": [webhook] })).unwrap()
        };
        for (between, expected) in [(Some("true"), installed), (Some("false"), changed), (None, changed)] {
            let watched = Watched::new(hook("true"), ENFORCED);
            let last = version(3, "true");
            for new in [version(1, "true")].iter().chain(&between.map(|condition| version(2, condition))).chain([&last])
            {
                watched.note(&Change { old: None, new: Some(new), listed: false }, Phase::Mutate);
            }
            assert_eq!(watched.enforced_since(&last, Phase::Mutate), expected.parse().ok(), "{between:?}");
        }
    }
}
