//! The clusteradm command that installs OCM's agent with an invitation.

use anyhow::Context;

use crate::join::options::{Directions, HubAddress};
use crate::kinds::Kind;
use crate::kinds::core::Secret;
use crate::text::{here_document, shell_word};

/// The key of an invitation's Secret.
pub(super) const TOKEN: &str = "token";

/// Without `--ca-file`, and with `--wait`, clusteradm would send the token to a server that it has not verified.
pub(super) fn command(cluster: &str, secret: &Secret, directions: &Directions) -> anyhow::Result<String> {
    let token = shell_word(secret.text(TOKEN).with_context(|| format!("Secret {} has no token", secret.key()))?);
    let hub = directions.address(HubAddress::default());
    let server = shell_word(&hub.server.context("the hub's address is not known; give it with --server")?);
    let authority =
        here_document(&hub.authority.context("your kubeconfig has no CA for the hub; give it with --ca-file")?)?;
    Ok(format!(
        "clusteradm join --cluster-name {cluster} --hub-apiserver {server} \\\n  --hub-token {token} \\\n  --ca-file /dev/stdin {authority}"
    ))
}
