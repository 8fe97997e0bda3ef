//! The Helm chart with the real helm, and the monitoring files with the real promtool.

use std::process::Command;

use hubgate::sandbox::Sandbox;

use crate::commands::{objects, offline};
use crate::support::delivery::{DELIVERY, Export, MEMBER};
use crate::support::fleet::Workspace;
use crate::support::*;

fn helm(arguments: &str) -> Command {
    let mut helm = Command::new(tool("helm"));
    helm.args(arguments.split_whitespace()).args(["--namespace", "hubgate-system"]);
    helm
}

#[test]
fn the_chart_renders_what_the_binary_prints() {
    assert!(
        offline("manifests --chart-parts").ok() == include_str!("../../charts/hubgate/parts.yaml"),
        "run `make manifests`"
    );
    let all = "fleet,ocm,argocd,exports,secret-exports,azure,project-secrets,api";
    for (values, flags) in [
        (String::new(), String::new()),
        (
            format!("--set enable={{{all}}} --set standalone={{fleet,project-secrets}}"),
            format!("--enable {all} --standalone fleet,project-secrets"),
        ),
        (
            format!("--set enable={{{all}}},observe=true,image=other,fleetNamespace=f"),
            format!("--enable {all} --observe --image other --fleet-namespace f"),
        ),
        ("--set enable={ocm,api},outside=localhost:9443".into(), "--enable ocm,api --outside localhost:9443".into()),
    ] {
        let rendered = Ran::of(&mut helm(&format!("template hubgate charts/hubgate {values}")), "").ok();
        let rendered = objects(&rendered.replace("  annotations:\n    helm.sh/resource-policy: keep\n", ""));
        let printed: Vec<_> = objects(&offline(&format!("manifests {flags}")).ok())
            .into_iter()
            .filter(|object| object["kind"] != "Namespace")
            .collect();
        assert_eq!(rendered.len(), printed.len(), "{values}");
        rendered.iter().zip(&printed).for_each(|(rendered, printed)| assert_eq!(rendered, printed, "{values}"));
    }
    Ran::of(&mut helm("template hubgate charts/hubgate --set enable={flet}"), "").fails("no integration flet");
    let extras =
        "--set networkPolicy.enabled=true,tlsSecret=tls,podSpec.priorityClassName=high,resources.limits.memory=1Gi";
    let extras = Ran::of(&mut helm(&format!("template hubgate charts/hubgate {extras}")), "").ok();
    assert_has(&extras, &["kind: NetworkPolicy", "--tls-dir=/tls", "priorityClassName: high", "memory: 1Gi"]);
    BESIDE.kubectl("apply --dry-run=server --server-side --force-conflicts -f -", &extras).quietly();
}

#[test]
fn helm_installs_upgrades_and_uninstalls_and_applying_twice_changes_nothing() {
    let mut hub = Hub::on(Sandbox::without_hubgate(options("--standalone=fleet", "")).unwrap());
    let (kubeconfig, home) = (hub.sandbox.hub.kubeconfig.clone(), hub.path(""));
    let run = |arguments: &str| Ran::of(helm(arguments).env("KUBECONFIG", &kubeconfig).env("HOME", &home), "").ok();
    let chart = format!("hubgate charts/hubgate --set outside=localhost:{}", hub.sandbox.port);
    run(&format!("install {chart} --create-namespace --set standalone={{fleet}}"));
    hub.sandbox.serve().unwrap();
    let workspace = Workspace::new(&hub, "shops");
    let token = workspace.token("stores");
    workspace.join(&token, "before", "NewCluster");
    hub.policy("kept", json!({ "action": "Grant" }));
    let webhooks = || {
        hub.kubectl("get mutatingwebhookconfiguration,validatingwebhookconfiguration hubgate -o jsonpath={.items[*].metadata.generation}", "").ok()
    };
    let before = webhooks();
    run(&format!("upgrade {chart} --set standalone={{fleet,ocm}}"));
    assert_eq!(webhooks(), before, "the upgrade touched the webhooks or their caBundle");
    workspace.join(&token, "after", "NewCluster");
    assert_has(&hub.kubectl("get clusterrole hubgate:ocm -o yaml", "").ok(), &["managedclusters/status"]);
    run("uninstall hubgate");
    let kinds = "mutatingwebhookconfigurations,validatingwebhookconfigurations,apiservices,clusterroles";
    assert_eq!(hub.kubectl(&format!("get {kinds} -l app.kubernetes.io/name=hubgate -o name"), "").ok(), "");
    hub.admin.get(&format!("{POLICIES}/kept")).ok();

    let manifests = offline(&format!("manifests --standalone fleet --outside localhost:{}", hub.sandbox.port)).ok();
    hub.kubectl("apply -f -", &manifests).ok();
    // Its account is a new one, as its pods would be.
    hub.restart_with("");
    hub.admin.until("/apis/apiregistration.k8s.io/v1/apiservices/v1alpha1.ops.hubgate.dev", |service| {
        service["spec"]["caBundle"].is_string()
    });
    hub.kubectl("diff -f -", &manifests).ok();
}

#[test]
fn the_alerts_and_the_dashboard_use_what_the_server_exports() {
    let promtool =
        |arguments: &str, input: &str| Ran::of(Command::new(tool("promtool")).args(arguments.split(' ')), input).ok();
    promtool("test rules monitoring/alerts-test.yaml", "");
    let workspace = Workspace::new(&STANDALONE, "measured");
    workspace.join(&workspace.token("stores"), "till", "NewCluster");
    let (export, (relay, kubeconfig)) = (Export::prepare(&DELIVERY, "measured"), MEMBER.relayed());
    export.create("ClusterAPI", json!({}));
    export.cluster("c", &kubeconfig);
    export.secret("c", |_| true);
    relay.cut();
    let exported = [
        STANDALONE.metrics(),
        eventually(|| when(DELIVERY.metrics(), |metrics| metrics.contains("health=\"Unreachable\""))),
    ];
    exported.iter().for_each(|metrics| drop(promtool("check metrics", metrics)));

    let dashboard: Value = serde_json::from_str(include_str!("../../monitoring/dashboard.json")).unwrap();
    let panels: Vec<_> = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .map(|panel| json!({ "record": format!("p{}", panel["id"]), "expr": panel["targets"][0]["expr"] }))
        .collect();
    let (panels, file) =
        (json!({ "groups": [{ "name": "panels", "rules": panels }] }).to_string(), STANDALONE.path("panels.json"));
    std::fs::write(&file, &panels).unwrap();
    promtool(&format!("check rules monitoring/alerts.yaml {}", file.display()), "");
    let used = panels + include_str!("../../monitoring/alerts.yaml");
    for used in regex::Regex::new(r#"(hubgate_[a-z_]+)(?:\{(\w+)=\\?"(\w+))?"#).unwrap().captures_iter(&used) {
        let label = used.get(2).map(|label| format!("{}=\"{}\"", label.as_str(), &used[3])).unwrap_or_default();
        let is_series = |line: &str| line.split(['{', ' ']).next() == Some(&used[1]) && line.contains(&label);
        assert!(exported.iter().flat_map(|metrics| metrics.lines()).any(is_series), "{} is not exported", &used[0]);
    }
}
