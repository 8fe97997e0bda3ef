//! The two ways in which a policy is read: as JSON from the hub, and as a file of `hubgate policy test`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::choices::NOW;
use crate::cli::documents;
use crate::cli::suite::Suite;
use crate::integrations;
use crate::join::decision::verdict::Verdict;
use crate::join::policy::Policy;
use crate::join::protocol::join_review::ReviewStatus;
use crate::join::review::trial::CheckedTrial;

const FILE: &str = "input.yaml";

pub fn stored(input: &[u8]) -> bool {
    let Ok(policy) = serde_json::from_slice::<Policy>(input) else { return false };
    let policies = [Arc::new(policy)];
    assert_no_cluster_is_taken_over(&policies);
    let written: Value = serde_json::from_slice(input).unwrap_or_default();
    if written["spec"]["action"] == "Hold" || written["spec"]["action"] == "Refuse" {
        assert_ne!(ask("ocm", "New", &policies).verdict, Some(Verdict::Grant), "granted under {written}");
    }
    true
}

pub fn written(input: &[u8]) -> bool {
    let Ok(documents) = documents::parse(FILE, &String::from_utf8_lossy(input)) else { return false };
    let suite = Suite::read(&documents);
    for mistake in &suite.mistakes {
        assert!(mistake.starts_with(&format!("{FILE}:")), "{mistake:?} does not say where it is");
    }
    if !suite.mistakes.is_empty() {
        return false;
    }
    assert_no_cluster_is_taken_over(&suite.policies);
    for case in &suite.cases {
        let found = case.trial.offline(&suite.policies);
        assert_eq!(found.labels.is_some(), found.verdict == Some(Verdict::Grant), "only a grant gives labels");
    }
    !suite.policies.is_empty()
}

/// Whatever policies say, a stranger gets neither a running cluster's name nor a revoked one's.
fn assert_no_cluster_is_taken_over(policies: &[Arc<Policy>]) {
    for protocol in ["fleet", "ocm"] {
        for state in ["Joined", "Revoked"] {
            assert_ne!(ask(protocol, state, policies).verdict, Some(Verdict::Grant), "{protocol} {state}");
        }
    }
}

fn ask(protocol: &str, state: &str, policies: &[Arc<Policy>]) -> ReviewStatus {
    let token = (protocol == "fleet").then_some("stores");
    let trial = json!({ "protocol": protocol, "cluster": "store-1", "token": token, "state": state, "at": NOW });
    CheckedTrial::new(serde_json::from_value(trial).unwrap(), &integrations::protocols()).unwrap().offline(policies)
}
