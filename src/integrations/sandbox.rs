//! What an integration can do with the sandbox's hub.

use std::path::PathBuf;

pub trait SandboxHub {
    fn url(&self) -> &str;

    /// The CA of its API server, as PEM.
    fn authority(&self) -> &str;

    /// Runs kubectl as an administrator, with `input` on its standard input.
    fn kubectl(&self, arguments: &str, input: &str) -> anyhow::Result<String>;

    fn apply(&self, manifests: &str) -> anyhow::Result<()>;

    /// Writes a kubeconfig for a ServiceAccount, and returns its path.
    fn sign_in(&self, namespace: &str, account: &str) -> anyhow::Result<PathBuf>;
}
