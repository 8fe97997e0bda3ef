//! The decision on a ClusterRegistration: a pure function of request, caller, facts, policies and time.

use std::sync::Arc;
use std::time::Duration;

use super::names;
use super::registration::{Answer, OperatorDecision};
use crate::join::policy::{ASK_AN_OPERATOR, Applicant, LabelRules, Occupancy, Policy, Rejoin, Rulebook, Via};
use crate::join::records::{self, Holder};
use crate::join::verdict::{Decision, Reason, Ruling, Verdict};
use crate::kinds::core::Namespace;
use crate::kinds::fleet::{self, Cluster, Registration, RegistrationSpec};
use crate::kinds::rbac::{self, Subject};
use crate::kinds::{Key, Kind, Map, Meta, syntax};
use crate::names::{KEY_PREFIX, NAME};
use crate::runtime::clock::{self, Timestamp};
use crate::text::quoted;

const MAX_RANDOM_BYTES: usize = 256;
const MAX_LABELS: usize = 256;
const REDEPLOY: &str = "raise spec.redeployAgentGeneration on the Cluster, and Fleet issues a new one";
const RESERVED_LABEL_PREFIXES: [&str; 3] = ["fleet.cattle.io/", "management.cattle.io/", KEY_PREFIX];
const DEFAULT_CHECK_IN_INTERVAL: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub username: String,
    pub groups: Vec<String>,
    /// The registration token that `username` is the account of.
    pub token: Option<CallerToken>,
}

#[derive(Clone, Debug, Default)]
pub struct CallerToken {
    pub name: String,
    /// The Cluster that this is the import token of.
    pub imports: Option<String>,
    pub expires: Option<Timestamp>,
    pub is_deleted: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// `None` for a stored registration with no valid seal.
    pub caller: Option<Caller>,
    pub operator_decision: Option<OperatorDecision>,
    /// Whether the agent has stopped polling for this registration's credential, or is about to.
    pub is_abandoned: bool,
    /// The Clusters of the workspace that have this clientID.
    pub clusters: Vec<Arc<Cluster>>,
    /// The Cluster that has the name which a new one would get.
    pub namesake: Option<Arc<Cluster>>,
    /// The derived cluster namespace.
    pub namespace: Option<Arc<Namespace>>,
    /// Whether another registration for this clientID has been granted.
    pub has_grant: bool,
    /// Whether the ServiceAccount of that grant is gone, so that its agent can no longer be at work.
    pub has_lost_its_account: bool,
    /// An object of someone else's that has a name which this grant needs.
    pub clash: Option<String>,
    /// Set when the caller has this many requests held, and may have no more.
    pub at_held_limit: Option<usize>,
    /// The accounts of the Cluster's import token, and of the token that the registration's label names.
    pub import_account: Option<String>,
    pub labelled_account: Option<String>,
    pub ignore_labels: bool,
    pub credential_namespace: String,
    pub silent_after: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub cluster: Key,
    pub cluster_namespace: String,
    /// All labels of a new Cluster, or those to add to an existing one.
    pub labels: Map,
    pub dropped_labels: Vec<String>,
    pub credential: Key,
    pub reader: Option<Reader>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reader {
    pub subject: Subject,
    pub is_import_token: bool,
}

pub fn decide(request: &Registration, facts: &Facts, rulebook: &Rulebook, now: Timestamp) -> Decision<Plan> {
    let case = Case { request, facts, cluster: facts.clusters.first().map(Arc::as_ref), now };
    let name = case.cluster_name();
    if let Err(refusal) = check_spec(&request.spec).and_then(|()| case.check_names(&name)) {
        return Decision::refused(refusal, &name);
    }
    let policy = facts.caller.as_ref().and_then(|caller| rulebook.select(&case.applicant(caller), now));
    let ruling = case.in_time(case.rule(rulebook, policy));
    let no_rules = LabelRules::default();
    let labels = policy.map_or(&no_rules, |policy| &policy.spec.labels);
    Decision::new(ruling, &name, policy.map(Kind::name), || case.plan(&name, labels))
}

/// The refusals that need no facts.
pub fn check_spec(spec: &RegistrationSpec) -> Result<(), Ruling> {
    let (id_bytes, random_bytes) = (spec.client_id.len(), spec.client_random.0.len());
    if id_bytes == 0 {
        return Err(
            Reason::EmptyClientID.because("spec.clientID is empty; set it to a value that only this cluster has")
        );
    }
    if id_bytes > names::HASHED_BYTES {
        let message = format!("spec.clientID has {id_bytes} bytes; shorten it to {}", names::HASHED_BYTES);
        return Err(Reason::OversizedClientID.because(message));
    }
    if !(1..=MAX_RANDOM_BYTES).contains(&random_bytes) {
        let message = format!("spec.clientRandom has {random_bytes} bytes; send 1 to {MAX_RANDOM_BYTES} random ones");
        return Err(Reason::InvalidClientRandom.because(message));
    }
    if spec.cluster_labels.len() > MAX_LABELS {
        let message = format!("spec.clusterLabels has {} labels; send at most {MAX_LABELS}", spec.cluster_labels.len());
        return Err(Reason::InvalidLabels.because(message));
    }
    Ok(())
}

pub fn is_namespace_of(namespace: &Meta, cluster: &Key) -> bool {
    namespace.annotation(fleet::CLUSTER_NAMESPACE) == Some(&cluster.namespace)
        && namespace.annotation(fleet::CLUSTER) == Some(&cluster.name)
}

/// The time from which a Cluster's agent has not been heard. A new holder has had no time to check in yet, and
/// neither has an agent that Fleet has just deployed again.
pub fn quiet_since(cluster: &Cluster) -> Timestamp {
    let joined = Holder::of(&cluster.metadata).map(|holder| holder.at);
    cluster.last_seen().or(cluster.last_seen_changed).max(joined).unwrap_or(cluster.metadata.created())
}

/// The `configured` time, but at least two of the check-in intervals that Fleet's ConfigMap states.
pub fn silent_after(configured: Duration, check_in_interval: Option<&str>) -> Duration {
    let Some(stated) = check_in_interval else { return configured };
    let interval = clock::parse_duration(stated).ok().filter(|interval| !interval.is_zero());
    configured.max(interval.unwrap_or(DEFAULT_CHECK_IN_INTERVAL).saturating_mul(2))
}

struct Case<'a> {
    request: &'a Registration,
    facts: &'a Facts,
    cluster: Option<&'a Cluster>,
    now: Timestamp,
}

impl<'a> Case<'a> {
    fn workspace(&self) -> &'a str {
        &self.request.metadata.namespace
    }

    fn cluster_name(&self) -> String {
        self.cluster.map_or_else(|| names::cluster(&self.request.spec.client_id), |cluster| cluster.name().into())
    }

    fn token(&self) -> Option<&'a CallerToken> {
        self.facts.caller.as_ref()?.token.as_ref()
    }

    fn holder(&self) -> Option<Holder> {
        Holder::of(&self.cluster?.metadata)
    }

    /// The self-asserted labels that Fleet itself would give a new Cluster.
    fn asserted_labels(&self) -> impl Iterator<Item = (&'a String, &'a String)> {
        let wanted = self.cluster.is_none() && !self.facts.ignore_labels;
        self.request.spec.cluster_labels.iter().filter(move |(key, _)| {
            wanted
                && (*key == fleet::AGENT_POD || !RESERVED_LABEL_PREFIXES.iter().any(|prefix| key.starts_with(prefix)))
        })
    }

    fn check_names(&self, name: &str) -> Result<(), Ruling> {
        let facts = self.facts;
        if let [first, second, ..] = &facts.clusters[..] {
            let (first, second) = (first.name(), second.name());
            let message = format!("spec.clientID is that of Clusters {first} and {second}; give each its own");
            return Err(Reason::AmbiguousClientID.because(message));
        }
        let namespace = names::cluster_namespace(self.workspace(), name);
        let collision = |message: String| Err(Reason::NameCollision.because(message));
        if self.cluster.is_none() && facts.namesake.is_some() {
            return collision(format!(
                "spec.clientID gives the name of Cluster {name}, which has another clientID; choose a different one"
            ));
        }
        if !syntax::is_dns_label(&namespace) || !syntax::is_label_value(name) {
            let message = format!(
                "spec.clientID names Cluster {name}, which gives no valid namespace or label; create it again under a name of at most 63 characters, without dots"
            );
            return Err(Reason::NameCollision.because(message));
        }
        if facts
            .namespace
            .as_ref()
            .is_some_and(|found| !is_namespace_of(&found.metadata, &Key::new(self.workspace(), name)))
        {
            return collision(format!(
                "spec.clientID leads to namespace {namespace}, which is not that of Cluster {name}; choose another clientID or Cluster name"
            ));
        }
        if let Some(clash) = &facts.clash {
            return collision(clash_message(clash));
        }
        self.check_import_token(name)?;
        if let Some(limit) = facts.at_held_limit {
            let message = format!(
                "the caller has {limit} requests held, which is --max-held; an operator must accept or delete some"
            );
            return Err(Reason::TooManyHeld.because(message));
        }
        match self.asserted_labels().find(|(key, value)| !syntax::is_label_key(key) || !syntax::is_label_value(value)) {
            Some((key, _)) => Err(Reason::InvalidLabels.because(format!(
                "spec.clusterLabels[{}] is not a valid Kubernetes label; correct the agent's labels",
                quoted(key)
            ))),
            None => Ok(()),
        }
    }

    /// An import token is good for its own Cluster alone, and only while both exist.
    fn check_import_token(&self, name: &str) -> Result<(), Ruling> {
        let refuse = |message: String| Err(Reason::ForeignImportToken.because(message));
        let Some(token) = self.token() else {
            let account = self.facts.caller.as_ref().and_then(|caller| rbac::account_of(&caller.username));
            let is_left_over = account.is_some_and(|account| {
                account.namespace == self.workspace() && account.name.starts_with(names::IMPORT_TOKEN_PREFIX)
            });
            return if is_left_over {
                refuse(format!("the caller's import token is gone; {REDEPLOY}"))
            } else {
                Ok(())
            };
        };
        match &token.imports {
            Some(other) if self.cluster.is_none() || other != name => refuse(format!(
                "token {} can register only an existing Cluster {other}, and spec.clientID is not that of one; use this cluster's own token, or one whose name does not start with {}",
                token.name,
                names::IMPORT_TOKEN_PREFIX
            )),
            _ => Ok(()),
        }
    }

    fn applicant<'b>(&'b self, caller: &'b Caller) -> Applicant<'b> {
        let client_id = &self.request.spec.client_id;
        let was_registered =
            |cluster: &Cluster| cluster.metadata.label(fleet::CLUSTER) == Some(&names::cluster(client_id));
        let via = Via::Fleet {
            workspace: self.workspace(),
            token: self.token().map(|token| token.name.as_str()),
            pre_created: self.cluster.is_some_and(|cluster| !was_registered(cluster)),
        };
        Applicant { username: &caller.username, groups: &caller.groups, cluster: client_id, via }
    }

    fn is_silent_since(&self, since: Timestamp) -> bool {
        clock::after(since, self.facts.silent_after) <= self.now
    }

    fn occupancy(&self) -> Occupancy {
        let has_joined =
            |cluster: &&Cluster| self.holder().is_some() || cluster.last_seen().is_some() || self.facts.has_grant;
        match self.cluster.filter(has_joined) {
            None => Occupancy::Free,
            Some(cluster) if self.is_silent_since(quiet_since(cluster)) => Occupancy::Silent,
            Some(_) => Occupancy::Alive,
        }
    }

    fn rule(&self, rulebook: &Rulebook, policy: Option<&Policy>) -> Ruling {
        let (holder, occupancy) = (self.holder(), self.occupancy());
        let word = self.facts.operator_decision.as_ref();
        let revoked = self.cluster.and_then(|cluster| records::revoked_at(&cluster.metadata));
        let obstacle = self.obstacle();
        if obstacle.is_none()
            && revoked.is_none()
            && holder.as_ref().is_some_and(|holder| holder.is_from(&self.request.metadata.uid))
        {
            return resumed(holder.as_ref());
        }
        if let Some(refusal) = policy.and_then(|policy| policy.refusal(occupancy)) {
            return refusal;
        }
        if word.is_some_and(|word| word.answer == Answer::Deny) {
            return Reason::Denied.because("an operator denied this request; `hubgate accept` reverses that");
        }
        if let Some(obstacle) = obstacle {
            return obstacle;
        }
        // An operator cannot accept past a refusal, so losing the seal must not be a way around one.
        if self.facts.caller.is_none()
            && let Some(policy) = rulebook.possible_refusal(&self.applicant(&Caller::default()), occupancy)
        {
            return Reason::PossiblyRefused.because(format!(
                "no valid seal shows who sent this request, and JoinPolicy {} might refuse that caller; restart its agent, or wait until it asks again",
                policy.name()
            ));
        }
        if word.is_some_and(|word| revoked.is_none_or(|revoked| word.signature.at > revoked)) {
            return Reason::Accepted.because("an operator accepted this request");
        }
        if revoked.is_some() {
            let accept = format!("hubgate accept {} --force", self.cluster_name());
            return Reason::Revoked
                .because(format!("the Cluster was revoked; an operator can admit it again with `{accept}`"));
        }
        let Some(caller) = &self.facts.caller else {
            return Reason::Unsealed.because(format!("no valid seal shows who sent this request; {ASK_AN_OPERATOR}"));
        };
        let built_in = self.built_in(caller, holder.as_ref(), occupancy);
        let Some(policy) = policy else { return built_in };
        // Fleet has deleted the old credential by now, so holding a redeploy would take a joined cluster offline.
        let is_imported = self.cluster.is_some_and(|cluster| !cluster.spec.kube_config_secret.is_empty());
        let is_redeploy = is_imported && built_in.reason == Reason::ImportToken && occupancy != Occupancy::Free;
        if is_redeploy && policy.spec.rejoin != Some(Rejoin::Hold) {
            return built_in;
        }
        let counted = holder.is_some_and(|holder| holder.policy.as_deref() == Some(policy.name()));
        rulebook.amend(policy, built_in, occupancy, counted, self.now)
    }

    /// Holds a grant that comes too late for its agent, and says until when a Hold can still end in one.
    fn in_time(&self, ruling: Ruling) -> Ruling {
        let token_expires = self.token().and_then(|token| token.expires);
        match (ruling.verdict(), token_expires) {
            // It would displace the agent at work, and nobody would fetch the credential.
            (Verdict::Grant, _) if self.facts.is_abandoned => Reason::Abandoned
                .because("its agent has stopped waiting for this request; a running one asks again within two minutes, and the same caller's next request inherits an operator's decision"),
            (Verdict::Hold, Some(expires)) => ruling.reason.because(format!(
                "{}. Its token expires at {expires:.0}, and it cannot be granted after that",
                ruling.message
            )),
            _ => ruling,
        }
    }

    /// What makes a grant useless, whoever wants it.
    fn obstacle(&self) -> Option<Ruling> {
        if let Some(token) = self.token().filter(|token| token.is_deleted) {
            let is_import = token.name.starts_with(names::IMPORT_TOKEN_PREFIX);
            let remedy = if is_import { REDEPLOY } else { "register again with a current one" };
            return Some(Reason::TokenDeleted.because(format!("the token that sent this request is gone; {remedy}")));
        }
        if let Some(cluster) = self.cluster
            && let Some(manager) = cluster.other_manager(NAME)
        {
            let namespace = names::cluster_namespace(self.workspace(), cluster.name());
            if cluster.status.namespace != namespace {
                return Some(Reason::ManagedElsewhere.because(format!(
                    "label {} hands the Cluster's namespace to {}, and hubgate grants only in {namespace}; remove the label, or have that manager register the agent",
                    fleet::MANAGEMENT,
                    quoted(manager)
                )));
            }
        }
        let namespace_is_going =
            self.facts.namespace.as_ref().is_some_and(|namespace| namespace.metadata.is_deleting());
        (namespace_is_going || self.cluster.is_some_and(|cluster| cluster.metadata.is_deleting())).then(|| {
            Reason::ClusterDeleting
                .because("the Cluster or its namespace is being deleted; the request is judged again once that is done")
        })
    }

    fn built_in(&self, caller: &Caller, holder: Option<&Holder>, occupancy: Occupancy) -> Ruling {
        let Some(cluster) = self.cluster else {
            return Reason::NewCluster.because("the clientID is new, so a Cluster is created for it");
        };
        if self.token().is_some_and(|token| token.imports.is_some()) {
            return Reason::ImportToken.because("the caller is the Cluster's own import token");
        }
        if occupancy == Occupancy::Free {
            return if cluster.spec.kube_config_secret.is_empty() {
                Reason::PreCreated.because("the Cluster was created beforehand and has never joined")
            } else {
                Reason::ManagerInitiated
                    .because(format!("the Cluster is waiting for its own import token; {ASK_AN_OPERATOR}"))
            };
        }
        let is_holder = holder.is_some_and(|holder| match &caller.token {
            Some(token) => holder.token.as_ref() == Some(&token.name),
            None => holder.token.is_none() && holder.requester == caller.username,
        });
        let is_formers =
            holder.is_some_and(|holder| holder.former_check_in.as_ref() == Some(&cluster.status.agent.last_seen));
        let check_in = cluster.last_seen().filter(|_| !is_formers && !self.facts.has_lost_its_account);
        if is_holder && check_in.is_none_or(|seen| self.is_silent_since(seen)) {
            return Reason::Rejoin.because("the caller holds this Cluster, and its agent is silent");
        }
        Reason::ClusterTaken.because(format!(
            "spec.clientID is that of a Cluster that has joined; if this replaces its agent, {ASK_AN_OPERATOR}"
        ))
    }

    fn plan(&self, name: &str, rules: &LabelRules) -> Plan {
        let kept = self.asserted_labels().filter(|(key, _)| *key == fleet::AGENT_POD || rules.leaves_open(key));
        let is_unset = |key| self.cluster.is_none_or(|cluster| !cluster.metadata.labels.contains_key(key));
        let set = rules.set.iter().filter(|(key, _)| is_unset(*key));
        let mut labels: Map = kept.chain(set).map(|(key, value)| (key.clone(), value.clone())).collect();
        let mut dropped_labels = Vec::new();
        if self.cluster.is_none() {
            labels.insert(fleet::CLUSTER.into(), name.into());
            let asked = self.request.spec.cluster_labels.iter().filter(|_| !self.facts.ignore_labels);
            dropped_labels
                .extend(asked.filter(|(key, value)| labels.get(*key) != Some(value)).map(|(key, _)| key.clone()));
        }
        Plan {
            cluster: Key::new(self.workspace(), name),
            cluster_namespace: names::cluster_namespace(self.workspace(), name),
            labels,
            dropped_labels,
            credential: Key::new(&self.facts.credential_namespace, &names::credential(&self.request.spec)),
            reader: self.reader(),
        }
    }

    fn reader(&self) -> Option<Reader> {
        let caller = self.facts.caller.as_ref().map(|caller| rbac::user(&caller.username));
        if let Some(token) = self.token() {
            return Some(Reader { subject: caller?, is_import_token: token.imports.is_some() });
        }
        let Facts { import_account, labelled_account, .. } = self.facts;
        let account = import_account.as_ref().or(labelled_account.as_ref());
        let subject = account.map(|name| rbac::account(&Key::new(self.workspace(), name))).or(caller)?;
        Some(Reader { subject, is_import_token: import_account.is_some() })
    }
}

pub fn clash_message(clash: &str) -> String {
    format!(
        "metadata.name or spec.clientRandom leads to a name that {clash} has; register again with generateName and a new clientRandom"
    )
}

/// A grant that has claimed its Cluster is finished on the same grounds, whatever has changed since.
fn resumed(holder: Option<&Holder>) -> Ruling {
    let grounds = [Reason::PreCreated, Reason::ImportToken, Reason::Rejoin, Reason::Accepted];
    let reason = grounds.into_iter().find(|reason| holder.is_some_and(|holder| holder.reason == *reason));
    reason.unwrap_or(Reason::NewCluster).because("this request has claimed the Cluster")
}

#[cfg(test)]
mod tests;
