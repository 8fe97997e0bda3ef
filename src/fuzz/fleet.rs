//! The Fleet decision on any request, facts and policies, and what must be true of each grant.

use serde_json::Value;

use super::choices::{Choices, NOW, SILENT_AFTER, is_recent};
use super::invitations;
use super::policies::{Policies, rules_out};
use crate::integrations::fleet::decision::{self, Caller, CallerToken, Facts, Plan};
use crate::integrations::fleet::names;
use crate::integrations::fleet::registration::{Answer, OperatorDecision};
use crate::join::decision::verdict::{Decision, Reason};
use crate::join::history::Closed;
use crate::join::invitation::Invited;
use crate::join::record::annotations::Reach;
use crate::join::record::annotations::{self, Holder, Record, Signature};
use crate::join::record::cluster_record::ClusterName;
use crate::kinds::core::Namespace;
use crate::kinds::fleet::{self, ClientRandom, Cluster, Registration};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind, Meta};

const WORKSPACE: &str = invitations::NAMESPACE;
const REQUEST_UID: &str = "this";
const TOKENS: [&str; 4] = ["north", "south", "import-token-store-1", "import-token-other"];
const USERS: [&str; 2] = ["alice", "system:serviceaccount:shops:north-1"];

pub fn decide(input: &[u8]) -> Reason {
    let choices = &mut Choices::new(input);
    let request = request(choices);
    let mut facts = facts(choices, &request);
    let policies = Policies::choose(choices);
    if let Some(invited) = invitations::choose(choices) {
        facts.caller =
            Some(Caller { username: invited.account.username(), invited: Some(invited), ..Default::default() });
    }
    let case = Case { request: &request, facts: &facts };
    // A grant that has claimed its Cluster is finished whatever the policies say.
    let decision = policies.decide(!case.has_claimed(), |rulebook| decision::decide(&request, &facts, rulebook, NOW));
    if let Some(plan) = decision.plan() {
        case.assert_no_obstacle(plan);
        case.assert_labels_are_allowed(plan, policies.spec_of(&decision));
        case.assert_authorised(&decision, &policies);
    }
    decision.ruling.reason
}

struct Case<'a> {
    request: &'a Registration,
    facts: &'a Facts,
}

impl Case<'_> {
    /// What holds even of a grant that an operator asked for.
    fn assert_no_obstacle(&self, plan: &Plan) {
        let facts = self.facts;
        assert!(!self.request.spec.client_id.is_empty(), "granted with no clientID");
        assert!(facts.clusters.len() <= 1, "granted an ambiguous clientID");
        assert!(facts.clash.is_none(), "granted over someone else's object");
        assert!(!facts.is_abandoned, "granted after its agent gave up");
        assert_eq!(plan.cluster.namespace, WORKSPACE);
        if let Some(namespace) = &facts.namespace {
            assert_eq!(namespace.metadata.annotation(fleet::CLUSTER), Some(plan.cluster.name.as_str()));
        }
        if let Some(token) = self.token() {
            assert!(!token.is_deleted, "granted to a deleted token");
            assert!(token.imports.is_none() || self.is_own_import_token(), "granted to a foreign import token");
        }
        let marked = self.cluster().and_then(|cluster| annotations::revocation_of(&cluster.metadata));
        for revocation in facts.closed.iter().map(|closed| &closed.revocation).chain(&marked) {
            let accepted = self.acceptance().filter(|accepted| accepted.at > revocation.at);
            let accepted = accepted.expect("granted a revoked name");
            let is_a_tenants = |signature: &Signature| signature.reach == Some(Reach::Workspace);
            assert!(
                !is_a_tenants(accepted) || is_a_tenants(revocation),
                "a tenant lifted an administrator's revocation"
            );
        }
        let Some(cluster) = self.cluster() else { return };
        assert_eq!(plan.cluster, cluster.key());
        assert!(!cluster.metadata.is_deleting(), "granted a Cluster that is being deleted");
    }

    fn assert_labels_are_allowed(&self, plan: &Plan, policy: &Value) {
        for (key, value) in &plan.labels {
            let is_hubs =
                policy["labels"]["set"][key] == **value || [fleet::CLUSTER, fleet::AGENT_POD].contains(&&**key);
            let invited = self.facts.invited();
            if is_hubs || invited.is_some_and(|invited| invited.terms.labels.get(key) == Some(value)) {
                continue;
            }
            let is_any_named = policy["labels"]["allow"].as_array().is_some_and(|named| !named.is_empty());
            assert!(invited.is_none() || is_any_named, "an invited agent set label {key}");
            assert!(self.cluster().is_none() && !self.facts.ignore_labels, "the agent set label {key}");
            assert!(!key.starts_with("fleet.cattle.io/") && !key.starts_with("hubgate.dev/"), "{key} is reserved");
            assert!(!rules_out(&policy["labels"]["allow"], key), "{key} is not allowed by {policy}");
            assert!(policy["labels"]["set"][key].is_null(), "the agent overrode label {key}");
        }
    }

    fn assert_authorised(&self, decision: &Decision<Plan>, policies: &Policies) {
        let is_denied = self.facts.operator_decision.as_ref().is_some_and(|operator| operator.answer == Answer::Deny);
        assert!(!is_denied, "granted against a denial");
        if self.has_claimed() {
            return;
        }
        if let Some(invited) = self.facts.invited() {
            return self.assert_is_invited(invited, decision);
        }
        if self.acceptance().is_some() {
            return;
        }
        assert!(self.facts.operator_decision.is_none(), "granted on an acceptance that does not count");
        assert!(self.facts.caller.is_some(), "granted to an unknown sender");
        assert!(self.token().is_none_or(|token| token.exposed_by.is_none()), "granted to an exposed token");
        let policy = policies.spec_of(decision);
        if self.holder().is_some() {
            assert!(policy["rejoin"] != "Hold" && policy["rejoin"] != "Refuse", "rejoined under {policy}");
        }
        if self.is_own_import_token() {
            return;
        }
        assert!(!self.has_a_running_agent(), "displaced a running agent");
        if self.holder().is_some() && policy["rejoin"] != "WhenSilent" {
            assert!(self.is_from_the_holder(), "gave a joined Cluster to a stranger");
            assert!(self.cluster().is_some_and(|it| it.status.agent.last_seen.is_empty()), "replaced a silent agent");
        }
        if !policy.is_null() {
            let is_counted = self.holder().is_some_and(|holder| holder.policy == decision.policy);
            policies.assert_may_grant(policy, &self.request.spec.client_id, is_counted);
            let token = self.token().map_or("", |token| &token.name);
            assert!(!rules_out(&policy["match"]["tokens"], token), "token {token:?} was granted under {policy}");
        }
    }

    /// One name, once.
    fn assert_is_invited(&self, invited: &Invited, decision: &Decision<Plan>) {
        assert_eq!(invited.ended, None);
        assert_eq!(invited.account.invitation, Key::new(WORKSPACE, &decision.cluster));
        assert_eq!(invited.terms.client_id, self.request.spec.client_id);
        assert!(self.facts.operator_decision.is_none() || self.acceptance().is_some(), "granted against a denial");
        match self.holder() {
            Some(holder) if holder.requester == invited.account.username() => {
                let last_seen = self.cluster().map_or("", |cluster| &cluster.status.agent.last_seen);
                let is_predecessors = holder.former_check_in.is_some_and(|former| {
                    former == last_seen
                        || last_seen.parse().is_ok_and(|seen| holder.at.duration_until(seen).as_secs() < 10)
                });
                assert!(last_seen.is_empty() || is_predecessors, "used twice");
            }
            Some(_) => assert!(invited.terms.replace || self.acceptance().is_some(), "replaced an agent unasked"),
            None => {}
        }
    }

    fn has_a_running_agent(&self) -> bool {
        let Some(cluster) = self.cluster() else { return false };
        let last_seen = &cluster.status.agent.last_seen;
        let is_predecessors = self.holder().is_some_and(|holder| holder.former_check_in.as_ref() == Some(last_seen));
        last_seen.parse().is_ok_and(is_recent) && !is_predecessors
    }

    fn is_from_the_holder(&self) -> bool {
        let (Some(holder), Some(caller)) = (self.holder(), &self.facts.caller) else { return false };
        match &caller.token {
            Some(token) => holder.token.as_ref() == Some(&token.name),
            None => holder.token.is_none() && holder.requester == caller.username,
        }
    }

    fn is_own_import_token(&self) -> bool {
        let imports = self.token().and_then(|token| token.imports.as_deref());
        self.cluster().is_some_and(|cluster| imports == Some(cluster.name()))
    }

    fn has_claimed(&self) -> bool {
        self.holder().is_some_and(|holder| holder.request_uid == REQUEST_UID)
    }

    fn acceptance(&self) -> Option<&Signature> {
        self.facts
            .operator_decision
            .as_ref()
            .filter(|decision| decision.answer == Answer::Accept)
            .map(|decision| &decision.signature)
    }

    fn cluster(&self) -> Option<&Cluster> {
        self.facts.clusters.first().map(AsRef::as_ref)
    }

    fn holder(&self) -> Option<Holder> {
        Holder::of(&self.cluster()?.metadata)
    }

    fn token(&self) -> Option<&CallerToken> {
        self.facts.caller.as_ref()?.token.as_ref()
    }
}

fn request(choices: &mut Choices) -> Registration {
    let metadata = Meta { uid: REQUEST_UID.into(), ..Meta::named(WORKSPACE, "request-1") };
    let mut request = Registration { metadata, ..Default::default() };
    request.spec.client_id = choices.text(&["store-1", "store-2", "lab"]);
    request.spec.client_random = ClientRandom(choices.text(&["random"]));
    for key in choices.texts(&["region", "tier", fleet::MANAGEMENT, fleet::AGENT_POD, annotations::HOLDER]) {
        request.spec.cluster_labels.insert(key, choices.text(&["north", "edge"]));
    }
    request
}

fn facts(choices: &mut Choices, request: &Registration) -> Facts {
    let count = if choices.rarely() { 2 } else { choices.pick(&[0, 1, 1, 1]) };
    let clusters: Vec<_> = (0..count).map(|_| cluster(choices, request)).collect();
    let name = clusters.first().map_or_else(|| names::cluster(&request.spec.client_id), |first| first.name().into());
    Facts {
        caller: (!choices.rarely()).then(|| caller(choices)),
        operator_decision: choices
            .pick(&[None, None, None, None, Some(Answer::Accept), Some(Answer::Deny)])
            .map(|answer| OperatorDecision { answer, signature: signature(choices) }),
        is_abandoned: choices.rarely(),
        clusters: clusters.into_iter().map(Into::into).collect(),
        namesake: choices.rarely().then(Default::default),
        namespace: choices.flag().then(|| namespace(choices, &Key::new(WORKSPACE, &name)).into()),
        has_grant: choices.flag(),
        has_unproven_namespace: choices.rarely(),
        clash: choices.rarely().then(|| "Role shops/request-1".into()),
        at_held_limit: choices.rarely().then_some(1),
        ignore_labels: choices.rarely(),
        silent_after: SILENT_AFTER,
        closed: Vec::from_iter(choices.rarely().then(|| Closed {
            name: ClusterName { protocol: Protocol::Fleet, key: Key::new(WORKSPACE, "former") },
            revocation: signature(choices),
        })),
        ..Default::default()
    }
}

fn signature(choices: &mut Choices) -> Signature {
    let signature = Signature::new("operator", choices.time(), None);
    Signature { reach: Some(choices.pick(&[Reach::Hub, Reach::Workspace])), ..signature }
}

fn caller(choices: &mut Choices) -> Caller {
    let token = choices.pick(&[true, true, false]).then(|| {
        let name = choices.text(&TOKENS);
        let imports = name.strip_prefix(names::IMPORT_TOKEN_PREFIX).map(String::from);
        CallerToken {
            name,
            imports,
            is_deleted: choices.rarely(),
            exposed_by: choices.rarely().then(|| "stolen".into()),
            ..Default::default()
        }
    });
    Caller {
        username: choices.text(&USERS),
        groups: choices.texts(&["system:authenticated", "installers"]),
        token,
        invited: None,
    }
}

fn cluster(choices: &mut Choices, request: &Registration) -> Cluster {
    let derived = names::cluster(&request.spec.client_id);
    let mut metadata = Meta::named(WORKSPACE, &choices.text(&["store-1", &derived]));
    if choices.flag() {
        metadata = metadata.labelled(fleet::CLUSTER, &derived);
    }
    if choices.rarely() {
        metadata = metadata.labelled(fleet::MANAGEMENT, &choices.text(&["other", "hubgate"]));
    }
    if choices.rarely() {
        let signature = signature(choices);
        metadata = metadata.annotated(annotations::REVOKED, "").annotated(annotations::REVOKED_BY, &signature.text());
    }
    if choices.flag() {
        metadata = metadata.annotated(annotations::HOLDER, &holder(choices));
    }
    metadata.deletion_timestamp = choices.rarely().then_some(NOW);
    let mut cluster = Cluster { metadata, ..Default::default() };
    cluster.spec.client_id.clone_from(&request.spec.client_id);
    cluster.spec.kube_config_secret = choices.pick(&["", "kubeconfig"]).into();
    if choices.flag() {
        cluster.status.agent.last_seen = choices.time().to_string();
    }
    cluster
}

fn holder(choices: &mut Choices) -> String {
    let holder = Holder {
        requester: choices.text(&[USERS[0], USERS[1], &invitations::usual_invitee()]),
        token: choices.flag().then(|| choices.text(&TOKENS)),
        request_uid: if choices.rarely() { REQUEST_UID } else { "earlier" }.into(),
        at: choices.time(),
        policy: choices.pick(&[None, Some("p"), Some("q")]).map(String::from),
        former_check_in: choices.flag().then(|| choices.time().to_string()),
        ..Default::default()
    };
    choices.text(&[&holder.text()])
}

fn namespace(choices: &mut Choices, cluster: &Key) -> Namespace {
    let mut metadata = Meta::default()
        .annotated(fleet::CLUSTER_NAMESPACE, &cluster.namespace)
        .annotated(fleet::CLUSTER, &choices.text(&[&cluster.name]));
    metadata.deletion_timestamp = choices.rarely().then_some(NOW);
    Namespace { metadata }
}
