//! The status that every kind of export has, from how each of its clusters is doing. All pure.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::listing::{Credential, Health};
use super::sources::{Selection, Source, Sources};
use crate::kinds::Meta;
use crate::kinds::core::Condition;
use crate::kinds::rancher::LOCAL;
use crate::runtime::clock::Timestamp;
use crate::text::counted;

/// How many clusters a condition names.
const NAMED: usize = 3;
/// How long changes are gathered before an export's status is written. Working a status out goes through all
/// clusters, so after a pass each controller waits longer the more of them it has.
pub const STATUS_DELAY: Duration = Duration::from_millis(300);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct ExportStatus {
    pub clusters: usize,
    pub ready: usize,
    pub pending: usize,
    pub failed: usize,
    pub out_of_reach: usize,
    pub conditions: Vec<Condition>,
}

impl ExportStatus {
    /// What an operator has to mend, if anything. An export that only waits has nothing.
    pub fn failure(&self) -> Option<String> {
        let ready = self.conditions.iter().find(|condition| condition.type_ == "Ready")?;
        let is_failing = !ready.is_true() && ready.reason != Readiness::Pending.reason();
        is_failing.then(|| format!("{}: {}", ready.reason, ready.message))
    }
}

/// The reason of an export's Ready condition. The names are public interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    NotAdmitted,
    InvalidSelector,
    SourceNotInstalled,
    Failing,
    Overlap,
    OutOfReach,
    Pending,
    NothingPicked,
    /// These two mean that it is ready.
    Registered,
    Delivered,
}

impl Readiness {
    fn reason(self) -> String {
        format!("{self:?}")
    }
}

/// The clusters that an export selects, by how they are doing.
#[derive(Default)]
pub struct Tally {
    ready: usize,
    pending: Vec<Credential>,
    failing: Vec<Credential>,
    /// Delivered by an older export.
    pub overlapping: usize,
    /// Selected, but not counted.
    left_out: usize,
    /// The names of those that are not selected, as the labels that match are their own.
    self_labelled: Vec<String>,
    /// The clusters for which the hub has no address, and the first of them with the cause.
    out_of_reach: usize,
    first_out_of_reach: Option<String>,
}

impl Tally {
    /// Notes a cluster that `selection` does not select.
    pub fn pass_over(&mut self, source: &Source, selection: &Selection) {
        if selection.matches(source) {
            self.self_labelled.push(source.id.key.name.clone());
        }
    }

    /// Counts the cluster if the hub has no address for it, and says whether that is so.
    pub fn add_if_out_of_reach(&mut self, source: &Source) -> bool {
        let Some(problem) = source.why_out_of_reach() else { return false };
        self.out_of_reach += 1;
        self.first_out_of_reach.get_or_insert_with(|| format!("{}: {problem}", source.display_name));
        true
    }

    pub fn add(&mut self, row: Credential) {
        match row.status.health {
            Health::Healthy => self.ready += 1,
            Health::Unmanaged => self.left_out += 1,
            Health::Pending | Health::Paused => self.pending.push(row),
            _ => self.failing.push(row),
        }
    }

    /// The worst news, with its message. `success` is the reason to give if there is none.
    pub fn readiness(&self, selection: &Selection, sources: &Sources, success: Readiness) -> (Readiness, String) {
        if !selection.is_valid() {
            (Readiness::InvalidSelector, "spec.source.selector is invalid".into())
        } else if !sources.is_served(selection.kind) {
            (Readiness::SourceNotInstalled, "the hub does not have the CRD of spec.source.kind".into())
        } else if !self.failing.is_empty() {
            (Readiness::Failing, name_some(&self.failing))
        } else if self.overlapping > 0 {
            (
                Readiness::Overlap,
                format!("an older export registers {} of its clusters in the same place", self.overlapping),
            )
        } else if let Some(first) = &self.first_out_of_reach {
            let clusters = counted(self.out_of_reach, "cluster");
            let message =
                format!("the hub cannot reach {clusters}. {first}. Leave such clusters out with spec.source.selector");
            (Readiness::OutOfReach, message)
        } else if !self.pending.is_empty() {
            (Readiness::Pending, name_some(&self.pending))
        } else if self.ready == 0 {
            (
                Readiness::NothingPicked,
                "spec.source picks no cluster that can be exported; check its kind and its selector".into(),
            )
        } else {
            let but = if self.left_out > 0 { format!(" but {LOCAL}") } else { String::new() };
            let done = if success == Readiness::Registered { "registered" } else { "served" };
            (success, format!("every selected cluster{but} is {done}"))
        }
    }

    /// `former` is the stored status of the export with this `metadata`.
    pub fn status(
        &self,
        (readiness, mut message): (Readiness, String),
        metadata: &Meta,
        former: &ExportStatus,
        now: Timestamp,
    ) -> ExportStatus {
        // A cluster's own word changes neither a count nor the reason.
        if let Some(first) = self.self_labelled.first() {
            let clusters = counted(self.self_labelled.len(), "cluster");
            message += &format!(
                ". It skips {clusters} with matching labels that the hub has not vouched for; see `hubgate why {first}`"
            );
        }
        let is_ready = matches!(readiness, Readiness::Registered | Readiness::Delivered);
        let condition = Condition {
            observed_generation: metadata.generation,
            ..Condition::new("Ready", is_ready, &readiness.reason(), &message, now)
        };
        let pending = self.pending.len();
        let failed = self.failing.len() + self.overlapping;
        ExportStatus {
            clusters: self.ready + pending + failed + self.out_of_reach,
            ready: self.ready,
            pending,
            failed,
            out_of_reach: self.out_of_reach,
            conditions: condition.set_in(&former.conditions),
        }
    }
}

fn name_some(rows: &[Credential]) -> String {
    let describe = |row: &Credential| match row.status.message.as_str() {
        "" => row.spec.cluster.clone(),
        message => format!("{}: {message}", row.spec.cluster),
    };
    let mut named: Vec<_> = rows.iter().take(NAMED).map(describe).collect();
    if rows.len() > NAMED {
        named.push(format!("and {} more", rows.len() - NAMED));
    }
    named.join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::credentials::listing::{CredentialSpec, CredentialStatus};

    #[test]
    fn a_message_names_the_first_clusters_and_counts_the_rest() {
        let row = |cluster: &str, message: &str| {
            let spec = CredentialSpec { kind: "Plain", cluster: cluster.into(), holder: String::new() };
            let status = CredentialStatus { message: message.into(), ..Default::default() };
            Credential::new(cluster, &Meta::default(), spec, status)
        };
        assert_eq!(name_some(&[row("a", ""), row("b", "it is paused")]), "a; b: it is paused");
        assert_eq!(name_some(&["a", "b", "c", "d", "e"].map(|cluster| row(cluster, ""))), "a; b; c; and 2 more");
    }
}
