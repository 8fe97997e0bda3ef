//! Makes the caches of one server, and runs their reflectors.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::informer::{Cache, State};
use super::reflector;
use super::store::{Index, Store};
use crate::client::{Client, Scope};
use crate::kinds::Kind;

/// How one cache is doing, whatever its kind.
struct Status {
    resource: &'static str,
    state: watch::Receiver<State>,
    last_heard: Arc<Mutex<Instant>>,
}

/// Makes caches. They stay empty until [`Caches::start`], so that no listener misses the first list.
pub struct Caches {
    client: Client,
    reflectors: Vec<BoxFuture<'static, ()>>,
    statuses: Vec<Status>,
}

/// The running watches of some caches, which end when this is dropped.
pub struct Watches {
    _reflectors: JoinSet<()>,
    statuses: Vec<Status>,
}

impl Caches {
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone(), reflectors: Vec::new(), statuses: Vec::new() }
    }

    pub fn watch<K: Kind>(&mut self, scope: Scope, indexes: impl IntoIterator<Item = Index<K>>) -> Arc<Cache<K>> {
        self.watch_some(scope, indexes, |_| true)
    }

    /// Keeps only what `retain` leaves. An object that was cut down is fit for a patch, and never for a replace.
    pub fn watch_some<K: Kind>(
        &mut self,
        scope: Scope,
        indexes: impl IntoIterator<Item = Index<K>>,
        retain: impl Fn(&mut K) -> bool + Send + Sync + 'static,
    ) -> Arc<Cache<K>> {
        let cache = Arc::new(Cache::new(self.client.clone(), Store::new(indexes), Box::new(retain)));
        self.statuses.push(Status {
            resource: K::RESOURCE.plural,
            state: cache.state.subscribe(),
            last_heard: cache.last_heard.clone(),
        });
        self.reflectors.push(Box::pin(reflector::run(cache.clone(), scope)));
        cache
    }

    pub fn start(self) -> Watches {
        Watches { _reflectors: self.reflectors.into_iter().collect(), statuses: self.statuses }
    }
}

impl Watches {
    /// The resources whose first list is still to come.
    pub fn loading(&self) -> Vec<&'static str> {
        let loading = self.statuses.iter().filter(|status| *status.state.borrow() == State::Loading);
        loading.map(|status| status.resource).collect()
    }

    /// How long the quietest watch has heard nothing. The API server speaks at least every 30 seconds.
    pub fn silence(&self) -> Duration {
        self.statuses.iter().map(|status| status.last_heard.lock().elapsed()).max().unwrap_or_default()
    }

    pub async fn loaded(&self) {
        for Status { state, .. } in &self.statuses {
            let _ = state.clone().wait_for(|&state| state != State::Loading).await;
        }
    }
}
