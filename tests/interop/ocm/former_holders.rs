//! A stolen device keeps its certificate and its running agents, and gets nothing with them.

use super::policy_for;
use super::programs::{Agent, Mode, OcmHub};
use crate::support::ocm::{CSRS, assert_has_nothing, until_replaced};
use crate::support::*;
use crate::upstream::ocm::start_controller;

pub fn works_path(cluster: &str) -> String {
    format!("/apis/work.open-cluster-management.io/v1/namespaces/{cluster}/manifestworks")
}

/// Gives `cluster` a ConfigMap to apply, and returns the path that this has on a member.
fn give_work(hub: &Hub, cluster: &str, name: &str) -> String {
    let map = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "namespace": "default", "name": name } });
    let work = json!({ "apiVersion": "work.open-cluster-management.io/v1", "kind": "ManifestWork", "metadata": { "name": name }, "spec": { "workload": { "manifests": [map] } } });
    hub.admin.post(&works_path(cluster), &work).ok();
    format!("/api/v1/namespaces/default/configmaps/{name}")
}

/// A device that has joined under a policy.
pub fn joined(ocm: &OcmHub, cluster: &str, id: &'static str, flags: &[&str]) -> Agent {
    policy_for(&ocm.hub, cluster, json!({}));
    let mut agent = ocm.member(cluster, Some(id));
    agent.flags.extend(flags.iter().map(|&flag| flag.into()));
    agent.start();
    agent.joins();
    agent
}

/// Has an operator admit the waiting `agent` under a revoked name. Returns what the command said.
pub fn force_in(ocm: &OcmHub, agent: &mut Agent, cluster: &str) -> String {
    assert_eq!(verdict(&agent.start_and_ask()), "Hold/Revoked");
    let said = ocm.hub.hubgate(&format!("accept -c {cluster} --force")).ok();
    eventually(|| when(agent.has_certificate(), |has| *has));
    agent.renews_its_lease();
    said
}

pub fn a_revoked_device_loses_its_work_and_a_forced_replacement_gets_it(mode: &Mode) {
    let (ocm, hub) = (mode.shared(), &mode.shared().hub);
    let mut stolen = joined(ocm, "stolen", "first", &["--spoke-external-server-urls=https://stolen.example.com"]);
    let _stolen_work_agent = stolen.start_work_agent();
    let early = give_work(hub, "stolen", "early");
    stolen.member.admin.until_code(&early, 200);
    let (_, former) = stolen.credential();
    let renewal = with(exported(stolen.csrs().remove(0)), json!({ "metadata": { "name": null }, "status": null }));

    hub.hubgate("revoke stolen").quietly();
    former.get(&works_path("stolen")).fails(403, "forbidden");
    assert_has_nothing(&former, "stolen");

    let mut agent = ocm.member("stolen", Some("second"));
    agent.flags.push("--spoke-external-server-urls=https://new.example.com".into());
    force_in(ocm, &mut agent, "stolen");
    let _work_agent = agent.start_work_agent();
    agent.member.admin.until_code(&give_work(hub, "stolen", "late"), 200);
    agent.member.admin.until_code(&early, 200);
    former.get(&works_path("stolen")).fails(403, "forbidden");
    former.post(CSRS, &renewal).fails(403, "forbidden");
    assert_has_nothing(&former, "stolen");
    assert!(!agent.joins()["spec"].to_string().contains("stolen.example.com"));

    // A clone of the stolen disk has its agent id, and makes a new key.
    stolen.forget();
    stolen.start();
    stolen.until_logged("RevokedIdentity");
}

pub fn a_retired_name_goes_to_a_new_device_alone_and_only_by_force(mode: &Mode) {
    let (ocm, hub) = (mode.shared(), &mode.shared().hub);
    let mut stolen = joined(ocm, "reused", "first", &[]);
    let work_agent = stolen.start_work_agent();
    stolen.member.admin.until_code(&give_work(hub, "reused", "left-behind"), 200);
    drop(work_agent);
    stolen.stop();
    assert_has(&hub.hubgate("retire reused").quietly(), &["retired ManagedCluster reused"]);
    hub.admin.get(&stolen.path).fails(404, "not found");

    let mut agent = ocm.member("reused", Some("second"));
    force_in(ocm, &mut agent, "reused");
    hub.until_history("reused", "Admitted Revoked Retired Deleted RevocationLifted Replaced");
    assert_has_nothing(&stolen.credential().1, "reused");
    until_replaced(&stolen.credential().1, &agent.credential().1, "reused");
}

pub fn a_replacement_holds_while_hubgate_is_down_and_after_it_is_uninstalled(mode: &Mode) {
    let mut ocm = OcmHub::start(mode);
    let [former, revoked] = ["replaced", "out"].map(|cluster| joined(&ocm, cluster, "first", &[]).credential().1);
    ocm.hub.hubgate("revoke replaced out").quietly();
    let mut agent = ocm.member("replaced", Some("second"));
    force_in(&ocm, &mut agent, "replaced");
    let holder = agent.credential().1;
    until_replaced(&former, &holder, "replaced");

    // A controller that starts goes over every cluster, and tries to write its groups back.
    let holds_against_ocms_controller = |ocm: &OcmHub, refusal: &str| {
        let _controller = mode.has_controller.then(|| {
            let controller = start_controller(&ocm.hub.sandbox.hub, &[]);
            crate::peers::until_logged(&ocm.hub.sandbox.hub, "controller", refusal);
            controller
        });
        agent.renews_its_lease();
        until_replaced(&former, &holder, "replaced");
        assert_has_nothing(&revoked, "out");
    };
    ocm.hub.sandbox.stop().unwrap();
    holds_against_ocms_controller(&ocm, "failed calling webhook");
    assert_has(&ocm.hub.hubgate("uninstall").quietly(), &["ManagedCluster out stays revoked"]);
    holds_against_ocms_controller(&ocm, "ocm.revocations.hubgate.dev");
}
