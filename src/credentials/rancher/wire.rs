//! The paths and objects of Rancher's two token APIs: the older `/v3`, and `ext.cattle.io`.

use serde::Deserialize;

use super::reply::Reply;
use crate::credentials::error::{Error, Result};
use crate::kinds::{Meta, nullable, syntax};

pub const V3: &str = "/v3/tokens";
pub const EXT: &str = "/apis/ext.cattle.io/v1/tokens";
pub const EXT_PREFIX: &str = "ext/";

/// A token without its secret, from either API.
#[derive(Deserialize)]
pub struct Listed {
    /// With [`EXT_PREFIX`] if it is an ext token.
    pub id: String,
    #[serde(default, deserialize_with = "nullable")]
    pub description: String,
    #[serde(default, rename = "userId", deserialize_with = "nullable")]
    pub user: String,
    #[serde(default, rename = "clusterId", deserialize_with = "nullable")]
    pub cluster: String,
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

/// A new token with its secret, from either API. Has no `Debug`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Created {
    pub id: String,
    pub token: String,
    /// In milliseconds.
    pub ttl: i64,
    #[serde(default, deserialize_with = "nullable")]
    pub cluster_id: String,
}

#[derive(Deserialize)]
pub struct ExtToken {
    metadata: Meta,
    spec: ExtSpec,
    #[serde(default)]
    status: ExtStatus,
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

impl From<ExtToken> for Listed {
    fn from(ExtToken { metadata, spec, status }: ExtToken) -> Self {
        Self {
            id: format!("{EXT_PREFIX}{}", metadata.name),
            description: spec.description,
            user: spec.user,
            cluster: spec.cluster_name,
            expired: status.expired,
            enabled: spec.enabled,
        }
    }
}

impl From<ExtToken> for Created {
    fn from(ExtToken { metadata, spec, status }: ExtToken) -> Self {
        Self {
            id: format!("{EXT_PREFIX}{}", metadata.name),
            token: status.bearer_token,
            ttl: spec.ttl,
            cluster_id: spec.cluster_name,
        }
    }
}

/// Rancher ignores filters and paging here, and always sends all of the caller's tokens.
pub fn read_v3_list(reply: &Reply) -> Result<Vec<Listed>> {
    #[derive(Deserialize)]
    struct Collection {
        #[serde(deserialize_with = "nullable")]
        data: Vec<Listed>,
    }
    Ok(reply.json::<Collection>()?.data)
}

pub fn read_ext_list(reply: &Reply) -> Result<Vec<Listed>> {
    #[derive(Deserialize)]
    struct List {
        #[serde(deserialize_with = "nullable")]
        items: Vec<ExtToken>,
    }
    Ok(reply.json::<List>()?.items.into_iter().map(Listed::from).collect())
}

pub fn path_of(id: &str) -> Result<String> {
    let (collection, name) = match id.strip_prefix(EXT_PREFIX) {
        Some(name) => (EXT, name),
        None => (V3, id),
    };
    if !syntax::is_dns_subdomain(name) {
        return Err(Error::other("Rancher gave a token a name that makes no sense"));
    }
    Ok(format!("{collection}/{name}"))
}
