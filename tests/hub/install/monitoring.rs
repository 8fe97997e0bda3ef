//! The alerts and the dashboard, with the real Prometheus.

use std::process::Command;

use hubgate::sandbox::free_port;
use regex::Regex;

use crate::support::delivery::{DELIVERY, Export, MEMBER};
use crate::support::fleet::Workspace;
use crate::support::*;

fn promtool(arguments: &[&str], input: &str) -> Ran {
    Ran::of(Command::new(tool("promtool")).args(arguments), input)
}

fn alerts() -> Vec<Value> {
    let file: Value = serde_saphyr::from_str(include_str!("../../../monitoring/alerts.yaml")).unwrap();
    file["groups"][0]["rules"].as_array().unwrap().clone()
}

#[test]
fn each_alert_fires_and_keeps_quiet_and_links_to_its_remedy() {
    promtool(&["test", "rules", "monitoring/alerts-test.yaml"], "").ok();
    let tests = include_str!("../../../monitoring/alerts-test.yaml");
    let headings = include_str!("../../../docs/troubleshooting.md").lines().filter_map(|line| line.strip_prefix("## "));
    let links: Vec<_> = headings
        .map(|heading| {
            format!("docs/troubleshooting.md#{}", heading.to_lowercase().replace([',', '\''], "").replace(' ', "-"))
        })
        .collect();
    for alert in alerts() {
        let name = text(&alert["alert"]);
        assert_has(tests, &[&format!("{{alertname: {name}, "), &format!("- alertname: {name}\n")]);
        assert!(links.iter().any(|link| alert["annotations"]["runbook_url"] == **link), "{name}");
    }
}

#[test]
fn a_prometheus_that_scrapes_hubgate_has_data_for_every_query() {
    let ports = [&STANDALONE, &DELIVERY].map(|hub| hub.sandbox.server.as_ref().unwrap().metrics_port);
    let targets = ports.map(|port| format!("127.0.0.1:{port}"));
    let job = json!({ "job_name": "hubgate", "scrape_interval": "2s", "static_configs": [{ "targets": targets }] });
    let workdir = &STANDALONE.sandbox.hub.workdir;
    workdir.write("prometheus.yaml", &json!({ "scrape_configs": [job] }).to_string()).unwrap();
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let mut prometheus = Command::new(tool("prometheus"));
    prometheus.args([
        "--config.file=prometheus.yaml",
        "--storage.tsdb.path=prometheus",
        "--web.listen-address",
        &address,
    ]);
    let _prometheus = workdir.spawn("prometheus", &mut prometheus).unwrap();

    // A request that is held for a cause, and credentials that are unreachable, overdue and failing.
    let workspace = Workspace::new(&STANDALONE, "measured");
    workspace.join(&workspace.token("stores"), "till", "NewCluster");
    workspace.held(&workspace.token("others"), "till", "ClusterTaken");
    let (export, (relay, kubeconfig)) = (Export::prepare(&DELIVERY, "measured"), MEMBER.relayed());
    export.create("ClusterAPI", json!({ "token": { "ttl": "10m", "renewBefore": "9m57s" } }));
    export.cluster("c", &kubeconfig);
    export.secret("c", |_| true);
    relay.cut();
    export.cluster("refused", "not a kubeconfig");

    let query = |query: &str| promtool(&["query", "instant", &format!("http://{address}"), query], "");
    let has_data =
        |wanted: &str| eventually(|| when(query(wanted), |ran| ran.out.contains("=>")).map_err(|ran| (wanted, ran)));
    let dashboard: Value = serde_json::from_str(include_str!("../../../monitoring/dashboard.json")).unwrap();
    for panel in dashboard["panels"].as_array().unwrap() {
        has_data(text(&panel["targets"][0]["expr"]));
    }
    // An alert's whole query has data only while it fires.
    let selector = Regex::new(r"hubgate_\w+(\{[^}]*\})?").unwrap();
    for alert in alerts() {
        let whole = text(&alert["expr"]);
        query(whole).ok();
        selector.find_iter(whole).for_each(|part| drop(has_data(part.as_str())));
    }
    for hub in [&STANDALONE, &DELIVERY] {
        promtool(&["check", "metrics"], &hub.metrics()).ok();
    }
}
