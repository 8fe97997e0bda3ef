//! How SecretExports are doing: rows for `kubectl get credentials`, and each export's status.

use super::copy;
use super::export::{SecretExport, Via};
use super::parcels::Shipment;
use super::state::{CONSUMER, SecretExportState};
use crate::client::Error;
use crate::credentials::listing::{Credential, CredentialSpec, CredentialStatus};
use crate::credentials::problem::{Problems, Reason, status_with};
use crate::credentials::sources::{Source, SourceId};
use crate::credentials::status::{ExportStatus, Readiness, Tally};
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind};
use crate::runtime::clock;

const KIND: &str = "SecretCopy";

fn dotted(cluster: &SourceId) -> String {
    cluster.to_string().replace('/', ".")
}

pub fn credential_name(export: &str, cluster: &SourceId) -> String {
    format!("{}.{export}.{}", CONSUMER.id, dotted(cluster))
}

/// The name for a cluster's own problem, which is shown on each of its rows. It has a row of its own only as a
/// leftover.
pub fn member_name(cluster: &SourceId) -> String {
    format!("secret-copies.{}", dotted(cluster))
}

/// The name for an export's own problem. That has no row, and is shown on each of the export's.
pub fn export_name(export: &str) -> String {
    format!("secret-export-source.{export}")
}

/// Every name under which a problem with an export's copies in a cluster can be stored, the widest first.
pub fn problem_names(export: &str, cluster: &SourceId) -> Vec<String> {
    vec![export_name(export), member_name(cluster), credential_name(export, cluster)]
}

/// The same for an export that goes through the cluster's agent, and so does not depend on a connection.
pub fn parcel_problem_names(export: &str, cluster: &SourceId) -> Vec<String> {
    vec![export_name(export), credential_name(export, cluster)]
}

pub fn credentials(state: &SecretExportState, problems: &Problems) -> Vec<Credential> {
    let mut rows = Vec::new();
    for export in state.exports.all() {
        for source in state.selected_by(&export).into_iter().filter(|source| !source.is_leaving()) {
            let is_served = match export.spec.via {
                Via::Direct if source.is_self_registered() => continue,
                Via::Direct => state.stored_ledger(&source.id).is_some(),
                Via::Agent => state.parcels.arrived(&export, &source.id, None).is_some(),
            };
            rows.push(row(&export, &source, problems, is_served));
        }
    }
    rows.extend(
        state.ledgers.all().filter_map(|stored| stored.leftover_row(&member_name(&stored.cluster), KIND, problems)),
    );
    rows
}

fn row(export: &SecretExport, source: &Source, problems: &Problems, is_served: bool) -> Credential {
    let name = credential_name(export.name(), &source.id);
    let of_export = problems.get(&export_name(export.name()));
    let (of_cluster, awaited) = match export.spec.via {
        Via::Direct => (source.route.as_ref().err().or(problems.get(&member_name(&source.id))), ""),
        Via::Agent => (None, "its agent has not reported the copy yet"),
    };
    let status = match of_export.or(of_cluster).or(problems.get(&name)) {
        None if !is_served => CredentialStatus { message: awaited.into(), ..CredentialStatus::default() },
        problem => status_with(problem),
    };
    let spec = CredentialSpec { kind: KIND, cluster: source.display_name.clone(), holder: export.secret().to_string() };
    Credential::new(&name, &export.metadata, spec, status).labelled(copy::EXPORT, export.name())
}

/// How many copies the export asks for in a cluster, if all of them are known to be right. Only the leader can tell.
fn copies_in(state: &SecretExportState, export: &SecretExport, secret: &Secret, cluster: &SourceId) -> Option<usize> {
    let connection = state.copier.connection(&cluster.to_string())?;
    let terms = copy::terms(export, &state.stored_ledger(cluster)?.map.metadata);
    let mut picked = connection.namespaces.all();
    picked.retain(|namespace| !namespace.metadata.is_deleting() && export.spec.namespaces.selects(&namespace.metadata));
    let has_copy = |namespace: &str| connection.has_copy(&Key::new(namespace, export.copy_name()), secret, &terms);
    picked.iter().all(|namespace| has_copy(namespace.name())).then_some(picked.len())
}

/// Works out an export's status, and reports what is wrong with the export as a whole.
pub async fn status_of(state: &SecretExportState, export: &SecretExport) -> Result<ExportStatus, Error> {
    let secret = match state.check_admitted(export) {
        Ok(()) => state.content(export).await?,
        Err(problem) => Err(problem),
    };
    let problems = &state.context.problems;
    problems.report(&export_name(export.name()), "", export.reference(), secret.as_ref().err().cloned());
    let problems = problems.found();

    let mut tally = Tally::default();
    let mut copies = 0;
    let is_direct = export.spec.via == Via::Direct;
    let mut nowhere = if is_direct { export.spec.namespaces.names.clone() } else { Vec::new() };
    let version = secret
        .as_ref()
        .ok()
        .filter(|_| !is_direct)
        .map(|secret| Shipment::new(export, secret, &state.context.settings).version);
    let sources = state.sources.all_with_self_registered(export.spec.source.kind);
    for source in sources.into_iter().filter(|source| !source.is_leaving()) {
        // Leaves the thread to others, as there may be many clusters, each with many namespaces.
        tokio::task::coop::consume_budget().await;
        if !state.selects(export, &source) {
            tally.pass_over(&source, &export.spec.source);
            continue;
        }
        if is_direct && tally.add_if_out_of_reach(&source) {
            continue;
        }
        let right = match &version {
            Some(version) => state.parcels.arrived(export, &source.id, Some(version)),
            None => secret.as_ref().ok().and_then(|secret| copies_in(state, export, secret, &source.id)),
        };
        copies += right.unwrap_or(0);
        if let Some(connection) = state.copier.connection(&source.id.to_string()) {
            nowhere.retain(|name| connection.namespaces.get(&Key::global(name)).is_none());
        }
        tally.add(row(export, &source, &problems, right.is_some()));
    }
    let readiness = match (&secret, tally.readiness(&export.spec.source, &state.sources, Readiness::Delivered)) {
        (Err(problem), _) if problem.reason == Reason::NotAdmitted => (Readiness::NotAdmitted, problem.message.clone()),
        (Err(problem), _) => (Readiness::Failing, problem.message.clone()),
        _ if !export.spec.namespaces.is_valid() => {
            (Readiness::InvalidSelector, "spec.namespaces.selector is invalid".into())
        }
        (_, (Readiness::Delivered, _)) if copies == 0 => {
            (Readiness::NothingPicked, "spec.namespaces picks no namespace in any of the clusters".into())
        }
        (_, (Readiness::Delivered, _)) => {
            let missing =
                nowhere.first().map(|name| format!("; no cluster has a namespace {name}")).unwrap_or_default();
            (Readiness::Delivered, format!("every picked namespace has its copy, {copies} in all{missing}"))
        }
        (_, (Readiness::OutOfReach, message)) => {
            (Readiness::OutOfReach, format!("{message}, or set spec.via to Agent to serve them through their agents"))
        }
        (_, other) => other,
    };
    Ok(tally.status(readiness, &export.metadata, &export.status, clock::now()))
}
