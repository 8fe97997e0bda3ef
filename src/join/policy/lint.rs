//! Policies that are valid, and yet unlikely to do what their author meant.

use std::sync::Arc;

use super::object::Policy;
use super::rulebook::outranks;
use crate::join::decision::verdict::Verdict;
use crate::kinds::Kind;
use crate::kinds::protocol::Protocol;
use crate::runtime::clock::Timestamp;

/// What is odd about `policy` among `all`.
pub fn warnings(policy: &Policy, all: &[Arc<Policy>], now: Timestamp) -> Vec<String> {
    let name = policy.name();
    if let Some(why) = policy.why_it_matches_nobody() {
        return vec![why];
    }
    let mut warnings = Vec::new();
    let spec = &policy.spec;
    if spec.action == Verdict::Grant && !spec.match_.narrows_a_protocol() && spec.max_clusters.is_none() {
        warnings.push(format!(
            "Grant {name} restricts nothing, so whoever has a token or a bootstrap identity joins under any free name; narrow spec.match, or set maxClusters"
        ));
    }
    let holds_some =
        |other: &Arc<Policy>| other.spec.action != Verdict::Grant && other.spec.match_.is_for(Protocol::Fleet);
    if spec.action == Verdict::Grant
        && warnings.is_empty()
        && spec.match_.narrows_a_protocol()
        && spec.match_.is_for(Protocol::Fleet)
        && !all.iter().any(holds_some)
    {
        warnings.push(format!(
            "Grant {name} restricts nothing for Fleet, as a cluster that matches no policy is granted too; add one that holds the rest"
        ));
    }
    if spec.action == Verdict::Grant && spec.expires.is_some_and(|expires| expires <= now) {
        warnings.push(format!("Grant {name} has expired, so it holds all that it matches"));
    }
    if let Some(winner) = all.iter().find(|other| always_wins(other, policy, now)) {
        warnings.push(format!(
            "{name} can never win, as {} matches all that it matches and goes first; raise its priority, or remove it",
            winner.name()
        ));
    }
    warnings
}

/// Whether `winner` decides every request that `loser` matches. In doubt it says no, so that no warning is wrong.
fn always_wins(winner: &Policy, loser: &Policy, now: Timestamp) -> bool {
    // An expiry changes a policy's rank.
    let mut moments = [Some(now), winner.spec.expires, loser.spec.expires].into_iter().flatten().map(|at| at.max(now));
    winner.why_it_matches_nobody().is_none()
        && winner.spec.match_.includes(&loser.spec.match_)
        && (!is_for_known_callers(winner) || is_for_known_callers(loser) || !loser.spec.match_.is_for(Protocol::Ocm))
        && moments.all(|moment| outranks(winner, loser, moment))
}

/// Whether `policy` matches only known callers, and so not everyone who may send a CSR.
fn is_for_known_callers(policy: &Policy) -> bool {
    policy.spec.action == Verdict::Grant && !policy.spec.match_.names_callers()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn warned(specs: [Value; 2]) -> Vec<String> {
        let policy =
            |(name, spec)| serde_json::from_value(json!({ "metadata": { "name": name }, "spec": spec })).unwrap();
        let all: Vec<Arc<Policy>> = ["mine", "other"].into_iter().zip(specs).map(policy).collect();
        warnings(&all[0], &all, "2027-01-01T00:00:00Z".parse().unwrap())
    }

    #[test]
    fn a_grant_for_everyone_is_pointed_out() {
        for (more, is_open) in [
            (json!({}), true),
            (json!({ "match": { "protocols": ["ocm"], "clusters": ["edge-*", "*"], "invited": false } }), true),
            (json!({ "match": { "tokens": ["stores"] } }), false),
            (json!({ "match": { "invited": true } }), false),
            (json!({ "match": { "preCreated": true } }), false),
            (json!({ "maxClusters": 10 }), false),
            (json!({ "action": "Hold" }), false),
        ] {
            let mut spec = json!({ "action": "Grant" });
            json_patch::merge(&mut spec, &more);
            let found = warned([spec, json!({ "action": "Hold", "priority": -1 })]);
            assert_eq!(found.iter().any(|warning| warning.contains("restricts nothing")), is_open, "{more}");
        }
    }

    #[test]
    fn a_narrow_grant_for_fleet_needs_a_policy_for_the_rest_and_an_expired_one_is_pointed_out() {
        let grant = |protocol, expires| json!({ "action": "Grant", "match": { "protocols": [protocol], "clusters": ["a*"] }, "expires": expires });
        let rest = |protocol| json!({ "action": "Hold", "priority": -1, "match": { "protocols": [protocol] } });
        for (mine, other, expected) in [
            (grant("fleet", "2028-01-01"), rest("ocm"), Some("restricts nothing for Fleet")),
            (grant("fleet", "2028-01-01"), rest("fleet"), None),
            (grant("ocm", "2028-01-01"), rest("ocm"), None),
            (grant("ocm", "2026-01-01"), rest("ocm"), Some("has expired")),
        ] {
            let found = warned([mine.clone(), other]);
            assert!(
                found.len() == expected.iter().len() && found.concat().contains(expected.unwrap_or("")),
                "{mine}: {found:?}"
            );
        }
    }

    #[test]
    fn a_policy_that_another_hides_is_pointed_out() {
        let policy =
            |action, priority, wanted: Value| json!({ "action": action, "priority": priority, "match": wanted });
        let north = || json!({ "tokens": ["north"], "clusters": ["store-1*"] });
        for (mine, other, is_hidden) in [
            (policy("Grant", 0, north()), policy("Hold", 0, json!({})), true),
            (policy("Grant", 1, north()), policy("Hold", 0, json!({})), false),
            (policy("Refuse", 0, north()), policy("Grant", 1, json!({ "clusters": ["store-*"] })), true),
            (policy("Refuse", 0, north()), policy("Grant", 1, json!({ "clusters": ["store-1"] })), false),
            (policy("Refuse", 0, north()), policy("Grant", 1, json!({ "clusters": [] })), false),
            (policy("Grant", 0, north()), policy("Refuse", 0, json!({ "invited": false })), false),
            (policy("Grant", 0, north()), policy("Refuse", 0, json!({ "protocols": ["ocm"] })), false),
            // The Hold still catches a stranger's CSR.
            (policy("Hold", 0, json!({})), policy("Grant", 1, json!({})), false),
        ] {
            let found = warned([mine.clone(), other.clone()]);
            assert_eq!(found.iter().any(|warning| warning.contains("can never win")), is_hidden, "{mine} {other}");
        }
    }
}
