//! Periodic upkeep: credentials that have had their time, and objects whose registration is gone.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::job::Job;
use super::reader_role::{Credentials, ReaderRole};
use super::shard::Shard;
use super::state::Fleet;
use super::{accounts, decision, install, names, objects, registration};
use crate::client::{Error, Scope};
use crate::hash::digest;
use crate::join::records::Holder;
use crate::kinds::core::{Secret, ServiceAccount};
use crate::kinds::fleet::{self, Registration};
use crate::kinds::rbac::{self, ClusterRole, ClusterRoleBinding, Role, RoleBinding};
use crate::kinds::{Head, Key, Kind, Meta};
use crate::names::{MANAGED_BY, NAME, USERNAME};
use crate::runtime::cache::{Read, State};
use crate::runtime::queue::Pass;
use crate::runtime::{clock, metrics};

const CHECK_ACCESS_EVERY: Duration = Duration::from_secs(60);
/// Without Fleet's CRDs a pass makes no call, so it can be frequent.
const LOOK_FOR_FLEET_EVERY: Duration = Duration::from_millis(500);

/// What a pass over the credential namespace has found so far.
struct Expiry {
    /// The time left to the oldest object that stays.
    soonest: Duration,
    /// One deletion that fails stops no other.
    result: Result<(), Error>,
}

impl Fleet {
    pub(super) fn is_installed(&self) -> bool {
        self.registrations.state() == State::Synced && self.clusters.state() == State::Synced
    }

    fn has_credential_namespace(&self) -> bool {
        self.context.namespaces.get(&Key::global(&self.credential_namespace)).is_some()
    }

    /// Gives hubgate its rights on Secrets in the credential namespace, and nowhere else.
    pub(super) async fn prepare(&self) -> Pass {
        if !self.is_installed() {
            return Ok(Some(LOOK_FOR_FLEET_EVERY));
        }
        let supplied = if self.settings.standalone { self.supply_shared_objects().await } else { Ok(()) };
        if self.has_credential_namespace() {
            let metadata =
                Meta::named(&self.credential_namespace, install::CREDENTIALS_ROLE).labelled(MANAGED_BY, NAME);
            let binding =
                RoleBinding::new::<ClusterRole>(metadata, install::CREDENTIALS_ROLE, vec![rbac::user(USERNAME)]);
            self.context.writer.ensure(&binding, |stored| stored.label(MANAGED_BY) == Some(NAME)).await?;
        }
        supplied.map(|()| Some(CHECK_ACCESS_EVERY))
    }

    /// The registration that an object was granted for, if that object is ours to remove.
    fn granted_for(&self, object: &Meta) -> Option<Key> {
        let is_fleets = self.settings.standalone
            && object.annotation(fleet::OWNER_GVK) == Some(&names::owner_gvk(Registration::RESOURCE));
        if !is_fleets {
            return objects::granted_for(object);
        }
        let owner = Key::new(object.annotation(fleet::OWNER_NAMESPACE)?, object.annotation(fleet::OWNER_NAME)?);
        (object.label(fleet::HASH) == Some(&objects::grant_hash(&owner))).then_some(owner)
    }

    fn granted_objects(&self, namespace: &str) -> Scope {
        let selector =
            if self.settings.standalone { format!("{}=true", fleet::MANAGED) } else { format!("{MANAGED_BY}={NAME}") };
        Scope::namespace(namespace).labelled(selector)
    }

    pub(super) async fn expire_credentials(&self) -> Pass {
        let ttl = self.settings.credential_ttl;
        if !self.is_installed() || !self.has_credential_namespace() {
            return Ok(Some(ttl));
        }
        let mut readable: HashMap<ReaderRole, Credentials> = HashMap::new();
        let note_reader = |secret: &Meta| {
            // A Secret outlasts a registration that was deleted while no replica was watching.
            let has_owner = self.granted_for(secret).is_some_and(|owner| self.registrations.get(&owner).is_some());
            if let Some(role) = ReaderRole::of_credential(secret).filter(|_| has_owner) {
                readable.entry(role).or_default().insert(secret.name.clone());
            }
        };
        let mut expiry = Expiry { soonest: ttl, result: Ok(()) };
        self.expire::<RoleBinding>(&mut expiry, |_| {}).await?;
        self.expire::<Role>(&mut expiry, |_| {}).await?;
        self.expire::<Secret>(&mut expiry, note_reader).await?;
        // Set whatever has failed, as a retry's backoff would keep the next credentials beyond their time. Each pass
        // lists the namespace, so a burst of joins is expired in batches.
        self.queue.add_after(Job::ExpireCredentials, expiry.soonest.max(ttl / 80));
        expiry.result.and(self.check_readers(readable).await)?;
        Ok(None)
    }

    /// Fails only if it cannot list. `visit` sees each object that stays.
    async fn expire<K: Kind>(&self, expiry: &mut Expiry, mut visit: impl FnMut(&Meta)) -> Result<(), Error> {
        let is_due = |object: &Head<K>| {
            let left = self.time_left(&object.metadata);
            if left == Some(Duration::ZERO) {
                return true;
            }
            expiry.soonest = expiry.soonest.min(left.unwrap_or(Duration::MAX));
            visit(&object.metadata);
            false
        };
        for object in self.context.hub.list_where(&self.granted_objects(&self.credential_namespace), is_due).await? {
            if let Err(error) = self.context.writer.delete(&object).await {
                expiry.result = Err(error);
            }
        }
        Ok(())
    }

    /// How long an object in the credential namespace may stay, or `None` if it is not to expire.
    fn time_left(&self, object: &Meta) -> Option<Duration> {
        let owner = self.granted_for(object)?;
        // An unfinished grant's Secret is the only sign that its agent may be at work.
        let request = self.registrations.get(&owner);
        if request.as_deref().is_some_and(registration::is_pending) {
            return None;
        }
        // Whoever shares its token could read it for as long as it stays.
        if request.is_some_and(|granted| self.has_been_fetched(&granted)) {
            return Some(Duration::ZERO);
        }
        Some(clock::between(clock::now(), clock::after(object.created(), self.settings.credential_ttl)))
    }

    fn has_been_fetched(&self, granted: &Registration) -> bool {
        let Some(cluster) = self.clusters.get(&accounts::cluster_key(granted)) else { return false };
        Holder::of(&cluster.metadata)
            .is_some_and(|holder| holder.is_from(&granted.metadata.uid) && decision::has_arrived(&cluster, &holder))
    }

    /// Catches deletions that happened while no replica was watching.
    pub(super) async fn sweep(&self) -> Pass {
        // Without the CRD every registration looks deleted, and a restore may be under way.
        if !self.is_installed() {
            return Ok(Some(self.settings.sweep_after));
        }
        let mut accounts = HashSet::new();
        let note_account = |account: &Head<ServiceAccount>| _ = accounts.insert(digest(account.key().to_string()));
        let orphaned_accounts = self.list_orphans(note_account).await?;
        self.look_for_lost_accounts(&accounts);
        self.check_all_shards();
        self.queue.add(Job::ExpireCredentials);
        if self.settings.standalone {
            for cluster in self.clusters_of_old_namespaces() {
                self.queue.add(Job::Cluster(cluster));
            }
        }
        let results = [
            self.delete_orphans(orphaned_accounts).await,
            self.sweep_cluster_role_bindings().await,
            self.sweep_kind::<RoleBinding>().await,
            self.sweep_kind::<Role>().await,
            self.hand_over_namespaces().await,
        ];
        // A retry would list the whole hub again and again for one object that cannot go.
        for error in results.into_iter().filter_map(Result::err) {
            metrics::WORK_ERRORS.with_label_values(&["fleet"]).inc();
            tracing::warn!(error = names::hide_credentials(&error.to_string()), "left for the next sweep");
        }
        Ok(Some(self.settings.sweep_after))
    }

    /// Release 0.1 gave each agent a binding of its own, and so does `uninstall`. It goes once a shard has the agent.
    async fn sweep_cluster_role_bindings(&self) -> Result<(), Error> {
        let mut needless = Vec::new();
        let note_if_needless = |binding: &Head<ClusterRoleBinding>| {
            if self.is_replaced_by_a_shard(&binding.metadata) {
                needless.push(binding.clone());
            }
        };
        let orphans = self.list_orphans(note_if_needless).await?;
        let mut result = self.delete_orphans(orphans).await;
        if !needless.is_empty() {
            self.shared_bindings.confirm_all().await?;
        }
        for binding in needless.iter().filter(|binding| self.is_replaced_by_a_shard(&binding.metadata)) {
            result = result.and(self.context.writer.delete_unchanged(binding).await);
        }
        result
    }

    fn is_replaced_by_a_shard(&self, binding: &Meta) -> bool {
        let Some(owner) = self.granted_for(binding) else { return false };
        let account = self.registrations.get(&owner).and_then(|granted| self.due_account(&granted));
        // A new one may be from an `uninstall` that is about to delete the shards.
        self.is_old_enough(binding)
            && binding.name == names::content_binding(&owner.name)
            && account.is_some_and(|account| self.is_shared_with(Shard::of(&owner), &account))
    }

    /// A restore may bring an object before its registration or Cluster.
    pub(super) fn is_old_enough(&self, object: &Meta) -> bool {
        clock::between(object.created(), clock::now()) >= self.settings.sweep_after
    }

    async fn sweep_kind<K: Kind>(&self) -> Result<(), Error> {
        self.delete_orphans(self.list_orphans::<K>(|_| {}).await?).await
    }

    /// Those whose registration is not in the cache. `visit` sees every granted object of the kind.
    async fn list_orphans<K: Kind>(&self, mut visit: impl FnMut(&Head<K>)) -> Result<Vec<Head<K>>, Error> {
        let looks_orphaned = |object: &Head<K>| {
            visit(object);
            self.is_old_enough(&object.metadata)
                && self.granted_for(&object.metadata).is_some_and(|owner| {
                    self.registrations.get(&owner).is_none_or(|known| known.metadata.is_deleting())
                })
        };
        self.context.hub.list_where(&self.granted_objects(""), looks_orphaned).await
    }

    /// Deletes each whose registration the API server does not have either.
    async fn delete_orphans<K: Kind>(&self, orphans: Vec<Head<K>>) -> Result<(), Error> {
        let mut result = Ok(());
        for object in orphans {
            if let Some(owner) = self.granted_for(&object.metadata)
                && self.registrations.read(&owner, Read::Live).await?.is_none_or(|live| live.metadata.is_deleting())
            {
                tracing::info!(kind = K::RESOURCE.kind, object = %object.key(), registration = %owner, "sweeping an orphan");
                result = result.and(self.context.writer.delete(&object).await);
            }
        }
        result
    }
}
