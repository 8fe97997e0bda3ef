//! The JoinPolicy kind, and what policies make of a request.

mod matching;
mod stored;

use std::cmp::Reverse;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::verdict::{Reason, Ruling, Verdict};
use crate::kinds::core::Condition;
use crate::kinds::{Kind, Map, Meta, is_default, kind, nullable, syntax};
use crate::names::KEY_PREFIX;
use crate::runtime::clock::Timestamp;
use crate::text::quoted;
use matching::{MAX_PATTERN_CHARACTERS, MAX_PATTERNS, any_glob};
pub use matching::{Match, glob};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "stored::Stored")]
pub struct Policy {
    pub metadata: Meta,
    pub spec: PolicySpec,
    #[serde(skip_serializing_if = "is_default")]
    pub status: PolicyStatus,
    /// Why the stored spec cannot be read. `spec` then says what it might decide at worst.
    #[serde(skip)]
    pub unreadable: Option<Fault>,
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
#[serde(default, rename_all = "camelCase")]
pub struct PolicyStatus {
    /// Written on its own, by `Policies::confirm`.
    #[serde(skip_serializing)]
    pub checked_at: Option<Timestamp>,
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
        let best = self.best_of(applicant, now, |_| true)?;
        if best.unreadable.is_none() {
            return Some(best);
        }
        // An operator can accept past a Hold, so a policy that might not even match must not hide a refusal.
        let readable = self.best_of(applicant, now, |policy| policy.unreadable.is_none());
        readable.filter(|policy| policy.spec.action == Verdict::Refuse).or(Some(best))
    }

    /// A policy that would refuse this request from some caller or other; the first by name.
    pub fn possible_refusal(&self, applicant: &Applicant, occupancy: Occupancy) -> Option<&'a Policy> {
        let refusing = self.policies.iter().map(Arc::as_ref).filter(|policy| policy.refusal(occupancy).is_some());
        refusing.filter(|policy| policy.spec.match_.covers_some_sender(applicant)).min_by_key(|policy| policy.name())
    }

    fn best_of(&self, applicant: &Applicant, now: Timestamp, counts: fn(&Policy) -> bool) -> Option<&'a Policy> {
        let matching =
            self.policies.iter().map(Arc::as_ref).filter(|policy| counts(policy) && policy.matches(applicant));
        matching.max_by_key(|policy| {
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
        if policy.unreadable.is_some() && built_in.verdict() == Verdict::Grant {
            return policy.lapse(now).unwrap_or_else(|| held("this request"));
        }
        let granted = match (occupancy, policy.spec.rejoin) {
            (Occupancy::Silent | Occupancy::Alive, Some(Rejoin::Hold)) => return held("every rejoin"),
            (Occupancy::Silent, Some(Rejoin::WhenSilent)) if policy.spec.match_.empty_list().is_none() => {
                Reason::Rejoin
                    .because(format!("JoinPolicy {name} lets this caller replace an agent that has gone silent"))
            }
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
    /// An empty list never widens a Grant, and never narrows a Hold or a refusal.
    fn matches(&self, applicant: &Applicant) -> bool {
        self.spec.match_.covers(applicant)
            && (self.spec.action != Verdict::Grant
                || (self.trusts(applicant) && self.spec.match_.empty_list().is_none()))
    }

    pub fn why_it_matches_nobody(&self) -> Option<String> {
        let field = self.spec.match_.empty_list().filter(|_| self.spec.action == Verdict::Grant)?;
        Some(format!("spec.match.{field} is empty, so this Grant matches nobody; fill it, or remove it to match all"))
    }

    /// Whether it can grant to this applicant at all. Anyone may create a CSR, so OCM callers must be known ones.
    pub fn trusts(&self, applicant: &Applicant) -> bool {
        !matches!(applicant.via, Via::Ocm { is_bootstrap: false }) || self.spec.match_.names_callers()
    }

    pub fn faults(&self) -> Vec<Fault> {
        self.unreadable.clone().map_or_else(|| self.spec.faults(), |fault| vec![fault])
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
        if let Some(fault) = self.faults().first() {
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

/// A mistake in a policy, by its path below `spec`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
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
        if wanted.has_fleet_fields() && wanted.excludes_fleet() {
            fault("match.protocols", "workspaces, tokens and preCreated need the protocol fleet".into());
        }
        for (field, patterns) in wanted.pattern_lists() {
            if let Some(problem) = problem_with(patterns) {
                fault(&format!("match.{field}"), problem);
            }
        }
        if self.action == Verdict::Refuse && self.rejoin.is_some_and(|rejoin| rejoin != Rejoin::Refuse) {
            fault("rejoin", "action Refuse refuses rejoins too".into());
        }
        if let Some(problem) = self.labels.allow.as_deref().and_then(problem_with) {
            fault("labels.allow", problem);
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

fn problem_with(patterns: &[String]) -> Option<String> {
    if patterns.len() > MAX_PATTERNS {
        return Some(format!("it has {} patterns; the limit is {MAX_PATTERNS}", patterns.len()));
    }
    if patterns.iter().any(String::is_empty) {
        return Some("an empty pattern matches nothing".into());
    }
    let is_too_long = |pattern: &String| pattern.chars().nth(MAX_PATTERN_CHARACTERS).is_some();
    patterns.iter().any(is_too_long).then(|| format!("a pattern may have at most {MAX_PATTERN_CHARACTERS} characters"))
}

#[cfg(test)]
pub mod tests;
