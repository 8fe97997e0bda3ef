//! A thin JSON client: pooled connections, no retry, and nothing parsed unless it is asked for.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use kube::config::{AuthInfo, Kubeconfig};
use serde_json::Value;

#[derive(Clone)]
pub struct Api {
    http: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    url: Arc<str>,
    bearer: Option<Arc<str>>,
}

async fn config_of(kubeconfig: &Path) -> anyhow::Result<kube::Config> {
    Ok(kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(kubeconfig)?, &Default::default()).await?)
}

impl Api {
    pub fn new(config: &kube::Config) -> anyhow::Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let http = Client::builder(TokioExecutor::new()).build(config.rustls_https_connector_with_connector(tcp)?);
        Ok(Self { http, url: config.cluster_url.to_string().trim_end_matches('/').into(), bearer: None })
    }

    /// With the kubeconfig's client certificate.
    pub async fn from_kubeconfig(path: &Path) -> anyhow::Result<Self> {
        Self::new(&config_of(path).await?)
    }

    pub async fn anonymous(kubeconfig: &Path) -> anyhow::Result<Self> {
        let mut config = config_of(kubeconfig).await?;
        config.auth_info = AuthInfo::default();
        Self::new(&config)
    }

    /// Shares this client's connections.
    pub fn with_token(&self, token: &str) -> Self {
        Self { bearer: Some(format!("Bearer {token}").into()), ..self.clone() }
    }

    /// Sends a request that was meant for another address as it is, with its own credential.
    pub async fn forward(&self, mut request: Request<Full<Bytes>>) -> anyhow::Result<Response<Incoming>> {
        *request.uri_mut() = format!("{}{}", self.url, request.uri()).parse()?;
        Ok(self.http.request(request).await?)
    }

    /// Fails unless the status is a success.
    pub async fn open(&self, method: Method, path: &str, body: Bytes) -> anyhow::Result<Incoming> {
        let content_type = match method {
            Method::PATCH if body.starts_with(b"[") => "application/json-patch+json",
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = Request::builder().method(&method).uri(format!("{}{path}", self.url));
        let request = self.bearer.iter().fold(request, |request, bearer| request.header("authorization", &**bearer));
        let (head, body) =
            self.http.request(request.header("content-type", content_type).body(body.into())?).await?.into_parts();
        ensure!(head.status.is_success(), "{method} {path}: {}", str::from_utf8(&body.collect().await?.to_bytes())?);
        Ok(body)
    }

    pub async fn send(&self, method: Method, path: &str, body: impl Into<Bytes>) -> anyhow::Result<Bytes> {
        Ok(self.open(method, path, body.into()).await?.collect().await?.to_bytes())
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<Value> {
        Ok(serde_json::from_slice(&self.send(Method::GET, path, "").await?)?)
    }

    pub async fn list(&self, path: &str) -> anyhow::Result<Vec<Value>> {
        Ok(serde_json::from_value(self.get(path).await?["items"].take())?)
    }

    pub async fn post(&self, path: &str, body: &impl ToString) -> anyhow::Result<Value> {
        Ok(serde_json::from_slice(&self.send(Method::POST, path, body.to_string()).await?)?)
    }

    pub async fn patch(&self, path: &str, patch: &impl ToString) -> anyhow::Result<()> {
        self.send(Method::PATCH, path, patch.to_string()).await.map(drop)
    }
}

pub fn text(value: &Value) -> anyhow::Result<&str> {
    value.as_str().context("a field is missing")
}

pub fn decoded(value: &Value) -> anyhow::Result<String> {
    Ok(String::from_utf8(STANDARD.decode(text(value)?)?)?)
}

/// A stored object as its writer sent it.
pub fn as_sent(mut object: Value) -> Value {
    let servers = serde_json::json!({
        "metadata": { "uid": null, "resourceVersion": null, "generation": null, "creationTimestamp": null, "managedFields": null },
        "status": null,
    });
    json_patch::merge(&mut object, &servers);
    object
}
