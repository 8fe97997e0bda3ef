//! One cluster of any protocol, as operators see it.

use std::fmt;

use serde::Serialize;

use crate::join::policy::glob;
use crate::join::record::annotations::{self, Holder};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Meta};
use crate::runtime::clock::Timestamp;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[value(rename_all = "PascalCase")]
pub enum Standing {
    /// It exists, and no agent has been admitted.
    #[default]
    NotJoined,
    /// An agent was admitted, and has not used its credential yet.
    Admitted,
    Joined,
    SwitchedOff,
    Revoked,
    Deleting,
    /// It was revoked and deleted, and only its record is left.
    Retired,
    /// It does not join through hubgate, and an export picks it.
    Exported,
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Debug)]
pub struct Membership {
    pub protocol: Protocol,
    pub metadata: Meta,
    /// The cluster's clientID, which is empty in a protocol that has none.
    pub client_id: String,
    pub standing: Standing,
    pub holder: Option<Holder>,
    /// The likely holder of a cluster that joined without hubgate.
    pub presumed_holder: Option<Holder>,
    /// The groups of the caller that joined, as far as they are on record.
    pub groups: Vec<String>,
    pub is_pre_created: bool,
    pub last_check_in: Option<Timestamp>,
    /// Since when the agent has not been heard. `None` if there is no agent, or that is not known.
    pub quiet_since: Option<Timestamp>,
    /// Why the agent's credential no longer works, and what to do about that.
    pub lost_credential: Option<String>,
    /// What else the protocol has to say of the cluster, a sentence each.
    pub remarks: Vec<String>,
}

impl Membership {
    /// `standing` is what the protocol's own fields say. A deletion or a revocation overrides it.
    pub fn new(protocol: Protocol, metadata: &Meta, standing: Standing) -> Self {
        let standing = if metadata.is_deleting() {
            Standing::Deleting
        } else if annotations::revoked_at(metadata).is_some() {
            Standing::Revoked
        } else {
            standing
        };
        Self {
            protocol,
            metadata: metadata.clone(),
            client_id: String::new(),
            standing,
            holder: Holder::of(metadata),
            presumed_holder: None,
            groups: Vec::new(),
            is_pre_created: false,
            last_check_in: None,
            quiet_since: None,
            lost_credential: None,
            remarks: Vec::new(),
        }
    }

    pub fn key(&self) -> Key {
        self.metadata.key()
    }

    pub fn is_at(&self, key: &Key) -> bool {
        self.metadata.name == key.name && self.metadata.namespace == key.namespace
    }

    /// The name that a policy's `clusters` is matched against: the clientID, or else the cluster's name.
    pub fn identity(&self) -> &str {
        if self.client_id.is_empty() { &self.metadata.name } else { &self.client_id }
    }

    /// Whether `pattern`, which may be a glob, matches a name that an operator knows the cluster by.
    pub fn goes_by(&self, pattern: &str) -> bool {
        glob(pattern, &self.metadata.name) || glob(pattern, self.identity()) || glob(pattern, &self.key().to_string())
    }

    /// Whether one of `patterns` matches the cluster. An empty list matches every cluster.
    pub fn is_picked_by(&self, patterns: &[String]) -> bool {
        patterns.is_empty() || patterns.iter().any(|pattern| self.goes_by(pattern))
    }
}
