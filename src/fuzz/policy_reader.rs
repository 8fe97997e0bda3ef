//! The two ways in which a policy is read: as JSON from the hub, and as a file of `hubgate policy test`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::choices::NOW;
use crate::cli::documents;
use crate::cli::policy::Suite;
use crate::join::policy::Policy;
use crate::join::trial::{Finding, Trial};
use crate::join::verdict::Verdict;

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
    let mut suite = Suite::default();
    let mut mistakes = Vec::new();
    for document in &documents {
        mistakes.extend(suite.add(document).unwrap_or_else(|mistake| vec![mistake]));
    }
    for mistake in &mistakes {
        assert!(mistake.starts_with(&format!("{FILE}:")), "{mistake:?} does not say where it is");
    }
    if !mistakes.is_empty() {
        return false;
    }
    assert_no_cluster_is_taken_over(&suite.policies);
    for (_, case) in &suite.cases {
        let found = case.spec.offline(&suite.policies);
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

fn ask(protocol: &str, state: &str, policies: &[Arc<Policy>]) -> Finding {
    let token = (protocol == "fleet").then_some("stores");
    let trial = json!({ "protocol": protocol, "cluster": "store-1", "token": token, "state": state, "at": NOW });
    serde_json::from_value::<Trial>(trial).unwrap().offline(policies)
}
