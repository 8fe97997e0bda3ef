//! The leader's loop: which changes wake it, and one pass over one owner.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;

use super::secret::{self, Fetched, Method};
use super::{Azure, BY_SECRET, by_cluster, by_identity, by_namespace};
use crate::credentials::courier::Wanted;
use crate::credentials::ledger::{Problem, Problems};
use crate::credentials::listing::{Credential, CredentialSpec, CredentialStatus, Health};
use crate::kinds::azure::{AzureCluster, ControlPlane, Owner};
use crate::kinds::core::{Namespace, Secret};
use crate::kinds::{Key, Kind, cluster_api};
use crate::runtime::cache::{Cache, Index, Read};
use crate::runtime::events::Severity;
use crate::runtime::queue::{Concurrency, Pass, Work};

const CONCURRENCY: Concurrency = Concurrency::fixed(16, 8);
pub const WATCH_FILTER: &str = "cluster.x-k8s.io/watch-filter";
pub const EXTERNALLY_MANAGED: &str = "cluster.x-k8s.io/managed-by";
/// Nothing tells us when a mounted file changes.
const READ_FILE_EVERY: Duration = Duration::from_secs(30);

/// By kind too: an AzureCluster and an AzureManagedControlPlane may have the same name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Job {
    kind: &'static str,
    owner: Key,
}

impl Job {
    fn of<K: Owner>(owner: &K) -> Self {
        Self { kind: K::RESOURCE.kind, owner: owner.key() }
    }

    fn credential_name(&self) -> String {
        format!("azure.{}.{}.{}", self.kind.to_lowercase(), self.owner.namespace, self.owner.name)
    }
}

impl Work for Job {
    fn lane(&self) -> &str {
        &self.owner.namespace
    }
}

fn waiting(message: impl AsRef<str>) -> Problem {
    Problem::new(Health::Pending, "Waiting", message)
}

impl Azure {
    fn owners(&self, indexes: (Index<AzureCluster>, Index<ControlPlane>), value: &str) -> Vec<Job> {
        let clusters = self
            .azure_clusters
            .find(&indexes.0, value)
            .into_iter()
            .filter(|owner| self.serves(&**owner))
            .map(|owner| Job::of(&*owner));
        clusters
            .chain(
                self.control_planes
                    .find(&indexes.1, value)
                    .into_iter()
                    .filter(|owner| self.serves(&**owner))
                    .map(|owner| Job::of(&*owner)),
            )
            .collect()
    }

    fn owners_of(&self, cluster: &Key) -> Vec<Job> {
        self.owners((by_cluster(), by_cluster()), &cluster.to_string())
    }

    fn wake(&self, jobs: Vec<Job>) {
        jobs.into_iter().for_each(|job| self.queue.add(job));
    }

    fn wake_users_of(&self, identity: &Key) {
        self.wake(self.owners((by_identity(), by_identity()), &identity.to_string()));
    }

    fn wake_all(&self) {
        for owner in self.azure_clusters.all() {
            self.queue.add_rework(Job::of(&*owner));
        }
        for owner in self.control_planes.all() {
            self.queue.add_rework(Job::of(&*owner));
        }
    }

    fn listen_to<K: Owner>(self: &Arc<Self>, owners: &Cache<K>) {
        let azure = self.clone();
        owners.on_change(move |change| {
            for owner in change.both() {
                azure.queue.add(Job::of(owner));
                owner.cluster().iter().for_each(|cluster| azure.wake(azure.owners_of(cluster)));
            }
            if let Some(owner) = change.old.filter(|owner| change.new.is_none() && azure.serves(*owner)) {
                azure.announce_gone(owner);
            }
        });
    }

    /// With the reason that CAPZ gives, for whoever watches for that.
    fn announce_gone<K: Owner>(&self, owner: &K) {
        let kind = K::RESOURCE.kind;
        let note = format!("{kind} {} no longer exists, so no Secret is written for it", owner.key());
        self.context.events.publish(owner.reference(), Severity::Normal, &format!("{kind}ObjectNotFound"), &note);
    }

    pub(super) fn listen(self: &Arc<Self>) {
        self.listen_to(&self.azure_clusters);
        self.listen_to(&self.control_planes);
        let azure = self.clone();
        self.identities
            .on_change(move |change| change.both().for_each(|identity| azure.wake_users_of(&identity.key())));
        let azure = self.clone();
        self.clusters.on_change(move |change| {
            if change.alters(|cluster| cluster.spec.paused) {
                change.both().for_each(|cluster| azure.wake(azure.owners_of(&cluster.key())));
            }
        });
        let azure = self.clone();
        self.context.namespaces.on_change(move |change| {
            if let Some(namespace) = change.new.filter(|_| change.alters(|namespace| namespace.metadata.labels.clone()))
            {
                azure.wake(azure.owners((by_namespace(), by_namespace()), namespace.name()));
            }
        });
        let azure = self.clone();
        self.context.secrets.on_touch(move |key| {
            let Some(key) = key else { return azure.wake_all() };
            azure
                .identities
                .find(&BY_SECRET, &key.to_string())
                .iter()
                .for_each(|identity| azure.wake_users_of(&identity.key()));
            if let Some(cluster) = key.name.strip_suffix(secret::SUFFIX) {
                azure.wake(azure.owners_of(&Key::new(&key.namespace, cluster)));
            }
        });
    }

    /// Runs until leadership ends and the future is dropped.
    pub async fn lead(&self) {
        self.wake_all();
        let work = async |job: Job| {
            if job.kind == AzureCluster::RESOURCE.kind {
                self.settle(&self.azure_clusters, &job).await
            } else {
                self.settle(&self.control_planes, &job).await
            }
        };
        self.queue.run(CONCURRENCY, work).await;
    }

    fn serves(&self, owner: &impl Owner) -> bool {
        let meta = owner.meta();
        meta.annotation(EXTERNALLY_MANAGED).is_none()
            && self.settings.watch_filter.as_deref().is_none_or(|filter| meta.label(WATCH_FILTER) == Some(filter))
    }

    async fn settle<K: Owner>(&self, owners: &Cache<K>, job: &Job) -> Pass {
        let name = job.credential_name();
        // An owner that is being deleted is still served: ASO needs the Secret to delete what is in Azure.
        let Some((owner, cluster)) = owners
            .get(&job.owner)
            .filter(|owner| self.serves(&**owner))
            .and_then(|owner| owner.cluster().map(|cluster| (owner, cluster)))
        else {
            self.context.ledger.forget(|credential, _| credential == name);
            return Ok(None);
        };
        let result = self.supply(&*owner, &cluster).await;
        self.context.ledger.note(&name, "", owner.reference(), result.as_ref().err().map(Problem::of));
        crate::credentials::retry_unless_watched(result)
    }

    /// Everything that gates or feeds the write is read live, so that a pause or a withdrawal that came first holds.
    async fn supply<K: Owner>(&self, owner: &K, cluster: &Key) -> Pass {
        let hub = &self.context.hub;
        let identity = owner.identity().ok_or_else(|| waiting("it has no spec.identityRef"))?;
        let (namespace, key) = (Key::global(&cluster.namespace), secret::key_for(cluster));
        let (parent, found, namespace, stored) = tokio::try_join!(
            self.clusters.read(cluster, Read::Live),
            self.identities.read(&identity, Read::Live),
            hub.get::<Namespace>(&namespace),
            hub.get::<Secret>(&key)
        )?;
        if parent.ok_or_else(|| waiting(format!("Cluster {cluster} does not exist")))?.spec.paused
            || owner.meta().annotation(cluster_api::PAUSED).is_some()
        {
            return Err(
                Problem::new(Health::Paused, "ClusterPaused", "it is paused, so its Secret is not written").into()
            );
        }
        if stored.as_ref().is_some_and(|stored| !secret::is_owned(stored, cluster)) {
            return Err(Problem::new(
                Health::Unmanaged,
                "UsersSecret",
                format!("Secret {key} lacks the label {}=owned, so it is left alone", cluster.name),
            )
            .into());
        }
        if let Some(first) = self.owners_of(cluster).into_iter().min().filter(|first| *first != Job::of(owner)) {
            return Err(Problem::new(
                Health::Conflict,
                "Conflict",
                format!("{} {} already gives Cluster {cluster} its Secret", first.kind, first.owner.name),
            )
            .into());
        }
        let identity = found.ok_or_else(|| waiting(format!("identity {identity} does not exist yet")))?;
        secret::check_allowed(&identity, &namespace.context("its namespace is gone")?.metadata)?;
        let method = secret::method(&identity)?;
        let fetched = match &method {
            Method::Mode(_) => Fetched::default(),
            Method::CertificateFile(path) => Fetched { file: self.read_certificate(path)?, secret: None },
            Method::ClientSecret(source) | Method::Certificate(source) => {
                Fetched { secret: hub.get(source).await?, file: Vec::new() }
            }
        };
        let occasion = format!(
            "{} {:?}",
            identity.metadata.resource_version,
            fetched.secret.as_ref().map(|source| source.metadata.revision())
        );
        let proof = secret::proof(&method, fetched, stored.as_ref())?;
        let wanted = Wanted::exactly(secret::wanted(
            owner,
            cluster,
            &identity,
            self.settings.subscription_id.as_deref(),
            proof,
        )?)
        .of_any_type()
        .because_of(occasion);
        self.context
            .courier
            .deliver(&self.context.writer, &wanted, stored.map(Arc::new), |stored| secret::is_owned(stored, cluster))
            .await?;
        Ok(matches!(method, Method::CertificateFile(_)).then_some(READ_FILE_EVERY))
    }

    fn read_certificate(&self, path: &Path) -> anyhow::Result<Vec<u8>> {
        let folder = self.settings.certificate_dir.as_deref();
        secret::check_certificate_path(path, folder)?;
        let unreadable = || format!("cannot read {}", path.display());
        let real = path.canonicalize().with_context(unreadable)?;
        secret::check_certificate_path(&real, folder.map(Path::canonicalize).transpose()?.as_deref())?;
        Some(std::fs::read(real).with_context(unreadable)?)
            .filter(|content| !content.is_empty())
            .with_context(|| format!("{} is empty", path.display()))
    }

    pub fn credentials(&self, problems: &Problems) -> Vec<Credential> {
        [self.rows(&self.azure_clusters, problems), self.rows(&self.control_planes, problems)].concat()
    }

    fn rows<K: Owner>(&self, owners: &Cache<K>, problems: &Problems) -> Vec<Credential> {
        let row = |owner: &K| {
            let (cluster, name) = (owner.cluster()?, Job::of(owner).credential_name());
            let spec =
                CredentialSpec { kind: "Azure", holder: secret::key_for(&cluster).to_string(), cluster: cluster.name };
            Some(Credential::new(
                &name,
                owner.meta(),
                spec,
                problems
                    .get(&name)
                    .map_or_else(CredentialStatus::healthy, |problem| problem.shown_in(Default::default())),
            ))
        };
        owners.all().iter().filter(|owner| self.serves(&***owner)).filter_map(|owner| row(owner)).collect()
    }
}
