//! Gathers what a decision needs to know, from caches or from the API server, and runs it.

use super::decision::{self, Facts, Plan};
use super::indexes::BY_CLUSTER;
use super::state::Ocm;
use super::{identity, vetting};
use crate::client::access::User;
use crate::join::policy::Rejoin;
use crate::join::verdict::Decision;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{Heartbeat, LEASE};
use crate::kinds::{Key, Kind, syntax};
use crate::runtime::cache::Read;
use crate::runtime::clock;

pub(super) struct Judgement {
    pub facts: Facts,
    pub decision: Decision<Plan>,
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
        for csr in self
            .csrs
            .find(&BY_CLUSTER, name)
            .iter()
            .filter(|csr| csr.approval().is_some() && identity::is_first_time(csr))
        {
            if let Some(csr) = self.csrs.read(&csr.key(), read).await? {
                facts.approved_keys.extend(vetting::describe(&csr).map(|agent| agent.key));
            }
        }
        let wants_heartbeat = || {
            self.context.policies.cache.snapshot().iter().any(|policy| policy.spec.rejoin == Some(Rejoin::WhenSilent))
        };
        if facts.cluster.as_deref().is_some_and(decision::was_accepted) && wants_heartbeat() {
            let lease = self.context.hub.get::<Heartbeat>(&Key::new(name, LEASE)).await?;
            facts.heartbeat = lease.and_then(|lease| lease.renewed);
        }
        Ok(facts)
    }

    pub(super) async fn judge(&self, csr: &Csr, caller: &User, read: Read) -> anyhow::Result<Judgement> {
        let name = identity::cluster_of(csr).unwrap_or_default();
        let agent = match vetting::vet(csr) {
            Ok(agent) => agent,
            Err(refusal) => {
                return Ok(Judgement { facts: Facts::default(), decision: Decision::refused(refusal, name) });
            }
        };
        let policies = &self.context.policies;
        let facts = self.facts(name, read).await?;
        let in_force = policies.cache.snapshot();
        let request = decision::Request { cluster: name, key: Some(&agent.key), uid: &csr.metadata.uid, caller };
        let decision = policies.with_rulebook(&in_force, |book| decision::decide(&request, &facts, book, clock::now()));
        Ok(Judgement { facts, decision })
    }

    /// Judges on caches, and again on live reads if the first decision `needs_proof`.
    pub(super) async fn judge_and_confirm(
        &self,
        csr: &Csr,
        caller: &User,
        needs_proof: impl Fn(&Decision<Plan>) -> bool,
    ) -> anyhow::Result<Judgement> {
        let cached = self.judge(csr, caller, Read::Cached).await?;
        if needs_proof(&cached.decision) && !cached.decision.is_self_evident() {
            self.context.policies.confirm_refusal(&cached.decision).await?;
            self.judge(csr, caller, Read::Live).await
        } else {
            Ok(cached)
        }
    }
}
