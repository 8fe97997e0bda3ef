//! A user's tokens. The older API is preferred while it is served: on Rancher 2.12 the newer cannot scope a token.

use std::time::Duration;

use http::Method;
use serde_json::json;

use super::session::Session;
use super::wire::{self, Created, EXT, EXT_PREFIX, ExtToken, Listed, V3, path_of};
use crate::credentials::error::{Error, Result};
use crate::credentials::token::Issued;
use crate::runtime::clock::{self, Timestamp};

/// The name of `token`, if it has the form of one of Rancher's.
pub fn id_of(token: &str) -> Option<String> {
    let (name, _secret) = token.split_once(':')?;
    name.contains("token-").then(|| name.into())
}

pub async fn list(session: &Session) -> Result<Vec<Listed>> {
    if !session.has_ext_key() {
        let reply = session.get(V3).await?;
        if !reply.is_absent() {
            return wire::read_v3_list(&reply);
        }
    }
    wire::read_ext_list(&session.get(EXT).await?)
}

/// The user that `session` acts as. A list cannot tell: an administrator's has every user's ext tokens.
pub async fn caller(session: &Session) -> Result<String> {
    let id = session.token_id().await?;
    let reply = session.get(&path_of(&id)?).await?;
    let own: Listed = if id.starts_with(EXT_PREFIX) { reply.json::<ExtToken>()?.into() } else { reply.json()? };
    if own.id != id || own.user.is_empty() {
        return Err(Error::other("Rancher does not say whose token hubgate is using"));
    }
    Ok(own.user)
}

pub async fn revoke(session: &Session, id: &str) -> Result<()> {
    session.delete(&path_of(id)?).await
}

/// Rancher lowers a TTL without saying so, and leaves `expiresAt` empty at first: the reply's `ttl` is what counts.
pub async fn mint(session: &Session, cluster: &str, description: &str, ttl: Duration) -> Result<Issued> {
    // Rancher counts from a whole second, a moment after this one.
    let at = Timestamp::from_second(clock::now().as_second()).map_err(Error::other)?;
    let created = create(session, cluster, description, ttl).await?;
    if created.cluster_id != cluster || created.token.is_empty() {
        let message = "Rancher made a token that is not limited to the cluster; ext tokens need Rancher 2.13";
        return Err(Error::other(message));
    }
    // A token without a path could never be revoked.
    path_of(&created.id)?;
    let Ok(milliseconds @ 1..) = u64::try_from(created.ttl) else {
        return Err(Error::other("Rancher made a token that never expires"));
    };
    Ok(Issued { id: created.id, token: created.token, life: Duration::from_millis(milliseconds), at })
}

async fn create(session: &Session, cluster: &str, description: &str, ttl: Duration) -> Result<Created> {
    let ttl = ttl.as_millis() as u64;
    if !session.has_ext_key() {
        let token = json!({ "ttl": ttl, "clusterId": cluster, "description": description });
        let reply = session.call(Method::POST, V3, Some(token)).await?;
        if !reply.is_absent() {
            return reply.json();
        }
    }
    let spec = json!({ "ttl": ttl, "clusterName": cluster, "description": description });
    let token = json!({ "apiVersion": "ext.cattle.io/v1", "kind": "Token", "spec": spec });
    let reply = session.call(Method::POST, EXT, Some(token)).await?;
    Ok(reply.json::<ExtToken>()?.into())
}
