//! SecretExports with a real member.

use hubgate::sandbox::{Options, Project};

use crate::support::delivery::*;
use crate::support::rancher::Rancher;
use crate::support::*;

const SECRET_EXPORTS: &str = "/apis/hubgate.dev/v1alpha1/secretexports";

#[test]
fn copies_follow_their_secret_their_namespaces_and_their_export() {
    let (admin, (export, copy)) = (&DELIVERY.admin, prepared(&DELIVERY, "following"));
    export.create(
        "ClusterAPI",
        json!({ "namespaces": { "names": ["nowhere"], "selector": { "matchLabels": { "team": "following" } } } }),
    );
    export.reports("NothingPicked", "picks no cluster");
    let cluster = export.cluster("c", &MEMBER.kubeconfig());
    export.reports("NothingPicked", "picks no namespace");
    let relabel =
        |team: Value| MEMBER.admin.patch("/api/v1/namespaces/following", labels(json!({ "team": team }))).ok();
    relabel("following".into());
    until_holds(&copy, "first");
    export.reports("Delivered", "1 in all; no cluster has a namespace nowhere");
    DELIVERY.credential_is("secret-export.following.clusterapi.following.c", "Healthy", "");

    admin.put_secret("following", "source", holding("second"));
    until_holds(&copy, "second");
    MEMBER.admin.patch(&copy, with(holding("edited"), labels(json!({ "hubgate.dev/secret-export-copy": null })))).ok();
    until_holds(&copy, "second");
    relabel(Value::Null);
    MEMBER.admin.until_code(&copy, 404);
    relabel("following".into());

    for kind in [
        json!({ "type": "kubernetes.io/tls", "stringData": { "tls.crt": "c", "tls.key": "k" } }),
        json!({ "type": "kubernetes.io/dockerconfigjson", "stringData": { ".dockerconfigjson": "{}" } }),
        with(holding("fixed"), json!({ "immutable": true })),
    ] {
        MEMBER.admin.until_code(&copy, 200);
        admin.delete(&copy).ok();
        MEMBER.admin.until_code(&copy, 404);
        export.reports("Failing", "there is no Secret following/source");
        let source = admin.put_secret("following", "source", kind);
        MEMBER.admin.until(&copy, |copy| (&copy["type"], &copy["data"]) == (&source["type"], &source["data"]));
    }

    export.change(json!({ "name": "renamed" }));
    MEMBER.admin.until_code(&copy, 404);
    let copy = secret_path("following", "renamed");
    until_holds(&copy, "fixed");
    admin.patch(&cluster, labels(json!({ "export": null }))).ok();
    MEMBER.admin.until_code(&copy, 404);
    admin.delete(&export.path).ok();
}

#[test]
fn only_who_may_read_a_secret_exports_it_and_nobody_an_account_token() {
    let (hub, (export, copy)) = (&*DELIVERY, prepared(&DELIVERY, "guarded"));
    hub.kubectl("create clusterrole exporter --verb=create,patch --resource=secretexports", "").ok();
    let (author, _) = hub.operator("exporter", "exporter", None);
    author.has_rights(&["create hubgate.dev secretexports /"], &[]);
    let manifest = export.manifest("ClusterAPI", json!({}));
    assert_has(&author.post(SECRET_EXPORTS, &manifest).refused("SecretNotReadable"), &["spec.secretRef"]);
    hub.kubectl("create role reader -n guarded --verb=get --resource=secrets --resource-name=source", "").ok();
    hub.kubectl("create rolebinding reader -n guarded --role=reader --serviceaccount=default:exporter", "").ok();
    author.has_rights(&["get core secrets guarded/source"], &[]);
    let rancher = json!({ "rancher": { "url": "https://127.0.0.1:1", "credentialsSecretRef": { "namespace": "guarded", "name": "other" } } });
    assert_has(
        &author.post(SECRET_EXPORTS, &export.manifest("Rancher", rancher)).refused("SecretNotReadable"),
        &["spec.rancher"],
    );
    author.post(SECRET_EXPORTS, &manifest).ok();
    author.patch(&export.path, json!({ "spec": { "secretRef": { "name": "other" } } })).refused("SecretNotReadable");
    let no_namespace = export.manifest("ClusterAPI", json!({ "namespaces": { "names": [] } }));
    author.post(SECRET_EXPORTS, &no_namespace).fails(422, "spec.namespaces");
    let padded = json!({ "namespaces": { "selector": { "matchLabels": { "env": "prod " } } } });
    author
        .post(SECRET_EXPORTS, &export.manifest("ClusterAPI", padded))
        .fails(422, "spec.namespaces.selector.matchLabels.env");
    export.cluster("c", &MEMBER.kubeconfig());
    until_holds(&copy, "first");

    hub.kubectl("create serviceaccount robot -n guarded", "").ok();
    hub.admin.delete(&copy).ok();
    let token = with(
        json!({ "type": "kubernetes.io/service-account-token" }),
        annotations(json!({ "kubernetes.io/service-account.name": "robot" })),
    );
    hub.admin.put_secret("guarded", "source", token);
    export.reports("Failing", "token of an account");
    MEMBER.admin.until_code(&copy, 404);
    hub.admin.delete(&export.path).ok();
    author.post(SECRET_EXPORTS, &manifest).refused("AccountToken");
}

#[test]
fn a_name_that_is_taken_is_reported_and_left_alone() {
    let (admin, (first, copy)) = (&DELIVERY.admin, prepared(&DELIVERY, "contested"));
    let foreign = MEMBER.admin.put_secret("contested", "source", holding("the member's"));
    first.create("ClusterAPI", json!({}));
    first.cluster("c", &MEMBER.kubeconfig());
    first.reports("Failing", "namespace contested: Secret contested/source is not hubgate's");
    assert_eq!(MEMBER.admin.get(&copy).ok(), foreign);
    MEMBER.admin.delete(&copy).ok();
    let won = until_holds(&copy, "first");

    let second = Export::of_kind(&DELIVERY, "SecretExport", "contested-too");
    admin.put_secret("contested-too", "source", holding("second"));
    let same_place = json!({ "source": { "selector": { "matchLabels": { "export": "contested" } } }, "namespaces": { "names": ["contested"] } });
    second.create("ClusterAPI", same_place);
    second.reports("Failing", "the older SecretExport contested also wants the name source");
    first.reports("Delivered", "");
    assert_eq!(MEMBER.admin.get(&copy).ok(), won);
    admin.delete(&first.path).ok();
    assert_eq!(until_holds(&copy, "second")["metadata"]["uid"], won["metadata"]["uid"]);
    admin.delete(&second.path).ok();
    MEMBER.admin.until_code(&copy, 404);
}

#[test]
fn through_rancher_it_binds_a_role_and_gives_that_up_with_the_last_copy() {
    let (rancher, (export, copy)) = (Rancher::start(14), prepared(&DELIVERY, "proxied"));
    rancher.world().member = Some(MEMBER.admin.client.clone());
    let login = json!({ "token": rancher.api_key("u-robot", false), "ca.crt": rancher.authority });
    DELIVERY.admin.put_secret("proxied", "rancher", json!({ "stringData": login }));
    export.create("Rancher", json!({ "rancher": { "url": rancher.url(), "credentialsSecretRef": { "namespace": "proxied", "name": "rancher" } } }));
    let ready = json!({ "status": { "agentImage": "agent", "conditions": [{ "type": "Ready", "status": "True" }] } });
    export.selected(object("management.cattle.io/v3", "Cluster", "", "c-proxied", ready));
    until_holds(&copy, "first");
    assert_eq!((rancher.tokens_for("c-proxied"), rancher.world().bindings.len()), (1, 1));

    let (other, other_copy) = prepared(&DELIVERY, "proxied-too");
    let elsewhere =
        json!({ "url": "https://127.0.0.1:1", "credentialsSecretRef": { "namespace": "proxied", "name": "rancher" } });
    other.create(
        "Rancher",
        json!({ "rancher": elsewhere, "source": { "selector": { "matchLabels": { "export": "proxied" } } } }),
    );
    other.reports("Failing", "another spec.rancher");
    MEMBER.admin.get(&other_copy).fails(404, "not found");
    DELIVERY.admin.delete(&other.path).ok();

    DELIVERY.admin.delete(&export.path).ok();
    MEMBER.admin.until_code(&copy, 404);
    eventually(|| when((rancher.tokens_for("c-proxied"), rancher.world().bindings.len()), |left| *left == (0, 0)));
}

#[test]
fn ranchers_own_cluster_gets_its_copy_although_its_discovery_is_redirected() {
    let (rancher, (export, copy)) = (Rancher::start(15), prepared(&DELIVERY, "rancher-local"));
    rancher.world().member = Some(MEMBER.admin.client.clone());
    let login = json!({ "token": rancher.api_key("u-robot", false), "ca.crt": rancher.authority });
    DELIVERY.admin.put_secret("rancher-local", "rancher", json!({ "stringData": login }));
    let credentials = json!({ "namespace": "rancher-local", "name": "rancher" });
    export.create("Rancher", json!({ "rancher": { "url": rancher.url(), "credentialsSecretRef": credentials } }));
    let ready = json!({ "status": { "agentImage": "agent", "conditions": [{ "type": "Ready", "status": "True" }] } });
    export.selected(object("management.cattle.io/v3", "Cluster", "", "local", ready));
    until_holds(&copy, "first");
    export.reports("Delivered", "");
    DELIVERY.admin.delete(&export.path).ok();
    eventually(|| when(rancher.tokens_for("local"), |&tokens| tokens == 0));
}

#[test]
fn what_changes_while_hubgate_and_the_member_are_down_arrives_later_if_it_was_admitted() {
    let mut hub =
        Hub::start(Options { projects: vec![Project::ClusterApi], ..options("--enable=secret-exports,api", "") });
    let (relay, kubeconfig) = MEMBER.relayed();
    let [(removed, removed_copy), (edited, edited_copy)] = ["removed", "edited"].map(|name| {
        let (export, copy) = prepared(&hub, name);
        export.create("ClusterAPI", json!({}));
        export.cluster("c", &kubeconfig);
        until_holds(&copy, "first");
        (export.path, copy)
    });
    let stored = hub.admin.get(&edited).ok();
    let wanted = with(stored.clone(), json!({ "spec": { "secretRef": { "name": "private" } } }));
    let sealed = hub.mutated_for("secretexports", "system:kube-controller-manager", &wanted, Some(&stored));
    let sealed_by_the_port = annotations(sealed["metadata"]["annotations"].clone());
    hub.sandbox.stop().unwrap();
    relay.cut();
    hub.kubectl("delete mutatingwebhookconfiguration,validatingwebhookconfiguration hubgate", "").ok();
    hub.admin.delete(&removed).ok();
    hub.admin.put_secret("edited", "private", holding("private"));
    let unseen = with(sealed_by_the_port, json!({ "spec": { "secretRef": { "name": "private" } } }));
    eventually(|| when(hub.admin.patch(&edited, unseen.clone()).code, |code| *code == 200));
    hub.sandbox.install().unwrap();
    hub.sandbox.serve().unwrap();
    hub.credential_is("secret-copies.clusterapi.removed.c", "Unmanaged", "no export wants its copies");
    assert_has(&hub.hubgate("leftovers").err, &["clusterapi/removed/c has copies"]);

    relay.lead_to(&[MEMBER.port()]);
    MEMBER.admin.until_code(&removed_copy, 404);
    hub.admin.until_code("/apis/ops.hubgate.dev/v1alpha1/credentials/secret-copies.clusterapi.removed.c", 404);
    hub.admin.until(&edited, |export| export["status"]["conditions"][0]["reason"] == "NotAdmitted");
    eventually(|| when(hub.metrics(), |metrics| metrics.contains("hubgate_work_waiting{queue=\"secret-exports\"} 0")));
    MEMBER.admin.get(&secret_path("edited", "private")).fails(404, "not found");
    assert_eq!(data(&MEMBER.admin.get(&edited_copy).ok())["key"], "first");
    hub.kubectl("annotate secretexport edited hubgate.dev/spec-seal=again --overwrite", "").ok();
    until_holds(&secret_path("edited", "private"), "private");
    MEMBER.admin.until_code(&edited_copy, 404);
    assert_has(&hub.hubgate("uninstall --dry-run").ok(), &["The copies of SecretExports stay in 1 cluster,"]);
}

#[test]
fn a_deleted_cluster_loses_its_copies_unless_it_was_paused() {
    let admin = &DELIVERY.admin;
    for (name, is_paused) in [("departed", false), ("moved-away", true)] {
        let (export, copy) = prepared(&DELIVERY, name);
        export.create("ClusterAPI", json!({}));
        let cluster = export.cluster("c", &MEMBER.kubeconfig());
        until_holds(&copy, "first");
        let ledgers = "/api/v1/namespaces/hubgate-system/configmaps?labelSelector=hubgate.dev/secret-export-ledger";
        let its_ledger = || admin.list(ledgers).iter().map(Value::to_string).find(|ledger| ledger.contains(name));
        if is_paused {
            admin.patch(&cluster, json!({ "spec": { "paused": true } })).ok();
            eventually(|| when(its_ledger(), |ledger| ledger.as_ref().is_some_and(|text| text.contains("Paused"))));
        }
        admin.delete(&cluster).ok();
        admin.delete(&secret_path(name, "c-kubeconfig")).ok();
        eventually(|| when(its_ledger(), Option::is_none));
        assert_eq!(MEMBER.admin.get(&copy).code, if is_paused { 200 } else { 404 }, "{name}");
        admin.delete(&export.path).ok();
    }
}

#[test]
fn a_copy_outlasts_a_restore_that_brings_its_export_last() {
    let mut hub =
        Hub::start(Options { projects: vec![Project::ClusterApi], ..options("--enable=secret-exports,api", "") });
    let (export, copy) = prepared(&hub, "restored");
    let (path, manifest) = (export.path.clone(), export.manifest("ClusterAPI", json!({})));
    hub.admin.create(&manifest);
    export.cluster("c", &MEMBER.kubeconfig());
    let before = until_holds(&copy, "first");

    hub.sandbox.stop().unwrap();
    hub.admin.delete(&path).ok();
    let maps = "/api/v1/namespaces/hubgate-system/configmaps";
    let mut ledger = hub.admin.list(&format!("{maps}?labelSelector=hubgate.dev/secret-export-ledger")).remove(0);
    hub.admin.delete(&format!("{maps}/{}", name(&ledger))).ok();
    ledger["metadata"]["resourceVersion"].take();
    hub.admin.post(maps, &ledger).ok();
    hub.sandbox.serve().unwrap();
    hub.credential_is("secret-copies.clusterapi.restored.c", "Unmanaged", "no export wants its copies");
    // The pass that keeps the copy comes right after the lists.
    eventually(|| when(hub.calls(&["\"GET\"", "\"discovery\""]), |probes| *probes >= 2));

    hub.admin.create(&manifest);
    hub.admin.until(&path, |export| export["status"]["conditions"][0]["reason"] == "Delivered");
    assert_eq!(until_holds(&copy, "first")["metadata"]["uid"], before["metadata"]["uid"]);
}
