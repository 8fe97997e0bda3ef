//! What the exports that pick a cluster have delivered for it.

use std::collections::HashMap;

use super::{Explanation, Remedy};
use crate::credentials::export_summary::{ExportSummary, ExportedCluster, Payload};
use crate::credentials::problem::{Problem, Problems};
use crate::credentials::rotation::live::Exported;
use crate::credentials::sources::{Source, SourceId};
use crate::kinds::Kind;
use crate::runtime::clock::Timestamp;
use crate::text::shell_word;

/// What the user may read of the exports' work.
pub struct Deliveries {
    /// The Secrets in each export's namespace, by its full name. There is no entry if the user may not list them.
    pub secrets: HashMap<String, Vec<Exported>>,
    /// `None` if the user may not read the problem store.
    pub problems: Option<Problems>,
}

impl Deliveries {
    fn secret(&self, export: &ExportSummary, cluster: &SourceId) -> Option<&Exported> {
        let Payload::Token { kind, namespace } = &export.payload else { return None };
        let recipient = kind.recipient(namespace, &export.name);
        let mut secrets = self.secrets.get(&export.full_name())?.iter();
        secrets.find(|found| found.cluster == *cluster && kind.recipient_of_secret(&found.secret) == recipient)
    }

    fn problem(&self, export: &ExportSummary, cluster: &SourceId) -> Option<&Problem> {
        let names = match &export.payload {
            Payload::Token { kind, namespace } => {
                vec![kind.credential_name(&kind.recipient(namespace, &export.name), cluster)]
            }
            Payload::Copies { problem_names, .. } => problem_names(&export.name, cluster),
        };
        let problems = self.problems.as_ref()?;
        names.iter().find_map(|name| problems.get(name))
    }
}

/// What an operator can do about one export. The last of these that any export calls for is the cluster's remedy.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum NextStep {
    Nothing,
    Rotate,
    Investigate,
}

/// Adds a sentence on each export to the cluster's explanation. A cluster that does not join gets a new explanation.
pub fn explain_exports(
    explanations: &mut Vec<Explanation>,
    cluster: &ExportedCluster,
    deliveries: &Deliveries,
    now: Timestamp,
) {
    let id = &cluster.source.id;
    let mut findings = Vec::new();
    let mut next_step = NextStep::Nothing;
    for export in &cluster.exports {
        let (step, finding) = about_export(export, &cluster.source, deliveries, now);
        findings.push(format!("{} {} {finding}.", export.kind, export.name));
        next_step = next_step.max(step);
    }
    if let Some(joined) = explanations.iter_mut().find(|explanation| explanation.is_about(id)) {
        joined.findings.extend(findings);
    } else if id.kind.protocol().is_none() {
        explanations.push(Explanation {
            protocol: id.kind.name(),
            workspace: id.key.namespace.clone(),
            cluster: id.key.name.clone(),
            client_id: String::new(),
            is_in: None,
            findings,
            remedy: remedy(next_step, id),
        });
    }
}

fn remedy(step: NextStep, cluster: &SourceId) -> Option<Remedy> {
    let (purpose, command) = match step {
        NextStep::Nothing => return None,
        NextStep::Rotate => {
            ("To replace its tokens now", format!("hubgate rotate {} --all", shell_word(&cluster.key.to_string())))
        }
        NextStep::Investigate => ("To see how its credentials are doing", "kubectl get credentials -o wide".into()),
    };
    Some(Remedy { purpose, command })
}

/// The rest of a sentence that begins with the export's name.
fn about_export(
    export: &ExportSummary,
    source: &Source,
    deliveries: &Deliveries,
    now: Timestamp,
) -> (NextStep, String) {
    if source.is_leaving() {
        let left = export.sent_through_agents().map(|secret| format!("; a copy of Secret {secret} may be left on it"));
        let finding =
            format!("picks it, but serves no cluster that is revoked or being deleted{}", left.unwrap_or_default());
        return (NextStep::Nothing, finding);
    }
    let secret = deliveries.secret(export, &source.id);
    if let Some(other) = secret.filter(|secret| secret.export != export.name) {
        return (NextStep::Nothing, format!("picks it, but {} delivers it to the same namespace", other.export));
    }
    let token = secret.and_then(|found| Some((found.secret.key(), found.record.as_ref()?.expires)));
    let (step, finding) = match &token {
        Some((key, expires)) if *expires > now => {
            (NextStep::Rotate, format!("has delivered a token to Secret {key}, valid until {expires:.0}"))
        }
        Some((key, expires)) => {
            (NextStep::Investigate, format!("has delivered a token to Secret {key}, which expired at {expires:.0}"))
        }
        None => (NextStep::Investigate, "picks it".into()),
    };
    let of_route = source.route.as_ref().err().filter(|_| export.sent_through_agents().is_none());
    match of_route.or(deliveries.problem(export, &source.id)) {
        Some(problem) => (NextStep::Investigate, format!("{finding}, but is held up as {problem}")),
        None if token.is_some() => (step, finding),
        None if deliveries.secrets.contains_key(&export.full_name()) => {
            (NextStep::Investigate, "picks it, and has not delivered a token yet".into())
        }
        None => about_status(export, &source.id, deliveries),
    }
}

/// What the export's status says, which is all there is of copies and of Secrets that the user may not list.
fn about_status(export: &ExportSummary, cluster: &SourceId, deliveries: &Deliveries) -> (NextStep, String) {
    let Some(ready) = export.status.conditions.iter().find(|condition| condition.type_ == "Ready") else {
        return (NextStep::Investigate, "picks it, and has no status yet".into());
    };
    // The status of an export that is not ready may be about other clusters alone.
    if let Payload::Copies { problem_names, .. } = &export.payload
        && let Some(row) = problem_names(&export.name, cluster).last()
        && deliveries.problems.is_some()
        && !ready.is_true()
    {
        let finding = format!(
            "picks it, with no problem on record. The export is {}, and `kubectl get credential {row}` says whether this cluster has its copy",
            ready.reason
        );
        return (NextStep::Nothing, finding);
    }
    let status = format!("Its status, for all its clusters, is {}: {}", ready.reason, ready.message);
    match deliveries.problems {
        Some(_) => (NextStep::Nothing, format!("picks it, with no problem on record. {status}")),
        None if ready.is_true() => (NextStep::Nothing, format!("picks it. {status}")),
        None => (NextStep::Investigate, format!("picks it. {status}")),
    }
}
