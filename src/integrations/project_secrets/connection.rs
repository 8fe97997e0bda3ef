//! The leader's connection to one cluster: how it is reached, its watches, and whether it answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{AcquireError, Semaphore, SemaphorePermit};

use super::checked::Checked;
use super::writer::Job;
use super::{BY_CLUSTER, BY_CLUSTER_ID, ProjectSecrets, copy, member_name};
use crate::client::{Client, Scope};
use crate::credentials::ledger::Problem;
use crate::credentials::listing::Health;
use crate::credentials::member::{self, Member};
use crate::credentials::{BY_NAMESPACE, priority_of, trim};
use crate::kinds::core::{Namespace, Secret};
use crate::kinds::rancher::LOCAL;
use crate::kinds::{Head, Key, Kind};
use crate::names::NAMESPACE;
use crate::runtime::cache::{Cache, Caches, Change, Index, Watches};
use crate::runtime::queue::{Pass, Queue};

const PROBE_EVERY: Duration = Duration::from_secs(10);
const LIST_WITHIN: Duration = Duration::from_secs(60);
/// How much of the sources' content may be on its way to one member. A call holds several times its content.
const BYTES_UNDER_WAY: u32 = 2 << 20;

pub const BY_PROJECT_ID: Index<Namespace> =
    Index { name: "project", value: |namespace| namespace.metadata.annotation(copy::PROJECT_ID).map(Into::into) };

fn by_namespace<K: Kind>() -> Index<K> {
    Index { name: "namespace", value: |object| Some(object.meta().namespace.clone()) }
}

/// Keeps a copy that Rancher made, without its annotations, which may hold its values.
fn keep_inherited(secret: &mut Head<Secret>, standalone: bool) -> bool {
    let is_inherited = secret.metadata.label(copy::COPY).is_none() && copy::is_copy(&secret.metadata, standalone);
    is_inherited && trim::without_marks(secret)
}

fn keep_project_id(namespace: &mut Namespace) -> bool {
    trim::meta(&mut namespace.metadata, &[], &[copy::PROJECT_ID]);
    true
}

pub struct Connection {
    pub member: Client,
    pub namespaces: Arc<Cache<Namespace>>,
    /// The names and versions of our copies.
    pub copies: Arc<Cache<Head<Secret>>>,
    pub checked: Arc<Checked>,
    under_way: Semaphore,
    /// The copies that Rancher made, and that are ours to take over.
    inherited: Arc<Cache<Head<Secret>>>,
    watches: Watches,
    kubeconfig: String,
    is_down: AtomicBool,
}

impl Connection {
    fn open(cluster: &str, member: Client, kubeconfig: String, standalone: bool, queue: &Arc<Queue<Job>>) -> Self {
        fn wake<K: Kind>(
            cache: &Cache<K>,
            cluster: &str,
            queue: &Arc<Queue<Job>>,
            namespace_of: fn(&Change<K>) -> Option<String>,
        ) {
            let (cluster, queue) = (cluster.to_owned(), queue.clone());
            cache.on_change(move |change| {
                namespace_of(change).into_iter().for_each(|name| {
                    queue.add_as(Job::Namespace { cluster: cluster.clone(), name }, priority_of(change))
                })
            });
        }
        fn around<K: Kind>(change: &Change<K>) -> Option<String> {
            change.both().next().map(|secret| secret.meta().namespace.clone())
        }
        let mut caches = Caches::new(&member);
        let namespaces = caches.watch_some(Scope::all(), [BY_PROJECT_ID], keep_project_id);
        let copies =
            caches.watch_some(Scope::all().labelled(copy::COPY), [by_namespace()], trim::without_marks::<Head<Secret>>);
        let checked = Arc::new(Checked::default());
        let forgetting = checked.clone();
        copies.on_change(move |change| {
            if let Some(gone) = change.gone() {
                forgetting.forget(&gone.key());
            }
        });
        let inherited = if standalone {
            // These have no label to select them by.
            caches.watch_some(Scope::all(), [by_namespace()], |secret| keep_inherited(secret, true))
        } else {
            let of_our_sources = Scope::all().labelled(copy::OWN_SOURCE);
            caches.watch_some(of_our_sources, [by_namespace()], |secret| keep_inherited(secret, false))
        };
        wake(&namespaces, cluster, queue, |change| {
            change
                .both()
                .find(|namespace| namespace.metadata.annotation(copy::PROJECT_ID).is_some())
                .map(|namespace| namespace.name().into())
        });
        wake(&copies, cluster, queue, around);
        wake(&inherited, cluster, queue, around);
        Self {
            member,
            namespaces,
            copies,
            checked,
            under_way: Semaphore::new(BYTES_UNDER_WAY as usize),
            inherited,
            watches: caches.start(),
            kubeconfig,
            is_down: false.into(),
        }
    }

    /// Waits until a copy of `source` may be read and written.
    pub async fn room_for(&self, source: &Secret) -> Result<SemaphorePermit<'_>, AcquireError> {
        let data: usize = source.data.values().map(|value| value.0.len()).sum();
        let annotations: usize = source.metadata.annotations.values().map(String::len).sum();
        let bytes = u32::try_from(data + annotations).unwrap_or(u32::MAX);
        self.under_way.acquire_many(bytes.min(BYTES_UNDER_WAY)).await
    }

    /// Whether its caches can be believed.
    pub fn is_up(&self) -> bool {
        !self.is_down.load(Ordering::Relaxed) && self.watches.loading().is_empty()
    }

    pub fn copies_in(&self, namespace: &str) -> Vec<Key> {
        let inherited = self.inherited.find(&by_namespace(), namespace).into_iter().map(|secret| secret.key());
        self.copies.find(&by_namespace(), namespace).iter().map(|secret| secret.key()).chain(inherited).collect()
    }

    /// Those that are in a project or have a copy.
    pub fn namespaces_of_interest(&self) -> Vec<String> {
        let is_of_interest = |namespace: &Arc<Namespace>| {
            namespace.metadata.annotation(copy::PROJECT_ID).is_some() || !self.copies_in(namespace.name()).is_empty()
        };
        self.namespaces.all().into_iter().filter(is_of_interest).map(|namespace| namespace.name().into()).collect()
    }

    fn has_copies(&self) -> bool {
        self.copies.size() + self.inherited.size() > 0
    }
}

impl ProjectSecrets {
    pub(super) fn connection(&self, cluster: &str) -> Option<Arc<Connection>> {
        self.connections.lock().get(cluster).cloned()
    }

    /// An operator's own Secret comes first, so that it can stand in for Rancher's.
    fn kubeconfig_of(&self, cluster: &str) -> Option<Key> {
        let own = self
            .context
            .secrets
            .find(&BY_NAMESPACE, NAMESPACE)
            .into_iter()
            .find(|secret| secret.metadata.label(copy::MEMBER) == Some(cluster));
        let provisioned = || {
            self.provisioned
                .find(&BY_CLUSTER_ID, cluster)
                .into_iter()
                .find(|found| !found.status.client_secret_name.is_empty() && cluster != LOCAL)
        };
        own.map(|secret| secret.key()).or_else(|| {
            provisioned().map(|found| Key::new(&found.metadata.namespace, &found.status.client_secret_name))
        })
    }

    /// A cluster with no source is visited once, for copies that are left over, and then let go.
    pub(super) async fn keep_connected(&self, cluster: &str) -> Pass {
        let sources: Vec<_> =
            self.projects.find(&BY_CLUSTER, cluster).iter().flat_map(|project| self.sources_of(project)).collect();
        let result = self.connect(cluster).await;
        match sources.first() {
            Some(source) => self.context.ledger.note(
                &member_name(cluster),
                "",
                source.reference(),
                result.as_ref().err().map(Problem::of),
            ),
            None => self.context.ledger.forget(|credential, _| credential == member_name(cluster)),
        }
        if result.is_err() {
            self.connection(cluster).iter().for_each(|connection| connection.is_down.store(true, Ordering::Relaxed));
        }
        match result {
            Ok(connection) if !sources.is_empty() || connection.has_copies() => return Ok(Some(PROBE_EVERY)),
            Err(error) if !error.is::<Problem>() => return Err(error),
            _ => self.connections.lock().remove(cluster),
        };
        Ok(None)
    }

    async fn connect(&self, cluster: &str) -> anyhow::Result<Arc<Connection>> {
        let member = match self.kubeconfig_of(cluster) {
            Some(key) => Some(Member::read(&self.context.hub, &key).await?),
            None if cluster == LOCAL => None,
            None => {
                let message = format!(
                    "cluster {cluster} has no provisioning Cluster with a kubeconfig, and no Secret in {NAMESPACE} is labelled {}={cluster}",
                    copy::MEMBER
                );
                return Err(Problem::new(Health::Unreachable, "NoRoute", message).into());
            }
        };
        let kubeconfig = member.as_ref().map(|member| member.fingerprint.clone()).unwrap_or_default();
        if let Some(known) = self.connection(cluster).filter(|known| known.kubeconfig == kubeconfig && known.is_up()) {
            member::probe(&known.member, "", None).await?;
            return Ok(known);
        }
        // After an outage the watches start afresh, with a list that shows whatever was missed.
        let member = member
            .map_or_else(|| Ok(self.context.writer.clone()), |member| self.context.writer.towards(member.config))?;
        member::probe(&member, "", None).await?;
        let connection =
            Arc::new(Connection::open(cluster, member, kubeconfig, self.mode.is_standalone(), &self.queue));
        let late = |_| {
            anyhow::anyhow!(
                "the cluster has not listed its {}; may its kubeconfig list and watch them?",
                connection.watches.loading().join(" and ")
            )
        };
        tokio::time::timeout(LIST_WITHIN, connection.watches.loaded()).await.map_err(late)?;
        self.context.ledger.forget(|_, part| part.strip_prefix(cluster).is_some_and(|rest| rest.starts_with('/')));
        self.connections.lock().insert(cluster.into(), connection.clone());
        connection
            .namespaces_of_interest()
            .into_iter()
            .for_each(|name| self.queue.add_rework(Job::Namespace { cluster: cluster.into(), name }));
        Ok(connection)
    }
}
