//! Calls to an API server. Each has a deadline, is counted, and keeps bodies out of its errors.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{HeaderValue, Method, Request, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Bytes;
use kube::api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Status;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::edit::Edit;
use super::error::{DEADLINE, Error};
use crate::kinds::{Key, Kind, Resource, Typed, nullable};
use crate::names::NAME;
use crate::runtime::leader::Leadership;
use crate::runtime::metrics;
use crate::runtime::throttle::Place;

/// Ends a list that hangs. Longer than any watch lasts.
const SILENCE: Duration = Duration::from_secs(60);
/// A call that is given up after this long with no sign of an answer may have met a dead connection.
const SUSPECT_AFTER: Duration = Duration::from_secs(2);
const MAX_REPLY_BYTES: usize = 64 << 20;
const PAGE_SIZE: u32 = 250;
/// A page of large objects is asked for again in smaller parts. One object is at most 3 MiB.
const MAX_PAGE_BYTES: usize = 8 << 20;

/// Parses JSON. The error names the field, never its value, which may be a secret.
pub fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T, Error> {
    // Checking the whole for UTF-8 is quicker than checking each string.
    str::from_utf8(json).ok().and_then(|json| serde_json::from_str(json).ok()).ok_or_else(|| {
        let traced = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(json));
        Error::Decode(traced.err().map_or_else(|| ".".into(), |error| error.path().to_string()))
    })
}

fn encode(body: &impl Serialize) -> Result<Vec<u8>, Error> {
    Ok(serde_json::to_vec(body).map_err(kube::core::request::Error::SerializeBody)?)
}

/// Which objects of a kind a list, watch or deletion covers.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub namespace: String,
    pub labels: Option<String>,
    pub fields: Option<String>,
}

impl Scope {
    pub fn all() -> Self {
        Self::default()
    }

    pub fn namespace(namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..Self::default() }
    }

    pub fn object(key: &Key) -> Self {
        Self { fields: Some(format!("metadata.name={}", key.name)), ..Self::namespace(&key.namespace) }
    }

    pub fn labelled(self, selector: impl Into<String>) -> Self {
        Self { labels: Some(selector.into()), ..self }
    }

    fn params(&self) -> ListParams {
        ListParams { label_selector: self.labels.clone(), field_selector: self.fields.clone(), ..Default::default() }
    }
}

#[derive(Deserialize)]
struct Page {
    metadata: kube::core::ListMeta,
    #[serde(deserialize_with = "nullable")]
    items: Vec<Box<RawValue>>,
}

/// A pool of connections, and how many were given up before it.
#[derive(Clone)]
pub struct Connections {
    pub client: kube::Client,
    number: u64,
}

#[derive(Clone)]
pub struct Client {
    pub connections: watch::Sender<Connections>,
    config: Arc<kube::Config>,
    fence: Option<Leadership>,
    dry_run: bool,
}

/// A call with no answer yet. If one connection has gone silent the others in its pool have too, most likely, so
/// giving the call up replaces them all.
struct Unanswered<'a> {
    hub: &'a Client,
    pool: u64,
    sent: Instant,
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        let Client { connections, config, .. } = self.hub;
        let is_suspect = self.sent.elapsed() >= SUSPECT_AFTER && connections.borrow().number == self.pool;
        // There is no runtime to make a client on while the process ends.
        if is_suspect
            && tokio::runtime::Handle::try_current().is_ok()
            && let Ok(client) = connect(config)
        {
            connections.send_replace(Connections { client, number: self.pool + 1 });
        }
    }
}

fn connect(config: &kube::Config) -> Result<kube::Client, Error> {
    Ok(super::transport::client(config)?)
}

impl Client {
    pub fn new(mut config: kube::Config) -> Result<Self, Error> {
        // kube would repeat a POST blindly; our queues retry with knowledge of what was done.
        config.default_retry = false;
        config.read_timeout = Some(SILENCE);
        config.headers.retain(|(name, _)| name != header::USER_AGENT);
        config
            .headers
            .push((header::USER_AGENT, HeaderValue::from_static(concat!("hubgate/", env!("CARGO_PKG_VERSION")))));
        let connections = watch::Sender::new(Connections { client: connect(&config)?, number: 0 });
        Ok(Self { connections, config: config.into(), fence: None, dry_run: false })
    }

    pub fn config(&self) -> &kube::Config {
        &self.config
    }

    /// The same server, as the bearer of `token`.
    pub fn as_bearer(&self, token: &str) -> Result<Self, Error> {
        self.as_user(super::kubeconfig::token_user(token))
    }

    pub fn as_user(&self, user: kube::config::AuthInfo) -> Result<Self, Error> {
        let mut config = self.config().clone();
        config.auth_info = user;
        Self::new(config)
    }

    /// A client that writes only while `leadership` holds.
    pub fn fenced(&self, leadership: Leadership) -> Self {
        Self { fence: Some(leadership), ..self.clone() }
    }

    /// A client of another server, behind the same fence.
    pub fn towards(&self, config: kube::Config) -> Result<Self, Error> {
        Ok(Self { fence: self.fence.clone(), ..Self::new(config)? })
    }

    /// A client whose writes pass authorisation and admission but are not stored.
    pub fn dry_run(&self, dry_run: bool) -> Self {
        Self { dry_run, ..self.clone() }
    }

    pub async fn get<K: Kind>(&self, key: &Key) -> Result<Option<K>, Error> {
        for resource in [K::RESOURCE].into_iter().chain(K::OLDER) {
            let (at, params) = (at(resource, &key.namespace), GetParams::default());
            let request =
                if K::METADATA_ONLY { at.get_metadata(&key.name, &params) } else { at.get(&key.name, &params) };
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
    pub async fn list_where<K: Kind>(&self, scope: &Scope, mut keep: impl FnMut(&K) -> bool) -> Result<Vec<K>, Error> {
        let mut kept = Vec::new();
        let visit = |json: &RawValue| kept.extend(crate::runtime::watch::read::<K>(json).ok().filter(&mut keep));
        self.list_pages::<K>(K::RESOURCE, scope, Some(K::RESOURCE.plural), visit).await?;
        Ok(kept)
    }

    /// Part of a watch, and so not counted. Returns the list's resource version.
    pub async fn list_for_cache<K: Kind>(
        &self,
        resource: Resource,
        scope: &Scope,
        visit: impl FnMut(&RawValue),
    ) -> Result<String, Error> {
        self.list_pages::<K>(resource, scope, None, visit).await
    }

    async fn list_pages<K: Kind>(
        &self,
        resource: Resource,
        scope: &Scope,
        label: Option<&'static str>,
        mut visit: impl FnMut(&RawValue),
    ) -> Result<String, Error> {
        let at = at(resource, &scope.namespace);
        let mut params = scope.params().limit(PAGE_SIZE);
        loop {
            let request = if K::METADATA_ONLY { at.list_metadata(&params) } else { at.list(&params) };
            let answer = match (Box::pin(self.send(label, request?, MAX_PAGE_BYTES)).await, params.limit) {
                (Err(Error::TooLarge), Some(limit @ 2..)) => {
                    params.limit = Some(limit.div_ceil(8));
                    continue;
                }
                (answer, _) => answer?,
            };
            let page: Page = read_answer(&Method::GET, resource, answer)?;
            for item in &page.items {
                visit(item);
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// Like [`Self::list`], but `None` where the server does not have the kind.
    pub async fn list_if_served<K: Kind>(&self, scope: &Scope) -> Result<Option<Vec<K>>, Error> {
        found(self.list(scope).await)
    }

    pub async fn create<K: Kind>(&self, object: &K) -> Result<K, Error> {
        self.post(K::RESOURCE, &object.meta().namespace, &Typed::new(object)).await
    }

    /// Creates a resource for which we keep no [`Kind`], such as a review.
    pub async fn post<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: &str,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.call(resource, at(resource, namespace).create(&self.post_params(), encode(body)?)?).await
    }

    pub async fn post_to<K: Kind, T: DeserializeOwned>(
        &self,
        key: &Key,
        subresource: &str,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        let at = at(K::RESOURCE, &key.namespace);
        self.call(K::RESOURCE, at.create_subresource(subresource, &key.name, &self.post_params(), encode(body)?)?).await
    }

    /// Replaces the whole object, so only for kinds of which we hold every field that matters.
    pub async fn replace<K: Kind>(&self, object: &K) -> Result<K, Error> {
        let at = at(K::RESOURCE, &object.meta().namespace);
        self.call(K::RESOURCE, at.replace(object.name(), &self.post_params(), encode(&Typed::new(object))?)?).await
    }

    pub async fn replace_part<K: Kind>(&self, object: &K, subresource: &str) -> Result<K, Error> {
        let (at, body) = (at(K::RESOURCE, &object.meta().namespace), encode(&Typed::new(object))?);
        self.call(K::RESOURCE, at.replace_subresource(subresource, object.name(), &self.post_params(), body)?).await
    }

    pub async fn edit<K: Kind>(&self, object: &K, edit: &Edit) -> Result<K, Error> {
        self.patch(&object.key(), edit.subresource(), &Patch::Merge(edit)).await
    }

    pub async fn patch<K: Kind>(
        &self,
        key: &Key,
        subresource: Option<&str>,
        patch: &Patch<impl Serialize>,
    ) -> Result<K, Error> {
        let params = PatchParams { dry_run: self.dry_run, field_manager: Some(NAME.into()), ..Default::default() };
        let at = at(K::RESOURCE, &key.namespace);
        let request = match subresource {
            Some(subresource) => at.patch_subresource(subresource, &key.name, &params, patch),
            None => at.patch(&key.name, &params, patch),
        };
        self.call(K::RESOURCE, request?).await
    }

    /// Deletes this very object: one that has taken its name since is left alone.
    pub async fn delete<K: Kind>(&self, object: &K) -> Result<(), Error> {
        self.delete_at(object, None).await
    }

    /// Deletes the object unless it has changed, which makes a cached copy as good as a live read.
    pub async fn delete_unchanged<K: Kind>(&self, object: &K) -> Result<(), Error> {
        self.delete_at(object, Some(object.meta().resource_version.clone())).await
    }

    async fn delete_at<K: Kind>(&self, object: &K, resource_version: Option<String>) -> Result<(), Error> {
        let preconditions = Preconditions { uid: Some(object.meta().uid.clone()), resource_version };
        let params = self.delete_params().preconditions(preconditions);
        let request = at(K::RESOURCE, &object.meta().namespace).delete(object.name(), &params)?;
        match self.call::<IgnoredAny>(K::RESOURCE, request).await {
            Err(error) if !error.is_not_found() && !error.is_conflict() => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn delete_all<K: Kind>(&self, scope: &Scope) -> Result<(), Error> {
        let request = at(K::RESOURCE, &scope.namespace).delete_collection(&self.delete_params(), &scope.params())?;
        self.call::<IgnoredAny>(K::RESOURCE, request).await.map(drop)
    }

    fn post_params(&self) -> PostParams {
        PostParams { dry_run: self.dry_run, field_manager: Some(NAME.into()) }
    }

    fn delete_params(&self) -> DeleteParams {
        DeleteParams { dry_run: self.dry_run, ..DeleteParams::background() }
    }

    /// Sends any request, counted under `label`, and returns the answer whatever its status.
    pub async fn exchange(&self, label: &'static str, request: Request<Vec<u8>>) -> Result<(StatusCode, Bytes), Error> {
        self.send(Some(label), request, MAX_REPLY_BYTES).await
    }

    async fn send(
        &self,
        label: Option<&'static str>,
        request: Request<Vec<u8>>,
        max_bytes: usize,
    ) -> Result<(StatusCode, Bytes), Error> {
        // Before the fence and the deadline, as it may be a while.
        let (place, method) = (Place::take().await, request.method().clone());
        if method != Method::GET && self.fence.as_ref().is_some_and(|fence| !fence.is_held()) {
            return Err(Error::NotLeader);
        }
        let exchange = async {
            let Connections { client, number } = self.connections.borrow().clone();
            let unanswered = Unanswered { hub: self, pool: number, sent: Instant::now() };
            let (head, body) = client.send(request.map(Into::into)).await?.into_parts();
            std::mem::forget(unanswered);
            let body = Limited::new(body, max_bytes).collect().await.map_err(|error| {
                if error.is::<LengthLimitError>() { Error::TooLarge } else { kube::Error::Service(error).into() }
            })?;
            Ok::<_, Error>((head.status, body.to_bytes()))
        };
        let (status, body) = tokio::time::timeout(DEADLINE, exchange).await.map_err(|_| Error::Timeout)??;
        if let Some(place) = place.filter(|_| status == StatusCode::TOO_MANY_REQUESTS) {
            place.back_off();
        }
        if let Some(label) = label {
            metrics::API_CALLS.with_label_values(&[method.as_str(), label, status.as_str()]).inc();
        }
        Ok((status, body))
    }

    async fn call<T: DeserializeOwned>(&self, resource: Resource, request: Request<Vec<u8>>) -> Result<T, Error> {
        let method = request.method().clone();
        // Boxed, or every future that might make a call would carry its room, and be copied with it.
        read_answer(&method, resource, Box::pin(self.exchange(resource.plural, request)).await?)
    }
}

fn read_answer<T: DeserializeOwned>(
    method: &Method,
    resource: Resource,
    answer: (StatusCode, Bytes),
) -> Result<T, Error> {
    let (status, body) = answer;
    if status.is_success() {
        return decode(&body);
    }
    let message = decode::<Status>(&body).ok().map(|status| status.message).filter(|message| !message.is_empty());
    let message = message.unwrap_or_else(|| format!("{method} {}: {status}", resource.plural));
    Err(Error::Api { code: status.as_u16(), message })
}

fn found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

pub fn at(resource: Resource, namespace: &str) -> kube::core::Request {
    use kube::Resource as _;
    let gvk = kube::core::GroupVersionKind::gvk(resource.group(), resource.version(), resource.kind);
    let resource = kube::core::ApiResource::from_gvk_with_plural(&gvk, resource.plural);
    let namespace = Some(namespace).filter(|namespace| !namespace.is_empty());
    kube::core::Request::new(kube::core::DynamicObject::url_path(&resource, namespace))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::core::Namespace;

    #[test]
    fn json_is_read_whole_or_refused_with_the_field() {
        assert_eq!(decode::<Namespace>(b"{\"metadata\":{\"name\":\"a\"}}\n").unwrap().name(), "a");
        for (json, field) in [
            (&br#"{"metadata":{"name":7}}"#[..], "metadata.name"),
            (b"{\"metadata\":{\"name\":\"\xff\"}}", "metadata.name"),
            (br#"{"metadata":{}} and more"#, "."),
        ] {
            assert!(matches!(decode::<Namespace>(json), Err(Error::Decode(path)) if path == field), "{field}");
        }
    }
}
