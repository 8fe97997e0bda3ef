//! Watch-fed, indexed copies of one kind's objects.

mod freshness;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use super::metrics;
use super::rounds::Rounds;
use crate::client::{Client, Error, Scope};
use crate::kinds::{Key, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Loading,
    Synced,
    /// The server does not have this kind: its CRD is not installed.
    Absent,
}

/// Whether to trust caches or to ask the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    Cached,
    Live,
}

pub struct Index<K> {
    pub name: &'static str,
    pub value: fn(&K) -> Option<String>,
}

pub struct Change<'a, K> {
    pub old: Option<&'a K>,
    pub new: Option<&'a K>,
    /// Found by a list, so it may have happened long ago.
    pub listed: bool,
}

impl<K: Kind> Change<'_, K> {
    pub fn both(&self) -> impl Iterator<Item = &K> {
        self.old.into_iter().chain(self.new)
    }

    /// The object that was deleted, whether or not another has its name now.
    pub fn gone(&self) -> Option<&K> {
        self.old.filter(|old| self.new.is_none_or(|new| new.meta().uid != old.meta().uid))
    }

    /// The object that was created a moment ago.
    pub fn created(&self) -> Option<&K> {
        self.new.filter(|_| self.old.is_none() && !self.listed)
    }

    pub fn alters<T: PartialEq>(&self, part: impl Fn(&K) -> T) -> bool {
        self.old.map(&part) != self.new.map(&part)
    }
}

/// Cuts an object down to what is worth keeping, and says whether to keep it at all.
type Retain<K> = fn(&mut K) -> bool;
type Listener<K> = Box<dyn Fn(&Change<K>) + Send + Sync>;
type TouchListener = Box<dyn Fn(Option<&Key>) + Send + Sync>;
type IndexEntries = BTreeSet<(Box<str>, Arc<Key>)>;

struct Store<K: Kind> {
    objects: BTreeMap<Arc<Key>, Arc<K>>,
    indexes: Vec<(Index<K>, IndexEntries)>,
    /// The newest revision that the watch has delivered.
    watched: u64,
    /// During a list: what we have written since it began, which it may not show.
    written: Option<HashSet<Key>>,
    snapshot: OnceLock<Arc<[Arc<K>]>>,
}

impl<K: Kind> Store<K> {
    fn put(&mut self, key: Key, new: Option<Arc<K>>) -> Option<Arc<K>> {
        self.snapshot.take();
        let (key, old) =
            self.objects.remove_entry(&key).map_or_else(|| (key.into(), None), |(key, old)| (key, Some(old)));
        for (index, entries) in &mut self.indexes {
            let entry = |object: &Option<Arc<K>>| Some(((index.value)(object.as_ref()?)?.into(), key.clone()));
            if let Some(entry) = entry(&old) {
                entries.remove(&entry);
            }
            entries.extend(entry(&new));
        }
        metrics::CACHED
            .with_label_values(&[K::RESOURCE.plural])
            .add(i64::from(new.is_some()) - i64::from(old.is_some()));
        self.objects.extend(new.map(|new| (key, new)));
        old
    }

    fn holds_as_new(&self, key: &Key, revision: u64) -> bool {
        self.objects.get(key).is_some_and(|held| held.meta().revision() >= revision)
    }

    fn keys<'a>(&'a self, index: &Index<K>, value: &'a str) -> impl Iterator<Item = &'a Arc<Key>> {
        let entries = self.indexes.iter().find(|(known, _)| known.name == index.name).map(|(_, entries)| entries);
        debug_assert!(entries.is_some(), "index {} is not registered", index.name);
        let from = entries.into_iter().flat_map(move |entries| entries.range((value.into(), Arc::default())..));
        from.take_while(move |(found, _)| **found == *value).map(|(_, key)| key)
    }
}

impl<K: Kind> Drop for Store<K> {
    fn drop(&mut self) {
        metrics::CACHED.with_label_values(&[K::RESOURCE.plural]).sub(self.objects.len() as i64);
    }
}

pub struct Cache<K: Kind> {
    store: RwLock<Store<K>>,
    listeners: RwLock<Vec<Listener<K>>>,
    touch_listeners: RwLock<Vec<TouchListener>>,
    retain: Retain<K>,
    state: watch::Sender<State>,
    /// Asks the watch to look for an absent kind at once.
    pub(super) wanted: Notify,
    /// Tells the watch that it owes events, and should list again.
    pub(super) behind: Notify,
    /// Changes whenever the watch moves on.
    progress: watch::Sender<()>,
    last_heard: Arc<Mutex<Instant>>,
    rounds: Rounds,
    hub: Client,
}

impl<K: Kind> Cache<K> {
    pub fn on_change(&self, listener: impl Fn(&Change<K>) + Send + Sync + 'static) {
        self.listeners.write().push(Box::new(listener));
    }

    /// Hears of every write, even to an object that is not kept. `None` says that any may have been missed.
    pub fn on_touch(&self, listener: impl Fn(Option<&Key>) + Send + Sync + 'static) {
        self.touch_listeners.write().push(Box::new(listener));
    }

    fn touched(&self, key: Option<&Key>) {
        self.touch_listeners.read().iter().for_each(|listener| listener(key));
    }

    pub fn state(&self) -> State {
        *self.state.borrow()
    }

    /// Waits for the first list. A kind that was absent is looked for once more: its CRD may be seconds old.
    pub async fn settled(&self) {
        let mut state = self.state.subscribe();
        let current = *state.borrow_and_update();
        if current == State::Absent {
            self.wanted.notify_one();
        }
        if current != State::Synced {
            // The sender lives as long as `self`.
            let _ = state.changed().await;
        }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<K>> {
        self.store.read().objects.get(key).cloned()
    }

    /// An object that was too large to cache whole is read live either way.
    pub async fn read(&self, key: &Key, read: Read) -> Result<Option<Arc<K>>, Error> {
        let cached = self.get(key);
        if read == Read::Cached && cached.as_ref().is_none_or(|cached| !cached.meta().is_clipped) {
            return Ok(cached);
        }
        Ok(Box::pin(self.hub.get(key)).await?.map(Arc::new))
    }

    pub fn size(&self) -> usize {
        self.store.read().objects.len()
    }

    /// In order of namespace and name.
    pub fn all(&self) -> Vec<Arc<K>> {
        self.store.read().objects.values().cloned().collect()
    }

    /// The same, shared until the next change: for a few objects that every request needs.
    pub fn snapshot(&self) -> Arc<[Arc<K>]> {
        let store = self.store.read();
        store.snapshot.get_or_init(|| store.objects.values().cloned().collect()).clone()
    }

    pub fn find(&self, index: &Index<K>, value: &str) -> Vec<Arc<K>> {
        let store = self.store.read();
        store.keys(index, value).filter_map(|key| store.objects.get(key).cloned()).collect()
    }

    pub fn count(&self, index: &Index<K>, value: &str) -> usize {
        self.store.read().keys(index, value).count()
    }

    /// Takes in the result of our own write, so that the next decision sees it before the watch does.
    pub fn wrote(&self, mut object: K) -> Arc<K> {
        let is_kept = (self.retain)(&mut object);
        let (key, revision, object) = (object.key(), object.meta().revision(), Arc::new(object));
        let mut store = self.store.write();
        // Once the watch is past this revision, it may also have delivered the object's deletion.
        if is_kept && revision > store.watched && !store.holds_as_new(&key, revision) {
            if let Some(written) = &mut store.written {
                written.insert(key.clone());
            }
            let old = store.put(key, Some(object.clone()));
            drop(store);
            self.tell(old, Some(&object), false);
        }
        object
    }

    /// The same, but also in place of the watch's copy of this very version. For some seconds after a CRD has gained a
    /// field, an older watch delivers objects without it.
    pub fn wrote_whole(&self, object: K) {
        let (key, revision, object) = (object.key(), object.meta().revision(), self.wrote(object));
        let mut store = self.store.write();
        if store.objects.get(&key).is_some_and(|held| held.meta().revision() == revision && !Arc::ptr_eq(held, &object))
        {
            let old = store.put(key, Some(object.clone()));
            drop(store);
            self.tell(old, Some(&object), false);
        }
    }

    pub(super) fn applied(&self, object: K) {
        let (key, revision) = (object.key(), object.meta().revision());
        self.delivered(&key, revision, self.kept(object));
    }

    fn kept(&self, mut object: K) -> Option<Arc<K>> {
        (self.retain)(&mut object).then(|| object.into())
    }

    pub(super) fn deleted(&self, key: &Key, revision: u64) {
        self.delivered(key, revision, None);
    }

    fn delivered(&self, key: &Key, revision: u64, new: Option<Arc<K>>) {
        let mut store = self.store.write();
        store.watched = revision;
        let is_news = !store.holds_as_new(key, revision.saturating_add(new.is_none().into()));
        let old = is_news.then(|| store.put(key.clone(), new.clone()));
        drop(store);
        if let Some(old) = old.filter(|old| old.is_some() || new.is_some()) {
            self.tell(old, new.as_deref(), false);
        }
        self.touched(Some(key));
    }

    /// The API server has answered.
    pub(super) fn heard(&self) {
        *self.last_heard.lock() = Instant::now();
    }

    /// The watch has delivered all that there is up to `revision`.
    pub(super) fn passed(&self, revision: u64) {
        self.store.write().watched = revision;
        self.progress.send_replace(());
    }

    pub(super) fn begin_list(&self) {
        self.store.write().written = Some(HashSet::new());
    }

    /// What a list in progress should keep for `key`: an unchanged or unreadable object stays as it is held.
    pub(super) fn listed(&self, key: &Key, object: Option<K>) -> Option<Arc<K>> {
        let is_current =
            |held: &Arc<K>| object.as_ref().is_none_or(|new| new.meta().revision() == held.meta().revision());
        self.get(key).filter(is_current).or_else(|| self.kept(object?))
    }

    pub(super) fn relisted(&self, mut objects: Vec<Arc<K>>, state: State, revision: u64) {
        let mut store = self.store.write();
        let mut newer = store.written.take().unwrap_or_default();
        newer.retain(|key| store.holds_as_new(key, revision.saturating_add(1)));
        objects.retain(|object| !newer.contains(&object.key()));
        let kept: HashSet<Key> = objects.iter().map(|object| object.key()).chain(newer).collect();
        let missing: Vec<Key> =
            store.objects.keys().filter(|key| !kept.contains(&***key)).map(|key| Key::clone(key)).collect();
        let mut changes: Vec<_> = missing.into_iter().map(|key| (store.put(key, None), None)).collect();
        store.watched = revision;
        for object in objects {
            let key = object.key();
            if !store.objects.get(&key).is_some_and(|held| Arc::ptr_eq(held, &object)) {
                changes.push((store.put(key, Some(object.clone())), Some(object)));
            }
        }
        drop(store);
        self.heard();
        self.progress.send_replace(());
        if self.state.send_replace(state) != state {
            tracing::info!(resource = K::RESOURCE.plural, group = K::RESOURCE.group(), ?state, "cache");
        }
        for (old, new) in changes {
            self.tell(old, new.as_deref(), true);
        }
        if state == State::Synced {
            self.touched(None);
        }
    }

    fn tell(&self, old: Option<Arc<K>>, new: Option<&K>, listed: bool) {
        let change = Change { old: old.as_deref(), new, listed };
        self.listeners.read().iter().for_each(|listener| listener(&change));
    }
}

struct Status {
    resource: &'static str,
    state: watch::Receiver<State>,
    last_heard: Arc<Mutex<Instant>>,
}

/// Makes caches. They stay empty until [`Caches::start`], so that no listener misses the first list.
pub struct Caches {
    hub: Client,
    feeds: Vec<BoxFuture<'static, ()>>,
    states: Vec<Status>,
}

/// The running watches of some caches, which end when this is dropped.
pub struct Watches {
    _feeds: JoinSet<()>,
    states: Vec<Status>,
}

impl Caches {
    pub fn new(hub: &Client) -> Self {
        Self { hub: hub.clone(), feeds: Vec::new(), states: Vec::new() }
    }

    pub fn watch<K: Kind>(&mut self, scope: Scope, indexes: impl IntoIterator<Item = Index<K>>) -> Arc<Cache<K>> {
        self.watch_some(scope, indexes, |_| true)
    }

    /// Keeps only what `retain` leaves. An object that was cut down is fit for a patch, and never for a replace.
    pub fn watch_some<K: Kind>(
        &mut self,
        scope: Scope,
        indexes: impl IntoIterator<Item = Index<K>>,
        retain: Retain<K>,
    ) -> Arc<Cache<K>> {
        let indexes = indexes.into_iter().map(|index| (index, BTreeSet::new())).collect();
        let cache = Arc::new(Cache {
            store: RwLock::new(Store {
                objects: BTreeMap::new(),
                indexes,
                watched: 0,
                written: None,
                snapshot: OnceLock::new(),
            }),
            listeners: RwLock::default(),
            touch_listeners: RwLock::default(),
            retain,
            state: watch::Sender::new(State::Loading),
            wanted: Notify::new(),
            behind: Notify::new(),
            progress: watch::Sender::new(()),
            last_heard: Mutex::new(Instant::now()).into(),
            rounds: Rounds::default(),
            hub: self.hub.clone(),
        });
        self.states.push(Status {
            resource: K::RESOURCE.plural,
            state: cache.state.subscribe(),
            last_heard: cache.last_heard.clone(),
        });
        self.feeds.push(Box::pin(super::watch::feed(cache.clone(), self.hub.clone(), scope)));
        cache
    }

    pub fn start(self) -> Watches {
        Watches { _feeds: self.feeds.into_iter().collect(), states: self.states }
    }
}

impl Watches {
    /// The resources whose first list is still to come.
    pub fn loading(&self) -> Vec<&'static str> {
        let loading = self.states.iter().filter(|status| *status.state.borrow() == State::Loading);
        loading.map(|status| status.resource).collect()
    }

    /// How long the quietest watch has heard nothing. The API server speaks at least every 30 seconds.
    pub fn silence(&self) -> Duration {
        self.states.iter().map(|status| status.last_heard.lock().elapsed()).max().unwrap_or_default()
    }

    pub async fn loaded(&self) {
        for Status { state, .. } in &self.states {
            let _ = state.clone().wait_for(|&state| state != State::Loading).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::Meta;
    use crate::kinds::core::Namespace;

    const TEAM: Index<Namespace> =
        Index { name: "team", value: |object| object.metadata.label("team").map(Into::into) };

    /// A cache that only the test feeds: its watch is never started.
    fn cache() -> Arc<Cache<Namespace>> {
        let hub = Client::new(kube::Config::new("http://127.0.0.1:1".parse().unwrap())).unwrap();
        Caches::new(&hub).watch(Scope::all(), [TEAM])
    }

    fn object(name: &str, team: &str, revision: u64) -> Namespace {
        Namespace {
            metadata: Meta { resource_version: revision.to_string(), ..Meta::named("", name) }.labelled("team", team),
        }
    }

    #[tokio::test]
    async fn an_index_follows_changes_and_matches_whole_values() {
        let cache = cache();
        cache.applied(object("a", "red", 1));
        assert_eq!(cache.snapshot().len(), 1);
        cache.applied(object("b", "red", 2));
        assert_eq!(cache.snapshot().len(), 2);
        cache.applied(object("b", "redder", 3));
        assert_eq!((cache.count(&TEAM, "red"), cache.count(&TEAM, "redder")), (1, 1));
        cache.deleted(&Key::global("a"), 4);
        assert!(cache.find(&TEAM, "red").is_empty());
    }

    #[tokio::test]
    async fn our_write_is_not_undone_by_an_older_event_and_revives_nothing() {
        let cache = cache();
        cache.wrote(object("a", "new", 5));
        cache.applied(object("a", "old", 4));
        assert_eq!(cache.count(&TEAM, "new"), 1);
        cache.deleted(&Key::global("a"), 7);
        cache.wrote(object("a", "new", 6));
        assert!(cache.all().is_empty());
    }

    #[tokio::test]
    async fn a_list_keeps_what_we_wrote_after_its_revision_and_nothing_else() {
        let cache = cache();
        cache.applied(object("from-before-a-restore", "red", 3));
        cache.wrote(object("written-before-a-restore", "red", 99));
        cache.begin_list();
        cache.wrote(object("deleted", "red", 4));
        cache.wrote(object("created", "new", 6));
        cache.wrote(object("changed", "new", 7));
        cache.relisted(vec![object("changed", "old", 2).into()], State::Synced, 5);
        assert_eq!((cache.size(), cache.count(&TEAM, "new")), (2, 2));
    }

    #[tokio::test]
    async fn a_list_reports_missed_deletions_and_keeps_what_is_unreadable() {
        let cache = cache();
        cache.applied(object("deleted", "red", 1));
        cache.applied(object("unreadable", "red", 2));
        let gone = Arc::new(Mutex::new(Vec::new()));
        let seen = gone.clone();
        cache.on_change(move |change| seen.lock().extend(change.gone().map(|object| object.name().to_owned())));
        cache.relisted(cache.listed(&Key::global("unreadable"), None).into_iter().collect(), State::Synced, 3);
        assert_eq!(*gone.lock(), ["deleted"]);
        assert_eq!(cache.count(&TEAM, "red"), 1);
    }
}
