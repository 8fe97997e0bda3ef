//! A cluster as Rancher sees it, and its API behind Rancher's proxy.

use serde::Deserialize;

use super::session::Session;
use crate::credentials::error::Result;
use crate::credentials::member;
use crate::credentials::problem::{Problem, Reason};
use crate::kinds::nullable;

const PROXY: &str = "/k8s/clusters/";

/// What follows Rancher's URL in the URL of the cluster's API.
pub fn proxy_path(cluster: &str) -> String {
    format!("{PROXY}{cluster}")
}

pub fn is_behind_proxy(url: &str) -> bool {
    url.contains(PROXY)
}

/// Uses `token`, not the session's own, on the cluster's API.
pub async fn probe(session: &Session, cluster: &str, token: &str) -> Result<()> {
    member::probe(session.client(), &proxy_path(cluster), Some(token)).await
}

pub async fn is_redirected(session: &Session, cluster: &str) -> Result<bool> {
    let reply = session.get_through_proxy(&format!("{}/api", proxy_path(cluster))).await?;
    Ok(reply.status.is_redirection())
}

pub async fn is_active(session: &Session, cluster: &str) -> Result<bool> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Cluster {
        state: String,
        #[serde(default, deserialize_with = "nullable")]
        agent_image: String,
    }
    let reply = session.get(&format!("/v3/clusters/{cluster}")).await;
    let reply = reply.map_err(|error| error.with_reason(Reason::RancherUnavailable))?;
    // A Rancher that answers anything else may not know the cluster yet.
    let found: Cluster = reply.json().map_err(|error| Problem::waiting(error.describe()))?;
    // A new cluster is `active` for a moment before it has an agent.
    Ok(found.state == "active" && !found.agent_image.is_empty())
}
