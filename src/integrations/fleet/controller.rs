//! The leader's loop: which changes wake it, and one pass over the registrations of one cluster identity.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::decision::{self, Plan};
use super::facts::{Judgement, Sender};
use super::footprint::Footprint;
use super::indexes::{BY_CLIENT_ID, CLUSTER_BY_CLIENT_ID, IN_USE_BY_CLUSTER, within};
use super::job::Job;
use super::namespaces;
use super::registration::{self, Manager, age_order, is_pending};
use super::revoke::carries_a_grant;
use super::state::Fleet;
use crate::client::{Edit, Error};
use crate::join::audit::Entry;
use crate::join::records::{self, Holder, Record, Stamp};
use crate::join::verdict::{Decision, Reason, Verdict};
use crate::kinds::fleet::{Cluster, Registration};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind};
use crate::runtime::cache::{Change, Read};
use crate::runtime::clock;
use crate::runtime::queue::{Concurrency, Pass};

/// A grant has up to five calls in flight. This many keep the throttle full.
const CONCURRENCY: Concurrency = Concurrency { total: 16, per_lane: 4, stretch: 44 };

impl Fleet {
    /// Stand-alone, what Fleet's controller left behind is ours too.
    pub(super) fn manages(&self, registration: &Registration) -> bool {
        match registration::manager(registration) {
            Manager::Hubgate => true,
            Manager::Fleet => self.settings.standalone,
            Manager::Other => false,
        }
    }

    pub(super) fn listen(self: &Arc<Self>) {
        let fleet = self.clone();
        self.registrations.on_change(move |change| fleet.registration_changed(change));
        let fleet = self.clone();
        self.clusters.on_change(move |change| fleet.cluster_changed(change));
        let fleet = self.clone();
        self.tokens.on_change(move |change| {
            if change.gone().is_some() {
                fleet.judge_again();
            }
            if let Some(token) = change.new.filter(|_| fleet.settings.standalone) {
                fleet.queue.add(Job::Token(token.key()));
            }
        });
        let fleet = self.clone();
        self.config.on_change(move |_| {
            fleet.refresh_tokens();
            fleet.judge_again();
        });
        let fleet = self.clone();
        self.context.namespaces.on_change(move |change| {
            if let Some(cluster) = change.gone().and_then(|namespace| namespaces::cluster_of(&namespace.metadata)) {
                fleet.judge_again();
                fleet.queue.add(Job::CheckAccount(cluster));
            }
            if change.both().any(|namespace| namespace.name() == fleet.credential_namespace) {
                fleet.queue.add(Job::Prepare);
            }
        });
        let fleet = self.clone();
        self.webhooks.mutating.cache.on_change(move |_| fleet.webhooks_changed());
        let fleet = self.clone();
        self.webhooks.validating.cache.on_change(move |_| fleet.webhooks_changed());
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

    fn webhooks_changed(&self) {
        self.queue.add(Job::Webhooks);
        self.judge_again();
    }

    fn registration_changed(&self, change: &Change<Registration>) {
        let going = change.new.filter(|new| new.metadata.is_deleting());
        for granted in
            change.gone().into_iter().chain(going).filter(|gone| self.manages(gone)).filter_map(Footprint::of)
        {
            self.queue.add(Job::Revoke(granted.into()));
        }
        if let Some(new) = change.new.filter(|new| !new.status.granted && self.manages(new)) {
            self.queue.add(Job::of(new));
        }
        if let Some(created) = change.created().filter(|created| is_pending(created))
            && let Some(stamp) = Stamp::of(&created.metadata).filter(|stamp| stamp.verdict == Verdict::Hold)
        {
            self.context.announce(created, &stamp);
        }
    }

    fn cluster_changed(&self, change: &Change<Cluster>) {
        for cluster in change.both() {
            self.queue.add(Job::identity(&cluster.metadata.namespace, &cluster.spec.client_id));
            if self.settings.standalone
                && change.alters(|cluster| (cluster.metadata.is_deleting(), cluster.status.namespace.clone()))
            {
                self.queue.add(Job::Cluster(cluster.key()));
            }
        }
    }

    fn judge_again(&self) {
        self.ungranted().iter().for_each(|registration| self.queue.add_rework(Job::of(registration)));
    }

    fn refresh_tokens(&self) {
        if self.settings.standalone {
            self.tokens.all().iter().for_each(|token| self.queue.add_rework(Job::Token(token.key())));
        }
    }

    /// Runs until leadership ends and the future is dropped.
    pub async fn run(&self) {
        [Job::Webhooks, Job::Prepare, Job::ExpireCredentials, Job::Sweep]
            .into_iter()
            .for_each(|job| self.queue.add(job));
        self.judge_again();
        self.refresh_tokens();
        for cluster in self.clusters.all() {
            self.cluster_changed(&Change { old: None, new: Some(&cluster), listed: true });
        }
        self.queue.run(CONCURRENCY, |job| self.reconcile(job)).await;
    }

    async fn reconcile(&self, job: Job) -> Pass {
        match job {
            Job::Identity { workspace, client_id } => self.reconcile_requests(&within(&workspace, &client_id)).await,
            Job::Revoke(granted) => self.revoke_deleted(&granted).await.map(|()| None),
            Job::CheckAccount(cluster) => self.check_account(&cluster).await,
            Job::Cluster(key) => self.keep_cluster_namespace(&key).await,
            Job::Token(key) => self.keep_token(&key).await,
            Job::Webhooks => self.webhooks.record(&self.context.writer).await,
            Job::Prepare => self.prepare().await,
            Job::ExpireCredentials => self.expire_credentials().await,
            Job::Sweep => self.sweep().await,
        }
    }

    async fn reconcile_requests(&self, identity: &str) -> Pass {
        let clusters = self.clusters.find(&CLUSTER_BY_CLIENT_ID, identity);
        for cluster in &clusters {
            self.enforce_revocation(cluster).await?;
        }
        let mut all = self.registrations.find(&BY_CLIENT_ID, identity);
        all.retain(|registration| registration::manager(registration) != Manager::Other);
        if all.is_empty() {
            return Ok(None);
        }
        self.wait_for_caches().await;
        all.sort_by_cached_key(|registration| age_order(registration));
        if let [cluster] = &clusters[..] {
            self.adopt_restored(cluster, &all).await?;
        }
        all.retain(|registration| is_pending(registration) && self.manages(registration));
        let mut waits = Vec::new();
        for request in self.fold_held(all).await? {
            // A grant earlier in this pass may have superseded it, or this one may be newer by now.
            let current = self.registrations.read(&request.key(), Read::Cached).await?;
            if let Some(current) =
                current.filter(|current| current.metadata.uid == request.metadata.uid && is_pending(current))
            {
                waits.extend(self.reconcile_request(&current).await?);
            }
        }
        Ok(waits.into_iter().min())
    }

    async fn enforce_revocation(&self, cluster: &Cluster) -> anyhow::Result<()> {
        let is_revoked = |cluster: &Cluster| records::revoked_at(&cluster.metadata).is_some();
        let mut in_use = self.registrations.find(&IN_USE_BY_CLUSTER, &cluster.key().to_string());
        in_use.retain(|registration| is_revoked(cluster) && registration::manager(registration) != Manager::Other);
        if !in_use.is_empty()
            && self.clusters.read(&cluster.key(), Read::Live).await?.is_some_and(|live| is_revoked(&live))
        {
            for registration in in_use {
                self.context.writer.delete(&*registration).await?;
            }
            self.context.events.publish(
                cluster.reference(),
                crate::runtime::events::Severity::Warning,
                "Revoked",
                "its registrations were deleted",
            );
        }
        Ok(())
    }

    /// A restore may bring a registration before its Cluster.
    async fn adopt_restored(&self, cluster: &Cluster, all: &[Arc<Registration>]) -> anyhow::Result<()> {
        let is_orphan = |registration: &Registration| {
            registration::is_restored(registration) && registration.metadata.owner_references.is_empty()
        };
        for orphan in all.iter().filter(|registration| is_orphan(registration) && self.manages(registration)) {
            if let Some(owner) = self.clusters.read(&cluster.key(), Read::Live).await? {
                self.context
                    .writer
                    .edit(&**orphan, &Edit::if_unchanged(&orphan.metadata).owners(vec![owner.as_owner()]))
                    .await?;
            }
        }
        Ok(())
    }

    /// A caller's newest request replaces its held ones and inherits the decision on them: asking again escapes no denial.
    async fn fold_held(&self, pending: Vec<Arc<Registration>>) -> anyhow::Result<Vec<Arc<Registration>>> {
        let (seal, writer) = (&self.context.seal, &self.context.writer);
        let (mut kept, mut by_caller) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        if pending.len() < 2 {
            return Ok(pending);
        }
        for request in pending {
            let Some(request) = self.registrations.read(&request.key(), Read::Cached).await? else { continue };
            match registration::proven_stamp(seal, &request) {
                Some(stamp) => by_caller.entry(stamp.requester).or_default().push(request),
                None => kept.push(request),
            }
        }
        for mut requests in by_caller.into_values() {
            let Some(mut newest) = requests.pop() else { continue };
            // A seal from before a break in enforcement still passes a denial on, but it inherits nothing.
            if self.trusted_stamp(&newest).is_none() {
                kept.extend(requests.into_iter().chain([newest]));
                continue;
            }
            let (older, being_granted): (Vec<_>, Vec<_>) =
                requests.into_iter().partition(|request| registration::held_caller(request).is_some());
            kept.extend(being_granted);
            let inherited =
                older.iter().filter_map(|request| self.trusted_decision(request)).max_by_key(|word| word.signature.at);
            if let Some(word) = inherited.filter(|_| self.trusted_decision(&newest).is_none()) {
                let edit = (Edit::if_unchanged(&newest.metadata)
                    .annotation(records::DECISION, Some(word.answer.text())))
                .annotation(records::REASON, word.signature.note.as_deref())
                .annotation(records::DECIDED, Some(&word.sealed_for(seal, &newest).text()));
                newest = self.registrations.wrote(writer.edit(&*newest, &edit).await?);
            }
            for request in older {
                writer.delete_unchanged(&*request).await?;
            }
            kept.push(newest);
        }
        kept.sort_by_cached_key(|request| age_order(request));
        Ok(kept)
    }

    async fn reconcile_request(&self, request: &Registration) -> Pass {
        let stamp = Stamp::of(&request.metadata).unwrap_or_default();
        let is_news =
            |cached: &Judgement| cached.decision.verdict() != Verdict::Grant && !stamp.shows(&cached.decision);
        let mut judgement = self.judge_and_confirm(request, Sender::Stored, is_news).await?;
        if judgement.decision.verdict() == Verdict::Grant {
            self.confirm_facts(request, &judgement).await?;
            let revision = self.registrations.get(&request.key()).map(|current| current.metadata.revision());
            // Its change has queued another pass.
            if revision.is_none_or(|revision| revision > request.metadata.revision()) {
                return Ok(None);
            }
            judgement = self.judge_and_confirm(request, Sender::Stored, is_news).await?;
        }
        if judgement.decision.verdict() == Verdict::Grant && self.has_outlived_its_cluster(request) {
            return self.expire_held(request).await;
        }
        let mut turn = None;
        if judgement.decision.verdict() == Verdict::Grant {
            turn = self.context.policies.take_turn(judgement.decision.policy.as_deref()).await?;
            if turn.is_some() {
                judgement = self.judge_and_confirm(request, Sender::Stored, is_news).await?;
            }
        }
        let Judgement { facts, decision } = judgement;
        // Only the writer's own calls can find some collisions, so granting again would go on for ever.
        let has_collided =
            stamp.reason == Reason::NameCollision && has_claimed(request, facts.clusters.first().map(AsRef::as_ref));
        if has_collided {
            return self.expire_held(request).await;
        }
        let Some(plan) = decision.plan() else {
            drop(turn);
            self.record(request, &decision, facts.clusters.first().map(AsRef::as_ref)).await?;
            let expiry = self.expire_held(request).await?;
            let quiet =
                facts.clusters.iter().flat_map(|cluster| [cluster.last_seen(), Some(decision::quiet_since(cluster))]);
            let silent_from = quiet.flatten().map(|since| clock::after(since, facts.silent_after));
            return Ok(self.context.next_change(silent_from).into_iter().chain(expiry).min());
        };
        let stamp = stamp.showing(&decision);
        let cluster = self.claim(request, &facts, plan, &stamp).await?;
        drop(turn);
        match self.grant(request, &cluster, plan, &stamp).await {
            Ok(()) => self.context.report(
                request,
                &Entry::of_controller(
                    Protocol::Fleet,
                    request,
                    &stamp,
                    facts.operator_decision.as_ref().map(|word| &word.signature),
                ),
            ),
            Err(error) => {
                let current = self.registrations.read(&request.key(), Read::Live).await;
                let is_alive = |current: &Arc<Registration>| {
                    current.metadata.uid == request.metadata.uid && !current.metadata.is_deleting()
                };
                let Some(current) = current?.filter(is_alive) else {
                    // Its deletion was acted on while we were still writing.
                    self.queue.add(Job::Revoke(Footprint::new(request, &decision.cluster).into()));
                    return Ok(None);
                };
                let Some(Error::Foreign { kind, key }) = Error::find_in(&error) else { return Err(error) };
                let refusal = Reason::NameCollision.because(decision::clash_message(&format!("{kind} {key}")));
                self.record(&current, &Decision::refused(refusal, &decision.cluster), Some(&cluster)).await?;
            }
        }
        Ok(None)
    }

    /// The garbage collector is about to delete such a request. Granting it would only bring the Cluster back.
    fn has_outlived_its_cluster(&self, request: &Registration) -> bool {
        let mut owners = request.metadata.owner_references.iter().filter(|owner| Cluster::RESOURCE.is_kind_of(owner));
        owners.any(|owner| {
            let cluster = self.clusters.get(&Key::new(&request.metadata.namespace, &owner.name));
            cluster.is_none_or(|cluster| cluster.metadata.uid != owner.uid)
        })
    }

    /// Stamps a Hold or a refusal that is news, and takes back whatever a grant had begun to write.
    async fn record(
        &self,
        request: &Registration,
        decision: &Decision<Plan>,
        cluster: Option<&Cluster>,
    ) -> anyhow::Result<()> {
        let stamp = Stamp::of(&request.metadata).unwrap_or_default();
        if stamp.shows(decision) {
            return Ok(());
        }
        if has_claimed(request, cluster) {
            self.revoke(&Footprint::new(request, &decision.cluster)).await?;
        }
        let stamp = stamp.showing(decision);
        let edit = Edit::if_unchanged(&request.metadata).annotation(records::GRANT, Some(&stamp.text()));
        self.registrations.wrote(self.context.writer.edit(request, &edit).await?);
        let signature = self.trusted_decision(request).map(|word| word.signature);
        self.context.report(request, &Entry::of_controller(Protocol::Fleet, request, &stamp, signature.as_ref()));
        Ok(())
    }

    /// Deletes a request that has waited too long, or says how long it has left.
    async fn expire_held(&self, request: &Registration) -> anyhow::Result<Option<Duration>> {
        let left = clock::between(clock::now(), clock::after(request.metadata.created(), self.settings.held_ttl));
        if !left.is_zero() {
            return Ok(Some(left));
        }
        if !carries_a_grant(&self.context.hub, request).await? {
            self.context.writer.delete_unchanged(request).await?;
        }
        Ok(None)
    }
}

fn has_claimed(request: &Registration, cluster: Option<&Cluster>) -> bool {
    cluster
        .and_then(|cluster| Holder::of(&cluster.metadata))
        .is_some_and(|holder| holder.is_from(&request.metadata.uid))
}
