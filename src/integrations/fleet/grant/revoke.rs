//! Takes back what a registration was granted.

use futures::FutureExt;
use futures::future::join_all;

use super::Granter;
use crate::client::{Error, Scope};
use crate::integrations::fleet::grant_keys::GrantKeys;
use crate::integrations::fleet::job::Job;
use crate::integrations::fleet::names;
use crate::integrations::fleet::objects::shard::Shard;
use crate::kinds::core::{Secret, ServiceAccount};
use crate::kinds::fleet::Registration;
use crate::kinds::rbac::{ClusterRoleBinding, Role, RoleBinding};
use crate::kinds::{Head, Key};
use crate::runtime::cache::Read;

impl Granter {
    pub async fn revoke_deleted(&self, keys: &GrantKeys) -> anyhow::Result<()> {
        let live = self.registrations.read(&keys.registration, Read::Live).await?;
        let Some(successor) = live.filter(|live| !live.metadata.is_deleting()) else {
            return Ok(self.revoke(keys).await?);
        };
        // A new registration has the name, and so the hash label. Without their account, the old bindings are void.
        let writer = &self.writer;
        if names::account(&successor.metadata) != keys.account.name {
            writer.delete_all::<ServiceAccount>(&keys.within(Scope::object(&keys.account))).await?;
            self.queue.add(Job::Share(Shard::of(&keys.registration)));
        }
        if names::credential(&successor.spec) != keys.credential {
            let credential = Key::new(&self.settings.credential_namespace, &keys.credential);
            writer.delete_all::<Secret>(&keys.within(Scope::object(&credential))).await?;
        }
        Ok(self.review_reader(keys).await?)
    }

    /// Takes back a grant that had begun before another request claimed its Cluster. The account's name has the request's
    /// UID, so a restored request is not taken for one, and its agent keeps working.
    pub async fn revoke_displaced(&self, request: &Registration) -> Result<(), Error> {
        let Some(keys) = GrantKeys::of(request) else { return Ok(()) };
        if self.hub.get::<Head<ServiceAccount>>(&keys.account).await?.is_some() {
            self.revoke(&keys).await?;
        }
        Ok(())
    }

    /// Deletes all that a registration was granted. Every deletion is by hash label, so an object of someone else's
    /// under one of the names is safe.
    pub async fn revoke(&self, keys: &GrantKeys) -> Result<(), Error> {
        let writer = &self.writer;
        let registration = &keys.registration;
        let in_cluster_namespace = keys.within(Scope::namespace(&keys.account.namespace));
        let in_workspace = keys.within(Scope::object(registration));
        let readers = keys.within(Scope::namespace(&self.settings.credential_namespace));
        let credential = keys.within(Scope::object(&Key::new(&self.settings.credential_namespace, &keys.credential)));
        let content = keys.within(Scope::object(&Key::global(&names::content_binding(&registration.name))));
        // The account goes first: that alone ends the token. If it cannot go, the rest leaves it no rights.
        let account = writer.delete_all::<ServiceAccount>(&in_cluster_namespace).await;
        self.queue.add(Job::Share(Shard::of(registration)));
        let others = join_all([
            writer.delete_all::<RoleBinding>(&in_cluster_namespace).boxed(),
            writer.delete_all::<ClusterRoleBinding>(&content).boxed(),
            writer.delete_all::<RoleBinding>(&in_workspace).boxed(),
            writer.delete_all::<Role>(&in_workspace).boxed(),
            writer.delete_all::<RoleBinding>(&readers).boxed(),
            writer.delete_all::<Role>(&readers).boxed(),
            writer.delete_all::<Secret>(&credential).boxed(),
        ])
        .await;
        let reader = self.review_reader(keys).await;
        [account, reader].into_iter().chain(others).collect()
    }

    async fn review_reader(&self, keys: &GrantKeys) -> Result<(), Error> {
        let Some(role) = &keys.reader_role else { return Ok(()) };
        self.shared_readers.review_reader_role(role, [keys.credential.clone()].into()).await
    }
}
