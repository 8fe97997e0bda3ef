//! Carries out what operators have decided by hand: a revocation, or the approval of a CSR.

use std::sync::Arc;

use super::claim::{accept_once, claim, stamp_of};
use super::decision::{self, Plan};
use super::edits::accepting;
use super::state::Ocm;
use super::{identity, vetting};
use crate::client::Edit;
use crate::join::records::{self, Holder, Record, Signature};
use crate::join::verdict::{Decision, Reason};
use crate::kinds::Kind;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::ManagedCluster;
use crate::runtime::clock;

impl Ocm {
    /// Also finishes a grant that was cut short. `csrs` are the cluster's first-time ones.
    pub(super) async fn follow_operators(&self, cluster: &ManagedCluster, csrs: &[Arc<Csr>]) -> anyhow::Result<()> {
        if records::revoked_at(&cluster.metadata).is_some() {
            if cluster.spec.hub_accepts_client {
                self.edit_cluster(cluster, Edit::if_unchanged(&cluster.metadata).spec(&accepting(false))).await?;
            }
            return Ok(());
        }
        let holder = Holder::of(&cluster.metadata);
        if let Some((csr, signature)) = latest_approval(cluster, csrs)
            && holder.as_ref().is_none_or(|holder| signature.at > holder.at)
        {
            return self.follow_approval(cluster, csr, &signature).await;
        }
        if let Some(holder) = holder
            && csrs.iter().any(|csr| csr.approval().is_some() && holder.is_from(&csr.metadata.uid))
        {
            self.accept_if_ours(cluster).await?;
        }
        Ok(())
    }

    /// Makes the approved CSR the holder, under the label rules of the policy that matches it.
    async fn follow_approval(&self, cluster: &ManagedCluster, csr: &Csr, signature: &Signature) -> anyhow::Result<()> {
        let Ok(agent) = vetting::vet(csr) else { return Ok(()) };
        let sender = identity::sender(csr);
        let invited = self.invited(&sender).await?;
        let applicant = decision::applicant(cluster.name(), &sender, invited.as_ref());
        let policies = &self.context.policies;
        let policy =
            policies.with_rulebook(&policies.cache.snapshot(), |book| book.select(&applicant, clock::now()).cloned());
        let plan = Plan::new(cluster.name(), policy.as_ref(), invited.as_ref());
        let ruling = Reason::Accepted.because("an operator approved this request");
        let decision = Decision::new(ruling, cluster.name(), policy.as_ref().map(Kind::name), || plan.clone());
        let stamp = stamp_of(csr).showing(&decision);
        let holder =
            Holder { key: Some(agent.key), ..Holder::new(&csr.metadata, &stamp, Some(signature), signature.at) };
        let edit = claim(cluster, holder, &plan.labels, invited.as_ref());
        self.edit_cluster(cluster, accept_once(cluster, edit, Some(signature))).await?;
        self.report(csr, &stamp, Some(signature));
        Ok(())
    }
}

/// The CSR that an operator approved last, with their signature.
fn latest_approval<'a>(cluster: &ManagedCluster, csrs: &'a [Arc<Csr>]) -> Option<(&'a Csr, Signature)> {
    let mut approvals = Vec::new();
    for csr in csrs.iter().filter(|csr| csr.approval().is_some()) {
        // An approval with no signature was given before hubgate was installed, or while it only observed.
        let Some(signature) = Signature::read(&csr.metadata, records::DECIDED) else { continue };
        // A CSR that was made for an earlier ManagedCluster of this name is on its way to the garbage collector.
        if csr.metadata.owner_references.is_empty() || csr.metadata.is_owned_by(&cluster.metadata.uid) {
            approvals.push((csr.as_ref(), signature));
        }
    }
    approvals.into_iter().max_by_key(|(_, signature)| signature.at)
}
