//! Feeds a cache by listing and watching, surviving unreadable objects, silent watches and kinds that come and go.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{WatchEvent, WatchParams};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::cache::{Cache, State};
use super::metrics;
use crate::client::api::{at, decode};
use crate::client::{Client, Error, ErrorKind, Scope};
use crate::kinds::{Key, Kind, Resource};

/// The server ends each watch after this long.
const WATCH_SECONDS: u32 = 30;
/// So one that says nothing for this long has gone silent.
const SILENT_AFTER: Duration = Duration::from_secs(35);
const LOOK_FOR_KIND_EVERY: Duration = Duration::from_secs(3);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);

/// The part of an object that parses whatever the rest holds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Identity {
    name: String,
    namespace: String,
    resource_version: String,
}

impl Identity {
    fn of(json: &RawValue) -> Self {
        #[derive(Default, Deserialize)]
        struct Any {
            metadata: Identity,
        }
        serde_json::from_str::<Any>(json.get()).unwrap_or_default().metadata
    }

    fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

pub fn read<K: Kind>(json: &RawValue) -> Result<K, Identity> {
    decode(json.get().as_bytes()).map_err(|error| {
        let identity = Identity::of(json);
        metrics::UNREADABLE.with_label_values(&[K::RESOURCE.plural]).inc();
        tracing::warn!(kind = K::RESOURCE.kind, object = %identity.key(), %error, "skipping an unreadable object");
        identity
    })
}

fn revision(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or(0)
}

/// Runs until it is dropped.
pub async fn feed<K: Kind>(cache: Arc<Cache<K>>, hub: Client, scope: Scope) {
    loop {
        for resource in [K::RESOURCE].into_iter().chain(K::OLDER) {
            Feed { cache: &cache, hub: &hub, scope: &scope, resource }.follow().await;
        }
        cache.begin_list();
        cache.relisted(Vec::new(), State::Absent, 0);
        tokio::select! {
            () = tokio::time::sleep(LOOK_FOR_KIND_EVERY) => {}
            () = cache.wanted.notified() => {}
        }
    }
}

struct Feed<'a, K: Kind> {
    cache: &'a Cache<K>,
    hub: &'a Client,
    scope: &'a Scope,
    resource: Resource,
}

impl<K: Kind> Feed<'_, K> {
    /// Returns when the server does not have the kind.
    async fn follow(&self) {
        let mut retry = FIRST_RETRY;
        // The resource version to watch from. Without one, the next step is a list.
        let mut position = None;
        loop {
            let step = match position {
                None => self.list().await.map(|listed| position = Some(listed)),
                Some(_) => self.watch_until_replaced(&mut position).await,
            };
            match step {
                Ok(()) => retry = FIRST_RETRY,
                Err(error) if error.is_not_found() => return,
                // An expired position is routine.
                Err(error) if error.kind() == ErrorKind::Gone => position = None,
                Err(error) => {
                    metrics::WATCH_ERRORS.with_label_values(&[K::RESOURCE.plural]).inc();
                    let error = format!("{:#}", anyhow::Error::from(error));
                    tracing::warn!(resource = K::RESOURCE.plural, error, "watch failed");
                    tokio::time::sleep(retry).await;
                    retry = (retry * 2).min(LAST_RETRY);
                }
            }
        }
    }

    async fn list(&self) -> Result<String, Error> {
        self.cache.begin_list();
        let mut listed = Vec::new();
        let keep = |json: &RawValue| match read::<K>(json) {
            Ok(object) => listed.extend(self.cache.listed(&object.key(), Some(object))),
            Err(identity) => listed.extend(self.cache.listed(&identity.key(), None)),
        };
        let position = self.hub.list_for_cache::<K>(self.resource, self.scope, keep).await?;
        self.cache.relisted(listed, State::Synced, revision(&position));
        Ok(position)
    }

    async fn watch_until_replaced(&self, position: &mut Option<String>) -> Result<(), Error> {
        let mut connections = self.hub.connections.subscribe();
        let client = connections.borrow_and_update().client.clone();
        tokio::select! {
            ended = self.watch(&client, position) => ended,
            // Its connection is as likely to be dead as the others that were given up.
            _ = connections.changed() => Ok(()),
            () = self.cache.behind.notified() => {
                *position = None;
                Err(Error::Behind(K::RESOURCE.plural))
            }
        }
    }

    async fn watch(&self, client: &kube::Client, position: &mut Option<String>) -> Result<(), Error> {
        let params = WatchParams {
            label_selector: self.scope.labels.clone(),
            field_selector: self.scope.fields.clone(),
            timeout: Some(WATCH_SECONDS),
            ..Default::default()
        };
        let (at, from) = (at(self.resource, &self.scope.namespace), position.as_deref().unwrap_or_default());
        let request = if K::METADATA_ONLY { at.watch_metadata(&params, from) } else { at.watch(&params, from) };
        let opening = tokio::time::timeout(SILENT_AFTER, client.request_events::<Box<RawValue>>(request?));
        let mut events = std::pin::pin!(opening.await.map_err(|_| Error::Timeout)?.map_err(answer)?);
        loop {
            self.cache.heard();
            let Ok(event) = tokio::time::timeout(SILENT_AFTER, events.next()).await else {
                *position = None;
                return Err(Error::Behind(K::RESOURCE.plural));
            };
            let reached = match event.transpose().map_err(answer)? {
                None => return Ok(()),
                Some(WatchEvent::Added(json) | WatchEvent::Modified(json)) => self.apply(&json),
                Some(WatchEvent::Deleted(json)) => {
                    let identity = Identity::of(&json);
                    self.cache.deleted(&identity.key(), revision(&identity.resource_version));
                    identity.resource_version
                }
                Some(WatchEvent::Bookmark(bookmark)) => bookmark.metadata.resource_version,
                Some(WatchEvent::Error(status)) => {
                    *position = None;
                    return Err(answer(kube::Error::Api(status)));
                }
            };
            self.cache.passed(revision(&reached));
            *position = Some(reached);
        }
    }

    /// Returns the object's resource version.
    fn apply(&self, json: &RawValue) -> String {
        match read::<K>(json) {
            Ok(object) => {
                let version = object.meta().resource_version.clone();
                self.cache.applied(object);
                version
            }
            Err(identity) => identity.resource_version,
        }
    }
}

fn answer(error: kube::Error) -> Error {
    match error {
        kube::Error::Api(status) => Error::Api { code: status.code, message: status.message },
        other => other.into(),
    }
}
