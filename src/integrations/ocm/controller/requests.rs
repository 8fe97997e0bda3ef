//! Reconciles the CSRs and the ManagedCluster of one name: judges each pending CSR, and approves it or records why not.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;

use super::{Mode, OcmController, labels};
use crate::client::Edit;
use crate::integrations::ocm::caches::BY_CLUSTER;
use crate::integrations::ocm::decision::restarts::{self, REPLACED};
use crate::integrations::ocm::decision::{self, Plan, vetting};
use crate::integrations::ocm::facts::{Judgement, granted_cluster};
use crate::integrations::ocm::grant::claim::{claim, of_agent, stamp_of};
use crate::integrations::ocm::identity;
use crate::integrations::ocm::job::Job;
use crate::join::decision::verdict::{Decision, Verdict};
use crate::join::invitation::Invited;
use crate::join::judgement;
use crate::join::record::annotations::{self, Holder, Record, Signature, Stamp};
use crate::join::record::cluster_record::ClusterName;
use crate::join::record::delay;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::ManagedCluster;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind};
use crate::runtime::cache::Read;
use crate::runtime::clock;
use crate::runtime::queue::Pass;

const DELETE_AGAIN_AFTER: Duration = Duration::from_secs(30);

impl OcmController {
    pub(super) async fn reconcile_requests(&self, name: &str) -> Pass {
        let mut waits = Vec::new();
        let mut csrs = self.clear_restarts(name, &mut waits).await?;
        restarts::sort_by_turn(&mut csrs);
        let (first_time, renewals): (Vec<_>, Vec<_>) = csrs.into_iter().partition(|csr| identity::is_first_time(csr));
        if let Some(cluster) = self.caches.clusters.read(&Key::global(name), Read::Cached).await? {
            labels::note_asserted(&self.context.policies, &self.grants, &cluster).await?;
        }
        let known = self.recorder.update(name).await?;
        let cluster = self.caches.clusters.read(&Key::global(name), Read::Cached).await?;
        if let Some(cluster) = cluster.filter(|cluster| !cluster.metadata.is_deleting()) {
            self.follow_operators(&cluster, &known).await?;
            if let Mode::BesideOcm(head_start) = &self.mode {
                head_start.finish_if_cut_short(&cluster).await?;
            }
        }
        for csr in first_time.iter().filter(|csr| csr.is_pending()) {
            let result = self.reconcile_request(csr).await;
            if let Err(error) = &result {
                delay::note(&self.context.writer, &**csr, error, &format!("{error:#}")).await;
            }
            waits.extend(result?);
        }
        if let Mode::Standalone(standalone) = &self.mode {
            for csr in renewals.iter().filter(|csr| csr.is_pending()) {
                standalone.renew(csr).await?;
            }
        }
        self.set_missing_owners(name).await?;
        Ok(waits.into_iter().min())
    }

    /// Deletes the CSRs that an agent left behind when it restarted, and returns the cluster's others.
    async fn clear_restarts(&self, name: &str, waits: &mut Vec<Duration>) -> anyhow::Result<Vec<Arc<Csr>>> {
        let writer = &self.context.writer;
        let csrs = self.caches.csrs.find(&BY_CLUSTER, name);
        let mut deleted = Vec::new();
        for replacement in restarts::replacements(csrs.iter().map(Arc::as_ref)) {
            let now = clock::now();
            if replacement.due > now {
                waits.push(clock::between(now, replacement.due));
                continue;
            }
            let record = replacement.record(now).text();
            let edit = Edit::if_unchanged(&replacement.newest.metadata).annotation(REPLACED, Some(&record));
            self.caches.csrs.wrote(writer.edit(replacement.newest, &edit).await?);
            for older in replacement.older {
                // A CSR that cannot be deleted must not keep its successor waiting.
                if let Err(error) = writer.delete_unchanged(older).await {
                    tracing::warn!(csr = older.name(), %error, "cannot delete a request that was replaced");
                    waits.push(DELETE_AGAIN_AFTER);
                }
                deleted.push(older.name());
            }
        }
        let mut others = self.caches.csrs.find(&BY_CLUSTER, name);
        others.retain(|csr| !deleted.contains(&csr.name()));
        Ok(others)
    }

    async fn reconcile_request(&self, csr: &Csr) -> Pass {
        let (judgement, quota_lock) = judgement::before_writing(
            &self.context.policies,
            || self.judge_stored(csr),
            |judgement| granted_cluster(judgement).is_some(),
            |facts| self.facts.confirm(facts),
        )
        .await?;
        let stamp = stamp_of(csr).showing(&judgement.decision);
        let (Some(plan), Some(cluster)) = (judgement.decision.plan(), granted_cluster(&judgement)) else {
            drop(quota_lock);
            return self.withhold(csr, &judgement, &stamp).await;
        };
        let invited = judgement.facts.invited.as_ref();
        let claim = async {
            let claimed = self.claim_for(csr, cluster, plan, &stamp, invited).await;
            // The claim is what a quota counts, so the rest of the grant need not hold others up.
            drop(quota_lock);
            claimed
        };
        let approve = async {
            // Before there is a certificate, as the ManagedCluster can be deleted while no replica runs.
            self.recorder.update(cluster.name()).await?;
            self.grants.approve(csr, &stamp, author_of(invited)).await
        };
        let claimed = match &self.mode {
            Mode::BesideOcm(head_start) if head_start.applies_to(cluster) => {
                let claimed = head_start.grant(cluster.name(), claim, approve).await?;
                self.sweep_unless_accepted(&claimed);
                claimed
            }
            _ => {
                let claimed = claim.await?;
                approve.await?;
                claimed
            }
        };
        let latest = self.caches.clusters.get(&claimed.key());
        // If the cluster has changed in any other way, that has queued another pass.
        if latest.is_some_and(|latest| latest.metadata.revision() <= claimed.metadata.revision()) {
            self.grants.accept_if_ours(&claimed).await?;
        }
        Ok(None)
    }

    /// The sweep for a revocation or a deletion that came during a head start may have been too early for its bindings.
    fn sweep_unless_accepted(&self, claimed: &ManagedCluster) {
        if !self.caches.clusters.get(&claimed.key()).is_some_and(|latest| latest.spec.hub_accepts_client) {
            self.queue.add(Job::Sweep);
        }
    }

    /// Judges a stored CSR. A Hold or a refusal that its stamp does not show yet is confirmed by live reads, as it is
    /// about to be written.
    async fn judge_stored(&self, csr: &Csr) -> anyhow::Result<Judgement> {
        let needs_proof = |cached: &Judgement| !cached.is_grant() && changes_stamp(csr, &cached.decision);
        self.facts.judge_and_confirm(csr, &identity::sender(csr), needs_proof).await
    }

    /// Records a Hold, a refusal, or a grant that waits for its ManagedCluster. Says when time alone could change it.
    async fn withhold(&self, csr: &Csr, judgement: &Judgement, stamp: &Stamp) -> Pass {
        let Judgement { facts, decision } = judgement;
        if changes_stamp(csr, decision) {
            let edit = Edit::if_unchanged(&csr.metadata).annotation(annotations::GRANT, Some(&stamp.text()));
            self.caches.csrs.wrote(self.context.writer.edit(csr, &edit).await?);
            if decision.verdict() != Verdict::Grant {
                self.grants.report(csr, stamp, None);
            }
        }
        let silent_from = decision::quiet_since(facts).map(|since| clock::after(since, facts.silent_after));
        Ok(self.context.next_change(silent_from))
    }

    /// Records the CSR's key as the holder, with a precondition, so that only one key wins.
    async fn claim_for(
        &self,
        csr: &Csr,
        cluster: &Arc<ManagedCluster>,
        plan: &Plan,
        stamp: &Stamp,
        invited: Option<&Invited>,
    ) -> anyhow::Result<Arc<ManagedCluster>> {
        let agent = vetting::describe(csr).context("a granted CSR cannot be read")?;
        if Holder::of(&cluster.metadata).is_some_and(|holder| holder.key.as_ref() == Some(&agent.key)) {
            return Ok(cluster.clone());
        }
        let known = self.recorder.update(cluster.name()).await?;
        self.context
            .history
            .record_former_holder(&self.context.writer, &ClusterName::of(Protocol::Ocm, &cluster.metadata))
            .await;
        let holder = of_agent(Holder::new(&csr.metadata, stamp, author_of(invited), clock::now()), agent, &known);
        Ok(self.grants.edit_cluster(cluster, claim(cluster, holder, &plan.labels, invited)).await?)
    }

    /// Gives an owner to the CSRs that arrived before their ManagedCluster.
    async fn set_missing_owners(&self, name: &str) -> anyhow::Result<()> {
        let is_orphan = |csr: &&Arc<Csr>| {
            csr.metadata.owner_references.is_empty()
                && identity::is_first_time(csr)
                && Stamp::of(&csr.metadata).is_some_and(|stamp| !stamp.observed)
        };
        for csr in self.caches.csrs.find(&BY_CLUSTER, name).iter().filter(is_orphan) {
            let Some(cached) = self.caches.clusters.get(&Key::global(name)) else { break };
            if let Some(owner) = self.caches.clusters.read(&cached.key(), Read::Live).await? {
                let edit = Edit::if_unchanged(&csr.metadata).owners(vec![owner.as_owner()]);
                self.caches.csrs.wrote(self.context.writer.edit(&**csr, &edit).await?);
            }
        }
        Ok(())
    }
}

fn author_of(invited: Option<&Invited>) -> Option<&Signature> {
    invited?.terms.author.as_ref()
}

/// Whether the CSR's stamp must be rewritten to show `decision`. A CSR from before hubgate was installed has no stamp,
/// and gets none just for waiting.
fn changes_stamp(csr: &Csr, decision: &Decision<Plan>) -> bool {
    Stamp::of(&csr.metadata).is_some_and(|stamp| !stamp.shows(decision))
}
