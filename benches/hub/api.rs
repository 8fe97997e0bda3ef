//! A plain JSON client.

use std::path::Path;

use kube::config::{AuthInfo, Kubeconfig};
use serde_json::Value;

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    config: kube::Config,
}

impl Api {
    fn new(config: kube::Config) -> anyhow::Result<Self> {
        Ok(Self { client: config.clone().try_into()?, config })
    }

    pub async fn from_kubeconfig(path: &Path) -> anyhow::Result<Self> {
        Self::new(kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &Default::default()).await?)
    }

    pub fn with_token(&self, token: &str) -> anyhow::Result<Self> {
        let mut config = self.config.clone();
        config.auth_info = AuthInfo { token: Some(token.into()), ..Default::default() };
        Self::new(config)
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<Value> {
        Ok(self.client.request(http::Request::get(path).body(Vec::new())?).await?)
    }

    pub async fn post(&self, path: &str, body: &Value) -> anyhow::Result<Value> {
        self.send(http::Request::post(path).header("content-type", "application/json"), body).await
    }

    pub async fn patch(&self, path: &str, patch: &Value) -> anyhow::Result<Value> {
        self.send(http::Request::patch(path).header("content-type", "application/merge-patch+json"), patch).await
    }

    async fn send(&self, request: http::request::Builder, body: &Value) -> anyhow::Result<Value> {
        Ok(self.client.request(request.body(body.to_string().into())?).await?)
    }
}
