//! Judges a CSR: vets it, gathers its facts and runs the decision.

use std::sync::Arc;

use super::FactReader;
use crate::client::access::User;
use crate::integrations::ocm::decision::{self, Facts, Plan, vetting};
use crate::integrations::ocm::identity;
use crate::join::decision::verdict::Decision;
use crate::join::judgement;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::ManagedCluster;
use crate::runtime::cache::Read;
use crate::runtime::clock;

pub type Judgement = judgement::Judgement<Facts, Plan>;

/// The ManagedCluster that a grant is to be written on. `None` if this is no grant, or the cluster has yet to come.
pub fn granted_cluster(judgement: &Judgement) -> Option<&Arc<ManagedCluster>> {
    judgement.facts.cluster.as_ref().filter(|_| judgement.is_grant())
}

impl FactReader {
    pub async fn judge(&self, csr: &Csr, caller: &User, read: Read) -> anyhow::Result<Judgement> {
        let name = identity::cluster_of(csr).unwrap_or_default();
        let agent = match vetting::vet(csr) {
            Ok(agent) => agent,
            Err(refusal) => {
                return Ok(Judgement { facts: Facts::default(), decision: Decision::refused(refusal, name) });
            }
        };
        let policies = &self.context.policies;
        let facts = Facts { invited: self.invited(caller).await?, ..self.gather(name, read).await? };
        let in_force = policies.cache.snapshot();
        let request = decision::Request {
            cluster: name,
            key: Some(&agent.key),
            common_name: Some(&agent.common_name),
            uid: &csr.metadata.uid,
            caller,
        };
        let decision = policies.with_rulebook(&in_force, |book| decision::decide(&request, &facts, book, clock::now()));
        Ok(Judgement { facts, decision })
    }

    /// Judges on caches, and again on live reads if the first decision `needs_proof`.
    pub async fn judge_and_confirm(
        &self,
        csr: &Csr,
        caller: &User,
        needs_proof: impl Fn(&Decision<Plan>) -> bool,
    ) -> anyhow::Result<Judgement> {
        let judge = |read| self.judge(csr, caller, read);
        judgement::with_proof(&self.context.policies, judge, |cached| needs_proof(&cached.decision)).await
    }
}
