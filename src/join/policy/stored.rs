//! Reads a stored JoinPolicy. One that this build cannot read whole still holds whatever it might have decided.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Fault, LabelRules, Match, Policy, PolicySpec, PolicyStatus, Rejoin};
use crate::join::verdict::Verdict;
use crate::kinds::{LAST_APPLIED, Meta};
use crate::text::clipped;

#[derive(Deserialize)]
pub(super) struct Stored {
    metadata: Meta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

impl From<Stored> for Policy {
    fn from(Stored { metadata, mut spec, status }: Stored) -> Self {
        restore_emptied_lists(&mut spec, &metadata);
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

/// `kubectl apply` drops a field that has no value, such as `tokens:`, which would widen the match. Its note of the
/// file still has the field.
fn restore_emptied_lists(spec: &mut Value, metadata: &Meta) -> Option<()> {
    let applied: Value = serde_json::from_str(metadata.annotation(LAST_APPLIED)?).ok()?;
    let emptied = applied.pointer("/spec/match")?.as_object()?.iter().filter(|(_, value)| value.is_null());
    let stored = spec.as_object_mut()?.entry("match").or_insert_with(|| json!({})).as_object_mut()?;
    for (field, _) in emptied {
        stored.entry(field).or_insert(Value::Null);
    }
    Some(())
}

/// Each part as it is if it can be read, and otherwise as wide and as strict as it might be.
fn worst_case(spec: &Value) -> PolicySpec {
    let priority = Option::<i32>::deserialize(&spec["priority"]).map(Option::unwrap_or_default);
    let match_ = Option::<Match>::deserialize(&spec["match"]).map(Option::unwrap_or_default);
    // One that only might apply could be hiding another policy's `rejoin`.
    let lets_rejoin = priority.is_ok()
        && match_.is_ok()
        && matches!(Verdict::deserialize(&spec["action"]), Ok(Verdict::Grant | Verdict::Hold))
        && matches!(Option::deserialize(&spec["rejoin"]), Ok(None | Some(Rejoin::WhenSilent)));
    PolicySpec {
        priority: priority.unwrap_or(i32::MAX),
        match_: match_.unwrap_or_default(),
        action: Verdict::Hold,
        rejoin: (!lets_rejoin).then_some(Rejoin::Hold),
        labels: LabelRules { allow: Some(Vec::new()), ..Default::default() },
        max_clusters: None,
        expires: None,
    }
}
