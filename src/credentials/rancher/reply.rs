//! Rancher's answer to one call.

use http::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::client;
use crate::credentials::error::{Error, Result, ResultExt};

pub struct Reply {
    /// The method and path, for messages.
    pub call: String,
    pub status: StatusCode,
    pub body: hyper::body::Bytes,
}

impl Reply {
    /// Whether this Rancher does not have the route at all.
    pub fn is_absent(&self) -> bool {
        [StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED, StatusCode::GONE].contains(&self.status)
    }

    /// The error has Rancher's code but not its message, which might repeat what we sent.
    pub fn check_status(&self) -> Result<()> {
        if self.status.is_success() {
            return Ok(());
        }
        let mut message = format!("Rancher answered {} to {}", self.status, self.call);
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        if let Some(code) = body["code"].as_str()
            && code.len() <= 32
            && code.bytes().all(|letter| letter.is_ascii_alphabetic())
        {
            message += &format!(" ({code})");
        }
        Err(Error::other(message))
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.check_status()?;
        client::decode(&self.body).context(format!("Rancher's answer to {} makes no sense", self.call))
    }
}
