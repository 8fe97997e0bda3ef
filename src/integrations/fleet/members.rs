//! Gets a joined Fleet agent a new token: by a registration of hubgate's own, or by having Fleet deploy it again.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use serde_json::json;

use super::caches::indexes::{BY_CLIENT_ID, IN_USE_BY_CLUSTER, within};
use super::facts::{Judge, Sender};
use super::grant::issuance::{TOKEN_LIFETIME, has_full_lifetime};
use super::grant::token_secret::lasting_token;
use super::objects::namespace;
use super::renewal::{self, DELIVERED, RENEWS};
use super::{memberships, names, registration};
use crate::admission::mutation;
use crate::client::access::User;
use crate::client::{Client, Edit, Error};
use crate::join::decision::verdict::Verdict;
use crate::join::member::agent::{Agent, tenure};
use crate::join::member::host::AgentHost;
use crate::join::member::wire::{ApiServer, Issued};
use crate::join::record::annotations::{GRANT, Holder, Record, Stamp};
use crate::kinds::fleet::{ClientRandom, Cluster, MANAGEMENT, Redeployable, Registration, RegistrationSpec};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind, Meta, rbac};
use crate::names::{NAME, USERNAME};
use crate::runtime::cache::Read;
use crate::runtime::clock::{self, Timestamp};

/// The annotation on an imported Cluster with the time at which hubgate last had its agent deployed again.
const REDEPLOYED: &str = "hubgate.dev/redeployed";
/// How often to look in the cache whether the leader has granted a renewal.
const LOOK_EVERY: Duration = Duration::from_millis(20);

pub struct FleetAgents(pub Arc<Judge>);

impl AgentHost for FleetAgents {
    fn protocol(&self) -> Protocol {
        Protocol::Fleet
    }

    fn agent(&self, cluster: &Key) -> Option<Agent> {
        Some(describe(&self.0, &*self.0.clusters.get(cluster)?))
    }

    fn clusters(&self) -> Vec<Key> {
        self.0.clusters.all().iter().map(|cluster| cluster.key()).collect()
    }

    fn cluster_of(&self, username: &str) -> Option<Key> {
        let account = rbac::account_of(username)?;
        let namespace = self.0.context.namespaces.get(&Key::global(&account.namespace))?;
        let cluster = self.0.clusters.get(&namespace::cluster_of(&namespace.metadata)?)?;
        let grants = self.0.registrations.find(&IN_USE_BY_CLUSTER, &cluster.key().to_string());
        let grant = grants.iter().find(|grant| names::account(&grant.metadata) == account.name)?;
        // A former holder's grant lasts a moment longer than its holder record.
        let holder = Holder::of(&cluster.metadata)?;
        let is_holders = match renewal::tenure_of(grant) {
            Some(renewed) => tenure(&cluster.metadata).as_deref() == Some(renewed),
            None => holder.request_uid.is_empty() || holder.is_from(&grant.metadata.uid),
        };
        is_holders.then(|| cluster.key())
    }

    fn confirm<'a>(&'a self, cluster: &'a Key) -> BoxFuture<'a, Result<(), Error>> {
        self.0.clusters.confirm(cluster).boxed()
    }

    fn api_server(&self) -> BoxFuture<'_, anyhow::Result<ApiServer>> {
        let values = self.0.config.agent_values(&Key::default(), String::new());
        ready(values.map(|values| ApiServer { url: values.api_server_url, authority: values.api_server_ca })).boxed()
    }

    fn issue<'a>(
        &'a self,
        agent: &'a Agent,
        name: &'a str,
        _request: &'a str,
    ) -> BoxFuture<'a, anyhow::Result<Issued>> {
        async move {
            self.drop_undelivered(agent).await?;
            let sent = self.register(agent, name).await?;
            self.wait_for_grant(&sent).await?;
            self.token_of(agent, &sent).await
        }
        .boxed()
    }

    fn delivered<'a>(&'a self, agent: &'a Agent, name: &'a str) -> BoxFuture<'a, anyhow::Result<()>> {
        async move {
            let key = Key::new(&agent.cluster.metadata.namespace, name);
            let stored = self.0.registrations.read(&key, Read::Live).await?;
            if let Some(stored) = stored.filter(|stored| renewal::is_undelivered(stored)) {
                let mark = Edit::of(&stored.metadata).annotation(DELIVERED, Some(&clock::now().to_string()));
                self.0.registrations.wrote(self.0.context.hub.edit(&*stored, &mark).await?);
            }
            Ok(())
        }
        .boxed()
    }

    fn redeploy<'a>(&'a self, writer: &'a Client, agent: &'a Agent) -> BoxFuture<'a, anyhow::Result<()>> {
        async move {
            let stored = writer.get::<Redeployable>(&agent.cluster.key()).await?.context("the Cluster is gone")?;
            let generation = stored.spec.redeploy_agent_generation.saturating_add(1);
            let edit = Edit::if_unchanged(&agent.cluster.metadata)
                .annotation(REDEPLOYED, Some(&clock::now().to_string()))
                .spec(&json!({ "redeployAgentGeneration": generation }));
            writer.edit(&stored, &edit).await?;
            Ok(())
        }
        .boxed()
    }
}

pub(super) fn describe(judge: &Judge, cluster: &Cluster) -> Agent {
    let mut grants = judge.registrations.find(&IN_USE_BY_CLUSTER, &cluster.key().to_string());
    grants.retain(|grant| registration::has_a_credential(grant) && !renewal::is_undelivered(grant));
    grants.sort_by_cached_key(|grant| registration::granted_at(grant, Some(cluster)));
    let joined = Holder::of(&cluster.metadata).map_or(cluster.metadata.created(), |holder| holder.at);
    let issued =
        |grant: Option<&Arc<Registration>>| grant.map_or(joined, |it| registration::granted_at(it, Some(cluster)));
    let redeployed = cluster.metadata.annotation(REDEPLOYED).and_then(|time| time.parse::<Timestamp>().ok());
    let silent_from = cluster.cached_quiet_since.map(|since| clock::after(since, judge.config.silent_after()));
    Agent {
        cluster: memberships::of(cluster, grants.last().map(|newest| memberships::Grant::of(newest)), &HashSet::new()),
        issued: issued(grants.last()),
        oldest_issued: issued(grants.first()),
        is_imported: !cluster.spec.kube_config_secret.is_empty(),
        is_being_redeployed: redeployed > Some(issued(grants.last())),
        is_silent: silent_from.is_some_and(|from| from <= clock::now()),
    }
}

impl FleetAgents {
    /// Deletes the renewals whose answer was lost. A helper confirms the one that it has before it asks for another,
    /// unless its key was replaced first. So the agent may be using a former key's renewal.
    async fn drop_undelivered(&self, agent: &Agent) -> Result<(), Error> {
        let record = self.0.context.history.records.get(&agent.name().record_key());
        let Some(enrolled_at) = record.and_then(|record| Some(record.spec.member.as_ref()?.enrolled_at)) else {
            return Ok(());
        };
        let identity = within(&agent.cluster.metadata.namespace, &agent.cluster.client_id);
        for lost in self.0.registrations.find(&BY_CLIENT_ID, &identity) {
            if renewal::is_undelivered(&lost) && renewal::sent_at(&lost) > Some(enrolled_at) {
                self.0.context.hub.delete_unchanged(&*lost).await?;
            }
        }
        Ok(())
    }

    /// Sends a registration for the agent. The webhooks are not called for hubgate, so this stamps it as they would.
    async fn register(&self, agent: &Agent, name: &str) -> anyhow::Result<Registration> {
        let Judge { context, .. } = &*self.0;
        let cluster = &agent.cluster;
        let tenure = tenure(&cluster.metadata).context("the Cluster has no holder")?;
        let metadata =
            Meta::named(&cluster.metadata.namespace, name).labelled(MANAGEMENT, NAME).annotated(RENEWS, &tenure);
        // No credential Secret is written for a renewal, so its clientRandom need not be secret.
        let client_random = ClientRandom(name.into());
        let spec = RegistrationSpec { client_id: cluster.client_id.clone(), client_random, ..Default::default() };
        let mut request = Registration { metadata, spec, ..Default::default() };

        let hubgate = User::new(USERNAME, &[]);
        let judgement = self.0.judge_and_confirm(&request, Sender::Admitting(&hubgate), |_| false).await?;
        ensure!(judgement.is_grant(), "{}", judgement.decision.ruling.message);
        let stamp = Stamp::sent_by(&hubgate, "", clock::now()).showing(&judgement.decision);
        let stamp = registration::sealed(&context.seal, &request, stamp);
        request.metadata = request.metadata.annotated(GRANT, &stamp.text());
        mutation::set_owner(&mut request.metadata, judgement.facts.cluster());
        Ok(context.hub.create(&request).await?)
    }

    /// Waits until the leader has granted `sent`. One that it holds is deleted, as nobody would fetch its token later.
    async fn wait_for_grant(&self, sent: &Registration) -> anyhow::Result<()> {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let Some(stored) = self.0.registrations.get(&sent.key()) else { continue };
            if stored.status.granted {
                return Ok(());
            }
            if let Some(stamp) = Stamp::of(&stored.metadata).filter(|stamp| stamp.verdict != Verdict::Grant) {
                self.0.context.hub.delete(sent).await?;
                anyhow::bail!("{}: {}", stamp.reason, stamp.message);
            }
        }
    }

    async fn token_of(&self, agent: &Agent, granted: &Registration) -> anyhow::Result<Issued> {
        let hub = &self.0.context.hub;
        let cluster = &agent.cluster.metadata;
        let namespace = names::cluster_namespace(&cluster.namespace, &cluster.name);
        let account = Key::new(&namespace, &names::account(&granted.metadata));
        let minted = hub.mint(&account, TOKEN_LIFETIME, None).await?;
        if has_full_lifetime(&minted) {
            return Ok(Issued(minted.token));
        }
        let account = hub.get(&account).await?.context("the new account is gone")?;
        Ok(Issued(lasting_token(hub, &account, &hub.as_bearer(&minted.token)?).await?))
    }
}
