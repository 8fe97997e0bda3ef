//! Gathers what a decision needs to know, from caches or from the API server, and runs it.

use std::sync::Arc;

use super::decision::{self, Facts, Plan};
use super::identity;
use super::indexes::BY_CLUSTER;
use super::state::Ocm;
use crate::client::Error;
use crate::client::access::User;
use crate::integrations::ocm::decision::vetting;
use crate::integrations::ocm::former_holders::known_agents;
use crate::integrations::ocm::former_holders::recorder::{agents_in, record_key};
use crate::join::invitation::Invited;
use crate::join::judgement;
use crate::join::policy::Rejoin;
use crate::join::records::Holder;
use crate::join::verdict::Decision;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{Heartbeat, LEASE, ManagedCluster};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind, syntax};
use crate::runtime::cache::Read;
use crate::runtime::clock;

pub type Judgement = judgement::Judgement<Facts, Plan>;

/// The ManagedCluster that a grant is to be written on. `None` if this is no grant, or the cluster has yet to come.
pub fn granted_cluster(judgement: &Judgement) -> Option<&Arc<ManagedCluster>> {
    judgement.facts.cluster.as_ref().filter(|_| judgement.is_grant())
}

impl Ocm {
    pub async fn facts(&self, name: &str, read: Read) -> anyhow::Result<Facts> {
        let mut facts = Facts { silent_after: self.context.silent_after, ..Default::default() };
        if !syntax::is_dns_label(name) {
            return Ok(facts);
        }
        let key = Key::global(name);
        facts.cluster = self.clusters.read(&key, read).await?;
        facts.silent_after = decision::silent_after(self.context.silent_after, facts.cluster.as_deref());
        if self.context.namespaces.get(&key).is_some() {
            facts.namespace = self.context.namespaces.read(&key, read).await?;
        }
        facts.has_unproven_namespace =
            facts.namespace.as_ref().is_some_and(|found| !self.context.namespace_marks.are_proven_on(found));
        let record = self.records.read(&record_key(name), read).await?;
        let agents = known_agents::merge(agents_in(record.as_deref()), facts.cluster.as_deref(), &[], clock::now());
        facts.has_unbarred_agent = known_agents::has_unbarred_agent(&agents, clock::now());
        facts.barred = agents.into_iter().filter(|agent| agent.revoked).map(|agent| agent.common_name).collect();
        for csr in self.csrs.find(&BY_CLUSTER, name) {
            if csr.approval().is_some()
                && identity::is_first_time(&csr)
                && let Some(csr) = self.csrs.read(&csr.key(), read).await?
            {
                facts.approved_keys.extend(vetting::describe(&csr).map(|agent| agent.key));
            }
        }
        if facts.cluster.as_deref().is_some_and(decision::was_accepted) && self.silence_matters() {
            let lease = self.context.hub.get::<Heartbeat>(&Key::new(name, LEASE)).await?;
            facts.heartbeat = lease.and_then(|lease| lease.renewed);
        }
        Ok(facts)
    }

    pub async fn invited(&self, caller: &User) -> Result<Option<Invited>, Error> {
        self.context.invitations.of_caller(&caller.username, Protocol::Ocm).await
    }

    /// Leases are not watched, so one is read only if some policy could act on it.
    fn silence_matters(&self) -> bool {
        self.context.policies.cache.snapshot().iter().any(|policy| policy.spec.rejoin == Some(Rejoin::WhenSilent))
    }

    pub async fn judge(&self, csr: &Csr, caller: &User, read: Read) -> anyhow::Result<Judgement> {
        let name = identity::cluster_of(csr).unwrap_or_default();
        let agent = match vetting::vet(csr) {
            Ok(agent) => agent,
            Err(refusal) => {
                return Ok(Judgement { facts: Facts::default(), decision: Decision::refused(refusal, name) });
            }
        };
        let policies = &self.context.policies;
        let facts = Facts { invited: self.invited(caller).await?, ..self.facts(name, read).await? };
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

    /// Waits until the caches have all that was stored before now, as far as a grant on these `facts` rests on it.
    pub async fn confirm_facts(&self, facts: Facts) -> Result<(), Error> {
        let Some(cluster) = &facts.cluster else { return Ok(()) };
        let key = cluster.key();
        // A first claim needs no such read: it fails if the cluster has changed.
        let itself =
            async { if Holder::of(&cluster.metadata).is_some() { self.clusters.confirm(&key).await } else { Ok(()) } };
        tokio::try_join!(
            self.context.namespaces.confirm(&key),
            self.context.invitations.confirm(facts.invited.as_ref()),
            itself
        )?;
        Ok(())
    }
}
