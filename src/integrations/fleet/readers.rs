//! Keeps each credential in its token's [Role](super::reader_role), from its grant until its Secret is gone.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use tokio::sync::MutexGuard;

use super::reader_role::{Credentials, MOST_CREDENTIALS, ReaderRole};
use super::state::Fleet;
use super::{names, objects};
use crate::client::Error;
use crate::kinds::core::Secret;
use crate::kinds::rbac::{Role, RoleBinding};
use crate::kinds::{Head, Key, Kind};
use crate::runtime::cache::Read;

const READS_AT_ONCE: usize = 16;

/// Keeps a credential in its Role while the grant has yet to write the Secret.
pub(super) struct Awaited<'a> {
    fleet: &'a Fleet,
    pub role: ReaderRole,
    credential: String,
}

impl<'a> Awaited<'a> {
    fn new(fleet: &'a Fleet, role: &ReaderRole, credential: &str) -> Self {
        fleet.awaited_credentials.lock().push((role.clone(), credential.into()));
        Self { fleet, role: role.clone(), credential: credential.into() }
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        let mut awaited = self.fleet.awaited_credentials.lock();
        if let Some(place) = awaited.iter().position(|(role, name)| *role == self.role && *name == self.credential) {
            awaited.swap_remove(place);
        }
    }
}

impl Fleet {
    /// Returns `None` if the Role is full. Fails with [`Error::Foreign`] if someone else has its name.
    pub(super) async fn let_read(&self, role: &ReaderRole, credential: &str) -> Result<Option<Awaited<'_>>, Error> {
        let awaited = Awaited::new(self, role, credential);
        let _lock = self.lock_reader_role(role).await;
        let add = async |read| {
            let stored = self.stored_role(role, read).await?;
            let mut credentials = role.credentials_in(stored.as_deref());
            if credentials.insert(credential.into()) && credentials.len() > MOST_CREDENTIALS {
                return Ok(false);
            }
            // Even if it has the name already: only the write shows that the cache is right.
            self.write_reader_role(role, stored.as_deref(), &credentials).await.map(|()| true)
        };
        let is_added = match add(Read::Cached).await {
            // The Role is not as the cache has it.
            Err(error) if error.is_conflict() || error.is_not_found() => add(Read::Live).await?,
            added => added?,
        };
        Ok(is_added.then_some(awaited))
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
                result = result.and(self.review_reader_role(&role, doubtful).await);
            }
        }
        result
    }

    /// Repairs the Role and its binding, and decides by live reads whether each `doubtful` credential is in it.
    pub(super) async fn review_reader_role(&self, role: &ReaderRole, doubtful: Credentials) -> Result<(), Error> {
        let _lock = self.lock_reader_role(role).await;
        match self.rewrite_reader_role(role, doubtful).await {
            Err(Error::Foreign { kind, key }) => {
                tracing::warn!(kind, object = %key, token = %role.account, "not hubgate's, so some of this token's joins are refused; delete it");
                // Our binding must not hand out the rights of someone else's Role.
                self.unbind_reader_role(role).await
            }
            rewritten => rewritten,
        }
    }

    async fn rewrite_reader_role(&self, role: &ReaderRole, doubtful: Credentials) -> Result<(), Error> {
        let stored = self.stored_role(role, Read::Live).await?;
        let stored = stored.as_deref();
        let mut credentials = &role.credentials_in(stored) - &doubtful;
        let checks = futures::stream::iter(doubtful).map(|credential| async move {
            Ok::<_, Error>(self.belongs_in(role, &credential).await?.then_some(credential))
        });
        let belonging: Vec<_> = checks.buffer_unordered(READS_AT_ONCE).try_collect().await?;
        credentials.extend(belonging.into_iter().flatten());
        let wanted = role.role(&self.credential_namespace, stored, &credentials);
        if wanted.is_some() && wanted.as_ref() == stored && self.is_bound(role) {
            return Ok(());
        }
        self.write_reader_role(role, stored, &credentials).await
    }

    /// Whether the credential's grant is under way, or its Secret is there for a request of the Role's token.
    async fn belongs_in(&self, role: &ReaderRole, credential: &str) -> Result<bool, Error> {
        // Before the Secret is read, as a grant that ends in between has written that.
        if self.awaited_credentials.lock().contains(&(role.clone(), credential.into())) {
            return Ok(true);
        }
        let secret = self.context.hub.get::<Head<Secret>>(&Key::new(&self.credential_namespace, credential)).await?;
        let secret = secret.filter(|secret| ReaderRole::of_credential(&secret.metadata).as_ref() == Some(role));
        let Some(owner) = secret.and_then(|secret| objects::granted_for(&secret.metadata)) else { return Ok(false) };
        let Some(request) = self.registrations.read(&owner, Read::Live).await? else { return Ok(false) };
        Ok(!request.metadata.is_deleting()
            && names::credential(&request.spec) == credential
            && ReaderRole::of_registration(&request).as_ref() == Some(role))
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
        let writer = &self.context.writer;
        let Some(wanted) = role.role(&self.credential_namespace, stored, credentials) else {
            if let Some(stored) = stored {
                writer.delete(stored).await?;
            }
            return self.unbind_reader_role(role).await;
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
        let mark = |metadata| role.marked(metadata);
        let binding = writer.create_or_update_marked(&wanted, mark, |stored| role.owns(stored)).await?;
        self.reader_bindings.wrote(binding);
        Ok(())
    }

    async fn unbind_reader_role(&self, role: &ReaderRole) -> Result<(), Error> {
        let key = role.key(&self.credential_namespace);
        self.context.writer.remove::<RoleBinding>(&key, |stored| role.owns(stored)).await
    }
}
