//! Proves that a cache has what was stored before now. A watch can go silent, so its silence proves nothing.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::informer::Cache;
use super::status::CacheState;
use super::store::Store;
use crate::client::{Error, Scope};
use crate::kinds::{Head, Key, Kind};

/// A watch that owes an event and delivers none for this long is given up for a new list.
const OVERDUE_AFTER: Duration = Duration::from_secs(2);
const CATCH_UP_WITHIN: Duration = Duration::from_secs(20);

impl<K: Kind> Cache<K> {
    async fn catch_up(&self, is_current: impl Fn(&Store<K>) -> bool) -> Result<(), Error> {
        let mut progress = self.status.progress.subscribe();
        let started = Instant::now();
        while !self.status.is_valid() || !is_current(&self.store.read()) {
            if started.elapsed() > CATCH_UP_WITHIN {
                return Err(Error::Behind(K::RESOURCE.plural));
            }
            if timeout(OVERDUE_AFTER, progress.changed()).await.is_err() {
                self.status.give_up_watch();
                self.status.hurry();
            }
        }
        Ok(())
    }

    /// Waits until the watch has delivered `revision`, and with it every earlier write to this kind.
    pub async fn reach(&self, revision: u64) -> Result<(), Error> {
        self.catch_up(|store| store.watched >= revision).await
    }

    /// Waits until the cache has one object, or lacks it, as the API server does. Callers share one read.
    pub async fn confirm(&self, key: &Key) -> Result<(), Error> {
        let scope = Scope { labels: self.scope.labels.clone(), ..Scope::object(key) };
        let check = async { self.compare(&scope, self.get(key).into_iter().collect()).await };
        self.confirmations.share(key, check).await
    }

    /// Like [`Self::confirm`] for every object that the cache covers, at the cost of a list.
    pub async fn confirm_all(&self) -> Result<(), Error> {
        let check = async { self.compare(&self.scope, self.all()).await };
        self.confirmations.share(&Key::default(), check).await
    }

    /// Waits until the cache has each stored object that has the label `key`, and whatever was written before those.
    pub async fn confirm_labelled(&self, key: &str) -> Result<(), Error> {
        let scope = self.scope.clone().labelled(key);
        // No object can have this key, so the read is shared with no other kind of confirmation.
        self.confirmations.share(&Key::new(key, ""), self.compare(&scope, Vec::new())).await
    }

    /// Fails unless the server has the kind. Without it every object seems gone, though nobody has deleted one.
    pub fn require_kind(&self) -> Result<(), Error> {
        if self.state() == CacheState::Synced { Ok(()) } else { Err(Error::NotServed(K::RESOURCE.plural)) }
    }

    /// Waits until the watch has delivered the newest object in `scope`, and the deletion of each `held` one that is gone.
    async fn compare(&self, scope: &Scope, held: Vec<Arc<K>>) -> Result<(), Error> {
        let live = self.client.list_if_served::<Head<K>>(scope).await?.unwrap_or_default();
        let newest = live.iter().map(|object| object.metadata.revision()).max().unwrap_or(0);
        let stored: HashSet<_> = live.iter().map(|object| &object.metadata.uid).collect();
        let gone: Vec<_> = held.into_iter().filter(|object| !stored.contains(&object.meta().uid)).collect();
        let is_dropped = |store: &Store<K>, deleted: &K| {
            store.get(&deleted.key()).is_none_or(|known| known.meta().uid != deleted.meta().uid)
        };
        self.catch_up(|store| store.watched >= newest && gone.iter().all(|deleted| is_dropped(store, deleted))).await
    }
}
