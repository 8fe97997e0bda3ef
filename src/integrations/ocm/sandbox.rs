//! OCM in the sandbox.

use std::path::PathBuf;

use crate::integrations::sandbox::SandboxHub;

pub fn seed(hub: &dyn SandboxHub) -> anyhow::Result<()> {
    hub.apply(include_str!("sandbox.yaml"))
}

/// A kubeconfig with which agents can ask to join.
pub fn bootstrap(hub: &dyn SandboxHub) -> anyhow::Result<PathBuf> {
    hub.sign_in("open-cluster-management", "agent-registration-bootstrap")
}

pub fn hints(hub: &dyn SandboxHub) -> anyhow::Result<Vec<String>> {
    Ok(vec![
        format!("hubgate join ocm --kubeconfig {} --cluster edge-1 -o edge-1.kubeconfig &", bootstrap(hub)?.display()),
        "hubgate accept -c edge-1 --wait".into(),
    ])
}
