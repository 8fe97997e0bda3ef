//! Which changes in the caches queue which jobs.

use std::sync::Arc;
use std::time::Duration;

use super::footprint::Footprint;
use super::indexes::{BY_CLIENT_ID, within};
use super::job::Job;
use super::reader_role::{Credentials, ReaderRole};
use super::registration::{is_pending, is_restored};
use super::shard::{Shard, SharedBinding};
use super::state::Fleet;
use super::{decision, namespaces, tokens};
use crate::join::invitation::Invitation;
use crate::join::records::{self, Holder, Stamp};
use crate::join::verdict::Verdict;
use crate::kinds::core::Namespace;
use crate::kinds::fleet::{Cluster, Registration, Token};
use crate::kinds::rbac::{Role, RoleBinding};
use crate::kinds::{Key, Kind};
use crate::runtime::cache::Change;

/// The credentials of agents that check in within this time of each other are deleted in one pass.
const FETCHED_TOGETHER: Duration = Duration::from_secs(2);

impl Fleet {
    pub(super) fn listen(self: &Arc<Self>) {
        let fleet = self.clone();
        self.registrations.on_change(move |change| fleet.registration_changed(change));
        let fleet = self.clone();
        self.clusters.on_change(move |change| fleet.cluster_changed(change));
        let fleet = self.clone();
        self.tokens.on_change(move |change| fleet.token_changed(change));
        let fleet = self.clone();
        self.shared_bindings.on_change(move |change| fleet.shared_binding_changed(change));
        let fleet = self.clone();
        self.reader_roles.on_change(move |change| fleet.reader_role_changed(change));
        let fleet = self.clone();
        self.reader_bindings.on_change(move |change| fleet.reader_binding_changed(change));
        let fleet = self.clone();
        self.config.on_change(move |_| fleet.config_changed());
        let fleet = self.clone();
        self.context.namespaces.on_change(move |change| fleet.namespace_changed(change));
        let fleet = self.clone();
        self.context.enforcement.on_change(move || fleet.judge_again());
        let fleet = self.clone();
        self.context.invitations.on_end(move |invitation| fleet.invitation_ended(invitation));
        if let Some(values) = &self.values {
            let fleet = self.clone();
            // A restore can put an older token's values there.
            values.on_touch(move |secret| match secret {
                Some(secret) => fleet.queue.add(Job::Token(secret.clone())),
                None => fleet.refresh_tokens(),
            });
        }
        let fleet = self.clone();
        self.context.policies.on_change(move || fleet.judge_again());
    }

    fn registration_changed(&self, change: &Change<Registration>) {
        let going = change.new.filter(|new| new.metadata.is_deleting());
        for deleted in [change.gone(), going].into_iter().flatten() {
            if self.manages(deleted)
                && let Some(footprint) = Footprint::of(deleted)
            {
                self.queue.add(Job::Revoke(footprint.into()));
            }
        }
        if let Some(new) = change.new
            && !new.status.granted
            && self.manages(new)
        {
            self.queue.add_awaited(Job::of(new));
        }
        match change.new {
            // Going through a shard costs less than looking each of its accounts up in turn.
            Some(new) if change.listed => self.queue.add_background(Job::Share(Shard::of(&new.key()))),
            Some(new) => self.check_share(new),
            None => {}
        }
        if let Some(stamp) = change.new.and_then(|new| Stamp::of(&new.metadata)) {
            self.context.invitations.notice(&stamp.requester);
        }
        // Webhooks write nothing, so the Event about a Hold has waited for the request to be stored.
        if let Some(created) = change.created()
            && is_pending(created)
            && let Some(stamp) = Stamp::of(&created.metadata)
            && stamp.verdict == Verdict::Hold
        {
            self.context.announce(created, &stamp);
        }
    }

    fn invitation_ended(&self, invitation: &Invitation) {
        if let Some(client_id) = &invitation.status.client_id {
            self.queue.add(Job::identity(&invitation.metadata.namespace, client_id));
        }
    }

    pub(super) fn cluster_changed(&self, change: &Change<Cluster>) {
        if let Some(new) = change.new
            && let Some(holder) = Holder::of(&new.metadata)
        {
            self.context.invitations.notice(&holder.requester);
            if decision::has_arrived(new, &holder) && change.old.is_some_and(|old| !decision::has_arrived(old, &holder))
            {
                self.queue.add_after(Job::ExpireCredentials, FETCHED_TOGETHER);
            }
            // A restore may bring a Cluster after its registration.
            let request = Key::new(&new.metadata.namespace, &holder.request);
            if let Some(restored) = self.registrations.get(&request).filter(|request| is_restored(request)) {
                self.check_share(&restored);
            }
        }
        for cluster in change.both() {
            if !self.is_settled(cluster) {
                self.queue.add(Job::identity(&cluster.metadata.namespace, &cluster.spec.client_id));
            }
            if self.settings.standalone
                && change.alters(|cluster| (cluster.metadata.is_deleting(), cluster.status.namespace.clone()))
                && change.new.is_none_or(|new| !self.has_its_namespace(new))
            {
                self.queue.add(Job::Cluster(cluster.key()));
            }
        }
    }

    /// Most Clusters are, and so neither a start nor a check-in fills the queue with them.
    fn is_settled(&self, cluster: &Cluster) -> bool {
        let identity = within(&cluster.metadata.namespace, &cluster.spec.client_id);
        let registrations = self.registrations.find(&BY_CLIENT_ID, &identity);
        records::revoked_at(&cluster.metadata).is_none()
            && registrations.iter().all(|stored| stored.status.granted && !is_restored(stored))
    }

    /// A subject that was only added waits for the sweep, or each join would cost a pass over its whole shard.
    fn shared_binding_changed(&self, change: &Change<SharedBinding>) {
        let has_grown = change.old.zip(change.new).is_some_and(|(old, new)| new.extends(old));
        let has_its_first = change.created().is_some_and(|new| new.subjects.len() == 1);
        if has_grown || has_its_first {
            return;
        }
        for shard in change.both().filter_map(|binding| Shard::of_binding(binding.name())) {
            self.queue.add(Job::Share(shard));
        }
    }

    /// A name that was only added waits for the sweep, as in a shard. A removal is checked even if it was our own, as a
    /// change does not say who made it.
    fn reader_role_changed(&self, change: &Change<Role>) {
        let Some(role) = change.both().find_map(|stored| ReaderRole::of_stored(&stored.metadata)) else { return };
        if change.new.is_some_and(|new| role.has_only_grown(change.old, new)) {
            return;
        }
        let doubtful = &role.credentials_in(change.old) ^ &role.credentials_in(change.new);
        self.queue.add(Job::Reader(role.into(), doubtful));
    }

    fn reader_binding_changed(&self, change: &Change<RoleBinding>) {
        let Some(role) = change.both().find_map(|stored| ReaderRole::of_stored(&stored.metadata)) else { return };
        if !change.new.is_some_and(|new| role.is_bound_by(new)) {
            self.queue.add(Job::Reader(role.into(), Credentials::new()));
        }
    }

    pub(super) fn check_all_shards(&self) {
        for shard in Shard::all() {
            self.queue.add_background(Job::Share(shard));
        }
    }

    fn token_changed(&self, change: &Change<Token>) {
        let is_cleared = change.old.is_some_and(|old| tokens::exposed_by(old).is_some());
        if change.gone().is_some() || is_cleared {
            self.judge_again();
        }
        if self.settings.standalone
            && let Some(token) = change.new
        {
            self.queue.add(Job::Token(token.key()));
        }
    }

    fn config_changed(&self) {
        self.refresh_tokens();
        self.judge_again();
    }

    fn namespace_changed(&self, change: &Change<Namespace>) {
        if let Some(gone) = change.gone()
            && let Some(cluster) = namespaces::cluster_of(&gone.metadata)
        {
            self.judge_again();
            self.queue.add(Job::CheckAccount(cluster));
        }
        if change.both().any(|namespace| namespace.name() == self.credential_namespace) {
            self.queue.add(Job::Prepare);
        }
    }

    pub(super) fn judge_again(&self) {
        for registration in self.ungranted() {
            self.queue.add_background(Job::of(&registration));
        }
    }

    pub(super) fn refresh_tokens(&self) {
        if !self.settings.standalone {
            return;
        }
        for token in self.tokens.all() {
            self.queue.add_background(Job::Token(token.key()));
        }
    }
}
