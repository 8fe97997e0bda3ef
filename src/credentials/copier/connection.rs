//! The leader's connection to one cluster: its watches, and whether it answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::task::AbortOnDropHandle;

use super::checked::Checked;
use super::copy::copy_of;
use super::grace::Grace;
use super::job::Job;
use crate::client::{Charge, Client, Excess, Scope};
use crate::credentials::context::{BY_NAMESPACE, Context, KeepSecret};
use crate::credentials::error::{Error, Result};
use crate::credentials::member;
use crate::credentials::priority::priority_of;
use crate::credentials::secret_writer::Wanted;
use crate::kinds::core::{Namespace, Secret};
use crate::kinds::{Head, Key, Kind, syntax};
use crate::runtime::cache::{Cache, Caches, Index, STALE_AFTER, Silence, Watches};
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
    pub grace: Arc<Grace>,
    context: Context,
    is_of_interest: fn(&Namespace) -> bool,
    /// The fingerprint of the kubeconfig that the connection was opened with.
    pub fingerprint: String,
    under_way: Semaphore,
    inherited: Option<Arc<Cache<Head<Secret>>>>,
    watches: Watches,
    is_down: AtomicBool,
    /// A charge of no bytes, which tells whether the member has been cut off.
    charge: Charge,
    _wake_on_cut_off: AbortOnDropHandle<()>,
}

impl Connection {
    /// Starts the watches, which put the namespaces that they hear of into `queue`. `former` is the one that it replaces.
    pub(super) fn open(
        cluster: &str,
        member: Client,
        fingerprint: String,
        watching: Watching,
        context: &Context,
        queue: &Arc<Queue<Job>>,
        former: Option<&Self>,
    ) -> Self {
        let is_of_interest = watching.is_of_interest;
        let charge = member.charge();
        let mut caches = Caches::new(&member);
        let keep_namespace = with_real_name(watching.trim_namespace);
        let namespaces = caches.watch_some(Scope::all(), watching.namespace_indexes, keep_namespace);
        let mut watch_secrets = |scope, keep| caches.watch_some(scope, [BY_NAMESPACE], with_real_name(keep));
        let copies = watch_secrets(watching.ours, watching.trim_copy);
        let inherited = watching.inherited.map(|(scope, keep)| watch_secrets(scope, keep));

        // Managed clusters get a new token every few minutes, and that changes nothing about their copies.
        let (checked, grace) =
            match former.filter(|former| former.member.config().cluster_url == member.config().cluster_url) {
                Some(former) => (former.checked.clone(), former.grace.clone()),
                None => (Arc::default(), Arc::new(Grace::new(context.settings.sweep_after))),
            };
        for secrets in inherited.iter().chain([&copies]) {
            let (checked, grace) = (checked.clone(), grace.clone());
            secrets.on_change(move |change| {
                if let Some(gone) = change.gone() {
                    checked.forget(&gone.key());
                    grace.end(&gone.key());
                }
            });
            wake_on_change(secrets, cluster, queue, |secret| Some(&secret.metadata.namespace));
        }
        wake_on_change(&namespaces, cluster, queue, move |namespace| {
            is_of_interest(namespace).then(|| namespace.name())
        });
        Self {
            member,
            namespaces,
            copies,
            checked,
            grace,
            context: context.clone(),
            is_of_interest,
            fingerprint,
            under_way: Semaphore::new(BYTES_UNDER_WAY as usize),
            inherited,
            watches: caches.start(),
            is_down: false.into(),
            _wake_on_cut_off: wake_on_cut_off(&charge, cluster, queue),
            charge,
        }
    }

    /// Waits for the first lists.
    pub(super) async fn loaded(&self) -> Result<()> {
        tokio::select! {
            () = self.watches.loaded() => return Ok(()),
            error = self.charge.cut_off() => return Err(error.into()),
            () = tokio::time::sleep(LIST_WITHIN) => {}
        }
        let missing = self.watches.loading().join(" and ");
        Err(Error::other(format!("the cluster has not listed its {missing}; may its kubeconfig list and watch them?")))
    }

    pub async fn probe(&self) -> Result<()> {
        member::probe_without_discovery(&self.member).await?;
        let Silence { duration, resource } = self.watches.silence();
        if duration >= STALE_AFTER {
            return Err(Error::other(format!(
                "the cluster's watch of {resource} has not worked for {} s",
                duration.as_secs()
            )));
        }
        Ok(())
    }

    /// The limit that the member has broken, if it has been cut off.
    pub(super) fn excess(&self) -> Option<Excess> {
        self.charge.check().err()
    }

    /// Whether the copy is known to be right. `terms` stands for whatever goes into it besides `source`.
    pub fn has_copy(&self, key: &Key, source: &Secret, terms: &str) -> bool {
        self.copies.get(key).is_some_and(|cached| self.checked.is_right(&*cached, source, terms))
    }

    /// Makes the Secret at `key` a copy of `source` as `mark` completes it, unless it is someone else's.
    pub async fn keep_copy(
        &self,
        key: &Key,
        source: &Secret,
        terms: &str,
        mark: impl FnOnce(Secret) -> Wanted,
        is_ours: impl Fn(&Secret) -> bool,
    ) -> Result<()> {
        self.grace.end(key);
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
        let copy = copy_of(source, key, &self.context.settings.uncopied_keys);
        let wanted = mark(copy).because_of(self.input_versions(key, source));
        let written = self.context.secret_writer.write(&self.member, &wanted, stored.clone(), is_ours).await?;
        if let Some(right) = written.as_ref().or(stored.as_deref()) {
            self.checked.found_right(right, source, terms);
        }
        Ok(())
    }

    /// The versions of a copy's inputs. They change with the source, and when the namespace is made anew.
    fn input_versions(&self, copy: &Key, source: &Secret) -> String {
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
        !self.is_down.load(Ordering::Relaxed) && self.excess().is_none()
    }

    /// Marks the connection as down for good: a cluster that comes back gets a new one.
    pub(super) fn mark_down(&self) {
        self.is_down.store(true, Ordering::Relaxed);
    }

    /// The copies in a namespace: our own, and those that we inherit.
    pub fn copies_in(&self, namespace: &str) -> Vec<Key> {
        let mut copies = self.copies.find(&BY_NAMESPACE, namespace);
        copies.extend(self.inherited.iter().flat_map(|inherited| inherited.find(&BY_NAMESPACE, namespace)));
        copies.iter().map(|secret| secret.key()).collect()
    }

    pub fn has_copies(&self) -> bool {
        self.inherited.iter().chain([&self.copies]).any(|secrets| secrets.size() > 0)
    }

    /// The namespaces that may be due a copy, or have one.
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

/// Queues the cluster as soon as it is cut off, so that this is reported at once.
fn wake_on_cut_off(charge: &Charge, cluster: &str, queue: &Arc<Queue<Job>>) -> AbortOnDropHandle<()> {
    let (cut_off, job, queue) = (charge.cut_off(), Job::Cluster(cluster.into()), queue.clone());
    AbortOnDropHandle::new(tokio::spawn(async move {
        cut_off.await;
        queue.add(job);
    }))
}

/// A member's names go into our queue, our calls and our log. One that Kubernetes would refuse is left out.
fn with_real_name<K: Kind>(keep: fn(&mut K) -> bool) -> impl Fn(&mut K) -> bool {
    move |object| {
        let namespace = &object.meta().namespace;
        let is_real =
            syntax::is_dns_subdomain(object.name()) && (namespace.is_empty() || syntax::is_dns_label(namespace));
        is_real && keep(object)
    }
}
