//! Runs the decision on a registration, and confirms what it rests on.

use std::sync::Arc;

use super::{Judge, Judgement, Sender};
use crate::admission::hook::Phase;
use crate::client::{Error, Scope};
use crate::integrations::fleet::decision::{self, Facts};
use crate::join::decision::verdict::{Reason, Verdict};
use crate::join::judgement;
use crate::join::record::annotations::Stamp;
use crate::kinds::fleet::{self, Cluster, Registration};
use crate::kinds::{Key, Kind};
use crate::runtime::cache::{Cache, Read};
use crate::runtime::clock;

impl Judge {
    /// Waits until the caches know of CRDs that were installed a moment ago.
    pub async fn wait_for_caches(&self) {
        let policies = &self.context.policies.cache;
        tokio::join!(
            self.registrations.wait_for_sync(),
            self.clusters.wait_for_sync(),
            self.tokens.wait_for_sync(),
            policies.wait_for_sync()
        );
    }

    /// Judges on caches, and again on live reads if the first decision `needs_proof`.
    pub async fn judge_and_confirm(
        &self,
        request: &Registration,
        sender: Sender<'_>,
        needs_proof: impl Fn(&Judgement) -> bool,
    ) -> anyhow::Result<Judgement> {
        judgement::with_proof(&self.context.policies, |read| self.judge(request, sender, read), needs_proof).await
    }

    async fn judge(&self, request: &Registration, sender: Sender<'_>, read: Read) -> anyhow::Result<Judgement> {
        let policies = &self.context.policies;
        let mut facts = self.facts(request, sender, read).await?;
        let in_force = policies.cache.snapshot();
        let decide = |facts: &Facts| {
            policies.with_rulebook(&in_force, |book| decision::decide(request, facts, book, clock::now()))
        };
        let mut decision = decide(&facts);
        // Only a list can show a pre-created Cluster that the cache lacks. A Hold mends itself; a refusal does not.
        if read == Read::Live
            && decision.ruling.reason == Reason::PolicyRefuse
            && facts.clusters.is_empty()
            && in_force.iter().any(|policy| policy.spec.match_.pre_created.is_some())
        {
            let workspace = Scope::namespace(&request.metadata.namespace);
            let has_id = |cluster: &Cluster| cluster.spec.client_id == request.spec.client_id;
            let listed = self.context.hub.list_where(&workspace, has_id).await?;
            facts.clusters.extend(listed.into_iter().map(Arc::new));
            decision = decide(&facts);
        }
        Ok(Judgement { facts, decision })
    }

    /// Waits until the caches have all that was stored before now, as far as a grant on these `facts` rests on it.
    pub async fn confirm_facts(&self, request: &Registration, facts: &Facts) -> Result<(), Error> {
        let token = facts.token().map(|token| Key::new(&request.metadata.namespace, &token.name));
        let cluster = facts.cluster().map(Kind::key);
        // The validating webhook is what guards an operator's decision.
        let phases: &[Phase] =
            if facts.operator_decision.is_some() { &[Phase::Mutate, Phase::Validate] } else { &[Phase::Mutate] };
        // Fleet's settings bear on asserted labels and on silence.
        let reads_settings = cluster.is_some() || request.spec.cluster_labels.keys().any(|key| key != fleet::AGENT_POD);
        let settings = reads_settings.then(|| self.settings.config_map());
        // A first request for a new Cluster is either fresh, or patched with a precondition before it gets a credential.
        let has_waited = Stamp::of(&request.metadata).is_none_or(|stamp| stamp.verdict != Verdict::Grant);
        let itself = (has_waited || cluster.is_some()).then(|| request.key());
        tokio::try_join!(
            self.context.enforcement.confirm(phases),
            self.context.history.confirm_revocations(),
            self.context.invitations.confirm(facts.invited()),
            confirm_some(&self.tokens, token),
            confirm_some(&self.clusters, cluster),
            confirm_some(&self.config.cache, settings),
            confirm_some(&self.registrations, itself),
        )?;
        Ok(())
    }
}

async fn confirm_some<K: Kind>(cache: &Cache<K>, key: Option<Key>) -> Result<(), Error> {
    match key {
        Some(key) => cache.confirm(&key).await,
        None => Ok(()),
    }
}
