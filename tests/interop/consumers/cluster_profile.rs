//! The Cluster Inventory API's plugin `secretreader`, run by kubectl from what a ClusterProfile says.

use hubgate::sandbox::{Options, Project};

use crate::peers;
use crate::support::delivery::{Export, Member};
use crate::support::*;

const PROFILE: &str =
    "/apis/multicluster.x-k8s.io/v1alpha1/namespaces/inventory/clusterprofiles/hubgate-inventory-prod";

#[test]
fn the_plugin_reads_the_token_before_and_after_a_rotation() {
    let plugin = peers::folder("cluster-inventory", &["secretreader"]).join("secretreader");
    let projects = vec![Project::ClusterApi, Project::ClusterInventory];
    let (hub, member) = (Hub::start(Options { projects, ..options("--enable=exports,api", "") }), Member::start());
    let export = Export::of_kind(&hub, "CredentialExport", "inventory");
    export.create(
        "ClusterAPI",
        json!({ "target": { "format": "ClusterProfile" }, "token": { "role": "cluster-admin" } }),
    );
    export.cluster("prod", &member.kubeconfig());
    export.reports("Delivered", "");

    // The plugin looks in the namespace of its own kubeconfig's context.
    let on_hub = hub.path("consumer.kubeconfig");
    std::fs::copy(&hub.sandbox.hub.kubeconfig, &on_hub).unwrap();
    hub.kubectl(&format!("--kubeconfig {} config set-context --current --namespace inventory", on_hub.display()), "")
        .ok();
    let provider = hub.admin.get(PROFILE).ok()["status"]["accessProviders"][0].take();
    assert_eq!(provider["name"], "secretreader");
    let exec = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "command": plugin, "provideClusterInfo": true,
        "interactiveMode": "Never", "env": [{ "name": "KUBECONFIG", "value": on_hub }],
    });
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "prod",
        "clusters": [{ "name": "prod", "cluster": provider["cluster"] }],
        "users": [{ "name": "prod", "user": { "exec": exec } }],
        "contexts": [{ "name": "prod", "context": { "cluster": "prod", "user": "prod" } }],
    });
    let kubeconfig = hub.sandbox.hub.workdir.write("profile.kubeconfig", &kubeconfig.to_string()).unwrap();
    let who = || hub.kubectl(&format!("--kubeconfig {} auth whoami", kubeconfig.display()), "").ok();
    let before = who();
    assert_has(&before, &["system:serviceaccount:kube-system:hubgate-export-"]);
    export.rotate(&export.delivered("hubgate-inventory-prod"));
    // Each token has an ID of its own.
    assert_ne!(who(), before);
}
