//! Restores beside Fleet's own controller and agent: by hand as the manual says, and by Rancher's backup operator.

use super::backup_operator::{Operator, ResourceSet};
use super::programs::{Agent, FleetHub, NEWEST};
use crate::peers;
use crate::support::backup::{GRANTED, backup};
use crate::support::fleet::{API, Workspace};
use crate::support::*;

/// The stock resource sets take only the workspaces whose names start like this.
const WORKSPACE: &str = "fleet-shops";
const BUNDLED: &str = "/api/v1/namespaces/default/configmaps/before";
const POLICY: &str = "hold-strangers";

/// A hub with an agent at work, a revoked cluster, a held request, an open invitation and a policy.
fn hub_in_use() -> (FleetHub, Agent) {
    let fleet = FleetHub::with_hubgate(&NEWEST, "--enable=fleet,api");
    let mut agent = fleet.member(WORKSPACE);
    agent.start();
    assert_eq!(agent.joins(), "NewCluster");
    agent.deploys_a_bundle("before");

    let (hub, workspace) = (&fleet.hub, &agent.workspace);
    workspace.join(&workspace.account("thief"), "stolen", "NewCluster");
    hub.hubgate("revoke stolen --reason stolen").ok();
    hub.policy(POLICY, json!({ "action": "Hold", "match": { "clusters": ["stranger*"] } }));
    workspace.held(&workspace.account("stranger"), "stranger", "PolicyHold");
    NEWEST.invite(hub, WORKSPACE, "");
    (fleet, agent)
}

#[track_caller]
fn remembers_the_revocation_and_grants_nothing(hub: &Hub) {
    assert_has(&hub.hubgate("why stolen").ok(), &["revoked it"]);
    assert_has(&hub.hubgate("why stranger -o json").ok(), &[r#""isIn": false"#]);
    let credentials = hub.kubectl("get credentials -l hubgate.dev/kind=FleetAgent -o wide", "").ok();
    assert!(credentials.contains(":stores-") && !credentials.contains(":stranger"), "{credentials}");
}

/// The new hub says that the agent's credential is dead, and the manual's steps bring it back with its work.
fn recovers_on(fleet: &FleetHub, agent: &mut Agent) {
    let hub = &fleet.hub;
    eventually(|| when(hub.hubgate("doctor").out, |said| said.contains("agents whose credential is dead: 1,")));
    assert_has(&hub.hubgate(&format!("why {WORKSPACE} -o json")).ok(), &[r#""isIn": false"#, "credential is dead"]);
    remembers_the_revocation_and_grants_nothing(hub);

    let deployed = agent.member.admin.get(BUNDLED).ok();
    agent.workspace = Workspace { admin: hub.admin.clone(), ..agent.workspace.clone() };
    // The token's account is new too, and so are its values.
    let with_token = || hub.admin.with_token(text(&agent.workspace.values("stores")["token"]));
    eventually(|| when(with_token().get("/api").code, |&code| code == 200));
    agent.wipe();
    agent.start();
    agent.until_verdict("Hold/ClusterTaken");
    hub.hubgate("accept --all --held-for ClusterTaken").ok();
    assert_eq!(agent.joins(), "Accepted");
    agent.deploys_a_bundle("after");
    assert_eq!(agent.member.admin.get(BUNDLED).ok()["metadata"]["uid"], deployed["metadata"]["uid"]);
    eventually(|| when(hub.hubgate("doctor"), |ran| ran.code == Some(0)));
}

#[test]
fn by_hand_onto_a_new_hub_in_the_manuals_order() {
    let (old, mut agent) = hub_in_use();
    agent.stop();
    let is_saved = |object: &Value| {
        let meta = &object["metadata"];
        let is_in_workspace = [&meta["name"], &meta["namespace"]]
            .iter()
            .any(|name| name.as_str().is_some_and(|name| name.contains(WORKSPACE)));
        is_in_workspace && meta["name"] != "default"
    };
    let of_fleet = ["clusters", "clusterregistrations", "clusterregistrationtokens", "bundles"];
    let of_fleet = of_fleet.map(|resource| format!("{API}/{resource}"));
    let lists = [&["/api/v1/namespaces"][..], &GRANTED, &of_fleet.each_ref().map(String::as_str)].concat();
    let admin = &old.hub.admin;
    let saved = [backup(admin, &[POLICIES], |_| true), backup(admin, &lists, is_saved)].concat();
    let keys = "/api/v1/namespaces/hubgate-system/secrets/hubgate";

    let mut hub = NEWEST.bare_hub("--enable=fleet,api");
    hub.sandbox.install().unwrap();
    hub.admin.post(keys.rsplit_once('/').unwrap().0, &exported(admin.get(keys).ok())).ok();
    hub.sandbox.serve().unwrap();
    let restored: Vec<_> = saved.iter().map(|(path, object)| hub.admin.post(path, object).ok()).collect();
    let fleet = FleetHub::on(hub, &NEWEST);

    recovers_on(&fleet, &mut agent);
    let namespaces: Vec<_> = restored.iter().filter(|object| object["kind"] == "Namespace").collect();
    assert_eq!(namespaces.len(), 3);
    for namespace in namespaces {
        let now = fleet.hub.admin.get(&format!("/api/v1/namespaces/{}", name(namespace))).ok();
        assert_eq!(now["metadata"]["uid"], namespace["metadata"]["uid"]);
        assert_eq!(now["status"]["phase"], "Active");
    }
}

#[test]
fn by_the_operator_in_place_with_each_resource_set() {
    let (fleet, agent) = hub_in_use();
    let (hub, operator) = (&fleet.hub, Operator::start(&fleet.hub));
    hub.policy("lost", json!({ "action": "Refuse", "match": { "clusters": ["nobody"] } }));
    for set in [ResourceSet::Basic, ResourceSet::Full, ResourceSet::Documented] {
        let saved = operator.back_up(set);
        if set == ResourceSet::Documented {
            hub.admin.delete(&format!("{POLICIES}/lost")).ok();
        }
        operator.restore(&saved);
        hub.admin.get(&format!("{POLICIES}/lost")).ok();
        remembers_the_revocation_and_grants_nothing(hub);
        assert_eq!(agent.joins(), "NewCluster");
        eventually(|| when(hub.hubgate("doctor"), |ran| ran.code == Some(0)));
    }
    agent.deploys_a_bundle("after");
}

#[derive(PartialEq)]
enum Installed {
    BeforeTheRestore,
    AfterTheRestore,
}

fn onto_a_new_hub(set: ResourceSet, installed: Installed) {
    let (old, mut agent) = hub_in_use();
    let saved = Operator::start(&old.hub).back_up(set);
    agent.stop();

    let mut hub = NEWEST.bare_hub("--enable=fleet,api");
    if installed == Installed::BeforeTheRestore {
        peers::start_hubgate(&mut hub);
    }
    Operator::start(&hub).restore(&saved);
    if installed == Installed::AfterTheRestore {
        peers::start_hubgate(&mut hub);
    }
    let fleet = FleetHub::on(hub, &NEWEST);
    let has_policy = fleet.hub.admin.get(&format!("{POLICIES}/{POLICY}")).code == 200;
    assert_eq!(has_policy, set == ResourceSet::Documented);
    recovers_on(&fleet, &mut agent);
}

#[test]
fn by_the_operator_onto_a_new_hub_with_its_stock_set() {
    onto_a_new_hub(ResourceSet::Full, Installed::AfterTheRestore);
}

#[test]
fn by_the_operator_onto_a_new_hub_with_the_documented_set() {
    onto_a_new_hub(ResourceSet::Documented, Installed::AfterTheRestore);
}

#[test]
fn by_the_operator_onto_a_new_hub_that_has_hubgate_already() {
    onto_a_new_hub(ResourceSet::Documented, Installed::BeforeTheRestore);
}
