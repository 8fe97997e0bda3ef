//! The client of an API server. Each call has a deadline, is counted, and keeps bodies out of its errors.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, Method, Request, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Bytes;
use kube::core::Status;
use serde::de::DeserializeOwned;

use super::error::{DEADLINE, Error};
use super::fence::Fence;
use super::json::decode;
use super::kubeconfig::token_user;
use super::metrics;
use super::pool::Pool;
use super::transport::Connections;
use crate::kinds::Resource;

/// Ends a list that hangs. Longer than any watch lasts.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 64 << 20;
const USER_AGENT: &str = concat!("hubgate/", env!("CARGO_PKG_VERSION"));

/// Clones share their connections.
#[derive(Clone)]
pub struct Client {
    pub(super) pool: Pool,
    fence: Option<Arc<dyn Fence>>,
    pub(super) dry_run: bool,
}

impl Client {
    pub fn new(config: kube::Config) -> Result<Self, Error> {
        Self::with(config, Connections::OneForEachCall)
    }

    fn with(mut config: kube::Config, connections: Connections) -> Result<Self, Error> {
        // kube would repeat a POST blindly; our queues retry with knowledge of what was done.
        config.default_retry = false;
        config.read_timeout = Some(READ_TIMEOUT);
        config.headers.retain(|(name, _)| name != header::USER_AGENT);
        config.headers.push((header::USER_AGENT, HeaderValue::from_static(USER_AGENT)));
        Ok(Self { pool: Pool::new(config, connections)?, fence: None, dry_run: false })
    }

    pub fn config(&self) -> &kube::Config {
        self.pool.config()
    }

    /// The same server, as the bearer of `token`.
    pub fn as_bearer(&self, token: &str) -> Result<Self, Error> {
        self.as_user(token_user(token))
    }

    pub fn as_user(&self, user: kube::config::AuthInfo) -> Result<Self, Error> {
        let mut config = self.config().clone();
        config.auth_info = user;
        Self::new(config)
    }

    /// A client that writes only while `fence` allows it.
    pub fn fenced(&self, fence: impl Fence) -> Self {
        Self { fence: Some(Arc::new(fence)), ..self.clone() }
    }

    /// A client of another server, behind the same fence.
    pub fn for_server(&self, config: kube::Config) -> Result<Self, Error> {
        Ok(Self { fence: self.fence.clone(), ..Self::new(config)? })
    }

    /// The same, for one of many servers that are watched: each then costs one connection.
    pub fn for_watched_server(&self, config: kube::Config) -> Result<Self, Error> {
        Ok(Self { fence: self.fence.clone(), ..Self::with(config, Connections::Shared)? })
    }

    /// A client whose writes pass authorisation and admission but are not stored.
    pub fn dry_run(&self, dry_run: bool) -> Self {
        Self { dry_run, ..self.clone() }
    }

    /// Sends any request, counted under `label`, and returns the answer whatever its status.
    pub async fn exchange(&self, label: &'static str, request: Request<Vec<u8>>) -> Result<(StatusCode, Bytes), Error> {
        self.send(Some(label), request, MAX_REPLY_BYTES).await
    }

    /// A call with no `label` is not counted.
    pub(super) async fn send(
        &self,
        label: Option<&'static str>,
        request: Request<Vec<u8>>,
        max_bytes: usize,
    ) -> Result<(StatusCode, Bytes), Error> {
        let method = request.method().clone();
        if method != Method::GET && self.fence.as_ref().is_some_and(|fence| !fence.allows_writes()) {
            return Err(Error::NotLeader);
        }
        let exchange = self.round_trip(request, max_bytes);
        let (status, body) = tokio::time::timeout(DEADLINE, exchange).await.map_err(|_| Error::Timeout(DEADLINE))??;
        if let Some(label) = label {
            metrics::API_CALLS.with_label_values(&[method.as_str(), label, status.as_str()]).inc();
        }
        Ok((status, body))
    }

    async fn round_trip(&self, request: Request<Vec<u8>>, max_bytes: usize) -> Result<(StatusCode, Bytes), Error> {
        let (head, body) = self.pool.send(request).await?.into_parts();
        match Limited::new(body, max_bytes).collect().await {
            Ok(body) => Ok((head.status, body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => Err(Error::TooLarge),
            Err(error) => Err(kube::Error::Service(error).into()),
        }
    }

    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        resource: Resource,
        request: Request<Vec<u8>>,
    ) -> Result<T, Error> {
        let method = request.method().clone();
        // Boxed, or every future that might make a call would carry its room, and be copied with it.
        read_answer(&method, resource, Box::pin(self.exchange(resource.plural, request)).await?)
    }
}

pub(super) fn read_answer<T: DeserializeOwned>(
    method: &Method,
    resource: Resource,
    answer: (StatusCode, Bytes),
) -> Result<T, Error> {
    let (status, body) = answer;
    if status.is_success() {
        return decode(&body);
    }
    let message = match decode::<Status>(&body) {
        Ok(explained) if !explained.message.is_empty() => explained.message,
        _ => format!("{method} {}: {status}", resource.plural),
    };
    Err(Error::Api { code: status.as_u16(), message })
}
