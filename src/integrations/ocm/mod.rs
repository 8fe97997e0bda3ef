//! Open Cluster Management: vets and approves an agent's CSR, and accepts its ManagedCluster.

mod admission;
pub mod choice;
mod cluster_admission;
pub mod credentials;
pub mod decision;
pub mod identity;
pub mod install;
pub mod restarts;
mod rights;
mod standalone;
pub mod vetting;
pub mod view;
mod writer;

use std::sync::Arc;

use crate::client::Scope;
use crate::client::access::User;
use crate::join::policy::Rejoin;
use crate::join::verdict::Decision;
use crate::join::{Context, policies};
use crate::kinds::certificates::Csr;
use crate::kinds::core::Condition;
use crate::kinds::ocm::{
    ADDON_NAME, AVAILABLE, AWS_ARN, CLUSTER_NAME, GRPC_CALLER, HUB_ACCEPTED, Heartbeat, JOINED, LEASE, ManagedCluster,
};
use crate::kinds::{Key, Kind, syntax};
use crate::names::KEY_PREFIX;
use crate::runtime::cache::{Cache, Caches, Index, Read};
use crate::runtime::clock;
use crate::runtime::queue::Queue;
use crate::text::clipped;
use decision::{Facts, Plan};
pub use writer::{accepting, conclude};

const BY_CLUSTER: Index<Csr> = Index { name: "cluster", value: |csr| identity::cluster_of(csr).map(Into::into) };

/// The CSRs that may be an agent's.
pub fn agent_csrs() -> Scope {
    Scope::all().labelled(format!("{CLUSTER_NAME},!{ADDON_NAME}"))
}

/// Larger than any that [`vetting`] passes, so that one which is cut down to this is still refused.
const CACHED_REQUEST_BYTES: usize = vetting::MAX_REQUEST_BYTES + 1;
/// An agent reports about half as many.
const CACHED_CONDITIONS: usize = 16;
const CACHED_CONDITION_BYTES: usize = 1024;

fn trim_csr(csr: &mut Csr) -> bool {
    let annotations = csr.metadata.annotations.len();
    csr.metadata.annotations.retain(|key, _| key.starts_with(KEY_PREFIX) || key == GRPC_CALLER);
    // An approval replaces the metadata, so it needs them all.
    csr.metadata.is_clipped |= csr.metadata.annotations.len() < annotations;
    csr.metadata.clip(&[CLUSTER_NAME, ADDON_NAME]);
    csr.spec.request.0.truncate(CACHED_REQUEST_BYTES);
    csr.spec.request.0.shrink_to_fit();
    true
}

fn trim_cluster(cluster: &mut ManagedCluster) -> bool {
    cluster.metadata.trim(|annotation| annotation.starts_with(KEY_PREFIX) || annotation == AWS_ARN);
    if let Some(arn) = cluster.metadata.annotations.get_mut(AWS_ARN) {
        *arn = clipped(arn, 2048);
    }
    cluster.metadata.clip(&[]);
    cluster.spec.managed_cluster_client_configs = Vec::new();
    let conditions = &mut cluster.status.conditions;
    let is_large = |condition: &Condition| {
        condition.type_.len() + condition.reason.len() + condition.message.len() > CACHED_CONDITION_BYTES
    };
    if conditions.len() > CACHED_CONDITIONS || conditions.iter().any(is_large) {
        let read = [HUB_ACCEPTED, JOINED, AVAILABLE].into_iter().filter_map(|type_| cluster.condition(type_));
        let bare = |read: &Condition| Condition {
            type_: read.type_.clone(),
            status: read.status.clone(),
            ..Default::default()
        };
        cluster.status.conditions = read.map(bare).collect();
        cluster.metadata.is_clipped = true;
    }
    true
}

pub struct Ocm {
    context: Context,
    standalone: bool,
    pub csrs: Arc<Cache<Csr>>,
    pub clusters: Arc<Cache<ManagedCluster>>,
    pub queue: Queue<writer::Job>,
}

struct Judgement {
    facts: Facts,
    decision: Decision<Plan>,
}

impl Ocm {
    pub fn new(context: Context, standalone: bool, caches: &mut Caches) -> Arc<Self> {
        let (csrs, clusters) = (
            caches.watch_some(agent_csrs(), [BY_CLUSTER], trim_csr),
            caches.watch_some(Scope::all(), [policies::by_policy()], trim_cluster),
        );
        context.policies.count_in(&clusters);
        let ocm = Arc::new(Self { context, standalone, csrs, clusters, queue: Queue::new("ocm") });
        if !ocm.context.observe {
            ocm.listen();
        }
        ocm
    }

    async fn settled(&self) {
        tokio::join!(self.clusters.settled(), self.context.policies.cache.settled());
    }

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

    async fn judge(&self, csr: &Csr, caller: &User, read: Read) -> anyhow::Result<Judgement> {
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
    async fn judge_and_confirm(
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
