//! The JoinInvitation kind, and the mistakes that one can have.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::join::policy::{Fault, problem_with_label};
use crate::join::record::annotations::{INVITED_BY, Record, Signature, Stamp};
use crate::join::record::audit::Audited;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind, Map, Meta, is_default, kind, nullable, syntax};
use crate::runtime::clock::{self, DAY, Span, Timestamp};
use crate::text::quoted;

const DEFAULT_TTL: Duration = Duration::from_secs(72 * 3600);
pub const MAX_TTL: Duration = DAY.saturating_mul(365);
/// The most labels that an invitation may have, as in the CRD.
const MAX_LABELS: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invitation {
    pub metadata: Meta,
    pub spec: InvitationSpec,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub status: InvitationStatus,
}
kind!(Invitation, "hubgate.dev/v1alpha1", "JoinInvitation", "joininvitations");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct InvitationSpec {
    pub protocol: Protocol,
    #[serde(default, rename = "clientID", skip_serializing_if = "is_default")]
    pub client_id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Map,
    #[serde(skip_serializing_if = "is_default")]
    pub ttl: Option<Span>,
    #[serde(default)]
    pub replace: bool,
}

/// An invitation's status. Every field is always written, so that a merge patch clears one that is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct InvitationStatus {
    pub state: Option<InvitationState>,
    pub message: Option<String>,
    /// The Secret's name. It is set while the account and the Secret may exist.
    pub secret_name: Option<String>,
    /// The spec's clientID, or the one that was found or made up for the invitation.
    #[serde(rename = "clientID")]
    pub client_id: Option<String>,
    pub invited_by: Option<String>,
    pub expires: Option<Timestamp>,
    pub seal: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum InvitationState {
    Open,
    Claimed,
    Spent,
    Expired,
}

impl InvitationState {
    pub const ALL: [Self; 4] = [Self::Open, Self::Claimed, Self::Spent, Self::Expired];

    pub fn is_final(self) -> bool {
        matches!(self, Self::Spent | Self::Expired)
    }
}

impl fmt::Display for InvitationState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl InvitationSpec {
    #[cfg(test)]
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, client_id: String::new(), labels: Map::new(), ttl: None, replace: false }
    }

    pub fn ttl(&self) -> Duration {
        self.ttl.as_ref().map_or(DEFAULT_TTL, |ttl| ttl.duration)
    }

    /// Whether the two specs are the same but for `ttl`.
    pub fn has_terms_of(&self, other: &Self) -> bool {
        Self { ttl: other.ttl.clone(), ..self.clone() } == *other
    }
}

impl Invitation {
    pub fn new(namespace: &str, name: &str, spec: InvitationSpec) -> Self {
        Self { metadata: Meta::named(namespace, name), spec, status: InvitationStatus::default() }
    }

    pub fn expires(&self) -> Timestamp {
        clock::after(self.metadata.created(), self.spec.ttl())
    }

    /// Whether this invites `cluster`. In a protocol with no workspaces, it may be in any namespace.
    pub fn is_for(&self, protocol: Protocol, cluster: &Key) -> bool {
        self.spec.protocol == protocol
            && self.name() == cluster.name
            && (!protocol.has_workspaces() || self.metadata.namespace == cluster.namespace)
    }

    pub fn has_ended(&self) -> bool {
        self.status.state.is_some_and(InvitationState::is_final)
    }

    /// The author that the invitation's annotation names. `seals` says how far that can be believed.
    pub fn author(&self) -> Option<Signature> {
        Signature::read(&self.metadata, INVITED_BY)
    }

    /// The mistakes that count in every protocol. A label's field is `labels.KEY`, and the name's is empty.
    pub fn faults(&self) -> Vec<Fault> {
        let spec = &self.spec;
        let mut faults = Vec::new();
        if !syntax::is_dns_label(self.name()) {
            let rule = "use at most 63 lower-case letters, digits and dashes, with no dash at either end";
            faults.push(Fault::new("", format!("{} is not a cluster's name; {rule}", quoted(self.name()))));
        }
        if !spec.client_id.is_empty() && !spec.protocol.has_workspaces() {
            faults.push(Fault::new("clientID", "is for the protocol fleet"));
        }
        if !(Duration::from_secs(1)..=MAX_TTL).contains(&spec.ttl()) {
            faults.push(Fault::new("ttl", "it must be from 1s to 365d"));
        }
        if spec.labels.len() > MAX_LABELS {
            faults.push(Fault::new("labels", format!("there are {}; the limit is {MAX_LABELS}", spec.labels.len())));
        }
        for (key, value) in &spec.labels {
            faults.extend(problem_with_label(key, value).map(|problem| Fault::new(format!("labels.{key}"), problem)));
        }
        faults
    }
}

impl Audited for Invitation {
    fn protocol(&self) -> Protocol {
        self.spec.protocol
    }

    fn client_id(&self) -> &str {
        self.status.client_id.as_ref().unwrap_or(&self.spec.client_id)
    }

    fn invitation(&self, _stamp: &Stamp) -> String {
        self.key().to_string()
    }
}
