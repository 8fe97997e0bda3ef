//! Idempotent writes of whole objects, which never take over one that is not ours.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use super::api::Client;
use super::edit::Edit;
use super::error::Error;
use crate::kinds::admission::{AdmissionPolicy, AdmissionPolicyBinding};
use crate::kinds::consumers::{ClusterProfile, MultiKueueCluster};
use crate::kinds::core::{Lease, Namespace, Secret, ServiceAccount};
use crate::kinds::ocm_addons::ManagedServiceAccount;
use crate::kinds::ocm_works::ManifestWork;
use crate::kinds::rbac::{ClusterRole, ClusterRoleBinding, Role, RoleBinding, spelled_out};
use crate::kinds::{Head, Key, Kind, Meta};

/// A kind whose stored objects can be compared with what is wanted, metadata apart.
pub trait Content: Kind {
    /// Compares the fields that an update can change.
    fn same_mutable_fields(&self, _stored: &Self) -> bool {
        true
    }

    /// Compares the fields that Kubernetes does not let anyone change.
    fn same_immutable_fields(&self, _stored: &Self) -> bool {
        true
    }
}

impl Content for Namespace {}
impl Content for ServiceAccount {}
impl Content for Lease {}
impl Content for ManagedServiceAccount {}

impl Content for AdmissionPolicyBinding {
    fn same_mutable_fields(&self, stored: &Self) -> bool {
        self.spec == stored.spec
    }
}

impl Content for AdmissionPolicy {
    fn same_mutable_fields(&self, stored: &Self) -> bool {
        self.spec.variables == stored.spec.variables && self.spec.validations == stored.spec.validations
    }
}

impl Content for ManifestWork {
    fn same_mutable_fields(&self, stored: &Self) -> bool {
        self.spec == stored.spec
    }
}

impl Content for MultiKueueCluster {
    fn same_mutable_fields(&self, stored: &Self) -> bool {
        self.spec == stored.spec
    }
}

impl Content for ClusterProfile {
    fn same_mutable_fields(&self, stored: &Self) -> bool {
        self.spec == stored.spec
    }
}

impl Content for Secret {
    fn same_mutable_fields(&self, stored: &Self) -> bool {
        // Kubernetes fills a token Secret, which we ask for with no data.
        self.data.is_empty() || self.data == stored.data
    }

    fn same_immutable_fields(&self, stored: &Self) -> bool {
        self.type_ == stored.type_
    }
}

macro_rules! rbac_content {
    ($role:ty, $binding:ty) => {
        impl Content for $role {
            fn same_mutable_fields(&self, stored: &Self) -> bool {
                spelled_out(&self.rules) == spelled_out(&stored.rules)
            }
        }

        impl Content for $binding {
            fn same_mutable_fields(&self, stored: &Self) -> bool {
                self.subjects.len() == stored.subjects.len()
                    && self.subjects.iter().all(|subject| stored.subjects.contains(subject))
            }

            fn same_immutable_fields(&self, stored: &Self) -> bool {
                self.role_ref == stored.role_ref
            }
        }
    };
}
rbac_content!(Role, RoleBinding);
rbac_content!(ClusterRole, ClusterRoleBinding);

impl Client {
    /// Writes an object that is most likely new, which then takes one call.
    pub async fn create_or_update<K: Content>(&self, wanted: &K, is_ours: impl Fn(&Meta) -> bool) -> Result<K, Error> {
        match self.create(wanted).await {
            Err(error) if error.is_conflict() => self.ensure(wanted, is_ours).await,
            created => created,
        }
    }

    /// Like [`Self::create_or_update`], and also restores the labels and annotations that `mark` sets.
    pub async fn create_or_update_marked<K: Content>(
        &self,
        wanted: &K,
        mark: impl Fn(Meta) -> Meta,
        is_ours: impl Fn(&Meta) -> bool,
    ) -> Result<K, Error> {
        let mut stored = self.create_or_update(wanted, is_ours).await?;
        let marked = mark(stored.meta().clone());
        if marked == *stored.meta() {
            return Ok(stored);
        }
        *stored.meta_mut() = marked;
        // Not a patch, so that it needs no right beyond those of a repair.
        self.replace(&stored).await
    }

    /// Creates or repairs an object that most likely exists. It writes nothing if the stored one is right.
    pub async fn ensure<K: Content>(&self, wanted: &K, is_ours: impl Fn(&Meta) -> bool) -> Result<K, Error> {
        let Some(stored) = self.get::<K>(&wanted.key()).await? else {
            return self.create(wanted).await;
        };
        if !is_ours(stored.meta()) {
            return Err(Error::Foreign { kind: K::RESOURCE.kind, key: stored.key() });
        }
        if stored.meta().is_deleting() {
            return Err(Error::Deleting { kind: K::RESOURCE.kind, key: stored.key() });
        }
        self.repair(wanted, stored).await
    }

    /// Deletes the object at `key`, if there is one and it is ours.
    pub async fn remove<K: Kind>(&self, key: &Key, is_ours: impl Fn(&Meta) -> bool) -> Result<(), Error> {
        match self.get::<Head<K>>(key).await? {
            Some(stored) if is_ours(&stored.metadata) => self.delete(&stored).await,
            _ => Ok(()),
        }
    }

    /// Removes the `finalizers` of a controller that hubgate stands in for, as nobody else would.
    pub async fn remove_finalizers<K: Kind>(&self, object: &K, finalizers: &[&str]) -> Result<(), Error> {
        let whole = if object.meta().is_clipped { self.get::<K>(&object.key()).await? } else { None };
        let meta = whole.as_ref().unwrap_or(object).meta();
        let others: Vec<_> =
            meta.finalizers.iter().filter(|name| !finalizers.contains(&name.as_str())).cloned().collect();
        if others != meta.finalizers {
            self.edit(object, &Edit::if_unchanged(meta).finalizers(others)).await?;
        }
        Ok(())
    }

    async fn repair<K: Content>(&self, wanted: &K, stored: K) -> Result<K, Error> {
        let owners = &wanted.meta().owner_references;
        // After a restore or a re-creation, the garbage collector would take an object with its former owner's UID.
        let is_former = |stored: &OwnerReference| {
            owners.iter().any(|owner| owner.kind == stored.kind && owner.name == stored.name && owner.uid != stored.uid)
        };
        let has_former_owner = stored.meta().owner_references.iter().any(is_former);
        if !wanted.same_immutable_fields(&stored) {
            self.delete(&stored).await?;
            self.create(wanted).await
        } else if !wanted.same_mutable_fields(&stored) {
            let mut repaired = wanted.clone();
            *repaired.meta_mut() = stored.meta().clone();
            if has_former_owner {
                repaired.meta_mut().owner_references.clone_from(owners);
            }
            self.replace(&repaired).await
        } else if has_former_owner {
            self.edit(&stored, &Edit::if_unchanged(stored.meta()).owners(owners.clone())).await
        } else {
            Ok(stored)
        }
    }
}

/// Tries `writes`, each under another name, until one name is not someone else's. With none to try, it succeeds.
pub async fn under_first_free_name<T>(
    writes: impl IntoIterator<Item = impl Future<Output = Result<T, Error>>>,
) -> Result<(), Error> {
    let mut result = Ok(());
    for write in writes {
        result = write.await.map(drop);
        if !matches!(result, Err(Error::Foreign { .. })) {
            break;
        }
    }
    result
}
