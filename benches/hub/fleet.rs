//! A Fleet agent that polls for its credential far more often than the stock one.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hubgate::sandbox::Sandbox;
use serde_json::{Value, json};

use crate::api::Api;

const API: &str = "/apis/fleet.cattle.io/v1alpha1";

fn text(value: &Value) -> anyhow::Result<&str> {
    value.as_str().context("a field is missing")
}

fn field(secret: &Value, key: &str) -> anyhow::Result<String> {
    Ok(String::from_utf8(STANDARD.decode(text(&secret["data"][key])?)?)?)
}

pub async fn token(sandbox: &Sandbox, admin: &Api, name: &str) -> anyhow::Result<Api> {
    sandbox.fleet_token(name)?;
    let secret = admin.get(&format!("/api/v1/namespaces/fleet-default/secrets/{name}")).await?;
    admin.with_token(text(&serde_saphyr::from_str::<Value>(&field(&secret, "values")?)?["token"])?)
}

pub async fn register(token: &Api, client_id: &str) -> anyhow::Result<Value> {
    let request = json!({
        "apiVersion": "fleet.cattle.io/v1alpha1",
        "kind": "ClusterRegistration",
        "metadata": { "generateName": "request-" },
        "spec": { "clientID": client_id, "clientRandom": "nonce" },
    });
    token.post(&format!("{API}/namespaces/fleet-default/clusterregistrations"), &request).await
}

/// Fails if the credential does not work on its first use.
pub async fn join(token: &Api, client_id: &str) -> anyhow::Result<Duration> {
    let started = Instant::now();
    let request = register(token, client_id).await?;
    let stamp: Value = serde_json::from_str(text(&request["metadata"]["annotations"]["hubgate.dev/grant"])?)?;
    let path = format!(
        "/api/v1/namespaces/{}/secrets/{}",
        text(&stamp["credential"]["namespace"])?,
        text(&stamp["credential"]["name"])?
    );
    let credential = loop {
        match token.get(&path).await {
            Ok(credential) => break credential,
            Err(error) => ensure!(started.elapsed() < Duration::from_secs(60), error),
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    };
    let agent = token.with_token(&field(&credential, "token")?)?;
    agent.get(&format!("{API}/namespaces/{}/bundledeployments", field(&credential, "deploymentNamespace")?)).await?;
    Ok(started.elapsed())
}
