//! Asks the API server whether a revoked cluster's agents have any right left.

use std::collections::BTreeMap;

use super::access::Access;
use super::known_agents;
use super::recorder::Recorder;
use crate::client::access::{Action, User};
use crate::integrations::ocm::identity::{self, ALL_AGENTS};
use crate::join::Context;
use crate::join::record::annotations::closed_at;
use crate::join::record::cluster_record::ClusterName;
use crate::join::record::revocation_check::Findings;
use crate::kinds::core::{Lease, Secret};
use crate::kinds::ocm::{GROUP, LEASE, ManagedCluster, REGISTER_GROUP};
use crate::kinds::ocm_works::ManifestWork;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind};
use crate::runtime::clock;

/// What a sweep of all bindings could not take away.
#[derive(Default)]
pub struct SweepOutcome {
    /// The writes that failed, by cluster.
    pub failures: BTreeMap<String, Vec<String>>,
    /// By add-on, one binding that gives rights to its group for all clusters.
    pub shared: BTreeMap<String, String>,
}

impl SweepOutcome {
    pub fn add_failure(&mut self, cluster: &str, failure: String) {
        self.failures.entry(cluster.into()).or_default().push(failure);
    }
}

/// Checks a revocation, and notes the findings on `cluster`. It must have been revoked before the sweep began.
pub async fn check(
    context: &Context,
    recorder: &Recorder,
    cluster: &ManagedCluster,
    outcome: &SweepOutcome,
) -> anyhow::Result<()> {
    let Some(closed_at) = closed_at(&cluster.metadata) else { return Ok(()) };
    let (name, writer) = (cluster.name(), &context.writer);
    let mut findings = Findings::default();
    for failure in outcome.failures.get(name).into_iter().flatten() {
        findings.add_problem(failure.clone());
    }
    let agents = findings.attempt("write its ClusterRecord", recorder.update(name).await).unwrap_or_default();
    let recorded = context.history.write_now(writer, &ClusterName::of(Protocol::Ocm, &cluster.metadata)).await;
    findings.attempt("record its revocation", recorded);
    let ended = context.invitations.end_for_revoked(writer, Protocol::Ocm, &cluster.key(), closed_at).await;
    findings.note_ended_invitations(ended);

    let newest = agents.iter().rfind(|agent| !agent.common_name.is_empty());
    let username = newest.map_or(format!("{}:agent", identity::group_of(name)), |agent| agent.common_name.clone());
    let groups = [identity::group_of(name), identity::aws_group_of(name), ALL_AGENTS.into()];
    findings.check_rights(&context.hub, &User::new(&username, &groups), &agents_rights(name)).await;

    if known_agents::has_unbarred_agent(&agents, clock::now()) {
        findings.notes.push(
                "hubgate never saw its agent's identity, so it cannot tell that member from a replacement. Admit only one that you are sure of."
                    .into(),
            );
    }
    let closed = Access::of(&agents, Some(cluster), clock::now()).add_ons;
    findings.notes.extend(closed.sentences());
    for (add_on, binding) in outcome.shared.iter().filter(|(add_on, _)| closed.has(add_on)) {
        findings.notes.push(format!(
            "Its certificate for add-on {add_on} keeps what every cluster's has, such as through {binding}."
        ));
    }
    findings.record(writer, cluster).await
}

/// The rights to check: one from each of OCM's bindings, and the worst that an add-on's or an operator's could give.
fn agents_rights(cluster: &str) -> [Action<'static>; 6] {
    let in_namespace = Key::new(cluster, "");
    [
        Action::on::<ManifestWork>("list", in_namespace.clone()),
        Action::on::<Lease>("update", Key::new(cluster, LEASE)),
        Action { verb: "patch", group: GROUP, resource: "managedclusters/status", object: Key::global(cluster) },
        Action {
            verb: "renew",
            group: REGISTER_GROUP,
            resource: "managedclusters/clientcertificates",
            object: Key::default(),
        },
        Action::on::<ManagedCluster>("get", Key::global(cluster)),
        Action::on::<Secret>("get", in_namespace),
    ]
}
