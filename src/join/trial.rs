//! The JoinReview: the real decisions, run on an imagined caller and cluster.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::DEFAULT_SILENT_AFTER;
use super::overview::Joins;
use super::policy::{Fault, Policy, Rulebook};
use super::records::{self, GrantedRule, Holder, Record, Stamped};
use super::verdict::{Decision, Reason, Verdict};
use crate::client::access::User;
use crate::integrations::fleet::decision::{self as fleet, Caller, CallerToken};
use crate::integrations::fleet::{DEFAULT_SYSTEM_NAMESPACE, names};
use crate::integrations::ocm::{decision as ocm, identity, vetting};
use crate::kinds::fleet::{CLUSTER, ClientRandom, Cluster, ClusterSpec, Registration, RegistrationSpec};
use crate::kinds::ocm::ManagedCluster;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind, Map, Meta, is_default, nullable, rbac, syntax};
use crate::runtime::cache::Read;
use crate::runtime::clock::{self, Timestamp};

pub const API_VERSION: &str = "ops.hubgate.dev/v1alpha1";
pub const KIND: &str = "JoinReview";
/// Each pattern is tried on each name, so these bound the time that one review takes.
const MAX_NAME_BYTES: usize = 512;
const MAX_GROUPS: usize = 100;
const MAX_LABELS: usize = 1000;
const MAX_DRAFT_PATTERNS: usize = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct JoinReview {
    pub api_version: String,
    pub kind: String,
    #[serde(default)]
    pub metadata: Meta,
    pub spec: Trial,
    /// The answer. In a file of test cases, the answer that is expected.
    #[serde(default, deserialize_with = "nullable")]
    pub status: Finding,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Trial {
    pub protocol: Protocol,
    /// The OCM cluster name or the Fleet clientID.
    pub cluster: String,
    #[serde(skip_serializing_if = "is_default")]
    pub workspace: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub token: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub user: Option<String>,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub groups: Vec<String>,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub labels: Map,
    /// Left out, a hub looks at its own objects and `policy test` takes `New`.
    #[serde(skip_serializing_if = "is_default")]
    pub state: Option<ClusterState>,
    /// The token that a joined Fleet Cluster joined with.
    #[serde(skip_serializing_if = "is_default")]
    pub held_by: Option<String>,
    /// How many clusters have joined under the matching policy.
    #[serde(skip_serializing_if = "is_default")]
    pub policy_clusters: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub at: Option<Timestamp>,
    /// Drafts, which stand in for all stored policies.
    #[serde(skip_serializing)]
    pub policies: Option<Vec<Arc<Policy>>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClusterState {
    #[default]
    New,
    PreCreated,
    Joined,
    Silent,
    Revoked,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Finding {
    pub verdict: Option<Verdict>,
    pub reason: Option<Reason>,
    pub message: String,
    /// Empty when no policy matches.
    pub policy: Option<String>,
    pub cluster: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub labels: Option<Map>,
    #[serde(skip_serializing_if = "is_default")]
    pub rules: Vec<GrantedRule>,
}

impl Finding {
    fn new<Plan: Stamped>(decision: &Decision<Plan>, labels: impl Fn(&Plan) -> Map) -> Self {
        Self {
            verdict: Some(decision.verdict()),
            reason: Some(decision.ruling.reason),
            message: decision.ruling.message.clone(),
            policy: Some(decision.policy.clone().unwrap_or_default()),
            cluster: Some(decision.cluster.clone()),
            labels: decision.plan().map(labels),
            rules: decision.plan().map(Stamped::rules).unwrap_or_default(),
        }
    }
}

enum Facts {
    Fleet(Box<fleet::Facts>),
    Ocm(ocm::Facts),
}

impl Trial {
    pub fn faults(&self) -> Vec<Fault> {
        let is_fleet = self.protocol == Protocol::Fleet;
        let has_joined = !matches!(self.state, None | Some(ClusterState::New | ClusterState::PreCreated));
        let checks = [
            (!syntax::is_dns_label(self.workspace()), "workspace", "is not a namespace's name"),
            (!is_fleet && self.workspace.is_some(), "workspace", "is for the protocol fleet"),
            (!is_fleet && self.token.is_some(), "token", "is for the protocol fleet"),
            (
                is_fleet && self.token.is_none() && self.user.is_none(),
                "token",
                "a Fleet caller needs a token or a user",
            ),
            (
                self.held_by.is_some() && !(is_fleet && has_joined),
                "heldBy",
                "is for a Fleet cluster in state Joined, Silent or Revoked",
            ),
        ];
        let own = checks
            .into_iter()
            .filter(|check| check.0)
            .map(|(_, field, problem)| Fault { field: field.into(), problem: problem.into() });
        let drafts = self.policies.iter().flatten().enumerate().flat_map(|(index, policy)| {
            let unnamed = policy
                .name()
                .is_empty()
                .then(|| Fault { field: format!("policies[{index}].metadata.name"), problem: "is missing".into() });
            let within =
                move |fault: Fault| Fault { field: format!("policies[{index}].spec.{}", fault.field), ..fault };
            policy.faults().into_iter().map(within).chain(unnamed)
        });
        own.chain(self.excesses()).chain(drafts).collect()
    }

    fn excesses(&self) -> impl Iterator<Item = Fault> {
        let lists = self.policies.iter().flatten().flat_map(|policy| policy.spec.match_.pattern_lists());
        let sizes = [
            ("cluster", self.cluster.len(), MAX_NAME_BYTES, "bytes"),
            ("token", self.token.as_ref().map_or(0, String::len), MAX_NAME_BYTES, "bytes"),
            ("user", self.user.as_ref().map_or(0, String::len), MAX_NAME_BYTES, "bytes"),
            ("groups", self.groups.len(), MAX_GROUPS, "groups"),
            ("groups", self.groups.iter().map(String::len).max().unwrap_or(0), MAX_NAME_BYTES, "bytes in one name"),
            ("labels", self.labels.len(), MAX_LABELS, "labels"),
            ("labels", self.labels.keys().map(String::len).max().unwrap_or(0), MAX_NAME_BYTES, "bytes in one key"),
            ("policies", lists.map(|(_, patterns)| patterns.len()).sum(), MAX_DRAFT_PATTERNS, "patterns"),
        ];
        sizes.into_iter().filter(|(_, size, limit, _)| size > limit).map(|(field, size, limit, unit)| Fault {
            field: field.into(),
            problem: format!("it has {size} {unit}; the limit is {limit}"),
        })
    }

    /// With no hub: the cluster is as `state` says.
    pub fn offline(&self, policies: &[Arc<Policy>]) -> Finding {
        let now = self.at.unwrap_or_else(clock::now);
        self.decide(&self.imagined_facts(now), policies, &|_| 0, now)
    }

    pub async fn on_hub(&self, joins: &Joins) -> anyhow::Result<Finding> {
        let now = self.at.unwrap_or_else(clock::now);
        let facts = match (self.state, self.protocol, &joins.fleet, &joins.ocm) {
            (None, Protocol::Fleet, Some(fleet), _) => Facts::Fleet(
                fleet.facts_for(&self.registration(), Some(self.fleet_caller()), Read::Cached).await?.into(),
            ),
            (None, Protocol::Ocm, _, Some(ocm)) => Facts::Ocm(ocm.facts(&self.cluster, Read::Cached).await?),
            _ => self.imagined_facts(now),
        };
        Ok(self.decide(&facts, &joins.policies.cache.all(), &|policy| joins.policies.claims(policy), now))
    }

    fn decide(
        &self,
        facts: &Facts,
        stored: &[Arc<Policy>],
        claims: &(dyn Fn(&str) -> usize + Sync),
        now: Timestamp,
    ) -> Finding {
        let claims = |policy: &str| self.policy_clusters.unwrap_or_else(|| claims(policy));
        let rulebook = Rulebook { policies: self.policies.as_deref().unwrap_or(stored), claims: &claims };
        match facts {
            Facts::Fleet(facts) => Finding::new(&fleet::decide(&self.registration(), facts, &rulebook, now), |plan| {
                plan.labels.clone().into_iter().filter(|(key, _)| key != CLUSTER).collect()
            }),
            Facts::Ocm(facts) => {
                let request = ocm::Request { cluster: &self.cluster, key: None, uid: "", caller: &self.caller() };
                let decision = match vetting::check_name("spec.cluster", &self.cluster) {
                    Ok(()) => ocm::decide(&request, facts, &rulebook, now),
                    Err(refusal) => Decision::refused(refusal, &self.cluster),
                };
                Finding::new(&decision, |plan| {
                    let kept = self
                        .labels
                        .clone()
                        .into_iter()
                        .filter(|(key, value)| ocm::may_assert(&plan.labels, key, Some(value)));
                    kept.chain(plan.labels.set.clone()).collect()
                })
            }
        }
    }

    fn workspace(&self) -> &str {
        self.workspace.as_deref().unwrap_or("fleet-default")
    }

    /// With the groups that the API server would add.
    fn caller(&self) -> User {
        // A real token's account has the token's UID where this has zeros.
        let account = |token: &String| {
            let token = Meta { uid: "00000000-0000-0000-0000-000000000000".into(), ..Meta::named("", token) };
            rbac::username_of(&Key::new(self.workspace(), &names::account(&token)))
        };
        let username = self
            .user
            .clone()
            .or(self.token.as_ref().map(account))
            .unwrap_or_else(|| identity::BOOTSTRAP_ACCOUNT.into());
        let of_account = rbac::account_of(&username)
            .map(|account| ["system:serviceaccounts".into(), format!("system:serviceaccounts:{}", account.namespace)]);
        let groups: Vec<_> = self
            .groups
            .iter()
            .cloned()
            .chain(of_account.into_iter().flatten())
            .chain(["system:authenticated".into()])
            .collect();
        User::new(&username, &groups)
    }

    fn fleet_caller(&self) -> Caller {
        let User { username, groups, .. } = self.caller();
        let imports = |name: &String| name.strip_prefix(names::IMPORT_TOKEN_PREFIX).map(String::from);
        Caller {
            username,
            groups,
            token: self.token.as_ref().map(|name| CallerToken {
                name: name.clone(),
                imports: imports(name),
                ..Default::default()
            }),
        }
    }

    fn registration(&self) -> Registration {
        let spec = RegistrationSpec {
            client_id: self.cluster.clone(),
            client_random: ClientRandom("imagined".into()),
            cluster_labels: self.labels.clone(),
        };
        Registration { metadata: Meta::named(self.workspace(), ""), spec, ..Default::default() }
    }

    fn imagined_facts(&self, now: Timestamp) -> Facts {
        let (state, silent_after) = (self.state.unwrap_or_default(), DEFAULT_SILENT_AFTER);
        let has_joined = !matches!(state, ClusterState::New | ClusterState::PreCreated);
        let last_heard =
            if state == ClusterState::Joined { now } else { now.checked_sub(silent_after).unwrap_or(Timestamp::MIN) };
        let mut metadata = Meta::default();
        if has_joined {
            metadata = metadata.annotated(
                records::HOLDER,
                &Holder { token: self.held_by.clone(), at: last_heard, ..Default::default() }.text(),
            );
        }
        if state == ClusterState::Revoked {
            metadata = metadata.annotated(records::REVOKED, "");
        }
        let exists = state != ClusterState::New;
        if self.protocol == Protocol::Ocm {
            let cluster = ManagedCluster {
                metadata,
                spec: crate::integrations::ocm::accepting(has_joined),
                ..Default::default()
            };
            return Facts::Ocm(ocm::Facts {
                cluster: exists.then(|| cluster.into()),
                silent_after,
                ..Default::default()
            });
        }
        let caller = self.fleet_caller();
        let imported = caller.token.as_ref().and_then(|token| token.imports.clone());
        let was_registered = has_joined && imported.is_none();
        metadata.name = imported.unwrap_or_else(|| names::cluster(&self.cluster));
        if was_registered {
            metadata.labels.insert(CLUSTER.into(), metadata.name.clone());
        }
        let mut cluster = Cluster {
            metadata,
            spec: ClusterSpec { client_id: self.cluster.clone(), ..Default::default() },
            ..Default::default()
        };
        cluster.status.agent.last_seen = if has_joined { last_heard.to_string() } else { String::new() };
        let (clusters, credential_namespace) = (
            exists.then(|| cluster.into()).into_iter().collect(),
            names::credential_namespace(DEFAULT_SYSTEM_NAMESPACE),
        );
        Facts::Fleet(
            fleet::Facts { caller: Some(caller), clusters, credential_namespace, silent_after, ..Default::default() }
                .into(),
        )
    }
}
