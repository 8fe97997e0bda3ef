//! Fleet's own agent, with its controller beside hubgate and without it.

mod backup_operator;
mod invitations;
mod parcels;
mod programs;
mod restores;

use invitations::*;
use parcels::*;
use programs::{Agent, FleetHub, Release};

use crate::peers;
use crate::support::fleet::{Workspace, credential_name, credential_path, shared_binding};
use crate::support::relay::Relay;
use crate::support::*;
use crate::upstream::fleet::SYSTEM;

const HASH: &str = "objectset.rio.cattle.io/hash";

/// Makes a test of each case for each release.
macro_rules! for_each_release {
    ($($case:ident,)+) => {
        mod newest {
            $(#[test] fn $case() { super::$case(&super::programs::NEWEST) })+
        }
        mod oldest {
            $(#[test] fn $case() { super::$case(&super::programs::OLDEST) })+
        }
    };
}

for_each_release! {
    an_agent_joins_checks_in_and_deploys_a_bundle,
    a_held_agent_joins_once_it_is_accepted,
    a_refused_agent_logs_the_reason,
    an_imported_cluster_is_redeployed_under_a_policy_that_holds_the_rest,
    clusters_that_fleet_admitted_go_on_and_are_guarded,
    the_agent_may_restart_at_each_step,
    hubgate_may_restart_at_each_step,
    a_revoked_agent_is_cut_off_and_returns_only_with_a_new_bootstrap_secret,
    deleting_the_cluster_leaves_no_right_behind,
    a_retired_agent_does_not_join_again_as_new,
    the_upgrade_clean_up_spares_the_agent_at_work,
    a_clean_up_that_has_not_seen_the_cluster_spares_its_namespace,
    under_observe_fleet_grants_what_hubgate_would_refuse,
    uninstall_hands_back,
    a_shared_binding_outlasts_fleets_clean_ups_and_is_repaired_when_lost,
    an_agent_with_a_binding_of_release_0_1_deploys_before_and_after_it_is_moved,
    stand_alone_an_agent_joins_and_checks_in,
    an_invited_agent_joins_and_its_spent_invitation_comes_back,
    an_invited_agent_may_restart_at_each_step,
    of_two_devices_with_one_invitation_one_gets_in,
    an_expired_invitation_admits_no_agent,
    an_invitation_replaces_a_device_dead_or_alive,
    stand_alone_an_invited_agent_joins,
    a_secret_reaches_self_registered_clusters,
}

fn policy_for(hub: &Hub, workspace: &str, action: &str) {
    hub.policy(workspace, json!({ "action": action, "match": { "workspaces": [workspace] } }));
}

fn is_granted(request: &Value) -> bool {
    request["status"]["granted"] == true
}

fn an_agent_joins_checks_in_and_deploys_a_bundle(release: &'static Release) {
    let fleet = release.shared();
    let mut agent = fleet.member("plain");
    agent.start();
    assert_eq!(agent.joins(), "NewCluster");
    agent.deploys_a_bundle("greeting");
    let request = agent.until_request(is_granted);
    fleet.hub.credential_is(&format!("fleet.plain.{}", name(&request)), "Healthy", "");
    assert_has(&fleet.hub.hubgate("doctor").ok(), &[&format!("Fleet {} honours", &release.programs.version[..4])]);
}

fn a_held_agent_joins_once_it_is_accepted(release: &'static Release) {
    let fleet = release.shared();
    policy_for(&fleet.hub, "held", "Hold");
    let mut agent = fleet.member("held");
    agent.start();
    let request = agent.until_verdict("Hold/PolicyHold");
    agent.until_logged("Waiting for secret");
    fleet.hub.admin.get(&credential_path(&request)).fails(404, "not found");
    fleet.hub.hubgate("accept held").ok();
    assert_eq!(agent.joins(), "Accepted");
}

fn a_refused_agent_logs_the_reason(release: &'static Release) {
    let fleet = release.shared();
    policy_for(&fleet.hub, "refused", "Refuse");
    let mut agent = fleet.member("refused");
    agent.start();
    agent.until_logged("PolicyRefuse: spec.action of JoinPolicy refused");
    assert_eq!(agent.requests(), [] as [Value; 0]);
}

fn an_imported_cluster_is_redeployed_under_a_policy_that_holds_the_rest(release: &'static Release) {
    let fleet = release.shared();
    let mut agent = fleet.imported_member("imported");
    agent.start();
    assert_eq!(agent.joins(), "ImportToken");
    let (former, bundles) = agent.credential();
    policy_for(&fleet.hub, "imported", "Hold");
    agent.redeploy(1);
    assert_eq!(agent.joins(), "ImportToken");
    former.until_code(&bundles, 401);
    agent.deploys_a_bundle("greeting");

    // A held import whose token has run out needs a redeploy, as the refusal says.
    policy_for(&fleet.hub, "weekend", "Hold");
    let mut agent = fleet.imported_member("weekend");
    agent.start();
    let request = agent.until_verdict("Hold/PolicyHold");
    assert_has(text(&record(&request, "grant")["message"]), &["Its token expires at"]);
    let token = agent.workspace.path("clusterregistrationtokens/import-token-weekend");
    fleet.hub.admin.patch(&token, json!({ "spec": { "ttl": "1s" } })).ok();
    agent.until_verdict("Hold/TokenDeleted");
    fleet.hub.hubgate("accept weekend").fails("raise spec.redeployAgentGeneration");
    agent.redeploy(1);
    agent.until_verdict("Hold/PolicyHold");
    fleet.hub.hubgate("accept weekend").ok();
    assert_eq!(agent.joins(), "Accepted");
}

fn clusters_that_fleet_admitted_go_on_and_are_guarded(release: &'static Release) {
    let mut fleet = FleetHub::without_hubgate(release, "");
    let (mut agent, mut imported) = (fleet.member("earlier"), fleet.imported_member("imported"));
    for agent in [&mut agent, &mut imported] {
        agent.start();
        assert_eq!(agent.joins(), Value::Null);
    }
    peers::start_hubgate(&mut fleet.hub);
    fleet.hub.policy("the-rest", json!({ "action": "Hold" }));
    agent.start();
    agent.deploys_a_bundle("greeting");
    imported.redeploy(1);
    assert_eq!(imported.joins(), "ImportToken");

    let (former, bundles) = agent.credential();
    agent.wipe();
    agent.start();
    agent.until_verdict("Hold/ClusterTaken");
    former.get(&bundles).ok();
    fleet.hub.hubgate("accept earlier").ok();
    assert_eq!(agent.joins(), "Accepted");
    former.until_code(&bundles, 401);
}

fn the_agent_may_restart_at_each_step(release: &'static Release) {
    let fleet = release.shared();
    policy_for(&fleet.hub, "restarts", "Hold");
    let mut agent = fleet.member("restarts");
    // While it is held.
    agent.start();
    let first = agent.until_verdict("Hold/PolicyHold");
    agent.start();
    fleet.hub.admin.until_code(&agent.workspace.path_of(&first), 404);
    // Once it is granted, and before it has fetched the credential.
    agent.stop();
    policy_for(&fleet.hub, "restarts", "Grant");
    agent.until_request(is_granted);
    assert!(!agent.has_credential());
    agent.start_checking_in_every("1h");
    let rejoin = agent.until_verdict("Grant/Rejoin");
    // With the credential, and before its first check-in. Then after that.
    agent.credential();
    for _ in 0..2 {
        agent.start();
        assert_eq!(agent.joins(), "Rejoin");
    }
    assert_eq!(agent.requests().iter().map(name).collect::<Vec<_>>(), [name(&rejoin)]);
}

fn hubgate_may_restart_at_each_step(release: &'static Release) {
    let mut fleet = FleetHub::with_hubgate(release, "");
    let mut agent = fleet.member("outages");
    let hub = &mut fleet.hub;
    policy_for(hub, "outages", "Hold");
    // Before the request. The agent tries again after a minute.
    hub.sandbox.stop().unwrap();
    agent.start();
    agent.until_logged("failed calling webhook");
    hub.sandbox.serve().unwrap();
    // While it is held.
    let request = agent.until_verdict("Hold/PolicyHold");
    hub.restart_with("");
    // In the middle of the grant, which cannot end while this role is missing.
    let role_path = format!("{RBAC}/clusterroles/fleet-bundle-deployment");
    let role = exported(hub.admin.get(&role_path).ok());
    hub.admin.delete(&role_path).ok();
    hub.hubgate("accept outages").ok();
    hub.admin.until_code(&shared_binding(&request), 200);
    hub.sandbox.server = None;
    hub.admin.get(&credential_path(&request)).fails(404, "not found");
    hub.admin.post(&format!("{RBAC}/clusterroles"), &role).ok();
    hub.sandbox.serve().unwrap();
    // After it.
    agent.until_request(is_granted);
    hub.sandbox.stop().unwrap();
    assert_eq!(agent.joins(), "Accepted");
    agent.deploys_a_bundle("greeting");
    assert_eq!(agent.requests().len(), 1);
}

fn a_revoked_agent_is_cut_off_and_returns_only_with_a_new_bootstrap_secret(release: &'static Release) {
    let fleet = release.shared();
    let mut agent = fleet.member("revoked");
    agent.start();
    agent.checks_in();
    let (stolen, bundles) = agent.credential();
    fleet.hub.hubgate("revoke revoked").ok();
    stolen.until_code(&bundles, 401);
    agent.start();
    agent.until_logged("looking up secret cattle-fleet-system/fleet-agent-bootstrap");
    assert_eq!(agent.requests(), [] as [Value; 0]);

    agent.install();
    agent.start();
    agent.until_verdict("Hold/Revoked");
    fleet.hub.hubgate("accept revoked --force").ok();
    assert_eq!(agent.joins(), "Accepted");
    stolen.get(&bundles).fails(401, "Unauthorized");
}

fn a_retired_agent_does_not_join_again_as_new(release: &'static Release) {
    let fleet = release.shared();
    let mut agent = fleet.member("retired");
    agent.start();
    agent.checks_in();
    agent.deploys_a_bundle("left-behind");
    fleet.hub.hubgate("retire retired").ok();
    fleet.hub.admin.get(&agent.cluster_path).fails(404, "not found");

    agent.install();
    agent.start();
    agent.until_verdict("Hold/Revoked");
    fleet.hub.hubgate("accept retired --force").ok();
    assert_eq!(agent.joins(), "Accepted");
    fleet.hub.until_history("retired", "Admitted Revoked Retired Deleted RevocationLifted Admitted");
}

fn deleting_the_cluster_leaves_no_right_behind(release: &'static Release) {
    let (fleet, admin) = (release.shared(), &release.shared().hub.admin);
    let mut agent = fleet.member("deleted");
    agent.start();
    agent.checks_in();
    let request = agent.until_request(is_granted);
    let (client, bundles) = agent.credential();
    let its_objects = || {
        let all =
            fleet.hub.kubectl("get serviceaccounts,secrets,roles,rolebindings,clusterrolebindings -A -o json", "");
        let all: Value = serde_json::from_str(&all.ok()).unwrap();
        let names = [name(&request), &credential_name(&request)];
        let mentions_it = |object: &&Value| names.iter().any(|name| object.to_string().contains(name));
        all["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(mentions_it)
            .map(|object| name(object).to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(its_objects().len(), 7);
    admin.delete(&agent.cluster_path).ok();
    eventually(|| when(its_objects(), Vec::is_empty));
    client.until_code(&bundles, 401);
    assert_eq!(agent.requests(), [] as [Value; 0]);
}

fn the_upgrade_clean_up_spares_the_agent_at_work(release: &'static Release) {
    let (fleet, hub) = (release.shared(), &release.shared().hub);
    let mut agent = fleet.member("upgrade");
    agent.start();
    agent.checks_in();
    let workspace = &agent.workspace;
    let abandoned = workspace.held(&workspace.account("rival"), "upgrade", "ClusterTaken");
    workspace.age_past_the_agents_patience(&abandoned);
    hub.hubgate("accept upgrade").ok();
    hub.admin
        .until(&workspace.path_of(&abandoned), |request| is_granted(request) || verdict(request) == "Hold/Abandoned");
    let mut job = release.programs.command("fleetcli", &hub.sandbox.hub, &fleet.controller.account);
    Ran::of(job.args(["cleanup", "clusterregistration"]), "").ok();
    assert_eq!(agent.requests().len(), 2);
    assert_eq!(agent.joins(), "NewCluster");
    agent.deploys_a_bundle("greeting");
}

fn a_clean_up_that_has_not_seen_the_cluster_spares_its_namespace(release: &'static Release) {
    let mut fleet = FleetHub::with_hubgate(release, "");
    let mut agent = fleet.member("lagging");
    fleet.controller.clean_up = None;
    let hub = &mut fleet.hub;
    // This clean-up loses its watch on Clusters, and is paused until the agent has joined.
    let rights = [
        "create serviceaccount lagging",
        "create clusterrole lagging --verb=* --resource=namespaces,secrets,serviceaccounts,configmaps,leases,roles,rolebindings,clusterroles,clusterrolebindings,*.apiextensions.k8s.io",
        "create clusterrole getting --verb=get --resource=*.fleet.cattle.io",
        "create clusterrole watching --verb=list,watch --resource=*.fleet.cattle.io",
    ];
    for command in rights {
        hub.kubectl(command, "").ok();
    }
    for role in ["lagging", "getting", "watching"] {
        hub.kubectl(
            &format!("create clusterrolebinding {role} --clusterrole={role} --serviceaccount=default:lagging"),
            "",
        )
        .ok();
    }
    let (plane, port) = (&hub.sandbox.hub, hub.admin.config.cluster_url.port_u16().unwrap());
    let (relay, direct) = (Relay::to(&[port]), plane.sign_in("default", "lagging").unwrap());
    let relayed =
        std::fs::read_to_string(&direct).unwrap().replace(&plane.url, &format!("https://127.0.0.1:{}", relay.port));
    let mut command = release.programs.command(
        "fleetcontroller",
        plane,
        &plane.workdir.write("relayed.kubeconfig", &relayed).unwrap(),
    );
    // In another namespace it need not wait for the Lease of the one that was stopped.
    let clean_up = plane.workdir.spawn("lagging", command.arg("cleanup").env("NAMESPACE", "default")).unwrap();
    let cleans_up = |admin: &Client, orphan: &str| {
        let metadata = json!({
            "name": orphan,
            "labels": { "fleet.cattle.io/managed": "true" },
            "annotations": { "fleet.cattle.io/cluster-namespace": SYSTEM, "fleet.cattle.io/cluster": orphan },
        });
        admin.post("/api/v1/namespaces", &json!({ "metadata": metadata })).ok();
        admin.until_code(&format!("/api/v1/namespaces/{orphan}"), 404);
    };
    cleans_up(&hub.admin, "before");
    hub.kubectl("delete clusterrolebinding watching", "").ok();
    Client::from_kubeconfig(direct).has_rights(&[], &["watch fleet.cattle.io clusters /"]);
    relay.cut();
    relay.lead_to(&[port]);
    clean_up.signal("STOP").unwrap();
    agent.start();
    let cluster = agent.checks_in();
    clean_up.signal("CONT").unwrap();
    cleans_up(&hub.admin, "after");
    let namespace = format!("/api/v1/namespaces/{}", text(&cluster["status"]["namespace"]));
    assert_eq!(hub.admin.get(&namespace).body["status"]["phase"], "Active");
    agent.deploys_a_bundle("greeting");

    // The namespace still goes with its Cluster.
    hub.admin.delete(&agent.cluster_path).ok();
    hub.restart_with("--sweep-after=1s");
    hub.admin.until_code(&namespace, 404);
}

fn under_observe_fleet_grants_what_hubgate_would_refuse(release: &'static Release) {
    let fleet = FleetHub::with_hubgate(release, "--observe");
    let policy = json!({ "apiVersion": "hubgate.dev/v1alpha1", "kind": "JoinPolicy", "metadata": { "name": "nobody" }, "spec": { "action": "Refuse" } });
    fleet.hub.admin.post(POLICIES, &policy).ok();
    let mut agent = fleet.member("observed");
    agent.start();
    assert_eq!(agent.joins(), Value::Null);
    assert_has(&fleet.hub.hubgate("requests --state WouldRefuse").ok(), &["PolicyRefuse"]);
    agent.deploys_a_bundle("greeting");
}

fn a_shared_binding_outlasts_fleets_clean_ups_and_is_repaired_when_lost(release: &'static Release) {
    let mut fleet = FleetHub::with_hubgate(release, "");
    let mut agent = fleet.member("sharing");
    agent.start();
    agent.checks_in();
    let request = agent.until_request(is_granted);
    let repaired = shared_binding(&request);
    fleet.hub.admin.delete(&repaired).ok();
    fleet.hub.admin.until_code(&repaired, 200);

    // With hubgate gone, nothing would hide it if Fleet deleted the binding.
    fleet.hub.sandbox.stop().unwrap();
    let stored = || fleet.hub.admin.get(&repaired).ok();
    let before = stored();
    let mut job = release.programs.command("fleetcli", &fleet.hub.sandbox.hub, &fleet.controller.account);
    Ran::of(job.args(["cleanup", "clusterregistration"]), "").ok();
    agent.deploys_a_bundle("greeting");
    assert_eq!(stored(), before);
}

fn an_agent_with_a_binding_of_release_0_1_deploys_before_and_after_it_is_moved(release: &'static Release) {
    let mut fleet = FleetHub::with_hubgate(release, "");
    let mut agent = fleet.member("released");
    agent.start();
    agent.checks_in();
    let request = agent.until_request(is_granted);
    let hub = &mut fleet.hub;
    hub.sandbox.stop().unwrap();
    let check_in = hub.admin.get(&format!("{RBAC}/namespaces/released/rolebindings/{}", name(&request))).ok();
    let own_name = format!("{}-content", name(&request));
    let of_this_agent = json!({
        "metadata": {
            "name": own_name,
            "labels": { HASH: check_in["metadata"]["labels"][HASH] },
            "annotations": { "hubgate.dev/registration": format!("released/{}", name(&request)) },
        },
        "subjects": check_in["subjects"],
    });
    let stored = serde_json::from_str(include_str!("../../data/own-binding.json")).unwrap();
    hub.admin.post(&format!("{RBAC}/clusterrolebindings"), &with(stored, of_this_agent)).ok();
    hub.admin.delete(&shared_binding(&request)).ok();
    agent.deploys_a_bundle("before");

    hub.sandbox.options.serve_flags = vec!["--sweep-after=1s".into()];
    hub.sandbox.serve().unwrap();
    hub.admin.until_code(&format!("{RBAC}/clusterrolebindings/{own_name}"), 404);
    agent.deploys_a_bundle("after");
    assert_eq!(agent.requests().len(), 1);
}

fn uninstall_hands_back(release: &'static Release) {
    let mut fleet = FleetHub::with_hubgate(release, "");
    policy_for(&fleet.hub, "waiting", "Hold");
    let (mut joined, mut waiting) = (fleet.member("joined"), fleet.member("waiting"));
    joined.start();
    waiting.start();
    joined.checks_in();
    waiting.until_verdict("Hold/PolicyHold");
    fleet.hub.sandbox.stop().unwrap();
    fleet.hub.hubgate("uninstall --held release").ok();
    assert_eq!(waiting.joins(), Value::Null);
    joined.deploys_a_bundle("greeting");

    // Fleet alone takes back what hubgate granted.
    let (client, bundles) = joined.credential();
    let request = joined.until_request(is_granted);
    let own_binding = format!("{RBAC}/clusterrolebindings/{}-content", name(&request));
    fleet.hub.admin.get(&own_binding).ok();
    fleet.hub.admin.get(&shared_binding(&request)).fails(404, "not found");
    fleet.hub.admin.delete(&joined.cluster_path).ok();
    client.until_code(&bundles, 401);
    fleet.hub.admin.until_code(&own_binding, 404);
}

fn stand_alone_an_agent_joins_and_checks_in(release: &'static Release) {
    let mut hub = release.bare_hub("--standalone=fleet");
    peers::start_hubgate(&mut hub);
    let mut agent = Agent::self_registered(release, Workspace::new(&hub, "alone"));
    agent.start();
    assert_eq!(agent.joins(), "NewCluster");
    agent.start();
    agent.checks_in();
    assert_eq!(agent.requests().len(), 1);
}
