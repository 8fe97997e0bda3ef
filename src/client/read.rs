//! Gets and lists.

use http::{Method, Request};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::api::GetParams;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::api::Client;
use super::error::Error;
use super::json::decode_object;
use super::limits::{Excess, memory_of};
use super::reply::read_answer;
use super::scope::{Scope, requests};
use crate::kinds::{Key, Kind, Resource, nullable};

const PAGE_SIZE: u32 = 250;
/// The limit on a list's continue token. A real one is little more than one object's name.
const MAX_TOKEN_BYTES: usize = 8 << 10;

#[derive(Deserialize)]
struct Page {
    metadata: kube::core::ListMeta,
    #[serde(deserialize_with = "nullable")]
    items: Vec<Box<RawValue>>,
}

impl Client {
    pub async fn get<K: Kind>(&self, key: &Key) -> Result<Option<K>, Error> {
        for resource in [K::RESOURCE].into_iter().chain(K::OLDER) {
            let requests = requests(resource, &key.namespace);
            let params = GetParams::default();
            let request = if K::METADATA_ONLY {
                requests.get_metadata(&key.name, &params)
            } else {
                requests.get(&key.name, &params)
            };
            if let Some(object) = found(self.call(resource, request?).await)? {
                return Ok(Some(object));
            }
        }
        Ok(None)
    }

    pub async fn list<K: Kind>(&self, scope: &Scope) -> Result<Vec<K>, Error> {
        self.list_where(scope, |_| true).await
    }

    /// Lists page by page and keeps what `keep` picks. An unreadable object is logged and left out.
    pub async fn list_where<K: Kind>(&self, scope: &Scope, keep: impl FnMut(&K) -> bool) -> Result<Vec<K>, Error> {
        self.list_version(K::RESOURCE, scope, keep).await
    }

    async fn list_version<K: Kind>(
        &self,
        resource: Resource,
        scope: &Scope,
        mut keep: impl FnMut(&K) -> bool,
    ) -> Result<Vec<K>, Error> {
        let mut kept = Vec::new();
        let mut charge = self.charge_for_keeping();
        let mut kept_bytes = 0;
        let visit = |json: &RawValue| {
            let Some(object) = decode_object::<K>(json).ok().filter(&mut keep) else { return Ok(()) };
            if let Some(charge) = &mut charge {
                let bytes = memory_of(&object);
                charge.add(bytes)?;
                // The caller holds the list outside the budget, so it may be no larger than one reply.
                kept_bytes += bytes;
                self.share.server.check_reply(kept_bytes)?;
            }
            kept.push(object);
            Ok(())
        };
        self.list_pages::<K>(resource, scope, Some(resource.plural), visit).await?;
        Ok(kept)
    }

    /// Passes each item to `visit`, and returns the list's resource version. With no `label`, no call is counted.
    pub async fn list_pages<K: Kind>(
        &self,
        resource: Resource,
        scope: &Scope,
        label: Option<&'static str>,
        mut visit: impl FnMut(&RawValue) -> Result<(), Error>,
    ) -> Result<String, Error> {
        let requests = requests(resource, &scope.namespace);
        let mut params = scope.params().limit(PAGE_SIZE);
        let most_objects = self.share.server.listed_objects();
        let mut objects = 0;
        while objects < most_objects {
            let request = if K::METADATA_ONLY { requests.list_metadata(&params) } else { requests.list(&params) };
            let answer = Box::pin(self.send(label, request?)).await;
            // A page of large objects is asked for again in smaller parts.
            if let Err(Error::TooLarge(Excess::Reply { .. })) = answer
                && let Some(limit @ 2..) = params.limit
            {
                params.limit = Some(limit.div_ceil(8));
                continue;
            }
            let page: Page = read_answer(&Method::GET, resource, &answer?)?;
            page.items.iter().try_for_each(|item| visit(item))?;
            // Only the last page of a real list is not full, so empty ones count too.
            objects += page.items.len().max(params.limit.unwrap_or(PAGE_SIZE) as usize);
            let next = page.metadata.continue_.filter(|token| !token.is_empty());
            if next.is_none() {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
            if next == params.continue_token || next.as_ref().is_some_and(|token| token.len() > MAX_TOKEN_BYTES) {
                break;
            }
            params.continue_token = next;
        }
        Err(Excess::List { objects }.into())
    }

    /// Like [`Self::list`], but `None` where the server does not have the kind.
    pub async fn list_if_served<K: Kind>(&self, scope: &Scope) -> Result<Option<Vec<K>>, Error> {
        self.list_served(scope, |_| true).await
    }

    /// Passes each object to `visit` and keeps none. Returns whether the server has the kind.
    pub async fn visit_if_served<K: Kind>(&self, scope: &Scope, mut visit: impl FnMut(&K)) -> Result<bool, Error> {
        let keep_none = |object: &K| {
            visit(object);
            false
        };
        Ok(self.list_served(scope, keep_none).await?.is_some())
    }

    async fn list_served<K: Kind>(
        &self,
        scope: &Scope,
        mut keep: impl FnMut(&K) -> bool,
    ) -> Result<Option<Vec<K>>, Error> {
        for resource in [K::RESOURCE].into_iter().chain(K::OLDER) {
            if let Some(objects) = found(self.list_version(resource, scope, &mut keep).await)? {
                return Ok(Some(objects));
            }
        }
        Ok(None)
    }

    /// Whether the server has the CRD of `resource`. It asks discovery, which needs no right to the kind itself.
    pub async fn serves(&self, resource: Resource) -> Result<bool, Error> {
        let request = Request::get(format!("/apis/{}", resource.api_version)).body(Vec::new());
        let request = request.map_err(kube::core::request::Error::BuildRequest)?;
        let group: Option<APIResourceList> = found(self.call(resource, request).await)?;
        Ok(group.is_some_and(|group| group.resources.iter().any(|served| served.name == resource.plural)))
    }
}

fn found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
