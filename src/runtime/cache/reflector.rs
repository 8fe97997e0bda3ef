//! Feeds a cache by listing and watching, surviving unreadable objects, silent watches and kinds that come and go.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::WatchEvent;
use serde_json::value::RawValue;
use tokio::time::{sleep, timeout};

use super::informer::{Cache, State};
use crate::client::{Error, ErrorKind, ObjectVersion, Scope, decode_object};
use crate::kinds::{Kind, Resource};
use crate::runtime::metrics;

/// The server ends each watch after this long.
const WATCH_SECONDS: u32 = 30;
/// So one that says nothing for this long has gone silent.
const SILENT_AFTER: Duration = Duration::from_secs(35);
const LOOK_FOR_KIND_EVERY: Duration = Duration::from_secs(3);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);

/// Runs until it is dropped.
pub async fn run<K: Kind>(cache: Arc<Cache<K>>, scope: Scope) {
    loop {
        for resource in [K::RESOURCE].into_iter().chain(K::OLDER) {
            Reflector { cache: &cache, scope: &scope, resource, position: None }.follow().await;
        }
        cache.begin_list();
        cache.finish_list(Vec::new(), State::Absent, 0);
        tokio::select! {
            () = sleep(LOOK_FOR_KIND_EVERY) => {}
            () = cache.look_for_kind.notified() => {}
        }
    }
}

/// Follows one version of a kind.
struct Reflector<'a, K: Kind> {
    cache: &'a Cache<K>,
    scope: &'a Scope,
    resource: Resource,
    /// The resource version to watch from. Without one, the next step is a list.
    position: Option<String>,
}

impl<K: Kind> Reflector<'_, K> {
    /// Returns when the server does not have the kind.
    async fn follow(&mut self) {
        let mut retry = FIRST_RETRY;
        loop {
            let step = match self.position.clone() {
                None => self.list().await,
                Some(from) => self.watch_until_interrupted(&from).await,
            };
            match step {
                Ok(()) => retry = FIRST_RETRY,
                Err(error) if error.is_not_found() => return,
                // An expired position is routine.
                Err(error) if error.kind() == ErrorKind::Gone => self.position = None,
                Err(error) => {
                    metrics::WATCH_ERRORS.with_label_values(&[K::RESOURCE.plural]).inc();
                    let error = format!("{:#}", anyhow::Error::from(error));
                    tracing::warn!(resource = K::RESOURCE.plural, error, "watch failed");
                    sleep(retry).await;
                    retry = (retry * 2).min(LAST_RETRY);
                }
            }
        }
    }

    async fn list(&mut self) -> Result<(), Error> {
        let cache = self.cache;
        cache.begin_list();
        let mut listed = Vec::new();
        let keep = |json: &RawValue| match decode_object::<K>(json) {
            Ok(object) => listed.extend(cache.list_item(&object.key(), Some(object))),
            Err(unreadable) => listed.extend(cache.list_item(&unreadable.key(), None)),
        };
        let position = cache.client.list_for_cache::<K>(self.resource, self.scope, keep).await?;
        cache.finish_list(listed, State::Synced, revision(&position));
        self.position = Some(position);
        Ok(())
    }

    async fn watch_until_interrupted(&mut self, from: &str) -> Result<(), Error> {
        let cache = self.cache;
        let reconnected = cache.client.reconnected();
        tokio::select! {
            ended = self.watch(from) => ended,
            () = reconnected => Ok(()),
            () = cache.relist.notified() => {
                self.position = None;
                Err(Error::Behind(K::RESOURCE.plural))
            }
        }
    }

    async fn watch(&mut self, from: &str) -> Result<(), Error> {
        let opening = self.cache.client.watch::<K>(self.resource, self.scope, from, WATCH_SECONDS);
        let events = timeout(SILENT_AFTER, opening).await.map_err(|_| Error::Timeout(SILENT_AFTER))??;
        let mut events = std::pin::pin!(events);
        loop {
            self.cache.mark_heard();
            let Ok(event) = timeout(SILENT_AFTER, events.next()).await else {
                self.position = None;
                return Err(Error::Behind(K::RESOURCE.plural));
            };
            let reached = match event.transpose()? {
                None => return Ok(()),
                Some(WatchEvent::Added(json) | WatchEvent::Modified(json)) => self.apply(&json),
                Some(WatchEvent::Deleted(json)) => self.delete(&json),
                Some(WatchEvent::Bookmark(bookmark)) => bookmark.metadata.resource_version,
                Some(WatchEvent::Error(status)) => {
                    self.position = None;
                    return Err(Error::Api { code: status.code, message: status.message });
                }
            };
            self.cache.advance_to(revision(&reached));
            self.position = Some(reached);
        }
    }

    /// Returns the object's resource version.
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

    /// Returns the deletion's resource version.
    fn delete(&self, json: &RawValue) -> String {
        let deleted = ObjectVersion::of(json);
        self.cache.delete(&deleted.key(), revision(&deleted.resource_version));
        deleted.resource_version
    }
}

fn revision(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or(0)
}
