//! Makes the caches of one server, and runs their reflectors.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::task::JoinSet;

use super::informer::Cache;
use super::reflector;
use super::status::{CacheState, Status};
use super::store::Index;
use crate::client::{Client, Scope};
use crate::kinds::Kind;

/// The silence after which a watch counts as stale. A working watch hears from its server twice a minute.
pub const STALE_AFTER: Duration = Duration::from_secs(45);

/// Makes caches. They stay empty until [`Caches::start`], so that no listener misses the first list.
pub struct Caches {
    client: Client,
    reflectors: Vec<BoxFuture<'static, ()>>,
    statuses: Vec<Arc<Status>>,
}

/// The running watches of some caches, which end when this is dropped.
pub struct Watches {
    _reflectors: JoinSet<()>,
    statuses: Vec<Arc<Status>>,
}

/// How long the watch of `resource` has not been known to work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Silence {
    pub duration: Duration,
    pub resource: &'static str,
}

impl Caches {
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone(), reflectors: Vec::new(), statuses: Vec::new() }
    }

    pub fn watch<K: Kind>(&mut self, scope: Scope, indexes: impl IntoIterator<Item = Index<K>>) -> Arc<Cache<K>> {
        self.watch_some(scope, indexes, |_| true)
    }

    /// Like [`Self::watch`], but caches only what `retain` leaves. A trimmed object may be patched, and never replaced.
    pub fn watch_some<K: Kind>(
        &mut self,
        scope: Scope,
        indexes: impl IntoIterator<Item = Index<K>>,
        retain: impl Fn(&mut K) -> bool + Send + Sync + 'static,
    ) -> Arc<Cache<K>> {
        let cache = Arc::new(Cache::new(self.client.clone(), scope, indexes, Box::new(retain)));
        self.statuses.push(cache.status.clone());
        self.reflectors.push(Box::pin(reflector::run(cache.clone())));
        cache
    }

    pub fn start(self) -> Watches {
        Watches { _reflectors: self.reflectors.into_iter().collect(), statuses: self.statuses }
    }
}

impl Watches {
    /// The resources whose first list is still to come.
    pub fn loading(&self) -> Vec<&'static str> {
        let loading = self.statuses.iter().filter(|status| *status.state.borrow() == CacheState::Loading);
        loading.map(|status| status.resource).collect()
    }

    /// The silence of the watch that has been quiet longest.
    pub fn silence(&self) -> Silence {
        let silences =
            self.statuses.iter().map(|status| Silence { duration: status.silence(), resource: status.resource });
        silences.max().unwrap_or_default()
    }

    /// Waits until each cache has been listed: for the first time, or since it was invalidated.
    pub async fn loaded(&self) {
        for status in &self.statuses {
            status.until_valid().await;
        }
    }

    /// Makes every cache list again, and confirm nothing until then.
    pub fn invalidate(&self) {
        for status in &self.statuses {
            status.invalidate();
            status.hurry();
        }
    }
}
