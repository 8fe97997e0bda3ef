//! Keeps each agent's account in its [shard's](Shard) binding, from its grant until the account is gone.

use std::sync::Arc;

use kube::api::Patch;
use serde_json::json;

use crate::client::{Client, Error, ErrorKind};
use crate::integrations::fleet::caches::indexes::IN_USE_BY_SHARD;
use crate::integrations::fleet::job::Job;
use crate::integrations::fleet::objects::shard::{CONTENT_ROLE, Shard, SharedBinding};
use crate::integrations::fleet::{accounts, names, objects, registration};
use crate::join::record::annotations::{Holder, revoked_at};
use crate::kinds::core::ServiceAccount;
use crate::kinds::fleet::{Cluster, Registration};
use crate::kinds::rbac::{self, ClusterRoleBinding, Subject};
use crate::kinds::{Head, Key, Kind};
use crate::runtime::cache::{Cache, Read};
use crate::runtime::queue::{Pass, Queue};

/// Writes and repairs the ClusterRoleBindings that agents share.
pub struct SharedBindings {
    pub hub: Client,
    pub writer: Client,
    pub registrations: Arc<Cache<Registration>>,
    pub clusters: Arc<Cache<Cluster>>,
    pub queue: Arc<Queue<Job>>,
    pub cache: Arc<Cache<SharedBinding>>,
}

impl SharedBindings {
    /// The account that is due the shared right for this registration.
    ///
    /// A registration's status may be written by others, so the word of its Cluster's holder record is needed too.
    /// That also has the UID from before a restore, after which the account is named.
    pub fn due_account(&self, granted: &Registration) -> Option<Subject> {
        if !registration::has_a_live_grant_of_ours(granted) {
            return None;
        }
        let workspace = &granted.metadata.namespace;
        let cluster = self.clusters.get(&Key::new(workspace, &registration::cluster_of(granted)))?;
        if revoked_at(&cluster.metadata).is_some() {
            return None;
        }
        let holder = Holder::of(&cluster.metadata).filter(|holder| holder.request == granted.name())?;
        if !holder.is_from(&granted.metadata.uid) && !registration::is_restored(granted) {
            return None;
        }
        let namespace = names::cluster_namespace(workspace, cluster.name());
        Some(rbac::account(&Key::new(&namespace, &names::safe(&[&holder.request, &holder.request_uid]))))
    }

    pub fn is_shared_with(&self, shard: Shard, account: &Subject) -> bool {
        self.cache.get(&shard.key()).is_some_and(|binding| binding.has(account))
    }

    /// Queues the shard of a registration whose account is missing from it.
    pub fn check_share(&self, registration: &Registration) {
        let Some(account) = self.due_account(registration) else { return };
        let shard = Shard::of(&registration.key());
        if !self.is_shared_with(shard, &account) {
            self.queue.add(Job::Share(shard));
        }
    }

    pub fn check_all_shards(&self) {
        for shard in Shard::all() {
            self.queue.add_background(Job::Share(shard));
        }
    }

    /// Adds an existing account to its shard's binding, by a patch that appends and so cannot conflict with that of
    /// another grant.
    pub(super) async fn share_with(&self, shard: Shard, account: Subject) -> Result<(), Error> {
        let Some(cached) = self.cache.get(&shard.key()) else {
            return self.create_shard(shard, account).await;
        };
        if cached.has(&account) {
            return Ok(());
        }
        match self.append(shard, &account).await {
            // The binding is not as the cache has it.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Invalid) => {
                self.rewrite_shard(shard, Some(account)).await
            }
            appended => appended,
        }
    }

    async fn create_shard(&self, shard: Shard, first: Subject) -> Result<(), Error> {
        match self.writer.create(&shard.binding(vec![first.clone()])).await {
            Err(error) if error.is_conflict() => self.rewrite_shard(shard, Some(first)).await,
            created => created.map(drop),
        }
    }

    async fn append(&self, shard: Shard, account: &Subject) -> Result<(), Error> {
        let operations = json!([
            { "op": "test", "path": "/roleRef/name", "value": CONTENT_ROLE },
            { "op": "add", "path": "/subjects/-", "value": account },
        ]);
        let operations = serde_json::from_value(operations).map_err(kube::core::request::Error::SerializeBody)?;
        let patched: SharedBinding = self.writer.patch(&shard.key(), None, &Patch::<()>::Json(operations)).await?;
        self.cache.wrote(patched);
        Ok(())
    }

    async fn due_accounts(&self, shard: Shard) -> Result<Vec<Subject>, Error> {
        let mut due = Vec::new();
        for granted in self.registrations.find(&IN_USE_BY_SHARD, &shard.name()) {
            match self.due_account(&granted) {
                Some(account) => due.push(account),
                None => due.extend(self.displaced_account(shard, &granted).await?),
            }
        }
        Ok(due)
    }

    /// The account of a grant whose holder record a later request took, and then failed. The account itself is the
    /// proof of the grant then.
    async fn displaced_account(&self, shard: Shard, granted: &Registration) -> Result<Option<Subject>, Error> {
        let cluster = self.clusters.get(&accounts::cluster_key(granted));
        if cluster.is_none_or(|cluster| Holder::of(&cluster.metadata).is_none()) {
            return Ok(None);
        }
        let Some(account) = accounts::expected_account(granted).map(|key| rbac::account(&key)) else { return Ok(None) };
        Ok(self.is_granted_account(shard, &account).await?.then_some(account))
    }

    /// Makes a shard's binding list the accounts that are due. It writes nothing if the binding is right.
    pub async fn reconcile_shard(&self, shard: Shard) -> Pass {
        let due = self.due_accounts(shard).await?;
        let is_right = match self.cache.get(&shard.key()) {
            Some(cached) => !due.is_empty() && cached.has_exactly(&due),
            None => due.is_empty(),
        };
        if !is_right {
            self.rewrite_shard(shard, None).await?;
        }
        Ok(None)
    }

    /// Writes a shard's binding whole, with the accounts that are due and the one that is `joining`.
    async fn rewrite_shard(&self, shard: Shard, joining: Option<Subject>) -> Result<(), Error> {
        let writer = &self.writer;
        let stored = writer.get::<ClusterRoleBinding>(&shard.key()).await?;
        let mut wanted = shard.binding(self.due_accounts(shard).await?);
        wanted.subjects.extend(joining.filter(|joining| !wanted.subjects.contains(joining)));
        let Some(stored) = stored else {
            if !wanted.subjects.is_empty() {
                writer.create(&wanted).await?;
            }
            return Ok(());
        };
        if stored.role_ref != wanted.role_ref {
            return Err(Error::Foreign { kind: ClusterRoleBinding::RESOURCE.kind, key: stored.key() });
        }
        // Our caches may lack a grant that is under way or was just made, so only the end of its account or
        // its registration takes a subject out.
        for subject in &stored.subjects {
            if !wanted.subjects.contains(subject) && self.is_granted_account(shard, subject).await? {
                wanted.subjects.push(subject.clone());
            }
        }
        if wanted.subjects.is_empty() {
            writer.delete_unchanged(&stored).await?;
            // A grant that has added itself since would have spared the binding, with the others in it.
            self.queue.add(Job::Share(shard));
            return Ok(());
        }
        let mut metadata = stored.metadata.clone();
        for (key, value) in wanted.metadata.labels.iter() {
            metadata = metadata.labelled(key, value);
        }
        let has_same_subjects = stored.subjects.len() == wanted.subjects.len()
            && wanted.subjects.iter().all(|subject| stored.subjects.contains(subject));
        if !has_same_subjects || metadata != stored.metadata {
            writer.replace(&ClusterRoleBinding { metadata, ..wanted }).await?;
        }
        Ok(())
    }

    /// Whether `subject` is an account that was granted for a registration of this shard, and both are still in use.
    async fn is_granted_account(&self, shard: Shard, subject: &Subject) -> Result<bool, Error> {
        let Some(key) = rbac::account_in(subject) else { return Ok(false) };
        let account = self.hub.get::<Head<ServiceAccount>>(&key).await?;
        let Some(request) = account.and_then(|account| objects::granted_for(&account.metadata)) else {
            return Ok(false);
        };
        if Shard::of(&request) != shard {
            return Ok(false);
        }
        let Some(request) = self.registrations.read(&request, Read::Live).await? else { return Ok(false) };
        // Something may keep both from being deleted.
        let cluster = self.clusters.get(&accounts::cluster_key(&request));
        Ok(!request.metadata.is_deleting() && cluster.is_none_or(|cluster| revoked_at(&cluster.metadata).is_none()))
    }
}
