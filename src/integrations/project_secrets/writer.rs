//! The leader's loop: which changes wake it, and one pass over one namespace of one cluster.

use std::sync::Arc;

use super::connection::{BY_PROJECT_ID, Connection};
use super::{BY_BACKING_NAMESPACE, BY_KUBECONFIG, NOT_A_SOURCE, ProjectSecrets, copy, credential_name};
use crate::credentials::ledger::Problem;
use crate::credentials::listing::Health;
use crate::credentials::priority_of;
use crate::kinds::core::Secret;
use crate::kinds::rancher::Project;
use crate::kinds::{Head, Key, Kind};
use crate::runtime::cache::{Read, State};
use crate::runtime::queue::{Concurrency, Pass, Priority, Work};

/// Each cluster is a lane, so one that hangs takes only its own places.
const CONCURRENCY: Concurrency = Concurrency::fixed(4096, 64);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Job {
    Cluster(String),
    Namespace { cluster: String, name: String },
}

impl Work for Job {
    fn lane(&self) -> &str {
        let (Self::Cluster(cluster) | Self::Namespace { cluster, .. }) = self;
        cluster
    }
}

/// What became of a copy that no cached source accounts for.
enum Pruning {
    /// It is gone, or turned out to be wanted or someone else's.
    Settled,
    /// Rancher made it of a Secret that still exists and is not a source.
    Spared { original: Box<Secret> },
}

/// Ends the watches of members, and forgets the sources' data, when leadership ends.
struct Term<'a>(&'a ProjectSecrets);

impl Drop for Term<'_> {
    fn drop(&mut self) {
        self.0.connections.lock().clear();
        self.0.contents.try_lock().iter_mut().for_each(|contents| contents.clear());
    }
}

impl ProjectSecrets {
    fn wake_project(&self, project: &Project, priority: Priority) {
        self.queue.add_as(Job::Cluster(project.cluster().into()), priority);
        self.wake_namespaces_of(project, priority);
    }

    fn wake_namespaces_of(&self, project: &Project, priority: Priority) {
        let cluster = project.cluster();
        for namespace in self
            .connection(cluster)
            .iter()
            .flat_map(|known| known.namespaces.find(&BY_PROJECT_ID, &format!("{cluster}:{}", project.name())))
        {
            self.queue.add_as(Job::Namespace { cluster: cluster.into(), name: namespace.name().into() }, priority);
        }
    }

    fn wake_backed_by(&self, namespace: &str, priority: Priority) {
        self.projects
            .find(&BY_BACKING_NAMESPACE, namespace)
            .iter()
            .for_each(|project| self.wake_project(project, priority));
    }

    /// A spared copy depends on a Secret that no cache holds. `None` stands for any Secret.
    fn wake_spared_copies(&self, touched: Option<&Key>) {
        let projects = match touched {
            Some(secret) => self.projects.find(&BY_BACKING_NAMESPACE, &secret.namespace),
            None => self.projects.all(),
        };
        for project in projects {
            self.wake_namespaces_of(&project, Priority::Rework);
        }
    }

    fn wake_clusters(&self) {
        let provisioned = self.provisioned.all().into_iter().map(|cluster| cluster.status.cluster_name.clone());
        let own = self
            .context
            .secrets
            .all()
            .into_iter()
            .filter_map(|secret| secret.metadata.label(copy::MEMBER).map(String::from));
        let of_projects = self.projects.all().into_iter().map(|project| project.cluster().to_owned());
        provisioned
            .chain(own)
            .chain(of_projects)
            .chain(["local".into()])
            .for_each(|cluster| self.queue.add_rework(Job::Cluster(cluster)));
    }

    pub(super) fn listen(self: &Arc<Self>) {
        let this = self.clone();
        self.projects.on_change(move |change| {
            if change.alters(|project| (project.backing_namespace().to_owned(), project.metadata.is_deleting())) {
                for project in change.both() {
                    this.wake_project(project, priority_of(change));
                    this.wake_backed_by(project.backing_namespace(), priority_of(change));
                }
            }
        });
        let this = self.clone();
        self.provisioned.on_change(move |change| {
            if change.alters(|cluster| cluster.status.clone()) {
                change.both().for_each(|cluster| this.queue.add(Job::Cluster(cluster.status.cluster_name.clone())));
            }
        });
        let this = self.clone();
        self.context.namespaces.on_change(move |change| {
            change.new.into_iter().for_each(|namespace| this.wake_backed_by(namespace.name(), priority_of(change)))
        });
        let this = self.clone();
        self.context.secrets.on_change(move |change| {
            for secret in change.both() {
                this.wake_backed_by(&secret.metadata.namespace, priority_of(change));
                secret
                    .metadata
                    .label(copy::MEMBER)
                    .into_iter()
                    .for_each(|cluster| this.queue.add(Job::Cluster(cluster.into())));
            }
        });
        let this = self.clone();
        self.context.secrets.on_touch(move |key| {
            if this.mode.is_standalone() {
                this.wake_spared_copies(key);
            }
            let Some(key) = key else { return this.wake_clusters() };
            this.provisioned
                .find(&BY_KUBECONFIG, &key.to_string())
                .iter()
                .for_each(|cluster| this.queue.add(Job::Cluster(cluster.status.cluster_name.clone())));
        });
    }

    /// Runs until leadership ends and the future is dropped.
    pub async fn lead(&self) {
        let _term = Term(self);
        self.wake_clusters();
        self.queue.run(CONCURRENCY, |job| self.work(job)).await;
    }

    async fn work(&self, job: Job) -> Pass {
        // Without the CRD no namespace seems to be in a project, and that must not delete a thing.
        if self.projects.state() != State::Synced {
            return Ok(None);
        }
        match job {
            Job::Cluster(cluster) => {
                self.contents.lock().await.retain(|key, _| self.context.secrets.get(key).is_some());
                self.keep_connected(&cluster).await
            }
            // A cluster that is down has all of its namespaces looked at when it is back.
            Job::Namespace { cluster, name } => match self.connection(&cluster).filter(|connection| connection.is_up())
            {
                Some(connection) => self.settle(&connection, &cluster, &name).await,
                None => Ok(None),
            },
        }
    }

    async fn project_of(
        &self,
        connection: &Connection,
        cluster: &str,
        namespace: &str,
        read: Read,
    ) -> anyhow::Result<Option<Arc<Project>>> {
        let namespace = connection.namespaces.read(&Key::global(namespace), read).await?;
        let Some(key) = namespace
            .and_then(|namespace| copy::project_named(namespace.metadata.annotation(copy::PROJECT_ID)?, cluster))
        else {
            return Ok(None);
        };
        Ok(self.projects.read(&key, read).await?.filter(|project| !project.metadata.is_deleting()))
    }

    async fn content(&self, source: &Head<Secret>) -> anyhow::Result<Option<Arc<Secret>>> {
        let mut contents = self.contents.lock().await;
        if contents.get(&source.key()).is_none_or(|known| known.metadata.revision() < source.metadata.revision()) {
            match self.context.hub.get::<Secret>(&source.key()).await? {
                Some(fetched) => contents.insert(source.key(), fetched.into()),
                None => contents.remove(&source.key()),
            };
        }
        Ok(contents.get(&source.key()).cloned())
    }

    /// One Secret that cannot be written holds up neither the others nor the pruning.
    async fn settle(&self, connection: &Connection, cluster: &str, namespace: &str) -> Pass {
        let (ledger, part) = (&self.context.ledger, format!("{cluster}/{namespace}"));
        let is_there =
            connection.namespaces.get(&Key::global(namespace)).is_some_and(|found| !found.metadata.is_deleting());
        let project = self.project_of(connection, cluster, namespace, Read::Cached).await?.filter(|_| is_there);
        let (mut results, mut kept, mut credentials) = (Vec::new(), Vec::new(), Vec::new());
        for (project, source) in project
            .iter()
            .flat_map(|project| self.sources_of(project).into_iter().map(move |source| (project, source)))
            .collect::<Vec<_>>()
        {
            let result = self.supply(connection, project, &source, namespace).await;
            let problem = result
                .as_ref()
                .err()
                .map(Problem::of)
                .map(|problem| Problem { message: format!("{part}: {}", problem.message), ..problem });
            let credential = credential_name(&source.key());
            ledger.note(&credential, &part, source.reference(), problem);
            credentials.push(credential);
            if !matches!(result, Ok(false)) {
                kept.push(source.name().to_owned());
            }
            results.push(result.map(drop));
        }
        for key in connection.copies_in(namespace) {
            if is_there && !kept.contains(&key.name) {
                match self.prune(connection, cluster, &key).await {
                    Ok(Pruning::Settled) => {}
                    Ok(Pruning::Spared { original }) => credentials.push(self.note_spared(&original, &part)),
                    Err(error) => results.push(Err(error)),
                }
            }
        }
        ledger.forget_part(&part, &credentials);
        results.into_iter().collect::<anyhow::Result<()>>().map(|()| None)
    }

    /// Returns whether this namespace is to have a copy.
    async fn supply(
        &self,
        connection: &Connection,
        project: &Project,
        source: &Head<Secret>,
        namespace: &str,
    ) -> anyhow::Result<bool> {
        if self.projects.count(&BY_BACKING_NAMESPACE, project.backing_namespace()) > 1 {
            let message = format!(
                "several projects keep their Secrets in namespace {}, so none of them is copied",
                project.backing_namespace()
            );
            return Err(Problem::new(Health::Conflict, "AmbiguousProject", message).into());
        }
        let Some(content) = self.content(source).await?.filter(|content| self.is_source(&content.metadata, project))
        else {
            return Ok(false);
        };
        let is_the_source_itself = project.cluster() == "local" && content.metadata.namespace == namespace;
        if is_the_source_itself || !copy::is_wanted_in(&content, namespace) {
            return Ok(false);
        }
        self.keep_copy(connection, project, &content, namespace).await?;
        Ok(true)
    }

    async fn keep_copy(
        &self,
        connection: &Connection,
        project: &Project,
        source: &Secret,
        namespace: &str,
    ) -> anyhow::Result<()> {
        let key = Key::new(namespace, source.name());
        let cached = connection.copies.get(&key);
        if cached.as_deref().is_some_and(|cached| connection.checked.is_right(cached, source, project)) {
            return Ok(());
        }
        let _room = connection.room_for(source).await?;
        // Passes that waited behind a member that fell silent need not each wait out a deadline too.
        anyhow::ensure!(connection.is_up(), "the cluster does not answer");
        let stored = match cached {
            Some(_) => connection.member.get::<Secret>(&key).await?.map(Arc::new),
            None => None,
        };
        let standalone = self.mode.is_standalone();
        let namespace_uid = connection.namespaces.get(&Key::global(namespace)).map(|found| found.metadata.uid.clone());
        let occasion = format!("{namespace_uid:?} {}", source.metadata.resource_version);
        let wanted = copy::wanted(source, project, namespace, standalone).because_of(occasion);
        let is_ours = |stored: &Secret| copy::is_copy(&stored.metadata, standalone);
        let written = self.context.courier.deliver(&connection.member, &wanted, stored.clone(), is_ours).await?;
        if let Some(right) = written.as_ref().or(stored.as_deref()) {
            connection.checked.found_right(right, source, project);
        }
        Ok(())
    }

    /// Asks the API servers themselves whether the copy is really unwanted, and deletes it if so.
    async fn prune(&self, connection: &Connection, cluster: &str, key: &Key) -> anyhow::Result<Pruning> {
        let stored = connection.member.get::<Head<Secret>>(key).await?;
        let Some(stored) = stored.filter(|stored| copy::is_copy(&stored.metadata, self.mode.is_standalone())) else {
            return Ok(Pruning::Settled);
        };
        if let Some(project) = self.project_of(connection, cluster, &key.namespace, Read::Live).await?
            && let Some(original) =
                self.context.hub.get::<Secret>(&Key::new(project.backing_namespace(), &key.name)).await?
        {
            let backing = self.context.namespaces.read(&Key::global(project.backing_namespace()), Read::Live).await?;
            let backing = backing.as_ref().map(|namespace| &namespace.metadata);
            let is_source = copy::is_source(&original.metadata, &project, backing, self.mode);
            if is_source && copy::is_wanted_in(&original, &key.namespace) {
                return Ok(Pruning::Settled);
            }
            if !is_source && self.mode.is_standalone() && copy::outlives_rancher(&stored.metadata, &original) {
                return Ok(Pruning::Spared { original: original.into() });
            }
        }
        connection.member.delete_unchanged(&stored).await?;
        Ok(Pruning::Settled)
    }

    /// Reports that a copy of `original` in `part` is not kept up to date. Returns the credential's name.
    fn note_spared(&self, original: &Secret, part: &str) -> String {
        let message = format!(
            "{part}: Rancher's copy of Secret {} is kept, but not updated until that Secret has the label {}=true",
            original.key(),
            copy::OWN_SOURCE
        );
        let problem = Problem::new(Health::Unmanaged, NOT_A_SOURCE, message);
        let credential = credential_name(&original.key());
        self.context.ledger.note(&credential, part, original.reference(), Some(problem));
        credential
    }
}
