//! The leader's connection to one cluster: its watches, and whether it answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::checked::Checked;
use super::copy::{self, Mode};
use super::job::Job;
use crate::client::{Client, Scope};
use crate::credentials::context::BY_NAMESPACE;
use crate::credentials::error::{Error, Result};
use crate::credentials::priority::priority_of;
use crate::credentials::trim;
use crate::kinds::core::{Namespace, Secret};
use crate::kinds::{Head, Key, Kind};
use crate::runtime::cache::{Cache, Caches, Index, Watches};
use crate::runtime::queue::Queue;

const LIST_WITHIN: Duration = Duration::from_secs(60);
/// How much of the sources' content may be on its way to one member. A call holds several times its content.
const BYTES_UNDER_WAY: u32 = 2 << 20;

pub const BY_PROJECT_ID: Index<Namespace> =
    Index { name: "project", value: |namespace| project_id(namespace).map(Into::into) };

pub fn project_id(namespace: &Namespace) -> Option<&str> {
    namespace.metadata.annotation(copy::PROJECT_ID)
}

pub struct Connection {
    pub member: Client,
    pub namespaces: Arc<Cache<Namespace>>,
    /// The names and versions of our copies.
    pub copies: Arc<Cache<Head<Secret>>>,
    pub checked: Arc<Checked>,
    /// Of the kubeconfig that it was opened with.
    pub fingerprint: String,
    under_way: Semaphore,
    /// The copies that Rancher made, and that are ours to take over.
    inherited: Arc<Cache<Head<Secret>>>,
    watches: Watches,
    is_down: AtomicBool,
}

impl Connection {
    /// Starts the watches, which put the namespaces that they hear of into `queue`.
    pub fn open(cluster: &str, member: Client, fingerprint: String, mode: Mode, queue: &Arc<Queue<Job>>) -> Self {
        let mut caches = Caches::new(&member);
        let namespaces = caches.watch_some(Scope::all(), [BY_PROJECT_ID], keep_project_id);
        let ours = Scope::all().labelled(copy::COPY);
        let copies = caches.watch_some(ours, [BY_NAMESPACE], trim::without_labels::<Head<Secret>>);
        let standalone = mode.is_standalone();
        // Standing alone we inherit all of Rancher's copies, and those have no label to select them by.
        let ranchers = if standalone { Scope::all() } else { Scope::all().labelled(copy::OWN_SOURCE) };
        let inherited = caches.watch_some(ranchers, [BY_NAMESPACE], move |secret| keep_inherited(secret, standalone));

        let checked = Arc::new(Checked::default());
        let forgetting = checked.clone();
        copies.on_change(move |change| {
            if let Some(gone) = change.gone() {
                forgetting.forget(&gone.key());
            }
        });
        wake_on_change(&namespaces, cluster, queue, |namespace| project_id(namespace).and(Some(namespace.name())));
        wake_on_change(&copies, cluster, queue, |secret| Some(&secret.metadata.namespace));
        wake_on_change(&inherited, cluster, queue, |secret| Some(&secret.metadata.namespace));
        Self {
            member,
            namespaces,
            copies,
            checked,
            fingerprint,
            under_way: Semaphore::new(BYTES_UNDER_WAY as usize),
            inherited,
            watches: caches.start(),
            is_down: false.into(),
        }
    }

    /// Waits for the first lists.
    pub async fn loaded(&self) -> Result<()> {
        if tokio::time::timeout(LIST_WITHIN, self.watches.loaded()).await.is_ok() {
            return Ok(());
        }
        let missing = self.watches.loading().join(" and ");
        Err(Error::other(format!("the cluster has not listed its {missing}; may its kubeconfig list and watch them?")))
    }

    /// Waits until a copy of `source` may be read and written.
    pub async fn room_for(&self, source: &Secret) -> Result<SemaphorePermit<'_>> {
        let data: usize = source.data.values().map(|value| value.0.len()).sum();
        let annotations: usize = source.metadata.annotations.values().map(String::len).sum();
        let bytes = u32::try_from(data + annotations).unwrap_or(u32::MAX);
        self.under_way.acquire_many(bytes.min(BYTES_UNDER_WAY)).await.map_err(Error::other)
    }

    /// Whether its caches can be believed.
    pub fn is_up(&self) -> bool {
        !self.is_down.load(Ordering::Relaxed) && self.watches.loading().is_empty()
    }

    /// For good: a cluster that comes back gets a new connection.
    pub fn mark_down(&self) {
        self.is_down.store(true, Ordering::Relaxed);
    }

    /// Our own, and those that we inherit.
    pub fn copies_in(&self, namespace: &str) -> Vec<Key> {
        let mut copies = self.copies.find(&BY_NAMESPACE, namespace);
        copies.extend(self.inherited.find(&BY_NAMESPACE, namespace));
        copies.iter().map(|secret| secret.key()).collect()
    }

    pub fn has_copies(&self) -> bool {
        self.copies.size() + self.inherited.size() > 0
    }

    /// Those that are in a project or have a copy.
    pub fn namespaces_of_interest(&self) -> Vec<Arc<Namespace>> {
        let mut namespaces = self.namespaces.all();
        namespaces.retain(|namespace| project_id(namespace).is_some() || !self.copies_in(namespace.name()).is_empty());
        namespaces
    }
}

/// Queues the namespace that a changed object concerns, if it concerns one before or after the change.
fn wake_on_change<K: Kind>(
    cache: &Cache<K>,
    cluster: &str,
    queue: &Arc<Queue<Job>>,
    namespace_of: fn(&K) -> Option<&str>,
) {
    let cluster = cluster.to_owned();
    let queue = queue.clone();
    cache.on_change(move |change| {
        if let Some(namespace) = change.both().find_map(namespace_of) {
            queue.add_as(Job::namespace(&cluster, namespace), priority_of(change));
        }
    });
}

/// Keeps a copy that Rancher made, without its annotations, which may hold its values.
fn keep_inherited(secret: &mut Head<Secret>, standalone: bool) -> bool {
    let is_inherited = secret.metadata.label(copy::COPY).is_none() && copy::is_copy(&secret.metadata, standalone);
    is_inherited && trim::without_labels(secret)
}

fn keep_project_id(namespace: &mut Namespace) -> bool {
    trim::meta(&mut namespace.metadata, &[], &[copy::PROJECT_ID]);
    true
}
