//! Reconciles the registrations of one cluster identity: judge each that waits, then grant it or record why not.

mod held;
mod revocation;

use std::sync::Arc;

use crate::client::{Edit, Error};
use crate::integrations::fleet::caches::indexes::{BY_CLIENT_ID, CLUSTER_BY_CLIENT_ID, IN_USE_BY_CLUSTER};
use crate::integrations::fleet::decision::{self, Facts, Plan};
use crate::integrations::fleet::facts::{Judge, Judgement, Sender};
use crate::integrations::fleet::grant::Granter;
use crate::integrations::fleet::grant::error::WriteError;
use crate::integrations::fleet::grant_keys::GrantKeys;
use crate::integrations::fleet::job::Job;
use crate::integrations::fleet::objects::shard::Shard;
use crate::integrations::fleet::registration::{self, Manager, age_order, has_claimed, is_pending};
use crate::integrations::fleet::settings::Settings;
use crate::integrations::fleet::shared_readers::role::ReaderRole;
use crate::integrations::fleet::{names, renewal};
use crate::join::decision::verdict::{Decision, Reason};
use crate::join::record::annotations::{self, Record, Signature, Stamp};
use crate::join::record::audit::Entry;
use crate::join::record::cluster_record::ClusterName;
use crate::join::record::delay;
use crate::join::{Context, judgement};
use crate::kinds::fleet::{Cluster, Registration, Token};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind};
use crate::runtime::cache::{Cache, Read};
use crate::runtime::clock;
use crate::runtime::queue::{Pass, Queue};

/// Decides on stored registrations, and carries out revocations.
pub struct Reconciler {
    pub context: Context,
    pub settings: Arc<Settings>,
    pub registrations: Arc<Cache<Registration>>,
    pub clusters: Arc<Cache<Cluster>>,
    pub tokens: Arc<Cache<Token>>,
    pub judge: Arc<Judge>,
    pub granter: Arc<Granter>,
    pub queue: Arc<Queue<Job>>,
}

impl Reconciler {
    pub async fn reconcile_identity(&self, identity: &str) -> Pass {
        let clusters = self.clusters.find(&CLUSTER_BY_CLIENT_ID, identity);
        let mut enforced = Ok(());
        for cluster in &clusters {
            enforced = enforced.and(self.enforce_revocation(cluster).await);
        }
        // What is left of a former agent must not keep its replacement waiting.
        let wait = self.reconcile_requests(identity, &clusters).await?;
        enforced.map(|()| wait)
    }

    async fn reconcile_requests(&self, identity: &str, clusters: &[Arc<Cluster>]) -> Pass {
        let mut registrations = self.registrations.find(&BY_CLIENT_ID, identity);
        registrations.retain(|registration| registration::manager(registration) != Manager::Other);
        if registrations.is_empty() {
            return Ok(None);
        }
        self.judge.wait_for_caches().await;
        registrations.sort_by_cached_key(|registration| age_order(registration));
        let upkeep = match clusters {
            [cluster] => {
                let ended = self.end_renewed_grants(cluster).await;
                ended.and(self.adopt_restored(cluster, &registrations).await)
            }
            _ => Ok(()),
        };
        registrations.retain(|registration| is_pending(registration) && self.settings.manages(registration));
        let mut waits = Vec::new();
        for request in self.replace_held(registrations).await? {
            // A grant earlier in this pass may have superseded it, or this one may be newer by now.
            let Some(current) = self.registrations.read(&request.key(), Read::Cached).await? else { continue };
            if current.metadata.uid == request.metadata.uid && is_pending(&current) {
                let result = self.reconcile_request(&current).await;
                if let Err(error) = &result {
                    delay::note(
                        &self.context.writer,
                        &*current,
                        error,
                        &names::hide_credentials(&format!("{error:#}")),
                    )
                    .await;
                }
                waits.extend(result?);
            }
        }
        upkeep.map(|()| waits.into_iter().min())
    }

    /// Deletes the grants from before a renewal whose token is seen in use, which ends their tokens.
    async fn end_renewed_grants(&self, cluster: &Cluster) -> anyhow::Result<()> {
        let granted_at = |grant: &Registration| registration::granted_at(grant, Some(cluster));
        // Not by clientID, which may have been edited since the former grant.
        let grants = self.registrations.find(&IN_USE_BY_CLUSTER, &cluster.key().to_string());
        let grants = grants.iter().filter(|grant| registration::manager(grant) != Manager::Other);
        let in_use = grants.clone().filter(|grant| renewal::is_seen_in_use(grant, cluster));
        let Some(newest) = in_use.map(|grant| granted_at(grant)).max() else { return Ok(()) };
        for former in grants.filter(|grant| granted_at(grant) < newest) {
            self.context.writer.delete(&**former).await?;
        }
        Ok(())
    }

    /// Makes the Cluster the owner of its restored registrations, as a restore may bring a registration before its
    /// Cluster.
    async fn adopt_restored(&self, cluster: &Cluster, registrations: &[Arc<Registration>]) -> anyhow::Result<()> {
        for restored in registrations {
            let is_orphan = registration::is_restored(restored) && restored.metadata.owner_references.is_empty();
            if is_orphan
                && self.settings.manages(restored)
                && let Some(owner) = self.clusters.read(&cluster.key(), Read::Live).await?
            {
                let edit = Edit::if_unchanged(&restored.metadata).owners(vec![owner.as_owner()]);
                self.context.writer.edit(&**restored, &edit).await?;
            }
        }
        Ok(())
    }

    async fn reconcile_request(&self, request: &Registration) -> Pass {
        let stamp = Stamp::of(&request.metadata).unwrap_or_default();
        let (judgement, quota_lock) = judgement::before_writing(
            &self.context.policies,
            || self.judge_stored(request, &stamp),
            Judgement::is_grant,
            |facts| async move { self.judge.confirm_facts(request, &facts).await },
        )
        .await?;
        if self.has_changed(request) {
            // The judgement was of an old version. If the new one still waits, its change has queued another pass.
            return Ok(None);
        }
        if judgement.is_grant() && self.has_outlived_its_cluster(request) {
            drop(quota_lock);
            return self.expire_held(request).await;
        }

        let Judgement { facts, decision } = judgement;
        // Only a grant's own calls can find some collisions, so granting again would go on for ever.
        if stamp.reason == Reason::NameCollision
            && (has_claimed(request, facts.cluster()) || renewal::is_renewal(request))
        {
            return self.expire_held(request).await;
        }
        let Some(plan) = decision.plan() else {
            drop(quota_lock);
            return self.withhold(request, &facts, &decision).await;
        };
        let stamp = stamp.showing(&decision);
        let name = ClusterName { protocol: Protocol::Fleet, key: plan.cluster.clone() };
        self.context.history.record_former_holder(&self.context.writer, &name).await;
        let cluster = self.granter.claim(request, &facts, plan, &stamp).await?;
        // The claim is what a quota counts, so the rest of the grant need not hold others up.
        drop(quota_lock);
        self.lift_revocations(request, &facts, &name).await?;
        match self.granter.grant(request, &cluster, plan, &stamp).await {
            Ok(()) => self.report(request, &stamp, facts.signature()),
            Err(error) => self.handle_failed_grant(request, &cluster, error).await?,
        }
        Ok(None)
    }

    /// Judges a stored request. A Hold or a refusal that `stamp` does not show yet is confirmed by live reads, as it is
    /// about to be written.
    async fn judge_stored(&self, request: &Registration, stamp: &Stamp) -> anyhow::Result<Judgement> {
        let is_unrecorded = |cached: &Judgement| !cached.is_grant() && !stamp.shows(&cached.decision);
        self.judge.judge_and_confirm(request, Sender::Stored, is_unrecorded).await
    }

    /// Whether the cache has a newer version of `request`, or none.
    fn has_changed(&self, request: &Registration) -> bool {
        let cached = self.registrations.get(&request.key());
        cached.is_none_or(|cached| cached.metadata.revision() > request.metadata.revision())
    }

    /// Whether the Cluster that owns the request is gone. The garbage collector is about to delete such a request, and
    /// granting it would only bring the Cluster back.
    fn has_outlived_its_cluster(&self, request: &Registration) -> bool {
        let mut owners = request.metadata.owner_references.iter().filter(|owner| Cluster::RESOURCE.is_kind_of(owner));
        owners.any(|owner| {
            let cluster = self.clusters.get(&Key::new(&request.metadata.namespace, &owner.name));
            cluster.is_none_or(|cluster| cluster.metadata.uid != owner.uid)
        })
    }

    /// Records a Hold or a refusal, and says when time alone could change it.
    async fn withhold(&self, request: &Registration, facts: &Facts, decision: &Decision<Plan>) -> Pass {
        self.record(request, decision, facts.cluster()).await?;
        let expires_in = self.expire_held(request).await?;
        let mut silent_from = Vec::new();
        for cluster in &facts.clusters {
            silent_from.extend(cluster.last_seen().map(|seen| clock::after(seen, facts.silent_after)));
            silent_from.push(clock::after(decision::quiet_since(cluster), facts.silent_after));
        }
        let changes_in = self.context.next_change(silent_from);
        Ok([changes_in, expires_in].into_iter().flatten().min())
    }

    /// Takes the grant back if its request is gone or one of its names is someone else's. Any other failure is retried.
    async fn handle_failed_grant(
        &self,
        request: &Registration,
        cluster: &Cluster,
        error: WriteError,
    ) -> anyhow::Result<()> {
        let is_alive = |current: &Arc<Registration>| {
            current.metadata.uid == request.metadata.uid && !current.metadata.is_deleting()
        };
        let Some(current) = self.registrations.read(&request.key(), Read::Live).await?.filter(is_alive) else {
            // Its deletion was acted on while we were still writing.
            self.queue.add(Job::Revoke(GrantKeys::new(request, cluster.name()).into()));
            return Ok(());
        };
        let WriteError::Call(Error::Foreign { kind, key }) = error else { return Err(error.into()) };
        let reader_role =
            ReaderRole::of_registration(request).map(|role| role.key(&self.settings.credential_namespace));
        let is_shared = key == Shard::of(&request.key()).key() || reader_role.as_ref() == Some(&key);
        let refusal = Reason::NameCollision.because(if is_shared {
            format!("{kind} {key} is not hubgate's, and has a name that hubgate needs; delete it, and have the agent ask again")
        } else {
            decision::clash_message(&format!("{kind} {key}"))
        });
        self.record(&current, &Decision::refused(refusal, cluster.name()), Some(cluster)).await
    }

    /// Stamps a Hold or a refusal that the request does not show yet, and takes back whatever a grant had begun to
    /// write.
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
        if has_claimed(request, cluster) || renewal::is_renewal(request) {
            self.granter.revoke(&GrantKeys::new(request, &decision.cluster)).await?;
        } else {
            self.granter.revoke_displaced(request).await?;
        }
        let stamp = stamp.showing(decision);
        let edit = Edit::if_unchanged(&request.metadata).annotation(annotations::GRANT, Some(&stamp.text()));
        self.registrations.wrote(self.context.writer.edit(request, &edit).await?);
        let signature = self.judge.trusted_decision(request).map(|operator| operator.signature);
        self.report(request, &stamp, signature.as_ref());
        Ok(())
    }

    fn report(&self, request: &Registration, stamp: &Stamp, signature: Option<&Signature>) {
        self.context.report(request, &Entry::of_controller(request, stamp, signature));
    }
}
