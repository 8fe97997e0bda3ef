//! Which agents a ClusterRecord has to list, given what the hub has now. Pure, like every decision.
//!
//! It only ever adds to what is stored, and all that it adds can be derived again. So a crash loses nothing.

use std::sync::Arc;
use std::time::Duration;

use super::principal::Principal;
use crate::integrations::ocm::certificate::{CERTIFICATE, Issued};
use crate::integrations::ocm::decision::{self, vetting};
use crate::integrations::ocm::identity;
use crate::join::record::annotations::{self, Holder, Record, Signature};
use crate::join::record::cluster_record::{ClusterRecord, RecordedAgent};
use crate::kinds::Key;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{ADDON_NAME, CLUSTER_NAME, JOINED, ManagedCluster};
use crate::names::NAMESPACE;
use crate::runtime::clock::{self, DAY, Timestamp};

/// The lifetime that Kubernetes' signer gives a certificate unless it is told otherwise.
const USUAL_CERTIFICATE_LIFE: Duration = DAY.saturating_mul(365);
/// How many agents a record lists before the oldest that nothing depends on are forgotten.
const MAX_AGENTS: usize = 32;

pub fn record_key(cluster: &str) -> Key {
    Key::new(NAMESPACE, cluster)
}

pub fn agents_in(record: Option<&ClusterRecord>) -> &[RecordedAgent] {
    record.map_or(&[], |record| &record.spec.agents)
}

/// The `stored` agents, with what `cluster` and `csrs` add. `csrs` are those with the cluster's label, its add-ons'
/// included.
pub fn merge(
    stored: &[RecordedAgent],
    cluster: Option<&ManagedCluster>,
    csrs: &[Arc<Csr>],
    now: Timestamp,
) -> Vec<RecordedAgent> {
    let certificate = cluster.and_then(|cluster| Issued::read(&cluster.metadata, CERTIFICATE));
    let life = certificate.as_ref().map(|known| clock::between(known.issued, known.expires)).unwrap_or_default();
    let unrecorded_until = Timestamp::from_second(clock::after(now, life.max(USUAL_CERTIFICATE_LIFE)).as_second()).ok();
    let mut known = KnownAgents { agents: stored.to_vec(), unrecorded_until };
    let holder = cluster.and_then(|cluster| Holder::of(&cluster.metadata));

    if let Some(Holder { common_name: Some(name), has_predecessor, .. }) = &holder {
        known.note_holder(name, *has_predecessor);
    } else if stored.is_empty() && (holder.is_some() || cluster.is_some_and(|it| it.condition(JOINED).is_some())) {
        let earlier = csrs.iter().filter(|csr| !is_approved_since(csr, holder.as_ref()));
        let names = certificate.map(|known| known.subject).into_iter().chain(earlier.filter_map(|csr| agent_of(csr)));
        known.note_agents_from_before(names.collect());
    }
    for csr in csrs {
        known.note_certificate(csr, now);
    }
    if let Some(cluster) = cluster.filter(|cluster| annotations::revoked_at(&cluster.metadata).is_some()) {
        known.note_revocation(decision::was_accepted(cluster));
    }
    known.prune(holder.and_then(|holder| holder.common_name), now);
    known.agents
}

/// Whether the agent with this common name was revoked.
pub fn is_barred(agents: &[RecordedAgent], common_name: &str) -> bool {
    agents.iter().any(|agent| agent.revoked && agent.common_name == common_name)
}

/// Whether an agent was revoked that cannot be barred, as its common name is unknown, and may still have a certificate.
pub fn has_unbarred_agent(agents: &[RecordedAgent], now: Timestamp) -> bool {
    agents.iter().any(|agent| agent.revoked && agent.common_name.is_empty() && agent.unrecorded_until > Some(now))
}

/// Whether any other agent than this one has had the name.
pub fn knows_another(agents: &[RecordedAgent], common_name: &str) -> bool {
    agents.iter().any(|agent| agent.common_name != common_name)
}

/// The common name that an approved CSR gets an agent of the cluster.
pub fn agent_of(csr: &Csr) -> Option<String> {
    let cluster = csr.metadata.label(CLUSTER_NAME).filter(|_| csr.approval().is_some())?;
    Some(vetting::describe(csr)?.common_name).filter(|name| identity::is_agent_of(name, cluster))
}

/// Whether an operator has approved `csr` in place of `holder`.
fn is_approved_since(csr: &Csr, holder: Option<&Holder>) -> bool {
    let signature = Signature::read(&csr.metadata, annotations::DECIDED);
    signature.is_some_and(|signature| holder.is_none_or(|holder| signature.at > holder.at))
}

struct KnownAgents {
    agents: Vec<RecordedAgent>,
    /// When a certificate that was issued before now has surely expired.
    unrecorded_until: Option<Timestamp>,
}

impl KnownAgents {
    /// The agent's entry, which is added if it is new. An unknown agent that was revoked never shares its entry with a
    /// later one.
    fn entry(&mut self, common_name: &str) -> &mut RecordedAgent {
        let is_it =
            |agent: &RecordedAgent| agent.common_name == common_name && !(common_name.is_empty() && agent.revoked);
        let index = self.agents.iter().position(is_it).unwrap_or_else(|| {
            self.agents.push(RecordedAgent { common_name: common_name.into(), ..Default::default() });
            self.agents.len() - 1
        });
        &mut self.agents[index]
    }

    fn note_holder(&mut self, common_name: &str, has_predecessor: bool) {
        // The record was lost, and with it what the predecessor has.
        if has_predecessor && !knows_another(&self.agents, common_name) {
            self.note_agents_from_before(Vec::new());
        }
        if !std::mem::replace(&mut self.entry(common_name).has_held, true) {
            self.reset_tokens_ended();
        }
        let holder = self.entry(common_name);
        holder.tokens_ended &= holder.revoked;
    }

    /// Notes agents whose certificates hubgate did not see issued. With no name at all, it notes one unknown agent.
    fn note_agents_from_before(&mut self, mut common_names: Vec<String>) {
        if common_names.is_empty() {
            common_names.push(String::new());
        }
        for name in common_names {
            self.entry(&name).unrecorded_until = self.unrecorded_until;
        }
    }

    fn note_certificate(&mut self, csr: &Csr, now: Timestamp) {
        let cluster = csr.metadata.label(CLUSTER_NAME).unwrap_or_default();
        let sender = identity::on_behalf_of(&identity::sender(csr), csr).username;
        let sender = if identity::is_agent_of(&sender, cluster) { sender } else { String::new() };
        if !identity::is_for_add_on(csr) {
            match agent_of(csr) {
                Some(renewed) if renewed == sender => self.note_running_agent(&renewed),
                Some(admitted) => _ = self.entry(&admitted),
                None => {}
            }
            return;
        }
        let Some(issued) = Issued::for_csr(csr).filter(|issued| issued.expires > now) else { return };
        if !sender.is_empty() {
            self.note_running_agent(&sender);
        }
        let subject = vetting::subject_values(csr).unwrap_or_default();
        let named = subject.iter().filter_map(|value| Principal::add_on_named_by(value, cluster));
        for add_on in named.chain(csr.metadata.label(ADDON_NAME)) {
            let expires = self.entry(&sender).add_ons.entry(add_on.into()).or_insert(issued.expires);
            *expires = issued.expires.max(*expires);
        }
    }

    /// Notes an agent that uses a certificate which hubgate did not see it get.
    fn note_running_agent(&mut self, common_name: &str) {
        if self.agents.iter().any(|agent| agent.common_name == common_name) {
            return;
        }
        match self.agents.iter_mut().find(|agent| agent.common_name.is_empty() && agent.unrecorded_until.is_some()) {
            Some(unknown) => unknown.common_name = common_name.into(),
            None => self.note_agents_from_before(vec![common_name.into()]),
        }
    }

    fn note_revocation(&mut self, was_accepted: bool) {
        if self.agents.is_empty() && was_accepted {
            self.note_agents_from_before(Vec::new());
        }
        if self.agents.iter().any(|agent| !agent.revoked) {
            self.reset_tokens_ended();
        }
        for agent in &mut self.agents {
            agent.revoked = true;
        }
    }

    /// Has the sweep end tokens again. An agent that was shut out for a while, as during a restore, may have minted
    /// tokens since.
    fn reset_tokens_ended(&mut self) {
        for agent in &mut self.agents {
            agent.tokens_ended &= agent.revoked || agent.has_held;
        }
    }

    fn prune(&mut self, holder: Option<String>, now: Timestamp) {
        let mut surplus = self.agents.len().saturating_sub(MAX_AGENTS);
        self.agents.retain_mut(|agent| {
            agent.add_ons.retain(|_, expires| *expires > now);
            let has_nothing = agent.tokens_ended && agent.add_ons.is_empty() && agent.unrecorded_until < Some(now);
            let is_forgotten =
                surplus > 0 && has_nothing && !agent.revoked && Some(&agent.common_name) != holder.as_ref();
            surplus -= usize::from(is_forgotten);
            !is_forgotten
        });
    }
}
