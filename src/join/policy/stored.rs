//! Reads a stored JoinPolicy. One that this build cannot read whole still holds whatever it might have decided.

use serde::Deserialize;
use serde_json::Value;

use super::{Fault, LabelRules, Policy, PolicySpec, PolicyStatus, Rejoin};
use crate::hub::text::clipped;
use crate::join::verdict::Verdict;
use crate::kinds::Meta;

#[derive(Deserialize)]
pub(super) struct Stored {
    metadata: Meta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

impl From<Stored> for Policy {
    fn from(Stored { metadata, spec, status }: Stored) -> Self {
        // The status is our own, and is written again if it is wrong.
        let status = PolicyStatus::deserialize(status).unwrap_or_default();
        match serde_path_to_error::deserialize(&spec) {
            Ok(spec) => Self { metadata, spec, status, unreadable: None },
            Err(error) => {
                let problem = clipped(&format!("this version of hubgate cannot read it: {}", error.inner()), 512);
                let fault = Fault { field: error.path().to_string(), problem };
                Self { metadata, spec: worst_case(&spec), status, unreadable: Some(fault) }
            }
        }
    }
}

/// Each part as it is if it can be read, and otherwise as wide and as strict as it might be.
fn worst_case(spec: &Value) -> PolicySpec {
    let priority = Option::<i32>::deserialize(&spec["priority"]).map_or(i32::MAX, Option::unwrap_or_default);
    let lets_rejoin = matches!(Verdict::deserialize(&spec["action"]), Ok(Verdict::Grant | Verdict::Hold))
        && matches!(Option::deserialize(&spec["rejoin"]), Ok(None | Some(Rejoin::WhenSilent)));
    PolicySpec {
        priority,
        match_: Deserialize::deserialize(&spec["match"]).unwrap_or_default(),
        action: Verdict::Hold,
        rejoin: (!lets_rejoin).then_some(Rejoin::Hold),
        labels: LabelRules { allow: Some(Vec::new()), ..Default::default() },
        max_clusters: None,
        expires: None,
    }
}
