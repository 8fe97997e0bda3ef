//! What the passes share: the hub's caches, the connections to members, and the content of the sources.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::connection::Connection;
use super::copy::{self, Mode};
use super::job::Job;
use crate::client::{self, Scope};
use crate::credentials::context::BY_NAMESPACE;
use crate::credentials::{Context, trim};
use crate::kinds::core::Secret;
use crate::kinds::rancher::{Project, ProvisioningCluster};
use crate::kinds::{Head, Key, Kind, Meta};
use crate::runtime::cache::{Cache, Caches, Index};
use crate::runtime::queue::Queue;

pub const BY_BACKING_NAMESPACE: Index<Project> =
    Index { name: "backing", value: |project| Some(project.backing_namespace().into()) };
pub const BY_CLUSTER: Index<Project> = Index { name: "cluster", value: |project| Some(project.cluster().into()) };
pub const BY_CLUSTER_ID: Index<ProvisioningCluster> =
    Index { name: "id", value: |cluster| Some(cluster.status.cluster_name.clone()) };
pub const BY_KUBECONFIG: Index<ProvisioningCluster> = Index {
    name: "kubeconfig",
    value: |cluster| Some(Key::new(&cluster.metadata.namespace, &cluster.status.client_secret_name).to_string()),
};

pub struct State {
    pub context: Context,
    pub mode: Mode,
    pub projects: Arc<Cache<Project>>,
    pub provisioned: Arc<Cache<ProvisioningCluster>>,
    pub queue: Arc<Queue<Job>>,
    /// By cluster ID. Only the leader has any.
    pub connections: Mutex<HashMap<String, Arc<Connection>>>,
    /// The sources with their data, each fetched once for all of its copies.
    contents: tokio::sync::Mutex<HashMap<Key, Arc<Secret>>>,
}

fn keep_route(cluster: &mut ProvisioningCluster) -> bool {
    trim::text(&mut cluster.status.cluster_name);
    trim::text(&mut cluster.status.client_secret_name);
    trim::without_labels(cluster)
}

impl State {
    pub fn new(context: &Context, mode: Mode, caches: &mut Caches) -> Self {
        context.keep_secrets(match mode {
            Mode::BesideRancher | Mode::Standalone => copy::trim_candidate,
            Mode::StandaloneWithUnmarked => copy::trim_any_secret,
        });
        Self {
            context: context.clone(),
            mode,
            projects: caches.watch_some(Scope::all(), [BY_BACKING_NAMESPACE, BY_CLUSTER], trim::without_labels),
            provisioned: caches.watch_some(Scope::all(), [BY_CLUSTER_ID, BY_KUBECONFIG], keep_route),
            queue: Queue::new("project-secrets").into(),
            connections: Mutex::default(),
            contents: Default::default(),
        }
    }

    pub fn connection(&self, cluster: &str) -> Option<Arc<Connection>> {
        self.connections.lock().get(cluster).cloned()
    }

    pub fn is_source(&self, secret: &Meta, project: &Project) -> bool {
        let backing = self.context.namespaces.get(&Key::global(project.backing_namespace()));
        copy::is_source(secret, project, backing.as_ref().map(|namespace| &namespace.metadata), self.mode)
    }

    pub fn sources_of(&self, project: &Project) -> Vec<Arc<Head<Secret>>> {
        let mut candidates = self.context.secrets.find(&BY_NAMESPACE, project.backing_namespace());
        candidates.retain(|candidate| self.is_source(&candidate.metadata, project));
        candidates
    }

    /// The whole Secret, at least as new as `source`.
    pub async fn content(&self, source: &Head<Secret>) -> Result<Option<Arc<Secret>>, client::Error> {
        let key = source.key();
        let mut contents = self.contents.lock().await;
        if contents.get(&key).is_none_or(|known| known.metadata.revision() < source.metadata.revision()) {
            match self.context.hub.get::<Secret>(&key).await? {
                Some(fetched) => contents.insert(key.clone(), fetched.into()),
                None => contents.remove(&key),
            };
        }
        Ok(contents.get(&key).cloned())
    }

    pub async fn forget_former_sources(&self) {
        self.contents.lock().await.retain(|key, _| self.context.secrets.get(key).is_some());
    }

    /// Ends the watches of members, and forgets the sources' data.
    pub fn clear(&self) {
        self.connections.lock().clear();
        if let Ok(mut contents) = self.contents.try_lock() {
            contents.clear();
        }
    }
}
