//! Feeds a cache by listing and watching, surviving unreadable objects, silent watches and kinds that come and go.
//!
//! Every failure leads to a new list. A server that was away may be back with an earlier state, and would then let a
//! watch from the old position wait in silence.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use kube::api::WatchEvent;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};

use super::backoff::{Backoff, FIRST_PAUSE, LAST_PAUSE, LAST_PAUSE_WHILE_UNREACHABLE};
use super::informer::Cache;
use crate::client::{Charge, Error, ErrorKind, ObjectVersion, Watch, decode_object, memory_of};
use crate::kinds::{Kind, Resource};
use crate::runtime::metrics;

/// The server ends each watch after this long.
const WATCH_SECONDS: u32 = 30;
/// A watch that delivers nothing for this long is dead, as its server should have ended it.
const SILENT_AFTER: Duration = Duration::from_secs(35);
/// A watch that ends sooner than this has failed, whatever it delivered.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);
/// After a watch has worked for this long, the next failure counts as a first one.
const HEALTHY_AFTER: Duration = Duration::from_secs(10);
/// After this many watches in a row have opened and failed with no event, an open watch no longer counts as working.
const MAX_FALSE_STARTS: u32 = 2;
const LOOK_FOR_KIND_EVERY: Duration = Duration::from_secs(3);

/// Feeds `cache` until the future is dropped, or the server is cut off.
pub async fn run<K: Kind>(cache: Arc<Cache<K>>) {
    let charge = cache.client.charge();
    let mut reflector = Reflector { cache: &cache, backoff: Backoff::default(), false_starts: 0 };
    tokio::select! {
        biased;
        _ = charge.cut_off() => {}
        never = reflector.follow(&charge) => match never {},
    }
    cache.status.invalidate();
    cache.clear();
}

struct Reflector<'a, K: Kind> {
    cache: &'a Cache<K>,
    backoff: Backoff,
    false_starts: u32,
}

impl<K: Kind> Reflector<'_, K> {
    async fn follow(&mut self, charge: &Charge) -> Infallible {
        loop {
            let (error, longest_pause) = match self.list().await {
                Ok(Some((resource, position))) => (self.watch_until_failure(resource, position).await, LAST_PAUSE),
                Ok(None) => {
                    self.cache.mark_absent();
                    let _ = timeout(LOOK_FOR_KIND_EVERY, self.cache.status.look_for_kind.notified()).await;
                    continue;
                }
                Err(error) if error.kind() == ErrorKind::Unreachable => (error, LAST_PAUSE_WHILE_UNREACHABLE),
                Err(error) => (error, LAST_PAUSE),
            };
            charge.cut_off_for(&error);
            self.pause_after(error, longest_pause).await;
        }
    }

    async fn pause_after(&mut self, error: Error, longest: Duration) {
        let status = &self.cache.status;
        status.invalidate();
        let pause = self.backoff.next(longest);
        // An expired position is routine.
        if error.kind() != ErrorKind::Gone {
            metrics::WATCH_ERRORS.with_label_values(&[K::RESOURCE.plural]).inc();
            let error = format!("{:#}", anyhow::Error::from(error));
            tracing::warn!(resource = K::RESOURCE.plural, error, "watch failed");
        }
        sleep(FIRST_PAUSE).await;
        // A caller that is waiting to confirm the cache cuts a long pause short.
        let _ = timeout(pause - FIRST_PAUSE, status.retry.notified()).await;
    }

    /// Returns the version of the kind that the server has, if any, and the position to watch it from.
    async fn list(&self) -> Result<Option<(Resource, String)>, Error> {
        self.cache.status.begin_list();
        for resource in [K::RESOURCE].into_iter().chain(K::OLDER) {
            match self.list_version(resource).await {
                Err(error) if error.is_not_found() => {}
                listed => return Ok(Some((resource, listed?))),
            }
        }
        Ok(None)
    }

    async fn list_version(&self, resource: Resource) -> Result<String, Error> {
        let cache = self.cache;
        cache.begin_list();
        let mut listed = Vec::new();
        let mut charge = cache.client.charge_for_keeping();
        let keep = |json: &RawValue| {
            let kept = match decode_object::<K>(json) {
                Ok(object) => cache.list_item(&object.key(), Some(object)),
                Err(unreadable) => cache.list_item(&unreadable.key(), None),
            };
            if let (Some(charge), Some(kept)) = (&mut charge, &kept) {
                charge.add(memory_of(kept))?;
            }
            listed.extend(kept);
            Ok(())
        };
        let position = cache.client.list_pages::<K>(resource, &cache.scope, None, keep).await?;
        // The store charges for them from here on.
        drop(charge);
        cache.finish_list(listed, revision(&position));
        Ok(position)
    }

    async fn watch_until_failure(&mut self, resource: Resource, mut position: String) -> Error {
        let cache = self.cache;
        let started = Instant::now();
        let error = loop {
            let reconnected = cache.client.reconnected();
            let ended = tokio::select! {
                ended = self.watch(resource, &mut position) => ended,
                () = reconnected => Ok(()),
                () = cache.status.until_invalidated() => Err(Error::Behind(K::RESOURCE.plural)),
            };
            if let Err(error) = ended {
                break error;
            }
        };
        if started.elapsed() >= HEALTHY_AFTER {
            self.backoff = Backoff::default();
        }
        error
    }

    /// Follows one watch to its end, and moves `position` along.
    async fn watch(&mut self, resource: Resource, position: &mut String) -> Result<(), Error> {
        let Cache { client, scope, status, .. } = self.cache;
        let opening = client.watch::<K>(resource, scope, position, WATCH_SECONDS);
        let mut watch = timeout(SILENT_AFTER, opening).await.map_err(|_| Error::Timeout(SILENT_AFTER))??;
        let first_second = async {
            while self.take_next(&mut watch, position).await? {}
            Err(Error::WatchEnded(K::RESOURCE.plural))
        };
        timeout(SHORTEST_WATCH, first_second).await.unwrap_or(Ok(()))?;
        if self.false_starts < MAX_FALSE_STARTS {
            self.false_starts += 1;
            status.mark_heard();
        }
        loop {
            let next = timeout(SILENT_AFTER, self.take_next(&mut watch, position)).await;
            let is_open = next.unwrap_or(Err(Error::Behind(K::RESOURCE.plural)))?;
            self.false_starts = 0;
            status.mark_heard();
            if !is_open {
                return Ok(());
            }
        }
    }

    /// Takes one event into the cache. Returns false at the watch's end.
    async fn take_next(&self, watch: &mut Watch, position: &mut String) -> Result<bool, Error> {
        *position = match watch.next().await? {
            None => return Ok(false),
            Some(WatchEvent::Added(json) | WatchEvent::Modified(json)) => self.apply(&json),
            Some(WatchEvent::Deleted(json)) => self.delete(&json),
            Some(WatchEvent::Bookmark(bookmark)) => bookmark.metadata.resource_version,
            Some(WatchEvent::Error(status)) => return Err(Error::api(status.code, &status.message)),
        };
        self.cache.advance_to(revision(position));
        Ok(true)
    }

    /// Stores an added or changed object, and returns its resource version.
    fn apply(&self, json: &RawValue) -> String {
        match decode_object::<K>(json) {
            Ok(object) => {
                let version = object.meta().resource_version.clone();
                self.cache.apply(object);
                version
            }
            Err(unreadable) => unreadable.resource_version,
        }
    }

    /// Removes a deleted object, and returns the deletion's resource version.
    fn delete(&self, json: &RawValue) -> String {
        let deleted = ObjectVersion::of(json);
        self.cache.delete(&deleted.key(), revision(&deleted.resource_version));
        deleted.resource_version
    }
}

fn revision(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or(0)
}
