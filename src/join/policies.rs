//! The stored policies: their cache, their quotas and their status.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::{Mutex, MutexGuard};

use super::policy::{Policy, PolicyStatus, Rulebook};
use super::records::Holder;
use crate::hub::cache::{Cache, Caches, Index, Read};
use crate::hub::clock::{self, Timestamp};
use crate::hub::queue::{Concurrency, Pass, Queue, Work};
use crate::hub::{Edit, Error, Hub, Scope, throttle};
use crate::kinds::core::Condition;
use crate::kinds::{Key, Kind};

/// Folds a burst of joins into one write of the count.
const COUNT_DELAY: Duration = Duration::from_secs(1);

/// Indexes clusters of kind `K` by the policy that they joined under.
pub fn by_policy<K: Kind>() -> Index<K> {
    Index { name: "policy", value: |cluster| Holder::of(cluster.meta())?.policy }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Report(String);

impl Work for Report {
    fn lane(&self) -> &str {
        ""
    }
}

type Counter = Box<dyn Fn(&str) -> usize + Send + Sync>;

pub struct Policies {
    pub cache: Arc<Cache<Policy>>,
    pub queue: Arc<Queue<Report>>,
    hub: Hub,
    counters: RwLock<Vec<Counter>>,
    vacancy_listeners: RwLock<Vec<Box<dyn Fn() + Send + Sync>>>,
    quota: Mutex<()>,
}

impl Policies {
    pub fn new(hub: &Hub, caches: &mut Caches) -> Arc<Self> {
        let (cache, queue) = (caches.watch::<Policy>(Scope::all(), []), Arc::new(Queue::new("policies")));
        let reports = queue.clone();
        cache.on_change(move |change| {
            change.new.into_iter().for_each(|policy| reports.add(Report(policy.name().into())))
        });
        let (counters, vacancy_listeners, quota) = Default::default();
        Arc::new(Self { cache, queue, hub: hub.clone(), counters, vacancy_listeners, quota })
    }

    /// Counts the clusters in `clusters`, which must have the index [`by_policy`], against their policies.
    pub fn count_in<K: Kind>(self: &Arc<Self>, clusters: &Arc<Cache<K>>) {
        let (counted, policies) = (clusters.clone(), self.clone());
        self.counters.write().push(Box::new(move |policy| counted.count(&by_policy(), policy)));
        clusters.on_change(move |change| {
            let policy_of = by_policy::<K>().value;
            let (old, new) = (change.old.and_then(policy_of), change.new.and_then(policy_of));
            if old != new {
                if old.is_some() {
                    policies.vacancy_listeners.read().iter().for_each(|listener| listener());
                }
                old.into_iter().chain(new).for_each(|name| policies.queue.add_after(Report(name), COUNT_DELAY));
            }
        });
    }

    /// Calls `judge_again` when a policy changes or a place under one comes free.
    pub fn on_change(&self, judge_again: impl Fn() + Clone + Send + Sync + 'static) {
        self.vacancy_listeners.write().push(Box::new(judge_again.clone()));
        self.cache.on_change(move |change| {
            if change.alters(|policy| policy.spec.clone()) {
                judge_again();
            }
        });
    }

    pub fn claims(&self, policy: &str) -> usize {
        self.counters.read().iter().map(|count| count(policy)).sum()
    }

    pub async fn read(&self, read: Read) -> Result<Arc<[Arc<Policy>]>, Error> {
        Ok(match read {
            Read::Cached => self.cache.snapshot(),
            Read::Live => self.hub.list_if_served(&Scope::all()).await?.into_iter().flatten().map(Arc::new).collect(),
        })
    }

    pub fn with_rulebook<T>(&self, policies: &[Arc<Policy>], decide: impl FnOnce(&Rulebook) -> T) -> T {
        decide(&Rulebook { policies, claims: &|policy| self.claims(policy) })
    }

    /// Lets one claim through at a time if `policy` has a quota. The caller decides again under the guard,
    /// and keeps it until its claim is in the cache.
    pub async fn take_turn(&self, policy: Option<&str>) -> Option<MutexGuard<'_, ()>> {
        // A policy that the cache has not seen yet may have one too.
        let is_unlimited =
            self.cache.get(&Key::global(policy?)).is_some_and(|policy| policy.spec.max_clusters.is_none());
        if is_unlimited { None } else { Some(throttle::lock_in_turn(&self.quota).await) }
    }

    pub async fn report_status(&self, writer: &Hub) {
        self.cache.all().iter().for_each(|policy| self.queue.add(Report(policy.name().into())));
        self.queue.run(Concurrency::fixed(2, 2), |Report(name)| self.report(writer, name)).await;
    }

    async fn report(&self, writer: &Hub, name: String) -> Pass {
        let Some(policy) = self.cache.get(&Key::global(&name)) else { return Ok(None) };
        let now = clock::now();
        let status = status(&policy, self.claims(&name), now);
        if status != policy.status {
            self.cache.wrote(writer.edit(&*policy, &Edit::if_unchanged(&policy.metadata).status(&status)).await?);
        }
        Ok(policy.spec.expires.filter(|&expires| expires > now).map(|expires| clock::between(now, expires)))
    }
}

fn status(policy: &Policy, clusters: usize, now: Timestamp) -> PolicyStatus {
    let ready = match policy.lapse(now).or_else(|| policy.fullness(|| clusters)) {
        Some(ruling) => Condition::new("Ready", false, ruling.reason.code(), &ruling.message, now),
        None => Condition::new("Ready", true, "InForce", "the policy is in force", now),
    };
    let ready = Condition { observed_generation: policy.metadata.generation, ..ready };
    PolicyStatus { clusters, conditions: ready.set_in(&policy.status.conditions) }
}
