//! Which changes in the caches queue which jobs.

use std::sync::Arc;
use std::time::Duration;

use crate::integrations::fleet::caches::config::FleetConfig;
use crate::integrations::fleet::caches::indexes::{BY_CLIENT_ID, IN_USE_BY_CLUSTER, UNGRANTED, within};
use crate::integrations::fleet::grant::namespaces::ClusterNamespaces;
use crate::integrations::fleet::grant::shared_bindings::SharedBindings;
use crate::integrations::fleet::grant_keys::GrantKeys;
use crate::integrations::fleet::job::Job;
use crate::integrations::fleet::objects::namespace;
use crate::integrations::fleet::objects::shard::{Shard, SharedBinding};
use crate::integrations::fleet::registration::{self, is_pending, is_restored};
use crate::integrations::fleet::settings::Settings;
use crate::integrations::fleet::shared_readers::SharedReaders;
use crate::integrations::fleet::{decision, renewal, tokens};
use crate::join::Context;
use crate::join::decision::verdict::Verdict;
use crate::join::invitation::Invitation;
use crate::join::record::annotations::{self, Holder, Stamp};
use crate::kinds::core::{Namespace, Secret};
use crate::kinds::fleet::{Cluster, Registration, Token};
use crate::kinds::{Head, Key, Kind};
use crate::runtime::cache::{Cache, Change};
use crate::runtime::queue::Queue;

/// The credentials of agents that check in within this time of each other are deleted in one pass.
const FETCHED_TOGETHER: Duration = Duration::from_secs(2);

/// Turns changes into jobs, on every replica.
pub struct Listeners {
    pub context: Context,
    pub settings: Arc<Settings>,
    pub registrations: Arc<Cache<Registration>>,
    pub clusters: Arc<Cache<Cluster>>,
    pub tokens: Arc<Cache<Token>>,
    pub config: Arc<FleetConfig>,
    pub cluster_namespaces: Arc<ClusterNamespaces>,
    pub shared_bindings: Arc<SharedBindings>,
    pub shared_readers: Arc<SharedReaders>,
    pub queue: Arc<Queue<Job>>,
    /// Stand-alone: the tokens' values Secrets, of which only a change matters.
    pub values: Option<Arc<Cache<Head<Secret>>>>,
}

impl Listeners {
    pub fn listen(self: &Arc<Self>) {
        let this = self.clone();
        self.registrations.on_change(move |change| this.registration_changed(change));
        let this = self.clone();
        self.clusters.on_change(move |change| this.cluster_changed(change));
        let this = self.clone();
        self.tokens.on_change(move |change| this.token_changed(change));
        let this = self.clone();
        self.shared_bindings.cache.on_change(move |change| this.shared_binding_changed(change));
        let queue = self.queue.clone();
        self.shared_readers.on_drift(move |role, credentials| queue.add(Job::Reader(role.into(), credentials)));
        let this = self.clone();
        self.config.cache.on_change(move |_| this.config_changed());
        let this = self.clone();
        self.context.namespaces.on_change(move |change| this.namespace_changed(change));
        let this = self.clone();
        self.context.enforcement.on_change(move || this.judge_again());
        let this = self.clone();
        self.context.invitations.on_end(move |invitation| this.invitation_ended(invitation));
        if let Some(values) = &self.values {
            let this = self.clone();
            // A restore can put an older token's values there.
            values.on_touch(move |secret| match secret {
                Some(secret) => this.queue.add(Job::Token(secret.clone())),
                None => this.refresh_tokens(),
            });
        }
        let this = self.clone();
        self.context.policies.on_change(move || this.judge_again());
    }

    /// Queues whatever the caches show may be outstanding, as a new leader must.
    pub(super) async fn queue_all(&self) {
        self.shared_bindings.check_all_shards();
        self.judge_again();
        self.refresh_tokens();
        for cluster in self.clusters.all() {
            self.cluster_changed(&Change { old: None, new: Some(&cluster), listed: true });
            // On a large hub this loop would keep the Lease waiting.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn registration_changed(&self, change: &Change<Registration>) {
        let going = change.new.filter(|new| new.metadata.is_deleting());
        for deleted in [change.gone(), going].into_iter().flatten() {
            if self.settings.manages(deleted)
                && let Some(keys) = GrantKeys::of(deleted)
            {
                self.queue.add(Job::Revoke(keys.into()));
            }
        }
        if let Some(new) = change.new
            && (!new.status.granted || change.alters(renewal::is_undelivered) && change.old.is_some())
            && self.settings.manages(new)
        {
            self.queue.add_awaited(Job::of(new));
        }
        // The two watches keep no common order, and a revoked Cluster's own job misses a grant that arrives after it.
        if let Some(grant) = change.new.filter(|new| registration::is_in_use(new))
            && let Some(cluster) =
                self.clusters.get(&Key::new(&grant.metadata.namespace, &registration::cluster_of(grant)))
            && annotations::revoked_at(&cluster.metadata).is_some()
        {
            self.queue.add(Job::identity(&cluster.metadata.namespace, &cluster.spec.client_id));
        }
        match change.new {
            // Going through a shard costs less than looking each of its accounts up in turn.
            Some(new) if change.listed => self.queue.add_background(Job::Share(Shard::of(&new.key()))),
            Some(new) => self.shared_bindings.check_share(new),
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

    fn cluster_changed(&self, change: &Change<Cluster>) {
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
                self.shared_bindings.check_share(&restored);
            }
        }
        for cluster in change.both() {
            if !self.is_settled(cluster) {
                self.queue.add(Job::identity(&cluster.metadata.namespace, &cluster.spec.client_id));
            }
            if self.settings.standalone
                && change.alters(|cluster| (cluster.metadata.is_deleting(), cluster.status.namespace.clone()))
                && change.new.is_none_or(|new| !self.cluster_namespaces.has_its_namespace(new))
            {
                self.queue.add(Job::Cluster(cluster.key()));
            }
        }
    }

    /// Whether a Cluster needs no reconcile: it is neither revoked nor being renewed, and all its
    /// registrations are granted and not restored.
    /// Most Clusters are settled, so neither a start nor a check-in fills the queue.
    fn is_settled(&self, cluster: &Cluster) -> bool {
        let identity = within(&cluster.metadata.namespace, &cluster.spec.client_id);
        let registrations = self.registrations.find(&BY_CLIENT_ID, &identity);
        let grants = self.registrations.find(&IN_USE_BY_CLUSTER, &cluster.key().to_string());
        let is_being_renewed = grants.len() > 1 && grants.iter().any(|grant| renewal::is_renewal(grant));
        annotations::revoked_at(&cluster.metadata).is_none()
            && !is_being_renewed
            && registrations.iter().all(|stored| stored.status.granted && !is_restored(stored))
    }

    /// Queues the shard of a changed binding, unless a subject was only added. That waits for the sweep, or each join
    /// would cost a reconcile of its whole shard.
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
            && let Some(cluster) = namespace::cluster_of(&gone.metadata)
        {
            self.judge_again();
            self.queue.add(Job::CheckAccount(cluster));
        }
        if change.both().any(|namespace| namespace.name() == self.settings.credential_namespace) {
            self.queue.add(Job::Prepare);
        }
    }

    fn judge_again(&self) {
        for registration in self.registrations.find(&UNGRANTED, "") {
            self.queue.add_background(Job::of(&registration));
        }
    }

    fn refresh_tokens(&self) {
        if !self.settings.standalone {
            return;
        }
        for token in self.tokens.all() {
            self.queue.add_background(Job::Token(token.key()));
        }
    }
}
