//! Copies a Rancher project's Secrets into that project's namespaces in its cluster.

mod checked;
mod connection;
pub mod copy;
mod flags;
mod install;
pub mod integration;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::client::Scope;
use crate::credentials::ledger::Problems;
use crate::credentials::listing::{Credential, CredentialSpec, CredentialStatus};
use crate::credentials::{Context, trim};
use crate::kinds::core::Secret;
use crate::kinds::rancher::{Project, ProvisioningCluster};
use crate::kinds::{Head, Key, Kind};
use crate::runtime::cache::{Cache, Caches, Index};
use crate::runtime::queue::Queue;

const BY_BACKING_NAMESPACE: Index<Project> =
    Index { name: "backing", value: |project| Some(project.backing_namespace().into()) };
const BY_CLUSTER: Index<Project> = Index { name: "cluster", value: |project| Some(project.cluster().into()) };
const BY_CLUSTER_ID: Index<ProvisioningCluster> =
    Index { name: "id", value: |cluster| Some(cluster.status.cluster_name.clone()) };
const BY_KUBECONFIG: Index<ProvisioningCluster> = Index {
    name: "kubeconfig",
    value: |cluster| Some(Key::new(&cluster.metadata.namespace, &cluster.status.client_secret_name).to_string()),
};

/// The reason that is reported for a Secret whose copies, which Rancher made, are kept but not updated.
const NOT_A_SOURCE: &str = "NotASource";

pub struct ProjectSecrets {
    context: Context,
    mode: copy::Mode,
    projects: Arc<Cache<Project>>,
    provisioned: Arc<Cache<ProvisioningCluster>>,
    pub queue: Arc<Queue<writer::Job>>,
    /// By cluster ID. Only the leader has any.
    connections: Mutex<HashMap<String, Arc<connection::Connection>>>,
    /// The sources with their data, each fetched once for all of its copies.
    contents: tokio::sync::Mutex<HashMap<Key, Arc<Secret>>>,
}

fn keep_route(cluster: &mut ProvisioningCluster) -> bool {
    trim::text(&mut cluster.status.cluster_name);
    trim::text(&mut cluster.status.client_secret_name);
    trim::without_marks(cluster)
}

fn credential_name(source: &Key) -> String {
    format!("project-secret.{}.{}", source.namespace, source.name)
}

/// Not a credential of its own: its problem is shown on each of the cluster's.
fn member_name(cluster: &str) -> String {
    format!("member.{cluster}")
}

impl ProjectSecrets {
    pub fn new(context: &Context, mode: copy::Mode, caches: &mut Caches) -> Arc<Self> {
        let secrets = Arc::new(Self {
            context: context.clone(),
            mode,
            projects: caches.watch_some(Scope::all(), [BY_BACKING_NAMESPACE, BY_CLUSTER], trim::without_marks),
            provisioned: caches.watch_some(Scope::all(), [BY_CLUSTER_ID, BY_KUBECONFIG], keep_route),
            queue: Queue::new("project-secrets").into(),
            connections: Mutex::default(),
            contents: Default::default(),
        });
        if !context.settings.observe {
            secrets.listen();
        }
        secrets
    }

    fn is_source(&self, secret: &crate::kinds::Meta, project: &Project) -> bool {
        let backing = self.context.namespaces.get(&Key::global(project.backing_namespace()));
        copy::is_source(secret, project, backing.as_ref().map(|namespace| &namespace.metadata), self.mode)
    }

    fn sources_of(&self, project: &Project) -> Vec<Arc<Head<Secret>>> {
        let mut candidates = self.context.secrets.find(&crate::credentials::BY_NAMESPACE, project.backing_namespace());
        candidates.retain(|candidate| self.is_source(&candidate.metadata, project));
        candidates
    }

    pub fn credentials(&self, problems: &Problems) -> Vec<Credential> {
        let mut rows = std::collections::BTreeMap::new();
        for project in self.projects.all() {
            let spec = CredentialSpec {
                kind: "ProjectSecret",
                cluster: project.cluster().into(),
                holder: format!("{}:{}", project.cluster(), project.name()),
            };
            // No cache holds a Secret that is not a source, so its problem is all that tells of it.
            let prefix = credential_name(&Key::new(project.backing_namespace(), ""));
            let of_project = problems.range(prefix.clone()..).take_while(|(name, _)| name.starts_with(&prefix));
            for (name, problem) in of_project.filter(|(_, problem)| problem.reason == NOT_A_SOURCE) {
                let status = problem.shown_in(Default::default());
                rows.insert(name.clone(), Credential::new(name, &project.metadata, spec.clone(), status));
            }
            for source in self.sources_of(&project) {
                let name = credential_name(&source.key());
                let problem = problems.get(&member_name(project.cluster())).or(problems.get(&name));
                let status =
                    problem.map_or_else(CredentialStatus::healthy, |problem| problem.shown_in(Default::default()));
                rows.insert(name.clone(), Credential::new(&name, &source.metadata, spec.clone(), status));
            }
        }
        rows.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::credentials::tests::{context, stored};

    #[tokio::test]
    async fn an_observer_queues_nothing() {
        for observe in [false, true] {
            let (context, mut caches) = context(observe);
            let secrets = ProjectSecrets::new(&context, copy::Mode::BesideRancher, &mut caches);
            secrets.projects.wrote(Project { metadata: stored(), ..Default::default() });
            assert_eq!(secrets.queue.is_empty(), observe);
        }
    }
}
