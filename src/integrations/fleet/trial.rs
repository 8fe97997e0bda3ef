//! A JoinReview for Fleet: the real decision, on an imagined registration.

use super::decision::{self, Caller, CallerToken, Facts};
use super::names;
use super::settings::DEFAULT_SYSTEM_NAMESPACE;
use super::state::Fleet;
use crate::join::DEFAULT_SILENT_AFTER;
use crate::join::policy::{Fault, Rulebook};
use crate::join::review::{ReviewStatus, Trial};
use crate::kinds::fleet::{CLUSTER, ClientRandom, Cluster, ClusterSpec, Registration, RegistrationSpec};
use crate::kinds::{Key, Meta, rbac};
use crate::runtime::cache::Read;
use crate::runtime::clock::Timestamp;

pub(super) fn faults(trial: &Trial) -> Vec<Fault> {
    if trial.token.is_some() || trial.user.is_some() {
        return Vec::new();
    }
    vec![Fault { field: "token".into(), problem: "a Fleet caller needs a token or a user".into() }]
}

pub(super) fn imagined(trial: &Trial, rulebook: &Rulebook, now: Timestamp) -> ReviewStatus {
    let mut facts = Facts {
        caller: Some(caller(trial)),
        credential_namespace: names::credential_namespace(DEFAULT_SYSTEM_NAMESPACE),
        silent_after: DEFAULT_SILENT_AFTER,
        ..Default::default()
    };
    if trial.cluster_exists() {
        facts.clusters.push(cluster(trial, now).into());
    }
    decide(trial, &facts, rulebook, now)
}

pub(super) async fn on_hub(
    fleet: &Fleet,
    trial: &Trial,
    rulebook: &Rulebook<'_>,
    now: Timestamp,
) -> anyhow::Result<ReviewStatus> {
    let facts = fleet.facts_for(&registration(trial), Some(caller(trial)), Read::Cached).await?;
    Ok(decide(trial, &facts, rulebook, now))
}

fn decide(trial: &Trial, facts: &Facts, rulebook: &Rulebook, now: Timestamp) -> ReviewStatus {
    let decision = decision::decide(&registration(trial), facts, rulebook, now);
    ReviewStatus::new(&decision, |plan| plan.labels.clone().into_iter().filter(|(key, _)| key != CLUSTER).collect())
}

fn workspace(trial: &Trial) -> &str {
    trial.workspace.as_deref().unwrap_or("fleet-default")
}

/// The Cluster whose import token the caller has.
fn imported_cluster(trial: &Trial) -> Option<String> {
    trial.token.as_ref()?.strip_prefix(names::IMPORT_TOKEN_PREFIX).map(String::from)
}

fn caller(trial: &Trial) -> Caller {
    // A real token's account has the token's UID where this has zeros.
    let uid = "00000000-0000-0000-0000-000000000000".into();
    let token = Meta { uid, ..Meta::named("", trial.token.as_deref().unwrap_or_default()) };
    let user = trial.caller(&rbac::username_of(&Key::new(workspace(trial), &names::account(&token))));
    let token =
        trial.token.clone().map(|name| CallerToken { name, imports: imported_cluster(trial), ..Default::default() });
    Caller { username: user.username, groups: user.groups, token }
}

fn registration(trial: &Trial) -> Registration {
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
    let imported = imported_cluster(trial);
    let has_registered_itself = trial.has_joined() && imported.is_none();
    metadata.name = imported.unwrap_or_else(|| names::cluster(&trial.cluster));
    if has_registered_itself {
        metadata.labels.insert(CLUSTER.into(), metadata.name.clone());
    }
    let spec = ClusterSpec { client_id: trial.cluster.clone(), ..Default::default() };
    let mut cluster = Cluster { metadata, spec, ..Default::default() };
    if let Some(last_heard) = last_heard {
        cluster.status.agent.last_seen = last_heard.to_string();
    }
    cluster
}
