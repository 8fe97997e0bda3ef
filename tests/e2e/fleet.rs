//! Fleet's own agent, installed by the command that `hubgate invite` prints.

use crate::clusters::{HUB, MEMBER, Release, WORKSPACE, fleet_chart};
use crate::manual::steps_with_invitation;
use crate::parcels;
use crate::support::{Value, assert_has, json};

fn invite(flags: &str) -> String {
    HUB.run(&format!("hubgate invite shop --chart {} {flags}", fleet_chart("fleet-agent"))).ok()
}

fn asking_again_with(command: &str) -> String {
    steps_with_invitation("A Fleet agent does not ask again", 0, command)
}

pub fn bundle(name: &str, object: &Value) -> Value {
    let resource = json!({ "name": "object.yaml", "content": object.to_string() });
    json!({
        "apiVersion": "fleet.cattle.io/v1alpha1",
        "kind": "Bundle",
        "metadata": { "name": name, "namespace": WORKSPACE },
        "spec": { "resources": [resource], "targets": [{ "clusterSelector": {} }] },
    })
}

fn deploys_a_bundle(name: &str) {
    HUB.apply(&bundle(name, &json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name } })));
    MEMBER.until_shows("kubectl get configmaps -n default -o name", &format!("configmap/{name}"));
}

#[test]
fn an_invited_agent_deploys_and_is_rotated_revoked_and_replaced() {
    let release = Release::install_with("fleet,secret-exports,api");
    let command = invite("");
    assert_has(&command, &["agentTLSMode: strict"]);
    MEMBER.run(&command).ok();
    HUB.until_shows(&format!("kubectl get invitation shop -n {WORKSPACE}"), "Spent");
    deploys_a_bundle("before");
    parcels::arrive_change_and_go("Fleet");

    // `rotate` can only tell how an agent's token is replaced.
    let credential = "kubectl get secret fleet-agent -n cattle-fleet-system -o jsonpath={.data.kubeconfig}";
    let first = MEMBER.run(credential).ok();
    HUB.run("hubgate rotate shop").fails("--replace");
    MEMBER.run(&asking_again_with(&invite("--replace"))).ok();
    deploys_a_bundle("rotated");
    assert_ne!(MEMBER.run(credential).ok(), first);

    let stolen = MEMBER.run(credential).ok();
    let folder = tempfile::tempdir().unwrap();
    let kubeconfig = folder.path().join("stolen").display().to_string();
    HUB.run(&format!("echo {stolen} | base64 -d > {kubeconfig}")).ok();
    let list_work = format!("kubectl --kubeconfig {kubeconfig} get bundledeployments 2>&1");
    assert_has(&HUB.run(&list_work).ok(), &["before"]);
    HUB.run("hubgate revoke shop --reason stolen").ok();
    assert_ne!(HUB.run(&list_work).code, Some(0));

    MEMBER.run(&asking_again_with(&invite("--replace"))).ok();
    HUB.until_shows("hubgate requests --state Held", "Revoked");
    HUB.run("hubgate accept shop --force").ok();
    deploys_a_bundle("after");
    HUB.until_shows(&list_work, "logged in");

    // Its agent keeps its work without hubgate.
    release.uninstall();
    deploys_a_bundle("alone");

    HUB.run(&format!(
        "kubectl delete -n {WORKSPACE} bundles/before bundles/rotated bundles/after bundles/alone clusters.fleet.cattle.io/shop"
    ))
    .ok();
    MEMBER.run("kubectl delete namespace cattle-fleet-system && kubectl delete configmap -n default --ignore-not-found before rotated after alone").ok();
}
