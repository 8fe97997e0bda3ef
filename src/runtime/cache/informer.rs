//! The cache of one kind, as its readers and listeners see it. client-go calls this an informer.

use std::sync::Arc;

use parking_lot::RwLock;

use super::change::Change;
use super::status::{CacheState, Status};
use super::store::{Index, Store};
use crate::client::{Client, Error, Scope};
use crate::kinds::{Key, Kind};
use crate::runtime::single_flight::SingleFlight;

/// Whether to trust caches or to ask the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    Cached,
    Live,
}

/// Cuts an object down to what is worth keeping, and says whether to keep it at all.
pub(super) type Retain<K> = Box<dyn Fn(&mut K) -> bool + Send + Sync>;
type Listener<K> = Box<dyn Fn(&Change<K>) + Send + Sync>;
type TouchListener = Box<dyn Fn(Option<&Key>) + Send + Sync>;

pub struct Cache<K: Kind> {
    pub(super) client: Client,
    pub(super) scope: Scope,
    pub(super) store: RwLock<Store<K>>,
    pub(super) retain: Retain<K>,
    pub(super) status: Arc<Status>,
    pub(super) confirmations: SingleFlight,
    listeners: RwLock<Vec<Listener<K>>>,
    touch_listeners: RwLock<Vec<TouchListener>>,
}

impl<K: Kind> Cache<K> {
    pub(super) fn new(
        client: Client,
        scope: Scope,
        indexes: impl IntoIterator<Item = Index<K>>,
        retain: Retain<K>,
    ) -> Self {
        Self {
            store: RwLock::new(Store::new(indexes, client.charge_for_keeping())),
            client,
            scope,
            retain,
            status: Status::new(K::RESOURCE.plural).into(),
            confirmations: SingleFlight::default(),
            listeners: RwLock::default(),
            touch_listeners: RwLock::default(),
        }
    }

    pub fn on_change(&self, listener: impl Fn(&Change<K>) + Send + Sync + 'static) {
        self.listeners.write().push(Box::new(listener));
    }

    /// Calls `listener` on every write, even to an object that is not kept. `None` means that any may have been missed.
    pub fn on_touch(&self, listener: impl Fn(Option<&Key>) + Send + Sync + 'static) {
        self.touch_listeners.write().push(Box::new(listener));
    }

    pub(super) fn notify_change(&self, change: &Change<K>) {
        for listener in self.listeners.read().iter() {
            listener(change);
        }
    }

    pub(super) fn notify_touch(&self, key: Option<&Key>) {
        for listener in self.touch_listeners.read().iter() {
            listener(key);
        }
    }

    pub fn state(&self) -> CacheState {
        *self.status.state.borrow()
    }

    /// Waits for the first list. A kind that was absent is looked for once more: its CRD may be seconds old.
    pub async fn wait_for_sync(&self) {
        let mut state = self.status.state.subscribe();
        let current = *state.borrow_and_update();
        if current == CacheState::Absent {
            self.status.look_for_kind.notify_one();
        }
        if current != CacheState::Synced {
            // The sender lives as long as `self`.
            let _ = state.changed().await;
        }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<K>> {
        self.store.read().get(key).cloned()
    }

    /// Reads an object from the cache or live. One that was too large to cache whole is always read live.
    pub async fn read(&self, key: &Key, read: Read) -> Result<Option<Arc<K>>, Error> {
        let cached = self.get(key);
        if read == Read::Cached && cached.as_ref().is_none_or(|cached| !cached.meta().is_clipped) {
            return Ok(cached);
        }
        Ok(Box::pin(self.client.get(key)).await?.map(Arc::new))
    }

    pub fn size(&self) -> usize {
        self.store.read().size()
    }

    /// Every object, in order of namespace and name.
    pub fn all(&self) -> Vec<Arc<K>> {
        self.store.read().all()
    }

    /// The objects in `namespace`, which is empty for a kind that has none.
    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<K>> {
        self.store.read().in_namespace(namespace).cloned().collect()
    }

    pub fn has_any_in(&self, namespace: &str) -> bool {
        self.store.read().in_namespace(namespace).next().is_some()
    }

    /// Like [`Self::all`], but shared until the next change. It is for the few objects that every request needs.
    pub fn snapshot(&self) -> Arc<[Arc<K>]> {
        self.store.read().snapshot()
    }

    pub fn find(&self, index: &Index<K>, value: &str) -> Vec<Arc<K>> {
        self.store.read().indexed(index, value).cloned().collect()
    }

    pub fn count(&self, index: &Index<K>, value: &str) -> usize {
        self.store.read().indexed(index, value).count()
    }
}
