//! Fleet in the sandbox.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::settings::{CONFIG_MAP, DEFAULT_SYSTEM_NAMESPACE};
use crate::integrations::config::Config;
use crate::integrations::sandbox::SandboxHub;

const WORKSPACE: &str = "fleet-default";

/// What Fleet's chart would install.
pub fn seed(hub: &dyn SandboxHub) -> anyhow::Result<()> {
    let namespace = |name| json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
    let config = json!({ "apiServerURL": hub.url(), "apiServerCA": STANDARD.encode(hub.authority()) });
    let config_map = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": { "name": CONFIG_MAP, "namespace": DEFAULT_SYSTEM_NAMESPACE },
        "data": { "config": config.to_string() },
    });
    let items = [namespace(WORKSPACE), namespace(DEFAULT_SYSTEM_NAMESPACE), config_map];
    hub.apply(&json!({ "apiVersion": "v1", "kind": "List", "items": items }).to_string())
}

/// Creates a token, and waits for a stand-alone hubgate to supply it.
pub fn create_token(hub: &dyn SandboxHub, name: &str) -> anyhow::Result<()> {
    let token = json!({
        "apiVersion": "fleet.cattle.io/v1alpha1",
        "kind": "ClusterRegistrationToken",
        "metadata": { "name": name, "namespace": WORKSPACE },
    });
    hub.apply(&token.to_string())?;
    let wait = format!("wait -n {WORKSPACE} clusterregistrationtoken/{name} --for=jsonpath={{.status.secretName}}");
    hub.kubectl(&wait, "").map(drop)
}

pub fn hints(hub: &dyn SandboxHub, config: &Config) -> anyhow::Result<Vec<String>> {
    if !config.standalone || config.observe {
        return Ok(Vec::new());
    }
    create_token(hub, "default")?;
    Ok(vec!["hubgate join fleet --token default --client-id store-1 -o store-1.kubeconfig".into()])
}
