//! The client of an API server. Each call has a deadline, is counted, and keeps bodies out of its errors.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, Method, Request, Response, header};
use hyper::body::Bytes;
use serde::de::DeserializeOwned;

use super::error::{DEADLINE, Error};
use super::kubeconfig::token_user;
use super::limits::Server;
use super::metrics;
use super::pool::Pool;
use super::reply::{read_answer, read_whole};
use super::share::{Charge, DEFAULT_BUDGET_MIB, Share};
use super::transport::Connections;
use crate::kinds::Resource;

/// Ends a list that hangs. Longer than any watch lasts.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const USER_AGENT: &str = concat!("hubgate/", env!("CARGO_PKG_VERSION"));

/// A client of one API server. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    pub(super) pool: Pool,
    pub(super) share: Share,
    fence: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    pub(super) dry_run: bool,
}

impl Client {
    /// A client of the hub.
    pub fn new(config: kube::Config) -> Result<Self, Error> {
        Self::with(config, Connections::OneForEachCall, Share::of_hub(DEFAULT_BUDGET_MIB))
    }

    /// Sets the memory budget for replies to this client, and to the clients that are made from it afterwards.
    pub fn with_budget(self, mib: u32) -> Self {
        Self { share: Share::of_hub(mib), ..self }
    }

    fn with(mut config: kube::Config, connections: Connections, share: Share) -> Result<Self, Error> {
        // kube would repeat a POST blindly; our queues retry with knowledge of what was done.
        config.default_retry = false;
        config.read_timeout = Some(READ_TIMEOUT);
        config.headers.retain(|(name, _)| name != header::USER_AGENT);
        config.headers.push((header::USER_AGENT, HeaderValue::from_static(USER_AGENT)));
        Ok(Self { pool: Pool::new(config, connections)?, share, fence: None, dry_run: false })
    }

    pub fn config(&self) -> &kube::Config {
        self.pool.config()
    }

    /// A client of the same server that authenticates with `token`.
    pub fn as_bearer(&self, token: &str) -> Result<Self, Error> {
        self.as_user(token_user(token))
    }

    pub fn as_user(&self, user: kube::config::AuthInfo) -> Result<Self, Error> {
        let mut config = self.config().clone();
        config.auth_info = user;
        Self::with(config, Connections::OneForEachCall, self.share.clone())
    }

    /// A client that asks `may_write` before each write, so that a replica that is no longer the leader makes none.
    pub fn fenced(&self, may_write: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { fence: Some(Arc::new(may_write)), ..self.clone() }
    }

    /// A client of another server, behind the same fence and within the same budget.
    pub fn for_server(&self, server: Server, config: kube::Config) -> Result<Self, Error> {
        let other = Self::with(config, Connections::OneForEachCall, self.share.for_another(server))?;
        Ok(Self { fence: self.fence.clone(), ..other })
    }

    /// Like [`Self::for_server`], for one of many watched members: all its calls share one connection.
    pub fn for_watched_member(&self, config: kube::Config) -> Result<Self, Error> {
        let member = Self::with(config, Connections::Shared, self.share.for_another(Server::Member))?;
        Ok(Self { fence: self.fence.clone(), ..member })
    }

    /// An empty charge against this server's share of the budget. It also tells when the server is cut off.
    pub fn charge(&self) -> Charge {
        self.share.charge()
    }

    /// An empty charge for objects that stay in memory. `None` for the hub, whose objects are all needed.
    pub fn charge_for_keeping(&self) -> Option<Charge> {
        (self.share.server != Server::Hub).then(|| self.charge())
    }

    /// A client whose writes pass authorisation and admission but are not stored.
    pub fn dry_run(&self, dry_run: bool) -> Self {
        Self { dry_run, ..self.clone() }
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run
    }

    /// Sends any request, counted under `label`, and returns the answer whatever its status.
    pub async fn exchange(&self, label: &'static str, request: Request<Vec<u8>>) -> Result<Response<Bytes>, Error> {
        self.send(Some(label), request).await
    }

    /// Sends a request and reads the whole answer. A call with no `label` is not counted in the metrics.
    pub(super) async fn send(
        &self,
        label: Option<&'static str>,
        request: Request<Vec<u8>>,
    ) -> Result<Response<Bytes>, Error> {
        let method = request.method().clone();
        if method != Method::GET && self.fence.as_ref().is_some_and(|may_write| !may_write()) {
            return Err(Error::NotLeader);
        }
        let started = std::time::Instant::now();
        let round_trip = async { read_whole(self.pool.send(request).await?, &self.share).await };
        let answer = tokio::time::timeout(DEADLINE, round_trip).await.map_err(|_| Error::Timeout(DEADLINE))??;
        if let Some(label) = label {
            metrics::API_CALLS.with_label_values(&[method.as_str(), label, answer.status().as_str()]).inc();
            // Not the path, as the name of a Fleet credential is a secret.
            let (code, micros) = (answer.status().as_u16(), started.elapsed().as_micros() as u64);
            tracing::trace!(%method, resource = label, code, micros, "an API call");
        }
        Ok(answer)
    }

    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        resource: Resource,
        request: Request<Vec<u8>>,
    ) -> Result<T, Error> {
        let method = request.method().clone();
        // Boxed, or every future that might make a call would grow by the size of this one.
        read_answer(&method, resource, &Box::pin(self.send(Some(resource.plural), request)).await?)
    }
}
