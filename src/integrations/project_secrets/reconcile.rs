//! One pass over one namespace of one cluster.

use std::sync::Arc;
use std::time::Duration;

use super::connect::ensure_ledger;
use super::copy;
use super::listing::credential_name;
use super::state::{BY_BACKING_NAMESPACE, ProjectSecretState};
use super::watching::project_id;
use crate::credentials::copier::{Connection, CopyOutcome, Outcomes, problem_at};
use crate::credentials::error::Result;
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::kinds::core::Secret;
use crate::kinds::rancher::{LOCAL, Project};
use crate::kinds::{Head, Key, Kind, Meta};
use crate::runtime::cache::Read;

/// What became of a copy that no cached source accounts for.
enum Pruning {
    /// It is gone, or turned out to be wanted or someone else's.
    Done,
    /// Its source is gone, and it stays for this much longer.
    InGrace(Duration),
    /// Rancher made it of a Secret that still exists and is not a source.
    Spared { original: Box<Secret> },
}

pub struct NamespacePass<'a> {
    pub state: &'a ProjectSecretState,
    pub connection: &'a Connection,
    pub cluster: &'a str,
    pub namespace: &'a str,
}

impl NamespacePass<'_> {
    /// Returns how soon it wants to run again, if at all.
    pub async fn reconcile(&self) -> Result<Option<Duration>> {
        let mut outcomes = Outcomes::new(&self.state.context.problems, self.cluster, self.namespace);
        let namespace = self.connection.namespaces.get(&Key::global(self.namespace));
        if namespace.is_none_or(|found| found.metadata.is_deleting()) {
            outcomes.forget_other_problems();
            return Ok(None);
        }
        if let Some(project) = self.project(Read::Cached).await? {
            for source in self.state.sources_of(&project) {
                let result = self.supply(&project, &source).await;
                let problem = result.as_ref().err().map(|error| problem_at(&outcomes.part, error));
                outcomes.report(credential_name(&source.key()), source.reference(), problem);
                outcomes.note_copy(source.name(), result);
            }
        }
        for key in outcomes.unwanted_copies(self.connection) {
            match self.prune(&key).await {
                Ok(Pruning::Done) => {}
                Ok(Pruning::InGrace(left)) => outcomes.note_pruning(Ok(Some(left))),
                Ok(Pruning::Spared { original }) => report_spared(&mut outcomes, &original),
                Err(error) => outcomes.note_pruning(Err(error)),
            }
        }
        outcomes.forget_other_problems();
        outcomes.finish()
    }

    /// The project that the namespace is in.
    async fn project(&self, read: Read) -> Result<Option<Arc<Project>>> {
        let namespace = self.connection.namespaces.read(&Key::global(self.namespace), read).await?;
        let id = namespace.as_deref().and_then(project_id);
        let Some(key) = id.and_then(|id| copy::project_named(id, self.cluster)) else { return Ok(None) };
        let project = self.state.projects.read(&key, read).await?;
        Ok(project.filter(|project| !project.metadata.is_deleting()))
    }

    async fn supply(&self, project: &Project, source: &Head<Secret>) -> Result<CopyOutcome> {
        let backing = project.backing_namespace();
        if self.state.projects.count(&BY_BACKING_NAMESPACE, backing) > 1 {
            let message =
                format!("several projects keep their Secrets in namespace {backing}, so none of them is copied");
            return Err(Problem::new(Health::Conflict, Reason::AmbiguousProject, message).into());
        }
        let Some(content) = self.state.content(source).await? else { return Ok(CopyOutcome::NotWanted) };
        let is_the_source_itself = project.cluster() == LOCAL && content.metadata.namespace == self.namespace;
        let is_wanted = self.state.is_source(&content.metadata, project)
            && !is_the_source_itself
            && copy::is_wanted_in(&content, self.namespace);
        if !is_wanted {
            return Ok(CopyOutcome::NotWanted);
        }
        self.keep_copy(project, &content).await?;
        Ok(CopyOutcome::Kept)
    }

    async fn keep_copy(&self, project: &Project, source: &Secret) -> Result<()> {
        let standalone = self.state.mode.is_standalone();
        let wanted = |copy| copy::wanted(copy, project, standalone);
        let is_ours = |stored: &Secret| copy::is_copy(&stored.metadata, standalone);
        let key = Key::new(self.namespace, source.name());
        if self.connection.copies.get(&key).is_none() {
            ensure_ledger(self.state, self.cluster).await?;
        }
        self.connection.keep_copy(&key, source, project.name(), wanted, is_ours).await
    }

    /// Asks the API servers themselves whether the copy is really unwanted, and deletes it if so.
    async fn prune(&self, key: &Key) -> Result<Pruning> {
        let ProjectSecretState { context, mode, .. } = self.state;
        let stored = self.connection.member.get::<Head<Secret>>(key).await?;
        let Some(stored) = stored.filter(|stored| copy::is_copy(&stored.metadata, mode.is_standalone())) else {
            return Ok(Pruning::Done);
        };
        if let Some(project) = self.project(Read::Live).await? {
            let original = context.hub.get::<Secret>(&Key::new(project.backing_namespace(), &key.name)).await?;
            let kept = match original.filter(|original| !original.metadata.is_deleting()) {
                Some(original) => self.keep_for(&stored.metadata, original, &project).await?,
                None => self.connection.grace.left(key).map(Pruning::InGrace),
            };
            if let Some(kept) = kept {
                return Ok(kept);
            }
        }
        self.connection.member.delete_unchanged(&stored).await?;
        Ok(Pruning::Done)
    }

    /// How `copy` stays on account of `original`, the Secret of its name in the backing namespace, if it does.
    async fn keep_for(&self, copy: &Meta, original: Secret, project: &Project) -> Result<Option<Pruning>> {
        let ProjectSecretState { context, mode, .. } = self.state;
        let backing = context.namespaces.read(&Key::global(project.backing_namespace()), Read::Live).await?;
        let backing = backing.as_ref().map(|namespace| &namespace.metadata);
        if copy::is_source(&original.metadata, project, backing, *mode) {
            return Ok(copy::is_wanted_in(&original, self.namespace).then_some(Pruning::Done));
        }
        let is_spared = mode.is_standalone() && copy::outlives_rancher(copy, &original);
        Ok(is_spared.then(|| Pruning::Spared { original: original.into() }))
    }
}

/// Reports that the copy of `original` is not kept up to date.
fn report_spared(outcomes: &mut Outcomes, original: &Secret) {
    let message = format!(
        "{}: Rancher's copy of Secret {} is kept, but not updated until that Secret has the label {}=true",
        outcomes.part,
        original.key(),
        copy::OWN_SOURCE
    );
    let problem = Problem::new(Health::Unmanaged, Reason::NotASource, message);
    outcomes.report(credential_name(&original.key()), original.reference(), Some(problem));
}
