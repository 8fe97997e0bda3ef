//! Rancher's two token APIs. The older is preferred while it is served: on 2.12 the newer cannot scope a token.

use std::time::Duration;

use anyhow::{Context, ensure};
use http::Method;
use serde::Deserialize;
use serde_json::json;

use super::session::{Reply, Session};
use crate::integrations::argocd::issuer::Issued;
use crate::kinds::{Meta, nullable, syntax};
use crate::runtime::clock;

pub const V3: &str = "/v3/tokens";
const EXT: &str = "/apis/ext.cattle.io/v1/tokens";
pub const EXT_PREFIX: &str = "ext/";

#[derive(Deserialize)]
pub struct Listed {
    /// With [`EXT_PREFIX`] if it is an ext token.
    pub id: String,
    #[serde(default, deserialize_with = "nullable")]
    pub description: String,
    #[serde(default, rename = "userId", deserialize_with = "nullable")]
    user: String,
    #[serde(default, deserialize_with = "nullable")]
    expired: bool,
    /// Left out, it is enabled.
    enabled: Option<bool>,
}

impl Listed {
    pub fn is_alive(&self) -> bool {
        !self.expired && self.enabled != Some(false)
    }
}

#[derive(Deserialize)]
struct ExtToken {
    metadata: Meta,
    spec: ExtSpec,
    #[serde(default)]
    status: ExtStatus,
}

impl From<ExtToken> for Listed {
    fn from(ExtToken { metadata, spec, status }: ExtToken) -> Self {
        Self {
            id: format!("{EXT_PREFIX}{}", metadata.name),
            description: spec.description,
            user: spec.user,
            expired: status.expired,
            enabled: spec.enabled,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ExtSpec {
    ttl: i64,
    cluster_name: String,
    description: String,
    #[serde(rename = "userID")]
    user: String,
    enabled: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ExtStatus {
    bearer_token: String,
    expired: bool,
}

/// Rancher ignores filters and paging here, and always sends all of the caller's tokens.
pub fn read_v3_list(reply: Reply) -> anyhow::Result<Vec<Listed>> {
    #[derive(Deserialize)]
    struct Collection {
        #[serde(deserialize_with = "nullable")]
        data: Vec<Listed>,
    }
    Ok(reply.json::<Collection>()?.data)
}

pub async fn list(session: &Session) -> anyhow::Result<Vec<Listed>> {
    #[derive(Deserialize)]
    struct List {
        #[serde(deserialize_with = "nullable")]
        items: Vec<ExtToken>,
    }
    if !session.has_ext_key() {
        let reply = session.get(V3).await?;
        if !reply.is_absent() {
            return read_v3_list(reply);
        }
    }
    Ok(session.get(EXT).await?.json::<List>()?.items.into_iter().map(Listed::from).collect())
}

/// The user that `session` acts as. A list cannot tell: an administrator's has every user's ext tokens.
pub async fn caller(session: &Session) -> anyhow::Result<String> {
    let id = session.token_id().await?;
    let reply = session.get(&path_of(&id)?).await?;
    let own: Listed = if id.starts_with(EXT_PREFIX) { reply.json::<ExtToken>()?.into() } else { reply.json()? };
    ensure!(own.id == id && !own.user.is_empty(), "Rancher does not say whose token hubgate is using");
    Ok(own.user)
}

pub fn path_of(id: &str) -> anyhow::Result<String> {
    let (collection, name) = id.strip_prefix(EXT_PREFIX).map_or((V3, id), |name| (EXT, name));
    ensure!(syntax::is_dns_subdomain(name), "Rancher gave a token a name that makes no sense");
    Ok(format!("{collection}/{name}"))
}

pub async fn revoke(session: &Session, id: &str) -> anyhow::Result<()> {
    session.delete(&path_of(id)?).await
}

/// Rancher lowers a TTL without saying so, and leaves `expiresAt` empty at first: the reply's `ttl` is what counts.
pub async fn mint(session: &Session, cluster: &str, description: &str, ttl: Duration) -> anyhow::Result<Issued> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Created {
        id: String,
        token: String,
        ttl: i64,
        #[serde(default, deserialize_with = "nullable")]
        cluster_id: String,
    }
    // Rancher counts from a whole second, a moment after this one.
    let at = clock::Timestamp::from_second(clock::now().as_second())?;
    let issued = |Created { id, token, ttl, cluster_id }| {
        ensure!(
            cluster_id == cluster && !token.is_empty(),
            "Rancher made a token that is not limited to the cluster; ext tokens need Rancher 2.13"
        );
        path_of(&id)?;
        let life = u64::try_from(ttl)
            .ok()
            .filter(|&milliseconds| milliseconds > 0)
            .context("Rancher made a token that never expires")?;
        Ok(Issued { id, token, life: Duration::from_millis(life), at })
    };
    if !session.has_ext_key() {
        let reply = session
            .call(
                Method::POST,
                V3,
                Some(json!({ "ttl": ttl.as_millis() as u64, "clusterId": cluster, "description": description })),
            )
            .await?;
        if !reply.is_absent() {
            return issued(reply.json()?);
        }
    }
    let spec = json!({ "ttl": ttl.as_millis() as u64, "clusterName": cluster, "description": description });
    let reply = session
        .call(Method::POST, EXT, Some(json!({ "apiVersion": "ext.cattle.io/v1", "kind": "Token", "spec": spec })))
        .await?;
    let ExtToken { metadata, spec, status } = reply.json()?;
    issued(Created {
        id: format!("{EXT_PREFIX}{}", metadata.name),
        token: status.bearer_token,
        ttl: spec.ttl,
        cluster_id: spec.cluster_name,
    })
}
