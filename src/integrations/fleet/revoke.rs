//! Takes back what a registration was granted.

use super::footprint::Footprint;
use super::state::Fleet;
use super::{names, objects};
use crate::client::{Client, Error, Scope};
use crate::kinds::core::{Secret, ServiceAccount};
use crate::kinds::fleet::{HASH, Registration};
use crate::kinds::rbac::{ClusterRoleBinding, Role, RoleBinding};
use crate::kinds::{Head, Key, Kind};
use crate::runtime::cache::Read;

/// A registration that Fleet granted, restored with neither status nor owner, looks held while its agent is at work.
pub async fn carries_a_grant(hub: &Client, registration: &Registration) -> Result<bool, Error> {
    let binding =
        hub.get::<Head<ClusterRoleBinding>>(&Key::global(&names::content_binding(registration.name()))).await?;
    Ok(binding.is_some_and(|binding| binding.metadata.label(HASH) == Some(&objects::grant_hash(&registration.key()))))
}

impl Fleet {
    pub(super) async fn revoke_deleted(&self, granted: &Footprint) -> anyhow::Result<()> {
        let live = self.registrations.read(&granted.registration, Read::Live).await?;
        let Some(successor) = live.filter(|live| !live.metadata.is_deleting()) else {
            return Ok(self.revoke(granted).await?);
        };
        // A new registration has the name, and so the hash label. Without their account, the old bindings are void.
        let writer = &self.context.writer;
        if names::account(&successor.metadata) != granted.account.name {
            writer.delete_all::<ServiceAccount>(&granted.within(Scope::object(&granted.account))).await?;
        }
        if names::credential(&successor.spec) != granted.credential {
            writer
                .delete_all::<Secret>(
                    &granted.within(Scope::object(&Key::new(&self.credential_namespace, &granted.credential))),
                )
                .await?;
        }
        Ok(())
    }

    /// Every deletion is by hash label, so an object of someone else's under one of the names is safe.
    pub(super) async fn revoke(&self, granted: &Footprint) -> Result<(), Error> {
        let (writer, registration) = (&self.context.writer, &granted.registration);
        let in_cluster_namespace = granted.within(Scope::namespace(&granted.account.namespace));
        let in_workspace = granted.within(Scope::object(registration));
        let readers = granted.within(Scope::namespace(&self.credential_namespace));
        let credential = granted.within(Scope::object(&Key::new(&self.credential_namespace, &granted.credential)));
        let content = granted.within(Scope::object(&Key::global(&names::content_binding(&registration.name))));
        // The account goes first: that alone ends the token.
        writer.delete_all::<ServiceAccount>(&in_cluster_namespace).await?;
        tokio::try_join!(
            writer.delete_all::<RoleBinding>(&in_cluster_namespace),
            writer.delete_all::<ClusterRoleBinding>(&content),
            writer.delete_all::<RoleBinding>(&in_workspace),
            writer.delete_all::<Role>(&in_workspace),
            writer.delete_all::<RoleBinding>(&readers),
            writer.delete_all::<Role>(&readers),
            writer.delete_all::<Secret>(&credential),
        )?;
        Ok(())
    }
}
