//! The JoinPolicy kind, and what policies make of a request.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Protocol;
use super::verdict::{Reason, Ruling, Verdict};
use crate::hub::KEY_PREFIX;
use crate::hub::clock::Timestamp;
use crate::hub::text::quoted;
use crate::kinds::core::Condition;
use crate::kinds::{Kind, Map, Meta, is_default, kind, nullable, syntax};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub metadata: Meta,
    pub spec: PolicySpec,
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: PolicyStatus,
}
kind!(Policy, "hubgate.dev/v1alpha1", "JoinPolicy", "joinpolicies");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PolicySpec {
    #[serde(default, deserialize_with = "nullable")]
    pub priority: i32,
    #[serde(default, rename = "match", deserialize_with = "nullable")]
    pub match_: Match,
    pub action: Verdict,
    pub rejoin: Option<Rejoin>,
    #[serde(default, deserialize_with = "nullable")]
    pub labels: LabelRules,
    pub max_clusters: Option<u32>,
    pub expires: Option<Timestamp>,
}

/// An empty list matches everything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Match {
    #[serde(deserialize_with = "nullable")]
    pub protocols: Vec<Protocol>,
    #[serde(deserialize_with = "nullable")]
    pub workspaces: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    pub tokens: Vec<String>,
    pub pre_created: Option<bool>,
    #[serde(deserialize_with = "nullable")]
    pub users: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    pub groups: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    pub clusters: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rejoin {
    WhenSilent,
    Hold,
    Refuse,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LabelRules {
    /// Absent allows every label; empty allows none.
    pub allow: Option<Vec<String>>,
    #[serde(deserialize_with = "nullable")]
    pub set: Map,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PolicyStatus {
    pub clusters: usize,
    pub conditions: Vec<Condition>,
}

/// A request, as far as `spec.match` looks at it.
pub struct Applicant<'a> {
    pub username: &'a str,
    pub groups: &'a [String],
    /// The OCM cluster name or the Fleet clientID.
    pub cluster: &'a str,
    pub via: Via<'a>,
}

pub enum Via<'a> {
    Fleet { workspace: &'a str, token: Option<&'a str>, pre_created: bool },
    Ocm { is_bootstrap: bool },
}

/// Whether some agent already has the name that is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupancy {
    Free,
    Silent,
    Alive,
}

/// The policies in force, and how many clusters have joined under each.
pub struct Rulebook<'a> {
    pub policies: &'a [Arc<Policy>],
    pub claims: &'a (dyn Fn(&str) -> usize + Sync),
}

impl<'a> Rulebook<'a> {
    /// The matching policy of highest priority; on a tie the strictest, and then the first by name.
    pub fn select(&self, applicant: &Applicant, now: Timestamp) -> Option<&'a Policy> {
        self.policies.iter().map(Arc::as_ref).filter(|policy| policy.matches(applicant)).max_by_key(|policy| {
            let spec = &policy.spec;
            let action = spec.action.max(policy.lapse(now).map_or(Verdict::Grant, |lapse| lapse.verdict()));
            let rejoin = [Some(Rejoin::WhenSilent), None, Some(Rejoin::Hold), Some(Rejoin::Refuse)];
            let rejoin = rejoin.iter().position(|&rejoin| rejoin == spec.rejoin);
            (
                spec.priority,
                action,
                rejoin,
                spec.max_clusters.map(Reverse),
                spec.labels.allow.is_some(),
                Reverse(policy.name()),
            )
        })
    }

    /// What `policy` makes of the built-in ruling on a request that nothing has refused or set aside.
    /// `counted` says that the cluster is already one of the policy's.
    pub fn amend(
        &self,
        policy: &Policy,
        built_in: Ruling,
        occupancy: Occupancy,
        counted: bool,
        now: Timestamp,
    ) -> Ruling {
        let name = policy.name();
        let held = |what| Reason::PolicyHold.because(format!("JoinPolicy {name} holds {what}; {ASK_AN_OPERATOR}"));
        let granted = match (occupancy, policy.spec.rejoin) {
            (Occupancy::Silent | Occupancy::Alive, Some(Rejoin::Hold)) => return held("every rejoin"),
            (Occupancy::Silent, Some(Rejoin::WhenSilent)) => Reason::Rejoin
                .because(format!("JoinPolicy {name} lets this caller replace an agent that has gone silent")),
            _ if built_in.verdict() != Verdict::Grant => return built_in,
            _ if policy.spec.action != Verdict::Grant => return held("this request"),
            _ => built_in,
        };
        let full = || policy.fullness(|| (self.claims)(name)).filter(|_| !counted);
        policy.lapse(now).or_else(full).unwrap_or(granted)
    }
}

pub const ASK_AN_OPERATOR: &str = "an operator can admit it with `hubgate accept NAME`";

impl Policy {
    fn matches(&self, applicant: &Applicant) -> bool {
        let wanted = &self.spec.match_;
        let admits = |patterns: &[String], text| patterns.is_empty() || any_glob(patterns, text);
        // First, because it is what most often tells many policies apart.
        if !admits(&wanted.clusters, applicant.cluster) {
            return false;
        }
        let names_callers = !wanted.users.is_empty() || !wanted.groups.is_empty();
        let fits_protocol = match applicant.via {
            Via::Fleet { workspace, token, pre_created } => {
                (wanted.protocols.is_empty() || wanted.protocols.contains(&Protocol::Fleet))
                    && admits(&wanted.workspaces, workspace)
                    && token.map_or(wanted.tokens.is_empty(), |token| admits(&wanted.tokens, token))
                    && wanted.pre_created.is_none_or(|wanted| wanted == pre_created)
            }
            // A policy written for Fleet's tokens must not open the hub to every OCM agent.
            Via::Ocm { is_bootstrap } => {
                (wanted.protocols.contains(&Protocol::Ocm)
                    || (wanted.protocols.is_empty() && !wanted.has_fleet_fields()))
                    && (is_bootstrap || names_callers || self.spec.action != Verdict::Grant)
            }
        };
        fits_protocol
            && (!names_callers
                || any_glob(&wanted.users, applicant.username)
                || applicant.groups.iter().any(|group| any_glob(&wanted.groups, group)))
    }

    /// Whether it can grant to this applicant at all. Anyone may create a CSR, so OCM callers must be known ones.
    pub fn trusts(&self, applicant: &Applicant) -> bool {
        let Match { users, groups, .. } = &self.spec.match_;
        !matches!(applicant.via, Via::Ocm { is_bootstrap: false }) || !users.is_empty() || !groups.is_empty()
    }

    pub fn refusal(&self, occupancy: Occupancy) -> Option<Ruling> {
        let remedy = "ask the hub's operator to change the policy";
        let name = self.name();
        if self.spec.action == Verdict::Refuse {
            return Some(
                Reason::PolicyRefuse
                    .because(format!("spec.action of JoinPolicy {name} refuses this caller and cluster; {remedy}")),
            );
        }
        (occupancy != Occupancy::Free && self.spec.rejoin == Some(Rejoin::Refuse)).then(|| {
            Reason::RejoinRefused.because(format!(
                "the cluster has joined before, and spec.rejoin of JoinPolicy {name} refuses that; {remedy}"
            ))
        })
    }

    /// Why it grants nothing at present.
    pub fn lapse(&self, now: Timestamp) -> Option<Ruling> {
        let name = self.name();
        if let Some(fault) = self.spec.faults().first() {
            return Some(
                Reason::PolicyFaulty.because(format!("JoinPolicy {name} grants nothing until this is mended: {fault}")),
            );
        }
        let expires = self.spec.expires.filter(|&expires| expires <= now)?;
        Some(
            Reason::PolicyExpired
                .because(format!("JoinPolicy {name} expired at {expires}; extend it, or {ASK_AN_OPERATOR}")),
        )
    }

    pub fn fullness(&self, claims: impl FnOnce() -> usize) -> Option<Ruling> {
        let limit = self.spec.max_clusters.filter(|&limit| claims() >= limit as usize)?;
        let message = format!(
            "JoinPolicy {} has reached its maxClusters of {limit}; raise it, or {ASK_AN_OPERATOR}",
            self.name()
        );
        Some(Reason::PolicyFull.because(message))
    }
}

impl Match {
    fn has_fleet_fields(&self) -> bool {
        !self.workspaces.is_empty() || !self.tokens.is_empty() || self.pre_created.is_some()
    }
}

/// A mistake in a policy, by its path below `spec`.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("spec.{field}: {problem}")]
pub struct Fault {
    pub field: String,
    pub problem: String,
}

impl PolicySpec {
    /// What the types cannot rule out. A hub's schema refuses these too.
    pub fn faults(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        let mut fault = |field: &str, problem: String| faults.push(Fault { field: field.into(), problem });
        let wanted = &self.match_;
        if wanted.has_fleet_fields() && !wanted.protocols.is_empty() && !wanted.protocols.contains(&Protocol::Fleet) {
            fault("match.protocols", "workspaces, tokens and preCreated need the protocol fleet".into());
        }
        let lists = [
            ("workspaces", &wanted.workspaces),
            ("tokens", &wanted.tokens),
            ("users", &wanted.users),
            ("groups", &wanted.groups),
            ("clusters", &wanted.clusters),
        ];
        for (field, patterns) in lists {
            if patterns.iter().any(String::is_empty) {
                fault(&format!("match.{field}"), "an empty pattern matches nothing".into());
            }
        }
        if self.action == Verdict::Refuse && self.rejoin.is_some_and(|rejoin| rejoin != Rejoin::Refuse) {
            fault("rejoin", "action Refuse refuses rejoins too".into());
        }
        if self.labels.allow.iter().flatten().any(String::is_empty) {
            fault("labels.allow", "an empty pattern matches nothing".into());
        }
        if self.max_clusters.is_some_and(|limit| i32::try_from(limit).is_err()) {
            fault("maxClusters", format!("it must be at most {}", i32::MAX));
        }
        for (key, value) in &self.labels.set {
            if !syntax::is_label_key(key) || key.starts_with(KEY_PREFIX) {
                fault("labels.set", format!("{} is not a label key that a policy can set", quoted(key)));
            } else if !syntax::is_label_value(value) {
                fault("labels.set", format!("{} is not a label value", quoted(value)));
            }
        }
        faults
    }
}

impl LabelRules {
    /// Whether a cluster may choose this label's value itself.
    pub fn leaves_open(&self, key: &str) -> bool {
        !self.set.contains_key(key) && self.allow.as_ref().is_none_or(|allowed| any_glob(allowed, key))
    }
}

pub fn dropped_labels_warning(dropped: &[String]) -> Option<String> {
    let keys: Vec<_> = dropped.iter().map(|key| quoted(key)).collect();
    (!keys.is_empty())
        .then(|| format!("hubgate dropped labels that this cluster may not give itself: {}", keys.join(", ")))
}

fn any_glob(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| glob(pattern, text))
}

/// `*` stands for any run of characters; everything else stands for itself.
pub fn glob(pattern: &str, text: &str) -> bool {
    // By bytes and with no searcher to set up, as each review tries every pattern of every policy.
    let (mut pattern, mut text) = (pattern.as_bytes(), text.as_bytes());
    // What follows the last star, and the text that this star has not taken.
    let mut last_star: Option<(&[u8], &[u8])> = None;
    loop {
        match (pattern, text, last_star) {
            ([b'*'], ..) | ([], [], _) => return true,
            ([b'*', rest @ ..], ..) => (pattern, last_star) = (rest, Some((rest, text))),
            ([wanted, rest @ ..], [found, more @ ..], _) if wanted == found => (pattern, text) = (rest, more),
            (.., Some((rest, [_, more @ ..]))) => (pattern, text, last_star) = (rest, more, Some((rest, more))),
            _ => return false,
        }
    }
}

#[cfg(test)]
pub mod tests;
