//! The words that rotation and the issuers of tokens have in common.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::error::Error;
use crate::hash::fingerprint;
use crate::kinds::rbac::PolicyRule;
use crate::kinds::{Meta, is_default};
use crate::names::KEY_PREFIX;
use crate::runtime::clock::Timestamp;

/// The program that uses the tokens. Its names are stored, on the hub and on members, so they can never change.
#[derive(Clone, Copy, Debug)]
pub struct Consumer {
    /// A DNS label, for the names of accounts, labels, credentials and the queue.
    pub id: &'static str,
    /// For messages, and for the description of a token in Rancher.
    pub title: &'static str,
    /// Whether it asks a cluster for `/api`, as clients built on client-go do.
    pub needs_discovery: bool,
}

/// Tells the tokens, account and bindings that serve one Secret from all others at their issuer.
#[derive(Clone, Debug)]
pub struct Mark {
    pub consumer: Consumer,
    pub value: String,
}

impl Mark {
    /// The label or annotation that holds the mark.
    pub fn key(&self) -> String {
        format!("{KEY_PREFIX}{}", self.consumer.id)
    }
}

/// A new token. Has no `Debug`.
pub struct Issued {
    pub id: String,
    pub token: String,
    /// As the issuer granted it, which may be less than was asked for.
    pub life: Duration,
    pub at: Timestamp,
}

/// What the token of a ServiceAccount says of itself, unverified.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Claims {
    pub sub: String,
    #[serde(rename = "kubernetes.io")]
    pub kubernetes: BoundObjects,
}

#[derive(Default, Deserialize)]
pub struct BoundObjects {
    pub secret: Option<Meta>,
}

pub fn claims_of<T: DeserializeOwned>(token: &str) -> Option<T> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()
}

/// What a token's owner is to have.
#[derive(Clone, Debug, Default)]
pub struct Grant {
    /// A ClusterRole of the member, or a Rancher role template. It is empty if there are `rules`.
    pub role: String,
    /// For a ClusterRole that we make on the member.
    pub rules: Vec<PolicyRule>,
    /// Where it is bound. None at all means the whole cluster.
    pub namespaces: Vec<String>,
    /// The namespace of its account on the member, unless that is the usual one.
    pub account_namespace: Option<String>,
}

impl Grant {
    /// The grant as it is recorded, but for the Rancher binding.
    pub fn as_rights(&self) -> Rights {
        let rules = (!self.rules.is_empty()).then(|| fingerprint(serde_json::json!(self.rules).to_string()));
        Rights {
            role: self.role.clone(),
            rules,
            namespaces: self.namespaces.clone(),
            account_namespace: self.account_namespace.clone(),
            binding: None,
        }
    }
}

/// What a token's owner was given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rights {
    pub role: String,
    /// The fingerprint of the rules that stand in for a role.
    #[serde(skip_serializing_if = "is_default")]
    pub rules: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub namespaces: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub account_namespace: Option<String>,
    /// The Rancher binding, if it was we who created it.
    #[serde(skip_serializing_if = "is_default")]
    pub binding: Option<String>,
}

/// Not all rights could be given. A token may be worth rotating all the same.
#[derive(Debug)]
pub struct GrantError {
    pub missing: Missing,
    pub error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    /// The grant did not get as far as the bindings.
    Unknown,
    /// Rights that were given before stay as they are, and there are no others.
    Role,
    /// The role exists, but some binding could not be made or removed.
    Bindings,
}

impl GrantError {
    pub fn role(error: impl Into<Error>) -> Self {
        Self { missing: Missing::Role, error: error.into().context("the role is not bound") }
    }

    pub fn bindings(error: impl Into<Error>) -> Self {
        Self { missing: Missing::Bindings, error: error.into().context("a binding is not as the export asks") }
    }
}

impl From<Error> for GrantError {
    fn from(error: Error) -> Self {
        Self { missing: Missing::Unknown, error }
    }
}
