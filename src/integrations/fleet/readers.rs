//! Keeps each credential in its token's [Role](super::reader_role), from its grant until its Secret is gone.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use tokio::sync::MutexGuard;

use super::indexes::BY_CREDENTIAL;
use super::reader_role::{Credentials, ReaderRole, SHARED_FOR};
use super::shard::SHARED_LABEL;
use super::state::Fleet;
use super::{names, objects, registration};
use crate::client::{Edit, Error};
use crate::kinds::core::Secret;
use crate::kinds::fleet::Registration;
use crate::kinds::rbac::{Role, RoleBinding};
use crate::kinds::{Head, Key, Kind};
use crate::runtime::cache::Read;

const READS_AT_ONCE: usize = 16;

impl Fleet {
    /// Fails with [`Error::Foreign`] if someone else has the Role's name.
    pub(super) async fn let_read(&self, role: &ReaderRole, credential: &str) -> Result<(), Error> {
        let _lock = self.lock_reader_role(role).await;
        let add = async |read| {
            let stored = self.stored_role(role, read).await?;
            let mut credentials = role.credentials_in(stored.as_deref());
            credentials.insert(credential.into());
            self.write_reader_role(role, stored.as_deref(), &credentials).await
        };
        match add(Read::Cached).await {
            // The Role is not as the cache has it.
            Err(error) if error.is_conflict() || error.is_not_found() => add(Read::Live).await,
            added => added,
        }
    }

    /// Brings every token's Roles into line with the Secrets that a list has just `found`.
    pub(super) async fn check_readers(&self, mut found: HashMap<ReaderRole, Credentials>) -> Result<(), Error> {
        let (roles, bindings) = (self.reader_roles.all(), self.reader_bindings.all());
        let stored = roles.iter().map(|role| role.meta()).chain(bindings.iter().map(|binding| binding.meta()));
        for role in stored.filter_map(ReaderRole::of_stored) {
            found.entry(role).or_default();
        }
        let mut result = Ok(());
        for (role, listed) in found {
            let cached = self.reader_roles.get(&role.key(&self.credential_namespace));
            let doubtful = &listed ^ &role.credentials_in(cached.as_deref());
            let is_intact = cached.is_some_and(|cached| role.is_well_formed(&cached)) && self.is_bound(&role);
            if !doubtful.is_empty() || !is_intact {
                // One Role that cannot be written must not keep the others as they are.
                result = result.and(self.review_reader_role(&role, doubtful, None).await);
            }
        }
        result
    }

    /// Decides by live reads whether each `doubtful` credential is in the Role. A `revoked` registration does not count.
    pub(super) async fn review_reader_role(
        &self,
        role: &ReaderRole,
        doubtful: Credentials,
        revoked: Option<&Key>,
    ) -> Result<(), Error> {
        let _lock = self.lock_reader_role(role).await;
        let review = async {
            let stored = self.stored_role(role, Read::Live).await?;
            let mut credentials = &role.credentials_in(stored.as_deref()) - &doubtful;
            let checks = futures::stream::iter(doubtful).map(|credential| async move {
                Ok::<_, Error>(self.is_due(role, &credential, revoked).await?.then_some(credential))
            });
            let due: Vec<_> = checks.buffer_unordered(READS_AT_ONCE).try_collect().await?;
            credentials.extend(due.into_iter().flatten());
            self.write_reader_role(role, stored.as_deref(), &credentials).await
        };
        match review.await {
            // It is not ours to change, and a grant that needs it is refused.
            Err(Error::Foreign { .. }) => Ok(()),
            reviewed => reviewed,
        }
    }

    /// Whether the Role's token asked for the credential, and its grant is under way or its Secret is there.
    async fn is_due(&self, role: &ReaderRole, credential: &str, revoked: Option<&Key>) -> Result<bool, Error> {
        let asked = |request: &Registration| {
            Some(&request.key()) != revoked
                && names::credential(&request.spec) == credential
                && ReaderRole::of_registration(request).as_ref() == Some(role)
        };
        // Before the Secret is read, as a grant that ends in between has written that.
        let requests = self.registrations.find(&BY_CREDENTIAL, credential);
        if requests.iter().any(|request| registration::is_pending(request) && asked(request)) {
            return Ok(true);
        }
        let secret = self.context.hub.get::<Head<Secret>>(&Key::new(&self.credential_namespace, credential)).await?;
        let secret = secret.filter(|secret| ReaderRole::of_credential(&secret.metadata).as_ref() == Some(role));
        let Some(owner) = secret.and_then(|secret| objects::granted_for(&secret.metadata)) else { return Ok(false) };
        let request = self.registrations.read(&owner, Read::Live).await?;
        Ok(request.is_some_and(|request| !request.metadata.is_deleting() && asked(&request)))
    }

    async fn lock_reader_role(&self, role: &ReaderRole) -> MutexGuard<'_, ()> {
        self.reader_locks[usize::from(role.number)].lock().await
    }

    async fn stored_role(&self, role: &ReaderRole, read: Read) -> Result<Option<Arc<Role>>, Error> {
        let key = role.key(&self.credential_namespace);
        match self.reader_roles.read(&key, read).await? {
            Some(stored) if !role.owns(&stored.metadata) => Err(Error::Foreign { kind: Role::RESOURCE.kind, key }),
            stored => Ok(stored),
        }
    }

    fn is_bound(&self, role: &ReaderRole) -> bool {
        let cached = self.reader_bindings.get(&role.key(&self.credential_namespace));
        cached.is_some_and(|binding| role.is_bound_by(&binding))
    }

    /// The Role comes first: were it someone else's, the binding would hand out its rights.
    async fn write_reader_role(
        &self,
        role: &ReaderRole,
        stored: Option<&Role>,
        credentials: &Credentials,
    ) -> Result<(), Error> {
        let (writer, namespace) = (&self.context.writer, &self.credential_namespace);
        let Some(wanted) = role.role(namespace, stored, credentials) else {
            if let Some(stored) = stored {
                writer.delete(stored).await?;
            }
            return writer.remove::<RoleBinding>(&role.key(namespace), |binding| role.owns(binding)).await;
        };
        let written = if stored.is_some() { writer.replace(&wanted).await? } else { writer.create(&wanted).await? };
        self.reader_roles.wrote(written);
        // The cache may still have the binding of a Role that was deleted a moment ago.
        if stored.is_none() || !self.is_bound(role) {
            self.bind_reader_role(role).await?;
        }
        Ok(())
    }

    async fn bind_reader_role(&self, role: &ReaderRole) -> Result<(), Error> {
        let writer = &self.context.writer;
        let wanted = role.binding(&self.credential_namespace);
        let mut binding = writer.create_or_update(&wanted, |stored| role.owns(stored)).await?;
        // Without its label, the watch would not tell of the next change.
        if binding.metadata.label(SHARED_LABEL) != Some(SHARED_FOR) {
            let label = Edit::if_unchanged(&binding.metadata).label(SHARED_LABEL, Some(SHARED_FOR));
            binding = writer.edit(&binding, &label).await?;
        }
        self.reader_bindings.wrote(binding);
        Ok(())
    }
}
