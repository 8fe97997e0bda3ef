//! OCM's own operators: on the hub by `clusteradm init`, and on the member by the command that `hubgate invite` prints.

use crate::clusters::{HUB, MEMBER, Release};
use crate::manual::{steps, steps_with_invitation};
use crate::parcels;
use crate::support::{Value, assert_has, json};

const SECTION: &str = "An OCM agent does not ask again";
const AGENT_NAMESPACE: &str = "open-cluster-management-agent";

fn install() -> Release {
    HUB.install_ocm();
    Release::install_with("ocm,secret-exports,api")
}

pub fn work(cluster: &str, name: &str, object: &Value) -> Value {
    json!({
        "apiVersion": "work.open-cluster-management.io/v1",
        "kind": "ManifestWork",
        "metadata": { "name": name, "namespace": cluster },
        "spec": { "workload": { "manifests": [object] } },
    })
}

fn applies_a_work(cluster: &str, name: &str) {
    let map = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name, "namespace": "default" } });
    HUB.apply(&work(cluster, name, &map));
    MEMBER.until_shows("kubectl get configmaps -n default -o name", &format!("configmap/{name}"));
}

/// The command in the remedy that `hubgate why` gives, once that has `wanted` in it.
fn remedy_with(cluster: &str, wanted: &str) -> String {
    let why = format!("hubgate why {cluster} -o json");
    HUB.until_shows(&why, wanted);
    let explanations: serde_json::Value = serde_json::from_str(&HUB.run(&why).ok()).unwrap();
    explanations[0]["remedy"]["command"].as_str().unwrap().into()
}

pub fn remove(cluster: &str) {
    HUB.run(&format!("kubectl delete manifestworks -n {cluster} --all --timeout=120s")).ok();
    MEMBER.run(&format!("clusteradm unjoin --cluster-name {cluster}")).ok();
    MEMBER.until_shows(&format!("kubectl get namespace {AGENT_NAMESPACE} 2>&1"), "NotFound");
    HUB.run(&format!("kubectl delete managedcluster {cluster} --timeout=120s")).ok();
}

#[test]
fn an_invited_agent_works_and_is_revoked_and_replaced() {
    let release = install();
    MEMBER.run(&HUB.run("hubgate invite plant --protocol ocm").ok()).ok();
    HUB.until_shows("kubectl get invitation plant -n hubgate-system", "Spent");
    applies_a_work("plant", "before");
    parcels::arrive_change_and_go("OCM");

    let folder = tempfile::tempdir().unwrap();
    let stolen = folder.path().display();
    for key in ["kubeconfig", "tls.crt", "tls.key"] {
        let get = format!("kubectl get secret hub-kubeconfig-secret -n {AGENT_NAMESPACE}");
        MEMBER
            .run(&format!("{get} -o go-template='{{{{index .data \"{key}\" | base64decode}}}}' > {stolen}/{key}"))
            .ok();
    }
    let list_work = format!("kubectl --kubeconfig {stolen}/kubeconfig get manifestworks -n plant 2>&1");
    assert_has(&HUB.run(&list_work).ok(), &["before"]);
    HUB.run("hubgate revoke plant --reason stolen").ok();
    assert_has(&HUB.run(&list_work).out, &["Forbidden"]);

    // The same member comes back, with a new identity and its workloads.
    let workload = "kubectl get configmap before -n default -o jsonpath={.metadata.uid}";
    let deployed = MEMBER.run(workload).ok();
    MEMBER.run(&steps_with_invitation(SECTION, 1, &HUB.run("hubgate invite plant --protocol ocm --replace").ok())).ok();
    HUB.run(&remedy_with("plant", "hubgate accept")).ok();
    applies_a_work("plant", "after");
    assert_eq!(MEMBER.run(workload).ok(), deployed);
    assert_has(&HUB.run(&list_work).out, &["Forbidden"]);

    // Its agent keeps its work without hubgate, and the former one stays out.
    release.uninstall();
    applies_a_work("plant", "alone");
    assert_has(&HUB.run(&list_work).out, &["Forbidden"]);
    remove("plant");
}

#[test]
fn an_agent_asks_again_after_a_denial_and_after_its_cluster_was_deleted() {
    let release = install();
    let printed = HUB.run("clusteradm get token").ok();
    let join = printed.lines().find(|line| line.starts_with("clusteradm join")).unwrap();
    MEMBER.run(&join.replace("<cluster_name>", "mill")).ok();
    HUB.until_shows("hubgate requests --state Held", "mill");
    HUB.run("hubgate deny mill").ok();

    MEMBER.run(&remedy_with("mill", "kubectl delete pods")).ok();
    HUB.run(&remedy_with("mill", "hubgate accept")).ok();
    applies_a_work("mill", "first");

    HUB.run("kubectl delete managedcluster mill --timeout=120s").ok();
    MEMBER.run(steps(SECTION, 0)).ok();
    HUB.run(&remedy_with("mill", "hubgate accept")).ok();
    applies_a_work("mill", "second");

    remove("mill");
    release.uninstall();
}
