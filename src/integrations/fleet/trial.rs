//! A JoinReview for Fleet: the real decision, on an imagined registration.

use super::decision::{self, Caller, CallerToken, Facts};
use super::names;
use super::settings::{DEFAULT_SYSTEM_NAMESPACE, DEFAULT_WORKSPACE};
use crate::join::DEFAULT_SILENT_AFTER;
use crate::join::policy::{Fault, Rulebook};
use crate::join::protocol::join_review::{IMAGINED_UID, ReviewStatus, Trial};
use crate::kinds::fleet::{CLUSTER, ClientRandom, Cluster, ClusterSpec, Registration, RegistrationSpec};
use crate::kinds::{Key, Meta, rbac};
use crate::runtime::clock::Timestamp;

pub(super) fn faults(trial: &Trial) -> Vec<Fault> {
    if trial.token.is_some() || trial.user.is_some() || trial.invited {
        return Vec::new();
    }
    vec![Fault { field: "token".into(), problem: "a Fleet caller needs a token or a user, or invited: true".into() }]
}

pub(super) fn imagined(trial: &Trial, rulebook: &Rulebook, now: Timestamp) -> ReviewStatus {
    let mut facts = Facts {
        caller: Some(caller(trial, &imagined_name(trial))),
        credential_namespace: names::credential_namespace(DEFAULT_SYSTEM_NAMESPACE),
        silent_after: DEFAULT_SILENT_AFTER,
        ..Default::default()
    };
    if trial.cluster_exists() {
        facts.clusters.push(cluster(trial, now).into());
    }
    decide(trial, &facts, rulebook, now)
}

pub fn decide(trial: &Trial, facts: &Facts, rulebook: &Rulebook, now: Timestamp) -> ReviewStatus {
    let decision = decision::decide(&registration(trial), facts, rulebook, now);
    ReviewStatus::new(&decision, |plan| plan.labels.clone().into_iter().filter(|(key, _)| key != CLUSTER).collect())
}

pub fn workspace(trial: &Trial) -> &str {
    trial.workspace.as_deref().unwrap_or(DEFAULT_WORKSPACE)
}

/// The Cluster whose import token the caller has.
fn imported_cluster(trial: &Trial) -> Option<String> {
    trial.token.as_ref()?.strip_prefix(names::IMPORT_TOKEN_PREFIX).map(String::from)
}

/// The name of the Cluster, where no hub can be asked.
fn imagined_name(trial: &Trial) -> String {
    let usual = || if trial.invited { trial.cluster.clone() } else { names::cluster(&trial.cluster) };
    imported_cluster(trial).or(trial.cluster_name.clone()).unwrap_or_else(usual)
}

/// The trial's imagined caller. `cluster` is the name that an invitation would have.
pub fn caller(trial: &Trial, cluster: &str) -> Caller {
    if let Some(invited) = trial.invitation(Key::new(workspace(trial), cluster)) {
        let user = trial.caller(&invited.account.username());
        return Caller { username: user.username, groups: user.groups, token: None, invited: Some(invited) };
    }
    let uid = IMAGINED_UID.into();
    let token = Meta { uid, ..Meta::named("", trial.token.as_deref().unwrap_or_default()) };
    let user = trial.caller(&rbac::username_of(&Key::new(workspace(trial), &names::account(&token))));
    let token =
        trial.token.clone().map(|name| CallerToken { name, imports: imported_cluster(trial), ..Default::default() });
    Caller { username: user.username, groups: user.groups, token, invited: None }
}

pub fn registration(trial: &Trial) -> Registration {
    let spec = RegistrationSpec {
        client_id: trial.cluster.clone(),
        client_random: ClientRandom("imagined".into()),
        cluster_labels: trial.labels.clone(),
    };
    Registration { metadata: Meta::named(workspace(trial), ""), spec, ..Default::default() }
}

fn cluster(trial: &Trial, now: Timestamp) -> Cluster {
    let last_heard = trial.last_heard(DEFAULT_SILENT_AFTER, now);
    let mut metadata = trial.cluster_metadata(last_heard);
    let is_imported = imported_cluster(trial).is_some();
    metadata.name = imagined_name(trial);
    if trial.has_joined() && !is_imported && !trial.was_pre_created {
        metadata.labels.insert(CLUSTER.into(), names::cluster(&trial.cluster));
    }
    let kube_config_secret = if is_imported { "imagined".into() } else { String::new() };
    let spec = ClusterSpec { client_id: trial.cluster.clone(), kube_config_secret, ..Default::default() };
    let mut cluster = Cluster { metadata, spec, ..Default::default() };
    if let Some(last_heard) = last_heard {
        cluster.status.agent.last_seen = last_heard.to_string();
    }
    cluster
}
