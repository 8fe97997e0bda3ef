//! The rows of project secrets in `kubectl get credentials`.

use std::collections::BTreeMap;

use super::state::ProjectSecretState;
use crate::credentials::listing::{Credential, CredentialSpec};
use crate::credentials::problem::{Problems, Reason, status_with};
use crate::kinds::rancher::Project;
use crate::kinds::{Key, Kind};

const KIND: &str = "ProjectSecret";

pub fn credential_name(source: &Key) -> String {
    format!("project-secret.{}.{}", source.namespace, source.name)
}

/// The name for a cluster's own problem, which is shown on each of its rows. It has a row of its own only as a
/// leftover.
pub fn member_name(cluster: &str) -> String {
    format!("member.{cluster}")
}

pub fn credentials(state: &ProjectSecretState, problems: &Problems) -> Vec<Credential> {
    // By name, as several projects may claim one Secret.
    let mut rows = BTreeMap::new();
    for project in state.projects.all() {
        for row in rows_of(state, &project, problems) {
            rows.insert(row.metadata.name.clone(), row);
        }
    }
    let leftovers = state.ledgers.all();
    let leftovers =
        leftovers.filter_map(|stored| stored.leftover_row(&member_name(&stored.cluster.key.name), KIND, problems));
    rows.into_values().chain(leftovers).collect()
}

fn rows_of(state: &ProjectSecretState, project: &Project, problems: &Problems) -> Vec<Credential> {
    let spec = CredentialSpec {
        kind: KIND,
        cluster: project.cluster().into(),
        holder: format!("{}:{}", project.cluster(), project.name()),
    };
    let mut rows = Vec::new();
    // No cache holds a Secret that is not a source, so its problem is all that tells of it.
    let prefix = credential_name(&Key::new(project.backing_namespace(), ""));
    for (name, problem) in problems.range(prefix.clone()..).take_while(|(name, _)| name.starts_with(&prefix)) {
        if problem.reason == Reason::NotASource {
            rows.push(Credential::new(name, &project.metadata, spec.clone(), status_with(Some(problem))));
        }
    }
    for source in state.sources_of(project) {
        let name = credential_name(&source.key());
        let problem = problems.get(&member_name(project.cluster())).or(problems.get(&name));
        rows.push(Credential::new(&name, &source.metadata, spec.clone(), status_with(problem)));
    }
    rows
}
