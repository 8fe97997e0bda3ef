//! What hubgate has made on a member is found again and removed, and copies outlast a moment without their source.

use std::time::Duration;

use hubgate::sandbox::{Options, Project};

use crate::support::delivery::*;
use crate::support::watches::Watches;
use crate::support::*;

const MAPS: &str = "/api/v1/namespaces/hubgate-system/configmaps";

fn administrator() -> Value {
    json!({ "prune": true, "token": { "role": "cluster-admin" } })
}

/// The names of those that mention `word`. An account's ledger has the account's name.
fn ledgers(hub: &Hub, word: &str) -> Vec<String> {
    let mut maps = hub.admin.list(MAPS);
    maps.retain(|map| map["data"]["ledger.json"].as_str().is_some_and(|ledger| ledger.contains(word)));
    maps.iter().map(|map| name(map).into()).collect()
}

#[test]
fn an_account_on_a_member_that_is_down_is_listed_and_removed_after_a_restart() {
    let mut hub =
        Hub::start(Options { projects: vec![Project::ClusterApi], ..options("--enable=exports,argocd,api", "") });
    let (relay, kubeconfig) = MEMBER.relayed();
    let export = Export::of_kind(&hub, "CredentialExport", "orphaned");
    export.create("ClusterAPI", administrator());
    let clusters = ["pruned", "older", "given-up"].map(|name| export.cluster(name, &kubeconfig));
    let [pruned, older, given_up] =
        ["pruned", "older", "given-up"].map(|name| export.delivered(&format!("orphaned-{name}")));
    let consumer = export.client(&pruned);

    // As a release without these ledgers has left it.
    hub.sandbox.stop().unwrap();
    hub.admin.delete(&format!("{MAPS}/{}", ledgers(&hub, "orphaned/older")[0])).ok();
    relay.cut();
    for cluster in &clusters {
        hub.admin.patch(cluster, labels(json!({ "export": null }))).ok();
    }
    hub.sandbox.serve().unwrap();
    for secret in [&pruned, &older, &given_up] {
        hub.admin.until_code(&path_of(secret), 404);
    }
    hub.restart_with("");

    hub.credential_is(
        "export.orphaned.orphaned.clusterapi.orphaned.pruned",
        "Unmanaged",
        "no export wants its account",
    );
    assert_has(&hub.hubgate("leftovers").ok(), &["<none>", "pruned", "older", "CredentialExport/orphaned"]);
    hub.hubgate("leftovers given-up --remove").fails("ledger hubgate-export-");
    assert_has(&hub.hubgate("leftovers given-up --remove --force").ok(), &["deleted ledger hubgate-export-"]);
    assert_eq!(on_member(&pruned).len(), 3);

    relay.lead_to(&[MEMBER.port()]);
    eventually(|| when([on_member(&pruned), on_member(&older), ledgers(&hub, "orphaned")].concat(), Vec::is_empty));
    consumer.until_code("/api/v1/secrets", 401);
    assert_eq!(hub.hubgate("leftovers").ok(), "");
}

#[test]
fn an_account_whose_first_secret_was_refused_goes_with_its_export() {
    let export = Export::of_kind(&DELIVERY, "CredentialExport", "over-quota");
    export.cluster("c", &MEMBER.kubeconfig());
    forbid_new_secrets(&DELIVERY.admin, "over-quota");
    export.create("ClusterAPI", administrator());
    export.reports("Failing", "exceeded quota");
    let account = ledgers(&DELIVERY, "over-quota").remove(0);
    assert_has(&named_after(&account).join(" "), &["serviceaccount/", "clusterrolebinding"]);

    DELIVERY.admin.delete(&export.path).ok();
    eventually(|| when([named_after(&account), ledgers(&DELIVERY, "over-quota")].concat(), Vec::is_empty));
}

#[test]
fn a_members_new_credential_does_not_prolong_the_life_of_copies() {
    let (export, copy) = prepared(&DELIVERY, "refreshed");
    export.create("ClusterAPI", json!({}));
    export.cluster("c", &MEMBER.kubeconfig());
    until_holds(&copy, "first");
    DELIVERY.admin.delete(&secret_path("refreshed", "source")).ok();
    eventually(|| {
        let kubeconfig = format!("{}\n# {}", MEMBER.kubeconfig(), jiff::Timestamp::now());
        DELIVERY.admin.put_secret("refreshed", "c-kubeconfig", json!({ "stringData": { "value": kubeconfig } }));
        std::thread::sleep(Duration::from_millis(300));
        when(MEMBER.admin.get(&copy).code, |&code| code == 404)
    });
    DELIVERY.admin.delete(&export.path).ok();
}

#[test]
fn a_members_new_credential_costs_no_read_of_its_copies() {
    let (watches, kubeconfig) = Watches::before_member(&MEMBER.plane);
    let (export, copy) = prepared(&DELIVERY, "reconnected");
    export.create("ClusterAPI", json!({}));
    export.cluster("c", &kubeconfig);
    until_holds(&copy, "first");
    export.reports("Delivered", "1 in all");
    let count = |words: &[&str]| watches.arrivals(words).len();
    let (reads, watched) = (["GET", &copy], ["/secrets?", "watch=true"]);
    let before = (count(&reads), count(&watched));

    let refreshed = kubeconfig.replace(r#""token":"any""#, r#""token":"another""#);
    DELIVERY.admin.put_secret("reconnected", "c-kubeconfig", json!({ "stringData": { "value": refreshed } }));
    eventually(|| when(count(&watched), |&now| now > before.1));
    // A new namespace is served after those that the new connection has queued.
    export.change(json!({ "namespaces": { "names": ["reconnected", "reconnected-later"] } }));
    MEMBER.admin.create_namespace("reconnected-later");
    export.reports("Delivered", "2 in all");
    assert_eq!(count(&reads), before.0);
}

#[test]
fn copies_outlive_their_secret_but_neither_their_export_nor_a_revocation() {
    let projects = vec![Project::ClusterApi, Project::Fleet];
    let flags = "--uncopied-keys=deploy.example.com/";
    let hub = Hub::start(Options { projects, ..options("--enable=secret-exports,api", flags) });
    let (export, copy) = prepared(&hub, "graced");
    export.create("ClusterAPI", json!({}));
    export.cluster("c", &MEMBER.kubeconfig());
    let (imported, imported_copy) = prepared(&hub, "graced-import");
    imported.create("Fleet", json!({}));
    hub.admin.put_secret("graced-import", "kubeconfig", json!({ "stringData": { "value": MEMBER.kubeconfig() } }));
    let spec = json!({ "spec": { "kubeConfigSecret": "kubeconfig" } });
    let cluster = imported.selected(object("fleet.cattle.io/v1alpha1", "Cluster", "graced-import", "c", spec));
    let before = until_holds(&copy, "first");
    until_holds(&imported_copy, "first");

    let remove_source = |export: &Export| {
        hub.admin.delete(&secret_path(&export.name, "source")).ok();
        export.reports("Failing", "any copies outlive it by 10m");
        eventually(|| {
            when(hub.metrics(), |metrics| metrics.contains("hubgate_work_waiting{queue=\"secret-exports\"} 0"))
        });
    };
    remove_source(&export);
    let marks = json!({ "tanka.dev/environment": "a", "deploy.example.com/stack": "a", "team": "shop" });
    hub.admin.put_secret("graced", "source", with(holding("second"), labels(marks)));
    let after = until_holds(&copy, "second");
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    let keys = Vec::from_iter(after["metadata"]["labels"].as_object().unwrap().keys());
    assert_eq!(keys, ["hubgate.dev/secret-export-copy", "team"]);

    remove_source(&export);
    hub.admin.delete(&export.path).ok();
    MEMBER.admin.until_code(&copy, 404);
    remove_source(&imported);
    MEMBER.admin.get(&imported_copy).ok();
    hub.admin.patch(&cluster, annotations(json!({ "hubgate.dev/revoked": "stolen" }))).ok();
    MEMBER.admin.until_code(&imported_copy, 404);
}
