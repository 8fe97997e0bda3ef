//! Gathers what a decision needs to know, from caches or from the API server.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::agent::ABANDONED_AFTER;
use super::decision::{self, Caller, CallerToken, Facts, Plan};
use super::enforcement::Webhooks;
use super::indexes::{
    BY_CLIENT_ID, BY_CREDENTIAL, BY_NAME, CLUSTER_BY_CLIENT_ID, HELD_BY_CALLER, TOKEN_BY_ACCOUNT, within,
};
use super::registration::{self, Answer, OperatorDecision, age_order};
use super::settings::CONFIG_MAP;
use super::state::{Fleet, HeldCount};
use super::{names, tokens};
use crate::client::access::User;
use crate::client::{Error, Scope};
use crate::join::records::Stamp;
use crate::join::verdict::{Decision, Reason, Verdict};
use crate::kinds::core::{Secret, ServiceAccount};
use crate::kinds::fleet::{self, Cluster, ControllerConfig, Registration, Token};
use crate::kinds::{Head, Key, Kind, rbac};
use crate::runtime::cache::{Cache, Read};
use crate::runtime::clock;

/// A flood would otherwise cost one list of its workspace for each refused request.
const HELD_COUNT_LASTS: Duration = Duration::from_secs(2);

/// How a registration's sender is known.
#[derive(Clone, Copy)]
pub(super) enum Sender<'a> {
    /// It is calling now.
    Admitting(&'a User),
    /// From the sealed stamp.
    Stored,
}

pub(super) struct Judgement {
    pub facts: Facts,
    pub decision: Decision<Plan>,
}

async fn confirm_some<K: Kind>(cache: &Cache<K>, key: Option<Key>) -> Result<(), Error> {
    match key {
        Some(key) => cache.confirm(&key).await,
        None => Ok(()),
    }
}

impl Fleet {
    pub(super) async fn judge(
        &self,
        request: &Registration,
        sender: Sender<'_>,
        read: Read,
    ) -> anyhow::Result<Judgement> {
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
            facts.clusters.extend(self.context.hub.list_where(&workspace, has_id).await?.into_iter().map(Arc::new));
            decision = decide(&facts);
        }
        Ok(Judgement { facts, decision })
    }

    /// Judges on caches, and again on live reads if the first decision `needs_proof`.
    pub(super) async fn judge_and_confirm(
        &self,
        request: &Registration,
        sender: Sender<'_>,
        needs_proof: impl Fn(&Judgement) -> bool,
    ) -> anyhow::Result<Judgement> {
        let cached = self.judge(request, sender, Read::Cached).await?;
        if needs_proof(&cached) && !cached.decision.is_self_evident() {
            self.context.policies.confirm_refusal(&cached.decision).await?;
            self.judge(request, sender, Read::Live).await
        } else {
            Ok(cached)
        }
    }

    /// Waits until the caches have all that was stored before now, as far as this grant rests on it.
    pub(super) async fn confirm_facts(&self, request: &Registration, cached: &Judgement) -> Result<(), Error> {
        let Facts { caller, operator_decision: word, clusters, .. } = &cached.facts;
        let workspace = &request.metadata.namespace;
        let token = caller.as_ref().and_then(|caller| Some(Key::new(workspace, &caller.token.as_ref()?.name)));
        let cluster = clusters.first().map(|cluster| cluster.key());
        // Fleet's settings bear on asserted labels and on silence.
        let reads_settings = cluster.is_some() || request.spec.cluster_labels.keys().any(|key| key != fleet::AGENT_POD);
        let settings = reads_settings.then(|| Key::new(&self.settings.system_namespace, CONFIG_MAP));
        // A first request for a new Cluster has just come through its watch, and the grant's patch of it is conditional.
        let has_waited = Stamp::of(&request.metadata).is_none_or(|stamp| stamp.verdict != Verdict::Grant);
        let itself = (has_waited || cluster.is_some()).then(|| request.key());
        tokio::try_join!(
            self.context.policies.confirm(&self.context.writer),
            confirm_some(&self.webhooks.mutating.cache, Some(Webhooks::key())),
            confirm_some(&self.webhooks.validating.cache, word.as_ref().map(|_| Webhooks::key())),
            confirm_some(&self.tokens, token),
            confirm_some(&self.clusters, cluster),
            confirm_some(&self.config, settings),
            confirm_some(&self.registrations, itself),
        )?;
        Ok(())
    }

    async fn facts(&self, request: &Registration, sender: Sender<'_>, read: Read) -> anyhow::Result<Facts> {
        let workspace = &request.metadata.namespace;
        let (caller, word) = match sender {
            Sender::Admitting(user) => (Some(self.caller(workspace, user).await?), None),
            Sender::Stored => (self.sealed_caller(request).await?, self.trusted_decision(request)),
        };
        let mut facts = self.facts_for(request, caller, read).await?;
        facts.operator_decision = word;
        match sender {
            Sender::Admitting(user) => facts.at_held_limit = self.at_held_limit(request, &user.username, read).await?,
            Sender::Stored => facts.is_abandoned = self.is_abandoned(request).await?,
        }
        Ok(facts)
    }

    async fn is_abandoned(&self, request: &Registration) -> anyhow::Result<bool> {
        let stamp = Stamp::of(&request.metadata);
        let sent = stamp.as_ref().map_or(request.metadata.created(), |stamp| stamp.at);
        if clock::between(sent, clock::now()) < ABANDONED_AFTER {
            return Ok(false);
        }
        if stamp.is_none_or(|stamp| stamp.verdict != Verdict::Grant) {
            return Ok(true);
        }
        // A grant that was cut short after it wrote the credential may have its agent at work.
        let key = Key::new(&self.credential_namespace, &names::credential(&request.spec));
        Ok(self.context.hub.get::<Head<Secret>>(&key).await?.is_none())
    }

    /// The facts about the cluster that `request` names.
    pub async fn facts_for(&self, request: &Registration, caller: Option<Caller>, read: Read) -> anyhow::Result<Facts> {
        let (workspace, client_id) = (&request.metadata.namespace, &request.spec.client_id);
        let token = caller.as_ref().and_then(|caller| caller.token.as_ref());
        let new_name = names::cluster(client_id);
        let known = self.clusters.find(&CLUSTER_BY_CLIENT_ID, &within(workspace, client_id));
        let mut candidates: Vec<&str> = known.iter().map(|cluster| cluster.name()).collect();
        candidates.extend(token.and_then(|token| token.imports.as_deref()).into_iter().chain([new_name.as_str()]));
        candidates.sort_unstable();
        candidates.dedup();
        let (mut clusters, mut namesake) = (Vec::new(), None);
        for name in candidates {
            match self.clusters.read(&Key::new(workspace, name), read).await? {
                Some(cluster) if cluster.spec.client_id == *client_id => clusters.push(cluster),
                Some(cluster) if name == new_name => namesake = Some(cluster),
                _ => {}
            }
        }
        let name = clusters.first().map_or(new_name.as_str(), |cluster| cluster.name());
        let namespace = Key::global(&names::cluster_namespace(workspace, name));
        let namespace = match self.context.namespaces.get(&namespace) {
            Some(cached)
                if cached.metadata.is_deleting()
                    || !decision::is_namespace_of(&cached.metadata, &Key::new(workspace, name)) =>
            {
                self.context.namespaces.read(&namespace, read).await?
            }
            unobjectionable => unobjectionable,
        };
        let (mut import_account, mut labelled_account) = (None, None);
        if token.is_none() {
            import_account =
                self.account_of_token(workspace, &names::import_token(name)).await?.filter(|_| !clusters.is_empty());
            let label = request.metadata.label(fleet::REGISTRATION_TOKEN).unwrap_or_default();
            labelled_account = self.account_of_token(workspace, label).await?;
        }
        let mut grants = self.registrations.find(&BY_CLIENT_ID, &within(workspace, client_id));
        grants.retain(|sibling| registration::is_in_use(sibling));
        Ok(Facts {
            has_grant: !grants.is_empty(),
            has_lost_its_account: matches!(&grants[..], [only] if registration::has_lost_its_account(only)),
            clash: self.clash(request, read).await?,
            ignore_labels: self.controller_config()?.ignore_cluster_registration_labels,
            credential_namespace: self.credential_namespace.clone(),
            silent_after: self.silent_after(),
            is_abandoned: false,
            at_held_limit: None,
            operator_decision: None,
            caller,
            clusters,
            namesake,
            namespace,
            import_account,
            labelled_account,
        })
    }

    pub(super) fn controller_config(&self) -> anyhow::Result<Arc<ControllerConfig>> {
        let key = Key::new(&self.settings.system_namespace, CONFIG_MAP);
        let parsed =
            self.config.get(&key).and_then(|map| map.data.config.clone()).unwrap_or_else(|| Ok(Arc::default()));
        parsed.map_err(|problem| anyhow::anyhow!("key config of ConfigMap {key} does not parse: {problem}"))
    }

    pub(super) fn silent_after(&self) -> Duration {
        let interval = self.controller_config().ok().and_then(|config| config.agent_checkin_interval.clone());
        decision::silent_after(self.context.silent_after, interval.as_deref())
    }

    /// The cache is believed when it has the token; a token that it lacks may be a moment old.
    async fn account_of_token(&self, workspace: &str, name: &str) -> anyhow::Result<Option<String>> {
        let key = Key::new(workspace, name);
        let token = match self.tokens.get(&key) {
            None if crate::kinds::syntax::is_dns_subdomain(name) => self.tokens.read(&key, Read::Live).await?,
            cached => cached,
        };
        Ok(token.map(|token| names::account(&token.metadata)))
    }

    async fn caller(&self, workspace: &str, user: &User) -> anyhow::Result<Caller> {
        let mut caller = Caller { username: user.username.clone(), groups: user.groups.clone(), token: None };
        let Some(account) = rbac::account_of(&user.username).filter(|account| account.namespace == workspace) else {
            return Ok(caller);
        };
        let token = match self.tokens.find(&TOKEN_BY_ACCOUNT, &within(workspace, &account.name)).pop() {
            Some(token) => Some(token),
            None => {
                let is_callers = |token: &Token| names::account(&token.metadata) == account.name;
                self.context.hub.list_where(&Scope::namespace(workspace), is_callers).await?.pop().map(Arc::new)
            }
        };
        caller.token = token.map(|token| CallerToken {
            name: token.name().into(),
            imports: self.imported_by(&token),
            expires: tokens::deletion_time(&token),
            is_deleted: token.metadata.is_deleting(),
        });
        if caller.token.is_none() && !account.name.starts_with(names::IMPORT_TOKEN_PREFIX) {
            caller.token = self.deleted_token_of(&account).await?;
        }
        Ok(caller)
    }

    /// A token's account can outlive it, for good after `--cascade=orphan`. It does not become an ordinary caller.
    async fn deleted_token_of(&self, account: &Key) -> Result<Option<CallerToken>, Error> {
        let stored = self.context.hub.get::<Head<ServiceAccount>>(account).await?;
        // The API server takes a deleted account's token for some seconds more.
        let was_a_tokens = stored.is_none_or(|stored| stored.metadata.label(fleet::MANAGED).is_some());
        let name = names::token_of_account(&account.name).into();
        Ok(was_a_tokens.then(|| CallerToken { name, is_deleted: true, ..Default::default() }))
    }

    async fn sealed_caller(&self, request: &Registration) -> anyhow::Result<Option<Caller>> {
        let Some(stamp) = registration::proven_stamp(&self.context.seal, request) else { return Ok(None) };
        let user = User::new(&stamp.requester, &stamp.groups);
        let mut caller = self.caller(&request.metadata.namespace, &user).await?;
        if let Some(name) = stamp.token.filter(|_| caller.token.as_ref().is_none_or(|token| token.is_deleted)) {
            caller.token = Some(CallerToken { name, is_deleted: true, ..Default::default() });
        }
        // A seal that no longer counts is still believed where that can only stop a grant.
        let has_lost_its_token = caller.token.as_ref().is_some_and(|token| token.is_deleted);
        Ok((has_lost_its_token || self.trusted_stamp(request).is_some()).then_some(caller))
    }

    /// Fleet names an import token after the Cluster that owns it. The name alone binds it, whether or not that exists.
    fn imported_by(&self, token: &Token) -> Option<String> {
        let suffix = token.name().strip_prefix(names::IMPORT_TOKEN_PREFIX)?;
        let is_its_cluster = |cluster: &str| names::import_token(cluster) == token.name();
        let mut owners = token.metadata.owner_references.iter().filter(|owner| Cluster::RESOURCE.is_kind_of(owner));
        if let Some(owner) = owners.find(|owner| is_its_cluster(&owner.name)) {
            return Some(owner.name.clone());
        }
        // A restore drops the owner, and a long name is shortened in the token's.
        let mut in_workspace = self.clusters.all();
        in_workspace.retain(|cluster| cluster.metadata.namespace == token.metadata.namespace);
        Some(
            in_workspace
                .iter()
                .map(|cluster| cluster.name())
                .find(|name| is_its_cluster(name))
                .unwrap_or(suffix)
                .into(),
        )
    }

    /// Another registration whose credential, or whose cluster-wide binding, has the name that this one's would.
    async fn clash(&self, request: &Registration, read: Read) -> anyhow::Result<Option<String>> {
        let mut rivals = self.registrations.find(&BY_CREDENTIAL, &names::credential(&request.spec));
        rivals.retain(|rival| registration::is_in_use(rival) || age_order(rival) < age_order(request));
        rivals.extend(
            self.registrations
                .find(&BY_NAME, request.name())
                .into_iter()
                .filter(|rival| registration::is_in_use(rival)),
        );
        for rival in rivals.iter().filter(|rival| rival.key() != request.key()) {
            if self.registrations.read(&rival.key(), read).await?.is_some() {
                return Ok(Some("another registration".into()));
            }
        }
        Ok(None)
    }

    async fn at_held_limit(&self, request: &Registration, username: &str, read: Read) -> anyhow::Result<Option<usize>> {
        let (workspace, limit) = (&request.metadata.namespace, self.settings.max_held);
        let caller = within(workspace, username);
        let is_callers = |held: &Registration| registration::held_caller(held).as_deref() == Some(username);
        // An agent that asks again replaces its own held request, so it adds nothing.
        let asks_again = || {
            self.registrations
                .find(&BY_CLIENT_ID, &within(workspace, &request.spec.client_id))
                .iter()
                .any(|held| is_callers(held))
        };
        if self.registrations.count(&HELD_BY_CALLER, &caller) < limit || asks_again() {
            return Ok(None);
        }
        if read == Read::Cached {
            return Ok(Some(limit));
        }
        let mut counts = self.held_counts.lock().await;
        counts.retain(|_, count| count.counted_at.elapsed() < HELD_COUNT_LASTS && count.held >= limit);
        if !counts.contains_key(&caller) {
            let mut held = 0;
            let count = |stored: &Registration| {
                held += usize::from(is_callers(stored));
                false
            };
            self.context.hub.list_where(&Scope::namespace(workspace), count).await?;
            counts.insert(caller.clone(), HeldCount { counted_at: Instant::now(), held });
        }
        Ok(counts.get(&caller).filter(|count| count.held >= limit).map(|_| limit))
    }
}

impl Fleet {
    /// The stamp, if it proves who sent this stored registration.
    pub(super) fn trusted_stamp(&self, request: &Registration) -> Option<Stamp> {
        registration::proven_stamp(&self.context.seal, request)
            .filter(|_| self.webhooks.were_in_force_at(request.metadata.created()))
    }

    /// An operator's decision. A denial opens nothing, so it outlasts a break.
    pub(super) fn trusted_decision(&self, request: &Registration) -> Option<OperatorDecision> {
        OperatorDecision::proven(&self.context.seal, request)
            .filter(|word| word.answer == Answer::Deny || self.webhooks.were_in_force_at(word.signature.at))
    }
}
