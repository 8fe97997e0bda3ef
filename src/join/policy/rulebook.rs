//! Picks the policy that decides on a request, and applies it to the built-in ruling.

use std::cmp::Reverse;
use std::sync::Arc;

use super::applicant::{Applicant, Occupancy};
use super::object::{ASK_AN_OPERATOR, Policy};
use super::spec::Rejoin;
use crate::join::decision::verdict::{Reason, Ruling, Verdict};
use crate::kinds::Kind;
use crate::runtime::clock::Timestamp;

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

    /// The matching policy of highest rank, among those that `counts` lets in.
    fn best_of(&self, applicant: &Applicant, now: Timestamp, counts: fn(&Policy) -> bool) -> Option<&'a Policy> {
        let matching =
            self.policies.iter().map(Arc::as_ref).filter(|policy| counts(policy) && policy.matches(applicant));
        matching.max_by_key(|policy| Rank::of(policy, now))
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
            return policy.hold_if_lapsed(now).unwrap_or_else(|| held("this request"));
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
        if let Some(lapse) = policy.hold_if_lapsed(now) {
            return lapse;
        }
        if !counted && let Some(full) = policy.hold_if_full(|| (self.claims)(name)) {
            return full;
        }
        granted
    }
}

/// Whether `first` decides a request that both match.
pub(super) fn outranks(first: &Policy, second: &Policy, now: Timestamp) -> bool {
    Rank::of(first, now) > Rank::of(second, now)
}

/// Orders the policies that match one request. The greatest decides; the fields count from first to last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank<'a> {
    priority: i32,
    /// The policy's action. A Grant that has lapsed counts as the Hold that it gives.
    action: Verdict,
    rejoin_strictness: u8,
    /// Any quota is stricter than none, and a lower one than a higher.
    quota: Option<Reverse<u32>>,
    limits_labels: bool,
    name: Reverse<&'a str>,
}

impl<'a> Rank<'a> {
    fn of(policy: &'a Policy, now: Timestamp) -> Self {
        let spec = &policy.spec;
        let lapse = policy.hold_if_lapsed(now).map_or(Verdict::Grant, |lapse| lapse.verdict());
        Self {
            priority: spec.priority,
            action: spec.action.max(lapse),
            rejoin_strictness: match spec.rejoin {
                Some(Rejoin::WhenSilent) => 0,
                None => 1,
                Some(Rejoin::Hold) => 2,
                Some(Rejoin::Refuse) => 3,
            },
            quota: spec.max_clusters.map(Reverse),
            limits_labels: spec.labels.allow.is_some(),
            name: Reverse(policy.name()),
        }
    }
}
