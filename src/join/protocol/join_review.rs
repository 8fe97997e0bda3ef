//! The JoinReview: what would be decided if this caller asked to join as that cluster.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::client::access::User;
use crate::join::decision::invitee::Invitee;
use crate::join::decision::verdict::{Decision, Reason, Verdict};
use crate::join::invitation::{Invited, Terms};
use crate::join::policy::Policy;
use crate::join::record::annotations::{self, GrantedRule, Holder, Record, Stamped};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Map, Meta, is_default, nullable, rbac};
use crate::runtime::clock::Timestamp;

pub const API_VERSION: &str = "ops.hubgate.dev/v1alpha1";
pub const KIND: &str = "JoinReview";
/// The UID in an imagined caller's account, where a real one has that of its token or invitation.
pub const IMAGINED_UID: &str = "00000000-0000-0000-0000-000000000000";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct JoinReview {
    pub api_version: String,
    pub kind: String,
    #[serde(default)]
    pub metadata: Meta,
    pub spec: Trial,
    /// The answer. In a file of test cases, the answer that is expected.
    #[serde(default, deserialize_with = "nullable")]
    pub status: ReviewStatus,
}

/// The question: an imagined caller and cluster.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Trial {
    pub protocol: Protocol,
    /// The OCM cluster name or the Fleet clientID.
    pub cluster: String,
    #[serde(skip_serializing_if = "is_default")]
    pub workspace: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub token: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub user: Option<String>,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub groups: Vec<String>,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub labels: Map,
    /// Whether the caller has an open invitation for the cluster, and whether that may replace a joined one.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub invited: bool,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub replace: bool,
    /// The cluster's state. Left out, a hub looks at its own objects and `policy test` takes `New`.
    #[serde(skip_serializing_if = "is_default")]
    pub state: Option<ClusterState>,
    /// The token that a joined Fleet Cluster joined with.
    #[serde(skip_serializing_if = "is_default")]
    pub held_by: Option<String>,
    /// How many clusters have joined under the matching policy.
    #[serde(skip_serializing_if = "is_default")]
    pub policy_clusters: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub at: Option<Timestamp>,
    /// Drafts, which stand in for all stored policies.
    #[serde(skip_serializing)]
    #[cfg_attr(test, schemars(with = "Vec<serde_json::Value>"))]
    pub policies: Option<Vec<Arc<Policy>>>,
    /// For a trial that is made from a real cluster: its name, and whether an operator made it.
    #[serde(skip)]
    pub cluster_name: Option<String>,
    #[serde(skip)]
    pub was_pre_created: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum ClusterState {
    #[default]
    New,
    PreCreated,
    Joined,
    Silent,
    Revoked,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ReviewStatus {
    pub verdict: Option<Verdict>,
    pub reason: Option<Reason>,
    pub message: String,
    /// The matching policy. Empty when none matches.
    pub policy: Option<String>,
    pub cluster: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub labels: Option<Map>,
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(with = "Vec<serde_json::Value>"))]
    pub rules: Vec<GrantedRule>,
}

impl ReviewStatus {
    /// The answer for `decision`. `labels` gives those that the cluster would have after a grant.
    pub fn new<Plan: Stamped>(decision: &Decision<Plan>, labels: impl Fn(&Plan) -> Map) -> Self {
        Self {
            verdict: Some(decision.verdict()),
            reason: Some(decision.ruling.reason),
            message: decision.ruling.message.clone(),
            policy: Some(decision.policy.clone().unwrap_or_default()),
            cluster: Some(decision.cluster.clone()),
            labels: decision.plan().map(labels),
            rules: decision.plan().map(Stamped::rules).unwrap_or_default(),
        }
    }

    /// The verdict, reason and policy, such as "Grant (PolicyGrant) under stores".
    pub fn in_short(&self) -> String {
        let mut text =
            self.reason.map(|reason| format!("{} ({})", reason.verdict(), reason.code())).unwrap_or_default();
        if let Some(policy) = self.policy.as_ref().filter(|policy| !policy.is_empty()) {
            text += &format!(" under {policy}");
        }
        text
    }
}

impl Trial {
    /// A new cluster, from no caller in particular.
    pub fn new(protocol: Protocol, cluster: &str) -> Self {
        Self {
            protocol,
            cluster: cluster.into(),
            workspace: None,
            token: None,
            user: None,
            groups: Vec::new(),
            labels: Map::new(),
            invited: false,
            replace: false,
            state: None,
            held_by: None,
            policy_clusters: None,
            at: None,
            policies: None,
            cluster_name: None,
            was_pre_created: false,
        }
    }

    /// The caller's imagined invitation, if it has one.
    pub fn invitation(&self, key: Key) -> Option<Invited> {
        let account = Invitee { invitation: key, uid: IMAGINED_UID.into() };
        let terms = Terms { client_id: self.cluster.clone(), replace: self.replace, ..Default::default() };
        self.invited.then_some(Invited { account, terms, ended: None })
    }

    pub fn cluster_exists(&self) -> bool {
        self.state.unwrap_or_default() != ClusterState::New
    }

    pub fn has_joined(&self) -> bool {
        matches!(self.state, Some(ClusterState::Joined | ClusterState::Silent | ClusterState::Revoked))
    }

    /// The trial's user, or else `usual_caller`, with the groups that the API server would add.
    pub fn caller(&self, usual_caller: &str) -> User {
        let username = self.user.as_deref().unwrap_or(usual_caller);
        let mut groups = self.groups.clone();
        if let Some(account) = rbac::account_of(username) {
            groups.push("system:serviceaccounts".into());
            groups.push(format!("system:serviceaccounts:{}", account.namespace));
        }
        groups.push("system:authenticated".into());
        User::new(username, &groups)
    }

    /// When the imagined cluster's agent was last heard, if it has joined.
    pub fn last_heard(&self, silent_after: Duration, now: Timestamp) -> Option<Timestamp> {
        match self.state? {
            ClusterState::New | ClusterState::PreCreated => None,
            ClusterState::Joined => Some(now),
            ClusterState::Silent | ClusterState::Revoked => {
                Some(now.checked_sub(silent_after).unwrap_or(Timestamp::MIN))
            }
        }
    }

    /// The imagined cluster's metadata, with the records that hubgate would have left there.
    pub fn cluster_metadata(&self, last_heard: Option<Timestamp>) -> Meta {
        let mut metadata = Meta::default();
        if let Some(at) = last_heard {
            let holder = Holder { token: self.held_by.clone(), at, ..Default::default() };
            metadata = metadata.annotated(annotations::HOLDER, &holder.text());
        }
        if self.state == Some(ClusterState::Revoked) {
            metadata = metadata.annotated(annotations::REVOKED, "");
        }
        metadata
    }
}
