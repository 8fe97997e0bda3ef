//! Where a Rancher is, and who we are there.

use serde::{Deserialize, Serialize};

use crate::client::Client;
use crate::credentials::error::{Error, Result};
use crate::credentials::member::Address;
use crate::credentials::problem::{Problem, Reason};
use crate::kinds::Key;
use crate::kinds::core::Secret;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Server {
    pub dial: Address,
    /// The Host header, where that is not the host that is dialled.
    pub host: Option<String>,
}

impl Server {
    pub(super) fn config(&self) -> Result<kube::Config> {
        let unusable = |why| Error::other(format!("cannot use Rancher's address: {why}"));
        let mut config = self.dial.config().map_err(unusable)?;
        if let Some(host) = &self.host {
            config.headers.push((http::header::HOST, host.parse().map_err(Error::other)?));
        }
        Ok(config)
    }
}

/// Has no `Debug`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Login {
    ApiKey(String),
    Password { username: String, password: String },
}

/// An export's `spec.rancher`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RancherSpec {
    pub url: String,
    pub credentials_secret_ref: SecretRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SecretRef {
    pub namespace: String,
    pub name: String,
}

impl RancherSpec {
    pub fn credentials_secret(&self) -> Key {
        Key::new(&self.credentials_secret_ref.namespace, &self.credentials_secret_ref.name)
    }

    /// Reads the Secret that it names.
    pub async fn read(&self, hub: &Client) -> Result<(Address, Login)> {
        let key = self.credentials_secret();
        let unusable = |why: &str| Problem::failing(Reason::NoCredentials, format!("Secret {key} {why}"));
        let secret = hub.get::<Secret>(&key).await?.ok_or_else(|| unusable("does not exist"))?;
        let login = match (secret.text("token"), secret.text("username"), secret.text("password")) {
            (Some(key), ..) => Login::ApiKey(key.trim().into()),
            (None, Some(username), Some(password)) => {
                Login::Password { username: username.trim().into(), password: password.into() }
            }
            _ => return Err(unusable("needs key token, or keys username and password").into()),
        };
        let address = Address::new(&self.url, secret.text("ca.crt").unwrap_or_default());
        Ok((address, login))
    }
}
