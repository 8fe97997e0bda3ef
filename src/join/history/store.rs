//! The stored records, and the facts that are still to be written. Every replica has both.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::time::Instant;

use super::clusters::Clusters;
use super::facts::{Fact, StoredCluster, facts_of_key};
use super::merge;
use crate::client::{Error, Scope};
use crate::join::record::annotations::{HOLDER, LIFTED, RETIRED, REVOKED, REVOKED_BY, Signature, revocation_of};
use crate::join::record::audit::Audited;
use crate::join::record::cluster_record::{ClusterName, ClusterRecord, REVOKED_LABEL, RecordSpec};
use crate::kinds::Key;
use crate::kinds::core::Namespace;
use crate::kinds::protocol::Protocol;
use crate::runtime::cache::{Cache, Caches, Change, Index};
use crate::runtime::clock::{self, Timestamp};
use crate::runtime::queue::{Queue, Work};

/// The annotations that a cluster's facts come from.
const TELLING: [&str; 5] = [HOLDER, REVOKED, REVOKED_BY, LIFTED, RETIRED];

const BY_REVOKED_CLIENT_ID: Index<ClusterRecord> = Index {
    name: "clientID",
    value: |record| Some(format!("{}/{}", record.metadata.namespace, record.spec.revocation.as_ref()?.client_id)),
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Job {
    /// Write a record once the burst of joins is over.
    Later(ClusterName),
    /// Write a record that has to do with a revocation.
    Now(ClusterName),
    /// Queue the records that have events to forget.
    Sweep,
}

impl Work for Job {
    fn lane(&self) -> &str {
        match self {
            Self::Later(_) => "later",
            Self::Now(_) | Self::Sweep => "now",
        }
    }
}

/// A name whose revocation is in force.
#[derive(Clone, Debug)]
pub struct Closed {
    pub name: ClusterName,
    pub revocation: Signature,
}

/// When a run of joins and invitations with no pause began, and when its last came.
#[derive(Clone, Copy)]
pub(super) struct Burst {
    pub began: Instant,
    pub last: Instant,
}

/// A burst is over when nothing has come for this long.
pub(super) const LULL: Duration = Duration::from_secs(1);

pub struct History {
    /// The records, without the details of their events. Patch one only in other fields than `events`.
    pub records: Arc<Cache<ClusterRecord>>,
    pub queue: Queue<Job>,
    /// The facts that no cluster's annotations show, and that no record has yet. They wait on every replica, so that
    /// the leader's death loses none.
    pub(super) pending: Mutex<HashMap<ClusterName, Vec<Fact>>>,
    pub(super) burst: Mutex<Option<Burst>>,
    /// Whether the cache is known to have the former leader's last revocations.
    pub(super) is_confirmed: AtomicBool,
    /// How long an event is kept.
    pub(super) ttl: Duration,
    /// How long a restore may take to bring both a cluster and its record.
    pub(super) restore_wait: Duration,
    pub(super) clusters: RwLock<HashMap<Protocol, Arc<dyn Clusters>>>,
    namespaces: Arc<Cache<Namespace>>,
    observe: bool,
}

impl History {
    pub fn new(
        caches: &mut Caches,
        namespaces: &Arc<Cache<Namespace>>,
        ttl: Duration,
        restore_wait: Duration,
        observe: bool,
    ) -> Arc<Self> {
        let history = Arc::new(Self {
            records: caches.watch_some(Scope::all(), [BY_REVOKED_CLIENT_ID], trim),
            queue: Queue::new("history"),
            pending: Mutex::default(),
            burst: Mutex::default(),
            is_confirmed: AtomicBool::new(false),
            ttl,
            restore_wait,
            clusters: RwLock::default(),
            namespaces: namespaces.clone(),
            observe,
        });
        let listener = history.clone();
        history.records.on_change(move |change| listener.record_changed(change));
        let listener = history.clone();
        namespaces.on_change(move |change| {
            if let Some(gone) = change.gone() {
                listener.pending.lock().retain(|name, _| name.record_key().namespace != gone.metadata.name);
            }
        });
        history
    }

    /// Keeps the records of `clusters` from now on.
    pub fn follow<K: Audited>(self: &Arc<Self>, protocol: Protocol, clusters: &Arc<Cache<K>>) {
        self.clusters.write().insert(protocol, clusters.clone());
        let listener = self.clone();
        clusters.on_change(move |change| listener.cluster_changed(change));
    }

    /// Has `facts` written into the record of `name`, unless it has them.
    pub fn notice(&self, name: &ClusterName, facts: Vec<Fact>) {
        if self.keep_pending(name, facts) {
            self.extend_burst();
            self.queue.add(Job::Later(name.clone()));
        }
    }

    /// The revocation of `cluster`: its own mark, or else the one on record for its name.
    pub fn revocation_of(&self, cluster: &impl Audited) -> Option<Signature> {
        let name = ClusterName::of(cluster.protocol(), cluster.meta());
        revocation_of(cluster.meta()).or_else(|| self.revocation_on_record(&name, Some(StoredCluster::of(cluster))))
    }

    /// The revocations in force against a cluster with this name or this clientID. `cluster` is the one that has the
    /// name, if any has.
    pub fn closed(&self, name: &ClusterName, client_id: &str, cluster: Option<&impl Audited>) -> Vec<Closed> {
        let own = match cluster {
            Some(cluster) => self.revocation_of(cluster),
            None => self.revocation_on_record(name, None),
        };
        let mut closed = Vec::from_iter(own.map(|revocation| Closed { name: name.clone(), revocation }));
        for other in self.revoked_with(name, client_id).into_iter().filter(|other| other != name) {
            let cluster = self.clusters_of(other.protocol).and_then(|clusters| clusters.cached(&other.key));
            let revocation = self.revocation_on_record(&other, cluster);
            closed.extend(revocation.map(|revocation| Closed { name: other, revocation }));
        }
        closed
    }

    /// Whether an invitation with this fingerprint was used or revoked under `name`.
    pub fn has_ended_invitation(&self, name: &ClusterName, fingerprint: &str) -> bool {
        let mut record = self.cached(name);
        merge::update(&mut record, &self.pending_of(name), None, clock::now());
        record.ended_invitations.iter().any(|ended| ended == fingerprint)
    }

    /// Waits until the cache has every revocation that a former leader recorded. This leader's own are there at once.
    pub async fn confirm_revocations(&self) -> Result<(), Error> {
        if !self.is_confirmed.load(Ordering::Relaxed) {
            self.records.confirm_labelled(REVOKED_LABEL).await?;
            self.is_confirmed.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    fn revocation_on_record(&self, name: &ClusterName, cluster: Option<StoredCluster>) -> Option<Signature> {
        let mut record = self.cached(name);
        let pending = self.pending_of(name);
        if record.revocation.is_none() && pending.is_empty() {
            return None;
        }
        merge::update(&mut record, &pending, cluster.as_ref(), clock::now());
        record.revocation.map(|revocation| revocation.signature())
    }

    /// The names in the workspace of `near` that were revoked with this clientID.
    fn revoked_with(&self, near: &ClusterName, client_id: &str) -> BTreeSet<ClusterName> {
        if client_id.is_empty() {
            return BTreeSet::new();
        }
        let workspace = &near.key.namespace;
        let recorded = self.records.find(&BY_REVOKED_CLIENT_ID, &format!("{workspace}/{client_id}"));
        let mut names: BTreeSet<_> = recorded.iter().filter_map(|record| record.cluster_name()).collect();
        let has_it = |fact: &Fact| matches!(fact, Fact::Revocation(revocation) if revocation.client_id == client_id);
        for (name, facts) in self.pending.lock().iter() {
            if facts.iter().any(has_it) && name.key.namespace == *workspace {
                names.insert(name.clone());
            }
        }
        names
    }

    pub(super) fn clusters_of(&self, protocol: Protocol) -> Option<Arc<dyn Clusters>> {
        self.clusters.read().get(&protocol).cloned()
    }

    /// Whether there is a namespace for the record of `name`. A deleted workspace takes its records along, and nothing
    /// of its past may reach a later one with its name.
    pub(super) fn has_namespace(&self, name: &ClusterName) -> bool {
        let namespace = self.namespaces.get(&Key::global(&name.record_key().namespace));
        namespace.is_some_and(|namespace| !namespace.metadata.is_deleting())
    }

    /// The cached record of `name`, or an empty one.
    pub(super) fn cached(&self, name: &ClusterName) -> RecordSpec {
        let stored = self.records.get(&name.record_key()).filter(|stored| stored.spec.protocol == name.protocol);
        stored.map_or_else(|| RecordSpec::new(name.protocol), |stored| stored.spec.clone())
    }

    pub(super) fn pending_of(&self, name: &ClusterName) -> Vec<Fact> {
        self.pending.lock().get(name).cloned().unwrap_or_default()
    }

    /// The time before which events are forgotten.
    pub(super) fn oldest_kept(&self) -> Timestamp {
        clock::now().checked_sub(self.ttl).unwrap_or(Timestamp::MIN)
    }

    /// What the record of `name` should hold, given that it is `stored` and that `cluster` has the name.
    pub(super) fn wanted(
        &self,
        name: &ClusterName,
        stored: &RecordSpec,
        cluster: Option<&StoredCluster>,
    ) -> RecordSpec {
        let mut wanted = stored.clone();
        merge::update(&mut wanted, &self.pending_of(name), cluster, clock::now());
        merge::prune(&mut wanted, self.oldest_kept());
        if merge::is_empty(&wanted) {
            // A used invitation stays used for as long as its cluster is there, and a key stays enrolled.
            if cluster.is_none() {
                return RecordSpec::new(name.protocol);
            }
            let has_joined = cluster.is_some_and(|cluster| cluster.holder_event().is_some());
            let cluster_uid = if has_joined { wanted.cluster_uid } else { String::new() };
            return RecordSpec { cluster_uid, ..wanted };
        }
        wanted
    }

    /// Whether the caches show that the record of `name` lacks something, or that `cluster` lacks its revocation.
    pub(super) fn is_behind(&self, name: &ClusterName, cluster: Option<&StoredCluster>) -> bool {
        let stored = self.cached(name);
        let wanted = self.wanted(name, &stored, cluster);
        wanted != stored || cluster.is_some_and(|cluster| merge::missing_mark(&wanted, cluster).is_some())
    }

    /// Adds `facts` to those that wait for `name`, and drops all that its record has. Returns whether any is left.
    pub(super) fn keep_pending(&self, name: &ClusterName, facts: Vec<Fact>) -> bool {
        if self.observe || self.clusters_of(name.protocol).is_none() || !self.has_namespace(name) {
            return false;
        }
        let mut pending = self.pending.lock();
        let mut waiting = pending.remove(name).unwrap_or_default();
        waiting.extend(facts);
        if waiting.is_empty() {
            return false;
        }
        // Each is tried on top of those before it, as a second deletion is new only after the join between the two.
        let oldest = self.oldest_kept();
        let mut record = self.cached(name);
        merge::prune(&mut record, oldest);
        waiting.retain(|fact| {
            let before = record.clone();
            merge::add(&mut record, fact.clone());
            merge::prune(&mut record, oldest);
            record != before
        });
        let is_any_left = !waiting.is_empty();
        if is_any_left {
            pending.insert(name.clone(), waiting);
        }
        is_any_left
    }

    fn extend_burst(&self) {
        let now = Instant::now();
        let mut burst = self.burst.lock();
        let ongoing = burst.filter(|burst| burst.last.elapsed() < LULL);
        *burst = Some(Burst { began: ongoing.map_or(now, |burst| burst.began), last: now });
    }

    fn cluster_changed<K: Audited>(&self, change: &Change<K>) {
        let is_check_in = change.old.zip(change.new).is_some_and(|(old, new)| {
            old.meta().uid == new.meta().uid
                && TELLING.iter().all(|key| old.meta().annotation(key) == new.meta().annotation(key))
        });
        let Some(cluster) = change.both().next().filter(|_| !is_check_in && !self.observe) else { return };
        let name = ClusterName::of(cluster.protocol(), cluster.meta());
        let record = self.records.get(&name.record_key());
        if let Some(old) = change.old.map(StoredCluster::of) {
            let mut facts = old.facts();
            if change.gone().is_some() && (record.is_some() || !facts.is_empty()) {
                // A list can show a successor whose own events are from before now.
                let at = change.new.map_or(clock::now(), |successor| successor.meta().created());
                facts.push(old.deletion(at));
            }
            self.keep_pending(&name, facts);
        }
        let has_revocation = record.is_some_and(|record| record.spec.revocation.is_some())
            || change.both().any(|cluster| revocation_of(cluster.meta()).is_some());
        if has_revocation {
            self.queue.add(Job::Now(name));
        } else if self.is_behind(&name, change.new.map(StoredCluster::of).as_ref()) {
            self.extend_burst();
            self.queue.add(Job::Later(name));
        }
    }

    fn record_changed(&self, change: &Change<ClusterRecord>) {
        let Some(name) = change.both().find_map(ClusterRecord::cluster_name).filter(|_| !self.observe) else { return };
        let key_of_old = change.old.filter(|_| change.gone().is_none()).and_then(|old| old.spec.member.as_deref());
        self.keep_pending(&name, key_of_old.map(facts_of_key).unwrap_or_default());
        if change.new.is_some_and(|new| new.spec.revocation.is_some()) {
            self.queue.add(Job::Now(name));
        } else if change.gone().is_some() {
            self.queue.add(Job::Later(name));
        } else if !change.listed && alters_key(change) {
            self.extend_burst();
            self.queue.add(Job::Later(name));
        }
    }
}

/// A record that comes without a key alters none. Otherwise each first write would make the next wait for a lull.
fn alters_key(change: &Change<ClusterRecord>) -> bool {
    let [old, new] = [change.old, change.new].map(|record| record.and_then(|record| record.spec.member.as_deref()));
    old != new
}

fn trim(record: &mut ClusterRecord) -> bool {
    record.metadata.labels.clear();
    record.metadata.trim(|_| false);
    for event in &mut record.spec.events {
        event.details = None;
    }
    // A clone has no spare capacity, which the allocator would leave in place if asked to shrink it.
    record.spec = record.spec.clone();
    record.cluster_name().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::credentials::context::tests::{context, stored};

    #[tokio::test]
    async fn a_new_record_does_not_prolong_the_burst_that_the_others_wait_for() {
        let (context, mut caches) = context(false);
        let history = History::new(&mut caches, &context.namespaces, Duration::MAX, Duration::ZERO, false);
        history.records.wrote(ClusterRecord { metadata: stored(), spec: RecordSpec::new(Protocol::Fleet) });
        assert_eq!(history.records.size(), 1);
        assert!(history.burst.lock().is_none());
    }
}
