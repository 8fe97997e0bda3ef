//! Keeps former agents out once hubgate is gone. OCM's controllers would write their groups back into the bindings.

use std::collections::{BTreeMap, BTreeSet};

use super::members::title;
use crate::client::{Client, Scope};
use crate::integrations::ocm::former_holders::access::{Access, Agents};
use crate::integrations::ocm::former_holders::known_agents::agents_in;
use crate::integrations::ocm::former_holders::subjects::WITHHELD;
use crate::integrations::ocm::identity::{self, PREFIX};
use crate::integrations::ocm::install::{CEL_SWITCHES_ON, cel_drops_acceptance_over_hubgate};
use crate::join::guards::safeguard::{self, Safeguard};
use crate::join::record::cluster_record::ClusterRecord;
use crate::kinds::Kind;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{CLUSTER_NAME, ManagedCluster};
use crate::kinds::protocol::Protocol;
use crate::kinds::rbac::{ClusterRoleBinding, RoleBinding};
use crate::names::NAMESPACE;
use crate::runtime::clock;

pub async fn keep_revocations(hub: &Client) -> anyhow::Result<Vec<String>> {
    let Some(clusters) = hub.list_if_served::<ManagedCluster>(&Scope::all()).await? else { return Ok(Vec::new()) };
    let records = hub.list_if_served::<ClusterRecord>(&Scope::namespace(NAMESPACE)).await?;
    let clusters: BTreeMap<_, _> = clusters.iter().map(|cluster| (cluster.name(), cluster)).collect();
    let records: BTreeMap<_, _> = records.iter().flatten().map(|record| (record.name(), record)).collect();

    let mut closed = BTreeMap::new();
    let mut lines = Vec::new();
    for name in BTreeSet::from_iter(clusters.keys().chain(records.keys()).copied()) {
        let cluster = clusters.get(name).copied();
        let agents = agents_in(records.get(name).copied());
        let mut access = Access::of(agents, cluster, clock::now());
        let is_retired = cluster.is_none() && records.get(name).is_some_and(|record| record.spec.revocation.is_some());
        if is_retired {
            access.agents = Agents::Nobody;
        }
        lines.push(match (cluster, &access.agents) {
            (Some(cluster), _) if access.is_revoked => safeguard::sentence_on(&title(cluster), &cluster.metadata),
            (Some(cluster), Agents::Only(_)) => format!("{} stays with its present agent alone.", title(cluster)),
            (_, Agents::Nobody) if agents.iter().any(|agent| agent.revoked) => {
                format!("The name {name} stays closed, as a revoked agent has a certificate for it.")
            }
            _ if is_retired => format!("The name {name} stays closed, as it was revoked."),
            _ => continue,
        });
        closed.insert(name, access);
    }
    if !closed.is_empty() {
        lines.push(safeguard_for(&closed).enforce(hub).await?);
    }
    Ok(lines)
}

fn safeguard_for(closed: &BTreeMap<&str, Access>) -> Safeguard {
    let mut safeguard = Safeguard::new(Protocol::Ocm);
    let withheld: Vec<_> = closed.iter().flat_map(|(name, access)| withheld_names(name, access)).collect();
    // An add-on's user and group both start with the names that are listed for it.
    let adds_one = format!(
        "object.?subjects.orValue([]).exists(s, s.name.contains('open-cluster-management:') && [string(s.name), s.name.split(':agent:')[0], s.name.split(':addon:')[0]].exists(n, {})) && (oldObject == null || object.?subjects != oldObject.?subjects)",
        safeguard.is_among("n", &withheld)
    );
    let why = "this would give a former agent of the cluster its rights back";
    safeguard.refuse::<RoleBinding>(&["CREATE", "UPDATE"], "", &adds_one, why);
    safeguard.refuse::<ClusterRoleBinding>(&["CREATE", "UPDATE"], "", &adds_one, why);
    // An add-on's group for all clusters is withheld in some bindings and not in others.
    let releases_one = format!(
        "oldObject != null && object.?subjects.orValue([]).exists(s, s.name.startsWith('{PREFIX}addon:') && oldObject.?subjects.orValue([]).exists(o, o.name == '{WITHHELD}' + s.name))"
    );
    safeguard.refuse::<RoleBinding>(&["UPDATE"], "", &releases_one, why);
    safeguard.refuse::<ManagedCluster>(
        &["UPDATE"],
        "status",
        &cel_drops_acceptance_over_hubgate(),
        "the cluster keeps its bindings",
    );

    let revoked: Vec<_> =
        closed.iter().filter(|(_, access)| access.agents == Agents::Nobody).map(|(&name, _)| name.to_owned()).collect();
    let why = "this cluster was revoked";
    let is_revoked = safeguard.is_among("object.metadata.name", &revoked);
    let switches_on =
        format!("(oldObject == null ? object.?spec.?hubAcceptsClient.orValue(false) : {CEL_SWITCHES_ON})");
    safeguard.refuse::<ManagedCluster>(&["CREATE", "UPDATE"], "", &format!("{is_revoked} && {switches_on}"), why);
    let is_revoked = safeguard.is_among(&format!("object.metadata.?labels[?'{CLUSTER_NAME}'].orValue('')"), &revoked);
    safeguard.refuse::<Csr>(&["CREATE"], "", &is_revoked, why);
    // A CSR that hubgate was holding stays, and OCM may approve it by itself.
    let is_approved = "object.?status.?conditions.orValue([]).exists(c, c.type == 'Approved')";
    safeguard.refuse::<Csr>(&["UPDATE"], "approval", &format!("{is_revoked} && {is_approved}"), why);
    safeguard
}

fn withheld_names(cluster: &str, access: &Access) -> Vec<String> {
    let mut names = vec![identity::group_of(cluster)];
    names.extend(access.is_revoked.then(|| identity::aws_group_of(cluster)));
    let all_add_ons = format!("{PREFIX}cluster:{cluster}");
    match access.add_ons.if_only_some().filter(|_| !access.is_revoked) {
        Some(add_ons) => names.extend(add_ons.map(|add_on| format!("{all_add_ons}:addon:{add_on}"))),
        None => names.push(all_add_ons),
    }
    names
}
