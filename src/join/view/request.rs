//! One join request of any protocol, as operators see it.

use std::fmt;

use serde::Serialize;

use crate::join::decision::invitee::{invitation_of, sender_in_short};
use crate::join::decision::verdict::{Reason, ReasonCode, Verdict};
use crate::join::record::annotations::{Signature, Stamp};
use crate::join::record::delay;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Meta, is_default};
use crate::runtime::clock::Timestamp;
use crate::runtime::page::Named;

/// 64 bits of a key's fingerprint, which is what tables show and the least by which an operator can pick a key.
pub const MIN_KEY_DIGITS: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[value(rename_all = "PascalCase")]
pub enum RequestState {
    /// Granted, and not yet written.
    Pending,
    Granted,
    #[default]
    Held,
    Denied,
    Refused,
    Restored,
    /// Left to another controller.
    Unmanaged,
    WouldGrant,
    WouldHold,
    WouldRefuse,
}

impl RequestState {
    /// The state of a request that has a stamp and no final outcome.
    pub fn of(stamp: &Stamp) -> Self {
        match (stamp.observed, stamp.verdict) {
            (true, Verdict::Grant) => Self::WouldGrant,
            (true, Verdict::Hold) => Self::WouldHold,
            (true, Verdict::Refuse) => Self::WouldRefuse,
            (false, Verdict::Grant) => Self::Pending,
            (false, Verdict::Hold) => Self::Held,
            (false, Verdict::Refuse) if stamp.reason == Reason::Denied => Self::Denied,
            (false, Verdict::Refuse) => Self::Refused,
        }
    }
}

impl fmt::Display for RequestState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct JoinRequest {
    pub metadata: Meta,
    pub spec: RequestSpec,
    pub status: RequestStatus,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RequestSpec {
    pub protocol: Protocol,
    #[serde(skip_serializing_if = "is_default")]
    pub workspace: String,
    /// The name of the registration, CSR or ManagedCluster.
    pub request: String,
    pub cluster: String,
    #[serde(rename = "clientID", skip_serializing_if = "is_default")]
    pub client_id: String,
    pub requester: String,
    #[serde(skip_serializing_if = "is_default")]
    pub token: String,
    /// The requester's invitation, as `namespace/name`.
    #[serde(skip_serializing_if = "is_default")]
    pub invitation: String,
    #[serde(skip_serializing_if = "is_default")]
    pub subject: String,
    #[serde(skip_serializing_if = "is_default")]
    pub key_fingerprint: String,
    /// The requester's groups, as far as they are on record.
    #[serde(skip)]
    pub groups: Vec<String>,
}

impl RequestSpec {
    /// The requester, in short where it is a token or an invitation.
    pub fn sender(&self) -> String {
        sender_in_short(&self.requester, Some(self.token.as_str()).filter(|token| !token.is_empty()))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RequestStatus {
    pub state: RequestState,
    pub reason: ReasonCode,
    pub message: String,
    #[serde(skip_serializing_if = "is_default")]
    pub policy: String,
    #[serde(skip_serializing_if = "is_default")]
    pub decided_by: String,
    #[serde(skip_serializing_if = "is_default")]
    pub decided_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub note: String,
}

impl Named for JoinRequest {
    fn row_name(&self) -> &str {
        &self.metadata.name
    }
}

impl JoinRequest {
    /// The name of the JoinRequest for `source`. `prefix` keeps different kinds and workspaces apart.
    pub fn name_for(prefix: &str, source: &Meta) -> String {
        [prefix, &source.name].join(".")
    }

    pub fn new(
        protocol: Protocol,
        prefix: &str,
        source: &Meta,
        state: RequestState,
        stamp: Stamp,
        decided: Option<Signature>,
    ) -> Self {
        let metadata = Meta {
            uid: source.uid.clone(),
            resource_version: source.resource_version.clone(),
            creation_timestamp: source.creation_timestamp,
            labels: source.labels.clone(),
            ..Meta::named("", &Self::name_for(prefix, source))
        };
        let spec = RequestSpec {
            protocol,
            workspace: source.namespace.clone(),
            request: source.name.clone(),
            cluster: stamp.cluster,
            client_id: String::new(),
            invitation: invitation_of(&stamp.requester),
            requester: stamp.requester,
            token: stamp.token.unwrap_or_default(),
            subject: String::new(),
            key_fingerprint: String::new(),
            groups: stamp.groups,
        };
        let decided_at = decided.as_ref().map(|signature| signature.at);
        let signature = decided.unwrap_or_default();
        let is_to_be_granted = state == RequestState::Pending || (state == RequestState::Held && decided_at.is_some());
        let message = match delay::cause_of(source).filter(|_| is_to_be_granted) {
            Some(cause) => format!("hubgate cannot grant it yet, and keeps trying: {cause}"),
            None => stamp.message,
        };
        let status = RequestStatus {
            state,
            reason: stamp.reason,
            message,
            policy: stamp.policy.unwrap_or_default(),
            decided_by: signature.by,
            decided_at,
            note: signature.note.unwrap_or_default(),
        };
        let metadata = metadata
            .labelled("hubgate.dev/protocol", protocol.name())
            .labelled("hubgate.dev/state", &state.to_string());
        Self { metadata, spec, status }
    }
}
