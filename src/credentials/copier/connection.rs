//! The leader's connection to one cluster: its watches, and whether it answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::checked::Checked;
use super::job::Job;
use crate::client::{Client, Scope};
use crate::credentials::context::{BY_NAMESPACE, KeepSecret};
use crate::credentials::error::{Error, Result};
use crate::credentials::member;
use crate::credentials::priority::priority_of;
use crate::credentials::secret_writer::{SecretWriter, Wanted};
use crate::kinds::core::{Namespace, Secret};
use crate::kinds::{Head, Key, Kind};
use crate::runtime::cache::{Cache, Caches, Index, Watches};
use crate::runtime::queue::Queue;

const LIST_WITHIN: Duration = Duration::from_secs(60);
/// How much of the sources' content may be on its way to one member. A call holds several times its content.
const BYTES_UNDER_WAY: u32 = 2 << 20;

/// What to watch in a member.
pub struct Watching {
    pub namespace_indexes: Vec<Index<Namespace>>,
    pub trim_namespace: fn(&mut Namespace) -> bool,
    /// Whether a namespace may be due a copy.
    pub is_of_interest: fn(&Namespace) -> bool,
    /// Selects our copies by label.
    pub ours: Scope,
    pub trim_copy: KeepSecret,
    /// Copies that someone else made, and that are ours to take over.
    pub inherited: Option<(Scope, KeepSecret)>,
}

pub struct Connection {
    pub member: Client,
    pub namespaces: Arc<Cache<Namespace>>,
    /// The names and versions of our copies.
    pub copies: Arc<Cache<Head<Secret>>>,
    checked: Arc<Checked>,
    writer: Arc<SecretWriter>,
    is_of_interest: fn(&Namespace) -> bool,
    /// Of the kubeconfig that it was opened with.
    pub fingerprint: String,
    under_way: Semaphore,
    inherited: Option<Arc<Cache<Head<Secret>>>>,
    watches: Watches,
    is_down: AtomicBool,
}

impl Connection {
    /// Starts the watches, which put the namespaces that they hear of into `queue`.
    pub(super) fn open(
        cluster: &str,
        member: Client,
        fingerprint: String,
        watching: Watching,
        writer: Arc<SecretWriter>,
        queue: &Arc<Queue<Job>>,
    ) -> Self {
        let is_of_interest = watching.is_of_interest;
        let mut caches = Caches::new(&member);
        let namespaces = caches.watch_some(Scope::all(), watching.namespace_indexes, watching.trim_namespace);
        let copies = caches.watch_some(watching.ours, [BY_NAMESPACE], watching.trim_copy);
        let inherited = watching.inherited.map(|(scope, keep)| caches.watch_some(scope, [BY_NAMESPACE], keep));

        let checked = Arc::new(Checked::default());
        let forgetting = checked.clone();
        copies.on_change(move |change| {
            if let Some(gone) = change.gone() {
                forgetting.forget(&gone.key());
            }
        });
        wake_on_change(&namespaces, cluster, queue, move |namespace| {
            is_of_interest(namespace).then(|| namespace.name())
        });
        for secrets in inherited.iter().chain([&copies]) {
            wake_on_change(secrets, cluster, queue, |secret| Some(&secret.metadata.namespace));
        }
        Self {
            member,
            namespaces,
            copies,
            checked,
            writer,
            is_of_interest,
            fingerprint,
            under_way: Semaphore::new(BYTES_UNDER_WAY as usize),
            inherited,
            watches: caches.start(),
            is_down: false.into(),
        }
    }

    /// Waits for the first lists.
    pub(super) async fn loaded(&self) -> Result<()> {
        if tokio::time::timeout(LIST_WITHIN, self.watches.loaded()).await.is_ok() {
            return Ok(());
        }
        let missing = self.watches.loading().join(" and ");
        Err(Error::other(format!("the cluster has not listed its {missing}; may its kubeconfig list and watch them?")))
    }

    pub async fn probe(&self) -> Result<()> {
        member::probe(&self.member, "", None).await
    }

    /// Whether the copy is known to be right. `terms` stands for whatever goes into it besides `source`.
    pub fn has_copy(&self, key: &Key, source: &Secret, terms: &str) -> bool {
        self.copies.get(key).is_some_and(|cached| self.checked.is_right(&*cached, source, terms))
    }

    /// Makes the Secret at `key` what is `wanted`, unless it is someone else's.
    pub async fn keep_copy(
        &self,
        key: &Key,
        source: &Secret,
        terms: &str,
        wanted: impl FnOnce() -> Wanted,
        is_ours: impl Fn(&Secret) -> bool,
    ) -> Result<()> {
        if self.has_copy(key, source, terms) {
            return Ok(());
        }
        let _room = self.room_for(source).await?;
        // Passes that waited behind a member that fell silent need not each wait out a deadline too.
        if !self.is_up() {
            return Err(Error::other("the cluster does not answer"));
        }
        let stored = match self.copies.get(key) {
            Some(_) => self.member.get::<Secret>(key).await?.map(Arc::new),
            None => None,
        };
        let wanted = wanted().because_of(self.occasion(key, source));
        let written = self.writer.write(&self.member, &wanted, stored.clone(), is_ours).await?;
        if let Some(right) = written.as_ref().or(stored.as_deref()) {
            self.checked.found_right(right, source, terms);
        }
        Ok(())
    }

    /// Changes with the source, and when the namespace is made anew.
    fn occasion(&self, copy: &Key, source: &Secret) -> String {
        let namespace = self.namespaces.get(&Key::global(&copy.namespace));
        let uid = namespace.as_ref().map(|found| &found.metadata.uid);
        format!("{uid:?} {}", source.metadata.resource_version)
    }

    /// Waits for the writes that are under way, and lets no other begin.
    pub async fn close(&self) {
        self.mark_down();
        drop(self.under_way.acquire_many(BYTES_UNDER_WAY).await);
    }

    /// Waits until a copy of `source` may be read and written.
    async fn room_for(&self, source: &Secret) -> Result<SemaphorePermit<'_>> {
        let data: usize = source.data.values().map(|value| value.0.len()).sum();
        let annotations: usize = source.metadata.annotations.values().map(String::len).sum();
        let bytes = u32::try_from(data + annotations).unwrap_or(u32::MAX);
        self.under_way.acquire_many(bytes.clamp(1, BYTES_UNDER_WAY)).await.map_err(Error::other)
    }

    /// Whether its caches can be believed.
    pub fn is_up(&self) -> bool {
        !self.is_down.load(Ordering::Relaxed) && self.watches.loading().is_empty()
    }

    /// For good: a cluster that comes back gets a new connection.
    pub(super) fn mark_down(&self) {
        self.is_down.store(true, Ordering::Relaxed);
    }

    /// Our own, and those that we inherit.
    pub fn copies_in(&self, namespace: &str) -> Vec<Key> {
        let mut copies = self.copies.find(&BY_NAMESPACE, namespace);
        copies.extend(self.inherited.iter().flat_map(|inherited| inherited.find(&BY_NAMESPACE, namespace)));
        copies.iter().map(|secret| secret.key()).collect()
    }

    pub fn has_copies(&self) -> bool {
        self.inherited.iter().chain([&self.copies]).any(|secrets| secrets.size() > 0)
    }

    /// Those that may be due a copy, or have one.
    pub fn namespaces_of_interest(&self) -> Vec<Arc<Namespace>> {
        let mut namespaces = self.namespaces.all();
        namespaces.retain(|namespace| (self.is_of_interest)(namespace) || !self.copies_in(namespace.name()).is_empty());
        namespaces
    }
}

/// Queues the namespace that a changed object concerns, if it concerns one before or after the change.
fn wake_on_change<K: Kind>(
    cache: &Cache<K>,
    cluster: &str,
    queue: &Arc<Queue<Job>>,
    namespace_of: impl Fn(&K) -> Option<&str> + Send + Sync + 'static,
) {
    let cluster = cluster.to_owned();
    let queue = queue.clone();
    cache.on_change(move |change| {
        if let Some(namespace) = change.both().find_map(&namespace_of) {
            queue.add_as(Job::namespace(&cluster, namespace), priority_of(change));
        }
    });
}
