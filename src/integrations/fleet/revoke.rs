//! Takes back what a registration was granted.

use futures::FutureExt;
use futures::future::join_all;

use super::footprint::Footprint;
use super::job::Job;
use super::shard::Shard;
use super::state::Fleet;
use super::{names, objects, registration};
use crate::client::{Client, Error, Scope};
use crate::kinds::core::{Secret, ServiceAccount};
use crate::kinds::fleet::{HASH, Registration};
use crate::kinds::rbac::{ClusterRoleBinding, Role, RoleBinding};
use crate::kinds::{Head, Key, Kind};
use crate::runtime::cache::Read;

/// A registration that was restored with neither status nor owner looks held while its agent is at work.
pub async fn carries_a_grant(hub: &Client, registration: &Registration) -> Result<bool, Error> {
    // Fleet, release 0.1 and `uninstall` write the first. Every grant has the second, but its Cluster may be unknown.
    let own_binding = Key::global(&names::content_binding(registration.name()));
    let namespace = names::cluster_namespace(&registration.metadata.namespace, &registration::cluster_of(registration));
    let bundle_binding = Key::new(&namespace, registration.name());
    let (own_binding, bundle_binding) = tokio::try_join!(
        hub.get::<Head<ClusterRoleBinding>>(&own_binding),
        hub.get::<Head<RoleBinding>>(&bundle_binding)
    )?;
    let hash = objects::grant_hash(&registration.key());
    let found = [own_binding.map(|found| found.metadata), bundle_binding.map(|found| found.metadata)];
    Ok(found.iter().flatten().any(|binding| binding.label(HASH) == Some(&hash)))
}

impl Fleet {
    pub(super) async fn revoke_deleted(&self, footprint: &Footprint) -> anyhow::Result<()> {
        let live = self.registrations.read(&footprint.registration, Read::Live).await?;
        let Some(successor) = live.filter(|live| !live.metadata.is_deleting()) else {
            return Ok(self.revoke(footprint).await?);
        };
        // A new registration has the name, and so the hash label. Without their account, the old bindings are void.
        let writer = &self.context.writer;
        if names::account(&successor.metadata) != footprint.account.name {
            writer.delete_all::<ServiceAccount>(&footprint.within(Scope::object(&footprint.account))).await?;
            self.queue.add(Job::Share(Shard::of(&footprint.registration)));
        }
        if names::credential(&successor.spec) != footprint.credential {
            let credential = Key::new(&self.credential_namespace, &footprint.credential);
            writer.delete_all::<Secret>(&footprint.within(Scope::object(&credential))).await?;
        }
        Ok(self.review_reader(footprint).await?)
    }

    /// Every deletion is by hash label, so an object of someone else's under one of the names is safe.
    pub(super) async fn revoke(&self, footprint: &Footprint) -> Result<(), Error> {
        let writer = &self.context.writer;
        let registration = &footprint.registration;
        let in_cluster_namespace = footprint.within(Scope::namespace(&footprint.account.namespace));
        let in_workspace = footprint.within(Scope::object(registration));
        let readers = footprint.within(Scope::namespace(&self.credential_namespace));
        let credential = footprint.within(Scope::object(&Key::new(&self.credential_namespace, &footprint.credential)));
        let content = footprint.within(Scope::object(&Key::global(&names::content_binding(&registration.name))));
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
        let reader = self.review_reader(footprint).await;
        [account, reader].into_iter().chain(others).collect()
    }

    async fn review_reader(&self, footprint: &Footprint) -> Result<(), Error> {
        let Some(role) = &footprint.reader_role else { return Ok(()) };
        self.review_reader_role(role, [footprint.credential.clone()].into()).await
    }
}
