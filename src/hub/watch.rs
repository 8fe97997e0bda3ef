//! Feeds a cache from kube's watcher, surviving unreadable objects and kinds that come and go.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::runtime::watcher::{self, Event};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::cache::{Cache, State};
use super::client::{PAGE_SIZE, decode};
use super::{Hub, Scope, metrics};
use crate::kinds::{Key, Kind, Resource};

/// The server ends each watch after this long. One that outlives it has gone silent, and kube reconnects.
const WATCH_SECONDS: u32 = 30;
const LOOK_FOR_KIND_EVERY: Duration = Duration::from_secs(3);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);

/// The part of an object that parses whatever the rest holds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Identity {
    name: String,
    namespace: String,
    resource_version: String,
}

pub(super) fn read<K: Kind>(json: &RawValue) -> Result<K, Identity> {
    #[derive(Default, Deserialize)]
    struct Unreadable {
        metadata: Identity,
    }
    decode(json.get().as_bytes()).map_err(|error| {
        let Unreadable { metadata } = serde_json::from_str(json.get()).unwrap_or_default();
        metrics::UNREADABLE.with_label_values(&[K::RESOURCE.plural]).inc();
        let object = Key::new(&metadata.namespace, &metadata.name);
        tracing::warn!(kind = K::RESOURCE.kind, %object, %error, "skipping an unreadable object");
        metadata
    })
}

/// A `K` as kube's watcher wants it. `object` is `None` if it did not parse.
#[derive(Clone)]
struct Watched<K> {
    identity: ObjectMeta,
    object: Option<K>,
}

impl<K> Watched<K> {
    fn key(&self) -> Key {
        let ObjectMeta { namespace, name, .. } = &self.identity;
        Key::new(namespace.as_deref().unwrap_or_default(), name.as_deref().unwrap_or_default())
    }

    fn revision(&self) -> u64 {
        self.identity.resource_version.as_deref().and_then(|version| version.parse().ok()).unwrap_or(0)
    }
}

impl<K> fmt::Debug for Watched<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key().fmt(f)
    }
}

impl<'de, K: Kind> Deserialize<'de> for Watched<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (Identity { name, namespace, resource_version }, object) = match read::<K>(&Box::deserialize(deserializer)?)
        {
            Ok(object) => {
                let Key { namespace, name } = object.key();
                (Identity { name, namespace, resource_version: object.meta().resource_version.clone() }, Some(object))
            }
            Err(identity) => (identity, None),
        };
        let (name, namespace, resource_version) = (Some(name), Some(namespace), Some(resource_version));
        Ok(Self { identity: ObjectMeta { name, namespace, resource_version, ..Default::default() }, object })
    }
}

impl<K: Kind> kube::Resource for Watched<K> {
    type DynamicType = Resource;
    type Scope = kube::core::DynamicResourceScope;

    fn kind(resource: &Resource) -> Cow<'_, str> {
        resource.kind.into()
    }

    fn group(resource: &Resource) -> Cow<'_, str> {
        resource.group().into()
    }

    fn version(resource: &Resource) -> Cow<'_, str> {
        resource.version().into()
    }

    fn plural(resource: &Resource) -> Cow<'_, str> {
        resource.plural.into()
    }

    fn metadata_api() -> bool {
        K::METADATA_ONLY
    }

    fn meta(&self) -> &ObjectMeta {
        &self.identity
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.identity
    }
}

/// Runs until it is dropped.
pub(super) async fn feed<K: Kind>(cache: Arc<Cache<K>>, hub: Hub, scope: Scope) {
    let api = |resource: &Resource| match scope.namespace.as_str() {
        "" => kube::Api::<Watched<K>>::all_with(hub.client.clone(), resource),
        namespace => kube::Api::namespaced_with(hub.client.clone(), namespace, resource),
    };
    let config = watcher::Config { label_selector: scope.labels, field_selector: scope.fields, ..Default::default() }
        .timeout(WATCH_SECONDS)
        .page_size(PAGE_SIZE);
    loop {
        for resource in [K::RESOURCE].into_iter().chain(K::OLDER) {
            follow(&cache, api(&resource), config.clone()).await;
        }
        cache.relisted(Vec::new(), State::Absent);
        tokio::select! {
            () = tokio::time::sleep(LOOK_FOR_KIND_EVERY) => {}
            () = cache.wanted.notified() => {}
        }
    }
}

/// Returns when the server does not have the kind.
async fn follow<K: Kind>(cache: &Cache<K>, api: kube::Api<Watched<K>>, config: watcher::Config) {
    let mut events = std::pin::pin!(watcher::watcher(api, config));
    let mut listed = Vec::new();
    let mut retry = FIRST_RETRY;
    while let Some(event) = events.next().await {
        if !matches!(event, Err(_) | Ok(Event::Init)) {
            retry = FIRST_RETRY;
        }
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(item)) => listed.extend(cache.listed(&item.key(), item.object)),
            Ok(Event::InitDone) => cache.relisted(std::mem::take(&mut listed), State::Synced),
            Ok(Event::Apply(item)) => item.object.into_iter().for_each(|object| cache.applied(object)),
            Ok(Event::Delete(item)) => cache.deleted(&item.key(), item.revision()),
            Err(
                watcher::Error::InitialListFailed(kube::Error::Api(status))
                | watcher::Error::WatchStartFailed(kube::Error::Api(status)),
            ) if status.code == 404 => return,
            // An expired position is routine: the watcher lists again.
            Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
            Err(error) => {
                metrics::WATCH_ERRORS.with_label_values(&[K::RESOURCE.plural]).inc();
                tracing::warn!(resource = K::RESOURCE.plural, %error, "watch failed");
                tokio::time::sleep(retry).await;
                retry = (retry * 2).min(LAST_RETRY);
            }
        }
    }
}
