//! Policies for the two decisions, and what must hold of policies in both.

use std::sync::Arc;

use serde_json::{Value, json};

use super::choices::{Choices, NOW};
use crate::join::decision::verdict::{Decision, Verdict};
use crate::join::policy::{Policy, Rulebook};
use crate::runtime::clock::Timestamp;

const NAMES: [&str; 3] = ["p", "q", "r"];

/// Kept as JSON, so that the invariants read what was written and not what hubgate made of it.
pub struct Policies {
    specs: Vec<Value>,
    /// How many clusters have joined under each.
    claims: usize,
}

impl Policies {
    pub fn choose(choices: &mut Choices) -> Self {
        let specs = (0..choices.pick(&[1, 0, 2, 3])).map(|_| spec(choices)).collect();
        Self { specs, claims: choices.pick(&[0, 1, 2]) }
    }

    /// Runs `decide` under these policies, and under others whose effect on the verdict is known.
    pub fn decide<Plan: PartialEq + std::fmt::Debug>(
        &self,
        is_subject_to_policies: bool,
        decide: impl Fn(&Rulebook) -> Decision<Plan>,
    ) -> Decision<Plan> {
        let under = |policies: &[Arc<Policy>]| decide(&Rulebook { policies, claims: &|_| self.claims });
        let mut policies: Vec<_> = NAMES.iter().zip(&self.specs).map(|(name, spec)| stored(name, spec)).collect();
        let decision = under(&policies);

        policies.reverse();
        assert_eq!(under(&policies), decision, "the order of the policies matters");
        if under(&[]).verdict() == Verdict::Refuse {
            assert_eq!(decision.verdict(), Verdict::Refuse, "a policy lifted a built-in refusal");
        }
        if is_subject_to_policies {
            policies.push(stored("closed", &json!({ "priority": 100, "action": "Refuse" })));
            assert_ne!(under(&policies).verdict(), Verdict::Grant, "a request passed a policy that refuses all");
            if self.spec_of(&decision)["action"] == "Refuse" {
                assert_eq!(decision.verdict(), Verdict::Refuse, "a request passed its own policy's refusal");
            }
        }
        decision
    }

    /// Null if no policy decided.
    pub fn spec_of<Plan>(&self, decision: &Decision<Plan>) -> &Value {
        let index = NAMES.iter().position(|&name| decision.policy.as_deref() == Some(name));
        index.map_or(&Value::Null, |index| &self.specs[index])
    }

    /// For a grant that rests on the policy alone. `is_counted` says that the cluster has a place under it already.
    pub fn assert_may_grant(&self, spec: &Value, cluster: &str, is_counted: bool) {
        assert!(spec["action"] == "Grant" || spec["rejoin"] == "WhenSilent", "granted under {spec}");
        assert!(spec["match"]["clusters"] != json!([]), "granted under the empty list of {spec}");
        assert!(!rules_out(&spec["match"]["clusters"], cluster), "{cluster:?} was granted under {spec}");
        if let Some(expires) = spec["expires"].as_str() {
            assert!(expires.parse::<Timestamp>().unwrap() > NOW, "granted under the expired {spec}");
        }
        if let Some(limit) = spec["maxClusters"].as_u64() {
            assert!(is_counted || (self.claims as u64) < limit, "granted under the full {spec}");
        }
    }
}

/// Whether there are `patterns`, and `text` plainly fits none. Only what comes before a star is compared.
pub fn rules_out(patterns: &Value, text: &str) -> bool {
    let may_fit = |pattern: &str| match pattern.split_once('*') {
        Some((start, _)) => text.starts_with(start),
        None => text == pattern,
    };
    let patterns = patterns.as_array().map(Vec::as_slice).unwrap_or_default();
    !patterns.is_empty() && !patterns.iter().filter_map(Value::as_str).any(may_fit)
}

fn stored(name: &str, spec: &Value) -> Arc<Policy> {
    let policy = json!({ "metadata": { "name": name }, "spec": spec });
    serde_json::from_slice(policy.to_string().as_bytes()).unwrap()
}

fn spec(choices: &mut Choices) -> Value {
    let mut spec = json!({
        "action": choices.pick(&["Grant", "Hold", "Grant", "Refuse"]),
        "priority": choices.pick(&[0, 1, -1]),
        "match": matching(choices),
        "labels": {},
    });
    if choices.flag() {
        spec["rejoin"] = json!(choices.pick(&["WhenSilent", "Hold", "Refuse"]));
    }
    if choices.flag() {
        spec["maxClusters"] = json!(choices.pick(&[2, 1, 0]));
    }
    if choices.rarely() {
        spec["expires"] = json!(choices.time());
    }
    if choices.flag() {
        spec["labels"]["allow"] = json!(choices.texts(&["region", "*", "fleet.*"]));
    }
    if choices.flag() {
        spec["labels"]["set"] = json!({ choices.text(&["tier", "region"]): choices.text(&["edge"]) });
    }
    spec
}

fn matching(choices: &mut Choices) -> Value {
    let lists: [(&str, &[&str]); 5] = [
        ("clusters", &["store-*", "store-1", "*", "plant-*"]),
        ("tokens", &["north", "*", "import-token-*"]),
        ("workspaces", &["shops", "other"]),
        ("users", &["system:*", "alice"]),
        ("groups", &["installers", "system:*"]),
    ];
    let mut matching = json!({});
    for (field, usual) in lists {
        if choices.pick(&[false, false, false, true]) {
            matching[field] = json!(choices.texts(usual));
        }
    }
    if choices.rarely() {
        matching["protocols"] = json!(choices.pick(&[&["fleet"][..], &["ocm"], &["fleet", "ocm"], &[]]));
    }
    if choices.rarely() {
        matching["preCreated"] = json!(choices.flag());
    }
    matching
}
