//! OCM's own agent, with its hub controller beside hubgate and without it.

mod add_ons;
mod former_holders;
mod head_start;
mod invitations;
mod parcels;
mod programs;
mod source;

use former_holders::*;
use invitations::*;
use programs::{Mode, OcmHub};

use crate::support::ocm::path_of;
use crate::support::*;

/// Makes a test of each case for each mode.
macro_rules! for_each_mode {
    ($($case:ident,)+) => {
        mod beside {
            $(#[test] fn $case() { super::$case(&super::programs::BESIDE) })+
        }
        mod alone {
            $(#[test] fn $case() { super::$case(&super::programs::ALONE) })+
        }
        mod alone_with_webhook {
            $(#[test] fn $case() { super::$case(&super::programs::ALONE_WITH_WEBHOOK) })+
        }
    };
}

for_each_mode! {
    a_policy_admits_an_agent_and_labels_its_cluster,
    a_refused_agent_logs_the_reason_and_joins_once_the_policy_allows,
    hubgate_accept_admits_an_agent,
    clusteradm_accept_admits_an_agent,
    a_policy_admits_an_agent_that_restarted_while_it_waited,
    accept_admits_an_agent_that_restarted_more_than_ten_times,
    two_running_agents_stay_rivals,
    an_agent_renews_its_certificate,
    a_deleted_cluster_loses_its_rights_and_joins_again,
    an_invited_agent_joins_and_its_spent_invitation_comes_back,
    an_invited_agent_may_restart_before_and_after_its_certificate,
    of_two_devices_with_one_invitation_one_gets_in,
    an_expired_invitation_admits_no_agent,
    an_invitation_replaces_a_dead_device,
    a_tenants_namespace_stops_an_invited_agent_and_revoke_ends_its_invitation,
    an_agent_cannot_label_its_cluster,
    a_revoked_device_loses_its_work_and_a_forced_replacement_gets_it,
    a_retired_name_goes_to_a_new_device_alone_and_only_by_force,
    a_replacement_holds_while_hubgate_is_down_and_after_it_is_uninstalled,
}

/// A fixed id, as in a klusterlet's singleton mode, and none, as in its default mode.
const IDS: [(&str, Option<&str>); 2] = [("fixed", Some("0b9d41f7-6cb1-4e0a-9d57-3f9a61c07be2")), ("made-up", None)];
const CLUSTER_SET: &str = "cluster.open-cluster-management.io/clusterset";

fn policy_for(hub: &Hub, cluster: &str, spec: Value) {
    hub.policy(cluster, with(json!({ "action": "Grant", "match": { "clusters": [cluster] } }), spec));
}

fn a_policy_admits_an_agent_and_labels_its_cluster(mode: &Mode) {
    let ocm = mode.shared();
    policy_for(&ocm.hub, "by-policy", json!({ "labels": { "allow": [], "set": { CLUSTER_SET: "edge" } } }));
    let mut agent = ocm.member("by-policy", None);
    agent.start();
    let cluster = agent.joins();
    assert_eq!(record(&cluster, "holder")["reason"], "PolicyGrant");
    assert_eq!(cluster["metadata"]["labels"][CLUSTER_SET], "edge");
    ocm.hub.credential_is("ocm.by-policy", "Healthy", "");
    let lease = "/apis/coordination.k8s.io/v1/namespaces/by-policy/leases/managed-cluster-lease";
    ocm.hub.admin.until(lease, |lease| lease["metadata"]["managedFields"].to_string().contains("\"registration\""));
}

fn a_refused_agent_logs_the_reason_and_joins_once_the_policy_allows(mode: &Mode) {
    let ocm = mode.shared();
    policy_for(&ocm.hub, "refused", json!({ "action": "Refuse" }));
    let mut agent = ocm.member("refused", None);
    agent.start();
    agent.until_logged("PolicyRefuse: spec.action of JoinPolicy refused");
    policy_for(&ocm.hub, "refused", json!({}));
    agent.joins();
}

fn hubgate_accept_admits_an_agent(mode: &Mode) {
    let ocm = mode.shared();
    let (_, approver) = ocm.hub.operator("approver", "hubgate:approver", None);
    let mut agent = ocm.member("by-hubgate", None);
    assert_eq!(verdict(&agent.start_and_ask()), "Hold/AwaitingApproval");
    ocm.hub.hubgate(&format!("accept -c by-hubgate --kubeconfig {approver}")).ok();
    let cluster = agent.joins();
    assert_eq!(record(&cluster, "holder")["decidedBy"], "system:serviceaccount:default:approver");
    assert_eq!(cluster["metadata"]["labels"][CLUSTER_SET] == "default", mode.has_webhook);
}

fn clusteradm_accept_admits_an_agent(mode: &Mode) {
    let ocm = mode.shared();
    let mut agent = ocm.member("by-clusteradm", None);
    // On its own, clusteradm would take the two common names for rivals.
    let lost = agent.start_and_ask();
    agent.start_and_ask();
    ocm.hub.admin.until_code(&path_of(&lost), 404);
    ocm.clusteradm("accept --clusters by-clusteradm").ok();
    assert_eq!(record(&agent.joins(), "holder")["decidedBy"], "admin");
}

fn a_policy_admits_an_agent_that_restarted_while_it_waited(mode: &Mode) {
    let ocm = mode.shared();
    for (kind, id) in IDS {
        let cluster = format!("restarted-{kind}");
        let mut agent = ocm.member(&cluster, id);
        agent.start_and_ask();
        let live = agent.start_and_ask();
        policy_for(&ocm.hub, &cluster, json!({}));
        assert_eq!(record(&agent.joins(), "holder")["request"], name(&live));
    }
}

fn accept_admits_an_agent_that_restarted_more_than_ten_times(mode: &Mode) {
    let ocm = mode.shared();
    for (kind, id) in IDS {
        let cluster = format!("crashing-{kind}");
        let mut agent = ocm.member(&cluster, id);
        for _ in 0..12 {
            agent.start_and_ask();
        }
        assert_has(&ocm.hub.hubgate(&format!("accept -c {cluster}")).ok(), &["replaced:  11 earlier"]);
        agent.joins();
    }
}

fn two_running_agents_stay_rivals(mode: &Mode) {
    let ocm = mode.shared();
    let mut agents = [ocm.member("twins", None), ocm.member("twins", None)];
    for agent in &mut agents {
        agent.start_and_ask();
    }
    let said = ocm.hub.hubgate("accept -c twins").fails("more than one key");
    let commands: Vec<_> = said.lines().filter_map(|line| line.split_once("to pick it: hubgate ")).collect();
    assert_eq!(commands.len(), 2, "{said}");
    ocm.hub.hubgate(commands[0].1).ok();
    agents[0].joins();
}

fn an_agent_renews_its_certificate(mode: &Mode) {
    let mut ocm = OcmHub::start(mode);
    // The signer dates a certificate five minutes back, so this leaves just over the quarter at which the agent renews.
    ocm.hub.sandbox.hub.stop_controllers();
    ocm.hub.sandbox.hub.start_controllers_with(&["--cluster-signing-duration=110s"]).unwrap();
    policy_for(&ocm.hub, "renewed", json!({}));
    let mut agent = ocm.member("renewed", None);
    agent.start();
    let holder = record(&agent.joins(), "holder");
    let (first, _) = agent.credential();
    policy_for(&ocm.hub, "renewed", json!({ "action": "Refuse" }));
    let client = eventually(|| {
        agent.look_at_certificate();
        let (certificate, client) = agent.credential();
        if certificate == first { Err("not renewed") } else { Ok(client) }
    });
    assert_eq!(record(&client.get(&agent.path).ok(), "holder"), holder);
    assert_eq!(ocm.hub.hubgate("requests").ok().matches("ocm.renewed-").count(), 1);
}

fn a_deleted_cluster_loses_its_rights_and_joins_again(mode: &Mode) {
    let (ocm, admin) = (mode.shared(), &mode.shared().hub.admin);
    policy_for(&ocm.hub, "rejoin", json!({}));
    let mut agent = ocm.member("rejoin", None);
    agent.start();
    let first = record(&agent.joins(), "holder");
    let (_, client) = agent.credential();
    admin.delete(&agent.path).ok();
    admin.until_code(&agent.path, 404);
    client.has_rights(&[], &["list work.open-cluster-management.io manifestworks rejoin/"]);
    eventually(|| when(agent.csrs(), Vec::is_empty));

    // While it has a certificate, it does not ask again.
    agent.start();
    agent.until_logged("cannot list resource");
    ocm.hub.hubgate("accept -c rejoin").fails("there is no ManagedCluster rejoin");
    agent.forget();
    agent.start();
    let second = record(&agent.joins(), "holder");
    assert_eq!(second["reason"], "PolicyGrant");
    assert_ne!(second["key"], first["key"]);
}

fn an_agent_cannot_label_its_cluster(mode: &Mode) {
    let ocm = mode.shared();
    let mut agent = ocm.member("self-labelled", None);
    agent.start_and_ask();
    ocm.hub.hubgate("accept -c self-labelled").ok();
    agent.joins();
    let (_, client) = agent.credential();
    let relabel = || client.put(&agent.path, &with(client.get(&agent.path).ok(), labels(json!({ "env": "prod" }))));
    eventually(|| when(relabel(), |reply| reply.code != 409)).refused("LabelNotAllowed");
}
