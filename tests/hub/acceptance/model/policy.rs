//! A JoinPolicy, as `docs/reference/joinpolicy.md` describes it.

use std::cmp::Reverse;

use super::world::{Caller, Request};
use crate::support::{Value, json, with};

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub name: &'static str,
    pub priority: i32,
    pub scope: Scope,
    pub action: Action,
    pub rejoin: Rejoin,
    pub max_clusters: Option<usize>,
    pub is_expired: bool,
}

/// What `spec.match` says.
#[derive(Clone, Copy, Debug)]
pub enum Scope {
    Everyone,
    Fleet,
    Ocm,
    Token(&'static str),
    PreCreated(bool),
    NamesEndingIn(&'static str),
}

/// The strictest is last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Grant,
    Hold,
    Refuse,
}

/// The strictest is last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rejoin {
    WhenSilent,
    Unset,
    Hold,
    Refuse,
}

impl Policy {
    pub fn matches(&self, request: &Request, is_pre_created: bool) -> bool {
        match self.scope {
            Scope::Everyone => true,
            Scope::Fleet => request.cluster.is_fleet(),
            Scope::Ocm => !request.cluster.is_fleet(),
            Scope::Token(token) => request.caller == Caller::Token(token),
            Scope::PreCreated(wanted) => request.cluster.is_fleet() && wanted == is_pre_created,
            Scope::NamesEndingIn(end) => request.cluster.text().ends_with(end),
        }
    }

    /// Of the policies that match, the one of highest rank decides.
    pub fn rank(&self) -> impl Ord + use<> {
        // An expired policy holds what it would grant, so it is as strict as one that says Hold.
        let action = if self.is_expired { self.action.max(Action::Hold) } else { self.action };
        let room = self.max_clusters.unwrap_or(usize::MAX);
        (self.priority, action, self.rejoin, Reverse(room), Reverse(self.name))
    }

    pub fn spec(&self) -> Value {
        let matching = match self.scope {
            Scope::Everyone => Value::Null,
            Scope::Fleet => json!({ "protocols": ["fleet"] }),
            Scope::Ocm => json!({ "protocols": ["ocm"] }),
            Scope::Token(token) => json!({ "tokens": [token] }),
            Scope::PreCreated(wanted) => json!({ "preCreated": wanted }),
            Scope::NamesEndingIn(end) => json!({ "clusters": [format!("*{end}")] }),
        };
        let fields = json!({
            "priority": self.priority,
            "match": matching,
            "action": format!("{:?}", self.action),
            "rejoin": (self.rejoin != Rejoin::Unset).then(|| format!("{:?}", self.rejoin)),
            "maxClusters": self.max_clusters,
            "expires": self.is_expired.then_some("2020-01-01T00:00:00Z"),
        });
        // Merging leaves out the fields that are null.
        with(json!({}), fields)
    }
}
