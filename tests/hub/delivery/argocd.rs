//! Argo CD's Secrets from Cluster API and Fleet, with tokens that a real member mints.

use std::process::Command;

use hubgate::sandbox::{Options, Project};

use crate::support::delivery::*;
use crate::support::*;

const ANY_RIGHT: &str = "/api/v1/namespaces/kube-system/configmaps";

fn anchors_of(secret: &Value) -> usize {
    let account = text(&record(secret, "token")["id"]).rsplit_once('-').unwrap().0.to_owned();
    MEMBER
        .admin
        .list("/api/v1/namespaces/kube-system/secrets")
        .iter()
        .filter(|anchor| name(anchor).starts_with(&account))
        .count()
}

/// A client made from what the real `argocd` reads out of the Secret.
fn as_argocd(export: &Export, secret: &Value) -> Client {
    let file = export.hub.path(&format!("{}.kubeconfig", text(&record(secret, "token")["id"])));
    let mut argocd = Command::new(tool("argocd"));
    argocd
        .args(["admin", "cluster", "kubeconfig", text(&data(secret)["server"])])
        .arg(&file)
        .args(["-n", &export.name]);
    Ran::of(argocd.env("KUBECONFIG", &export.hub.sandbox.hub.kubeconfig).env("HOME", export.hub.path("")), "").ok();
    Client::from_kubeconfig(file)
}

#[test]
fn the_real_argocd_reads_the_secret_before_and_after_a_rotation() {
    let (hub, export) = (&*DELIVERY, Export::prepare(&DELIVERY, "real"));
    hub.kubectl("create configmap argocd-cm -n real", "").ok();
    hub.kubectl("label configmap argocd-cm -n real app.kubernetes.io/part-of=argocd", "").ok();
    hub.admin.put_secret("real", "argocd-secret", json!({ "stringData": { "server.secretkey": "key" } }));
    let (_relay, kubeconfig) = MEMBER.relayed();
    export.create("ClusterAPI", json!({ "token": { "gracePeriod": "1h" } }));
    let cluster = export.cluster("real-prod", &kubeconfig);
    let first = export.secret("real-prod", |_| true);
    // A later release finds what this one made by these names. The mark is from `sha256sum`.
    assert_eq!(name(&first), "cluster-real-prod-bf644d0cbb");
    let account =
        MEMBER.admin.get("/api/v1/namespaces/kube-system/serviceaccounts/hubgate-argocd-bf644d0cbb8acbb5").ok();
    assert_eq!(account["metadata"]["labels"]["hubgate.dev/argocd"], "bf644d0cbb8acbb5");
    let old = as_argocd(&export, &first);
    old.get(ANY_RIGHT).ok();
    assert_eq!(
        config(&first)["tlsClientConfig"],
        json!({ "caData": encoded(MEMBER.plane.authority.replace('\r', "")), "insecure": false })
    );
    assert_eq!(
        with(export.reports("Registered", ""), json!({ "conditions": null })),
        json!({ "clusters": 1, "ready": 1, "pending": 0, "failed": 0, "outOfReach": 0 })
    );
    let row = hub.credential_is("argocd.real.clusterapi.real.real-prod", "Healthy", "")["status"].clone();
    let hours = |field: &str| {
        text(&row[field])
            .parse::<jiff::Timestamp>()
            .unwrap()
            .duration_since(text(&row["issued"]).parse().unwrap())
            .as_hours()
    };
    assert_eq!((hours("expires"), hours("nextRotation").max(18)), (24, 18));
    assert_has(
        &hub.metrics(),
        &["hubgate_credential_expiry_timestamp_seconds{credential=\"argocd.real.clusterapi.real.real-prod\""],
    );

    hub.hubgate("rotate real-prod").quietly();
    let second = export.rotated(&first);
    let new = as_argocd(&export, &second);
    new.get(ANY_RIGHT).ok();
    assert_eq!((old.get(ANY_RIGHT).code, anchors_of(&second)), (200, 2));
    hub.admin.patch(&export.path, json!({ "spec": { "token": { "gracePeriod": "1s" } } })).ok();
    old.until_code(ANY_RIGHT, 401);
    new.get(ANY_RIGHT).ok();

    hub.admin.delete(&cluster).ok();
    hub.admin.until_code(&path_of(&second), 404);
    new.until_code(ANY_RIGHT, 401);
    assert!(!hub.log("hubgate").contains(&token(&first)));
}

#[test]
fn a_token_is_replaced_when_due_when_dead_and_when_its_record_is_garbled() {
    let (admin, export) = (&DELIVERY.admin, Export::prepare(&DELIVERY, "due"));
    let (_relay, kubeconfig) = MEMBER.relayed();
    export.create("ClusterAPI", json!({ "token": { "ttl": "10m", "renewBefore": "9m57s" } }));
    export.cluster("c", &kubeconfig);
    export.rotated(&export.secret("c", |_| true));
    admin.patch(&export.path, json!({ "spec": { "token": { "renewBefore": null } } })).ok();
    let settled = || export.secret("c", |secret| record(secret, "token")["retired"].is_null());
    let secret = settled();
    MEMBER.admin.delete(&secret_path("kube-system", text(&record(&secret, "token")["id"]))).ok();
    export.rotated(&secret);
    let secret = settled();
    admin.patch(&path_of(&secret), annotations(json!({ "hubgate.dev/token": r#"{"issued":"yesterday"}"# }))).ok();
    assert_eq!(
        record(&export.rotated(&secret), "token")["retired"],
        json!([record(&secret, "token")["id"]]),
        "the token in use gets its grace"
    );
    let secret = settled();
    assert_eq!(anchors_of(&secret), 1);
    let binding =
        format!("{RBAC}/clusterrolebindings/{}", text(&record(&secret, "token")["id"]).rsplit_once('-').unwrap().0);
    MEMBER.admin.delete(&binding).ok();
    MEMBER.admin.until_code(&binding, 200);

    // A mistyped role leaves the former one bound, but only where the export still allows any.
    admin.patch(&export.path, json!({ "spec": { "token": { "role": "admn" } } })).ok();
    export.reports("Failing", "no ClusterRole admn");
    MEMBER.admin.get(&binding).ok();
    admin.patch(&export.path, json!({ "spec": { "argoCD": { "namespaces": ["default"] } } })).ok();
    MEMBER.admin.until_code(&binding, 404);
}

#[test]
fn a_namespace_that_the_member_lacks_blocks_no_other_step() {
    let (admin, export) = (&DELIVERY.admin, Export::prepare(&DELIVERY, "lacking"));
    let (_relay, kubeconfig) = MEMBER.relayed();
    MEMBER.admin.create_namespace("kept");
    export.create("ClusterAPI", json!({}));
    export.cluster("lacking", &kubeconfig);
    let first = export.secret("lacking", |_| true);
    admin.patch(&export.path, json!({ "spec": { "argoCD": { "namespaces": ["retired", "kept"] } } })).ok();
    export.reports("Failing", r#"namespaces "retired" not found"#);
    let old = MEMBER.admin.with_token(&token(&first));
    old.has_rights(&["list core pods kept/"], &["list core pods default/"]);

    DELIVERY.hubgate("rotate lacking").ok();
    MEMBER.admin.with_token(&token(&export.rotated(&first))).has_rights(&["list core pods kept/"], &[]);
    old.until_code("/api", 401);
    MEMBER.admin.create_namespace("retired");
    export.reports("Registered", "");
}

#[test]
fn what_others_wrote_survives_and_labels_and_rights_follow_the_export() {
    let (hub, admin, export) = (&*DELIVERY, &DELIVERY.admin, Export::prepare(&DELIVERY, "shared"));
    let (_relay, kubeconfig) = MEMBER.relayed();
    export.create("ClusterAPI", json!({ "argoCD": { "copyLabels": ["env", "zone"], "project": "prod" } }));
    let cluster = export.cluster("shared-1", &kubeconfig);
    admin.patch(&cluster, labels(json!({ "env": "prod", "zone": "a", "other": "x" }))).ok();
    let first = export.secret("shared-1", |secret| secret["metadata"]["labels"]["zone"] == "a");
    let theirs = json!({ "name": "renamed", "shard": "2", "config": with(config(&first), json!({ "disableCompression": true })).to_string() });
    admin.patch(&path_of(&first), json!({ "metadata": { "labels": { "team": "blue" }, "annotations": { "note": "mine" } }, "stringData": theirs })).ok();
    admin.patch(&cluster, labels(json!({ "env": "test", "zone": null }))).ok();
    MEMBER.admin.create_namespace("shared-apps");
    admin.patch(&export.path, json!({ "spec": { "argoCD": { "project": null, "namespaces": ["shared-apps"] }, "token": { "role": "view" } } })).ok();
    hub.hubgate("rotate shared/shared-1").ok();
    let second = export.secret("renamed", |secret| {
        data(secret)["namespaces"] == "shared-apps" && secret["metadata"]["labels"]["env"] == "test"
    });
    let expected = json!({ "argocd.argoproj.io/secret-type": "cluster", "hubgate.dev/export": "shared", "env": "test", "team": "blue" });
    assert_eq!(
        (&second["metadata"]["labels"], &second["metadata"]["annotations"]["note"]),
        (&expected, &json!("mine"))
    );
    assert_eq!(
        [&data(&second)["shard"], &data(&second)["project"], &config(&second)["disableCompression"]],
        [&json!("2"), &Value::Null, &json!(true)]
    );
    MEMBER
        .admin
        .with_token(&token(&second))
        .has_rights(&["list core pods shared-apps/"], &["list core pods default/", "create core pods shared-apps/"]);

    // `argocd cluster rm` takes the label off.
    admin.patch(&path_of(&second), labels(json!({ "argocd.argoproj.io/secret-type": null }))).ok();
    assert_eq!(token(&export.secret("renamed", |_| true)), token(&second));
}

#[test]
fn a_server_is_registered_once_and_adopted_only_on_request() {
    let (admin, export) = (&DELIVERY.admin, Export::prepare(&DELIVERY, "adopt"));
    let (relay, kubeconfig) = MEMBER.relayed();
    let by_hand = json!({ "name": "by-hand", "server": format!("https://127.0.0.1:{}/", relay.port), "config": r#"{"bearerToken":"forever"}"# });
    let existing = admin.put_secret(
        "adopt",
        "existing",
        json!({ "metadata": { "labels": { "argocd.argoproj.io/secret-type": "cluster" } }, "stringData": by_hand }),
    );
    export.create("ClusterAPI", json!({}));
    export.cluster("a", &kubeconfig);
    export.cluster("b", &kubeconfig);
    export.reports("Failing", "spec.adopt");
    assert_eq!(export.secrets()[0]["data"], existing["data"]);
    admin.patch(&export.path, json!({ "spec": { "adopt": true } })).ok();
    let adopted = export.secret("by-hand", |_| true);
    assert_eq!(adopted["metadata"]["uid"], existing["metadata"]["uid"]);
    MEMBER.admin.with_token(&token(&adopted)).get(ANY_RIGHT).ok();
    admin.until(&export.path, |export| export["status"]["ready"] == 1 && export["status"]["failed"] == 1);
    export.reports("Failing", "DuplicateServer");
    assert_eq!(export.secrets().len(), 1);
}

#[test]
fn a_secret_goes_only_with_its_cluster_or_by_prune() {
    let (hub, admin, export) = (&*DELIVERY, &DELIVERY.admin, Export::prepare(&DELIVERY, "keep"));
    export.create("ClusterAPI", json!({}));
    let members = ["deselected", "moved", "outlives"].map(|name| (name, MEMBER.relayed()));
    let [deselected, moved, _] = members.each_ref().map(|(name, (_, kubeconfig))| export.cluster(name, kubeconfig));
    let secrets = members.each_ref().map(|(name, _)| export.secret(name, |_| true));
    admin.patch(&deselected, labels(json!({ "export": null }))).ok();
    hub.credential_is("argocd.keep.clusterapi.keep.deselected", "Unmanaged", "");
    admin.patch(&moved, json!({ "spec": { "paused": true } })).ok();
    hub.credential_is("argocd.keep.clusterapi.keep.moved", "Paused", "");
    hub.hubgate("rotate keep/moved --timeout 2s").fails("no new token yet");
    admin.delete(&moved).ok();
    admin.until(&path_of(&secrets[1]), |secret| secret["metadata"]["annotations"]["hubgate.dev/moved"].is_string());
    assert_eq!(export.secrets().len(), 3);

    admin.patch(&export.path, json!({ "spec": { "prune": true } })).ok();
    admin.until_code(&path_of(&secrets[0]), 404);
    admin.delete(&export.path).ok();
    hub.credential_is("argocd.keep.clusterapi.keep.outlives", "Unmanaged", "");
    assert_eq!(export.secrets().iter().map(token).collect::<Vec<_>>(), [token(&secrets[1]), token(&secrets[2])]);
}

#[test]
fn a_bad_kubeconfig_or_a_dead_member_costs_nothing_and_delays_no_other() {
    let (hub, export) = (&*DELIVERY, Export::prepare(&DELIVERY, "faults"));
    let ((relay, kubeconfig), (_other, healthy)) = (MEMBER.relayed(), MEMBER.relayed());
    export.create("ClusterAPI", json!({}));
    export.cluster("flaky", &kubeconfig);
    let good = export.secret("flaky", |_| true);
    relay.stall();
    hub.admin.patch(&path_of(&good), annotations(json!({ "hubgate.dev/rotate": "now" }))).ok();
    export.cluster("healthy", &healthy);
    export.secret("healthy", |_| true);
    export.reports("Failing", "no answer");
    relay.cut();
    hub.credential_is("argocd.faults.clusterapi.faults.flaky", "Unreachable", "cannot reach");
    hub.has_event("faults", "Warning", "Unreachable");

    let witness = hub.path("plugin-ran");
    let plugin = format!(
        "exec: {{apiVersion: client.authentication.k8s.io/v1, command: touch, args: ['{}']}}\n    client-key-data",
        witness.display()
    );
    for (bad, why) in [
        (kubeconfig.replace("client-key-data", &plugin), "exec plugin"),
        (kubeconfig.replace(&relay.port.to_string(), "1/k8s/clusters/c-1"), "kind Rancher"),
    ] {
        hub.admin.put_secret("faults", "flaky-kubeconfig", json!({ "stringData": { "value": bad } }));
        export.reports("Failing", why);
    }
    assert!(!witness.exists());
    assert_eq!((token(&export.secret("flaky", |_| true)), anchors_of(&good)), (token(&good), 1));
    relay.lead_to(&[MEMBER.port()]);
    hub.admin.put_secret("faults", "flaky-kubeconfig", json!({ "stringData": { "value": kubeconfig } }));
    export.rotated(&good);
    export.reports("Registered", "");
}

#[test]
fn a_fleet_cluster_cannot_borrow_a_kubeconfig_from_just_anywhere() {
    let (admin, export) = (&DELIVERY.admin, Export::prepare(&DELIVERY, "fleet"));
    let (_relay, kubeconfig) = MEMBER.relayed();
    admin.create_namespace("fleet-elsewhere");
    ["fleet-default", "fleet-elsewhere"].iter().for_each(|namespace| {
        drop(admin.put_secret(namespace, "imported", json!({ "stringData": { "value": kubeconfig } })))
    });
    export.create("Fleet", json!({}));
    for (name, spec) in [
        ("borrower", json!({ "kubeConfigSecret": "imported", "kubeConfigSecretNamespace": "fleet-elsewhere" })),
        ("imported", json!({ "kubeConfigSecret": "imported", "kubeConfigSecretNamespace": "fleet-default" })),
        ("self-registered", json!({ "clientID": "id" })),
    ] {
        export.selected(object("fleet.cattle.io/v1alpha1", "Cluster", "fleet", name, json!({ "spec": spec })));
    }
    MEMBER.admin.with_token(&token(&export.secret("imported", |_| true))).get(ANY_RIGHT).ok();
    assert_eq!(export.reports("Failing", "borrower: NamespaceNotAllowed")["failed"], 1);
}

#[test]
fn the_schema_catches_mistakes_and_takes_the_documented_examples() {
    for (spec, expected) in [
        ("{source: {kind: Rancher}}", "rancher is needed"),
        ("{source: {kind: Fleet}, token: {ttl: 5m}}", "from 10m"),
        ("{source: {kind: Fleet}, token: {ttl: 1w}}", "spec.token.ttl"),
        ("{source: {kind: Fleet}, token: {ttl: 2d, renewBefore: 48h}}", "shorter than ttl"),
        ("{source: {kind: Verrazzano}, token: {renewBefore: 6h}}", "shorter than ttl"),
        ("{source: {kind: Fleet, selector: {matchExpressions: [{key: a, operator: In}]}}}", "need values"),
    ] {
        DELIVERY
            .kubectl(
                "create --dry-run=server -f -",
                &format!("apiVersion: hubgate.dev/v1alpha1\nkind: ArgoCDExport\nmetadata: {{name: x}}\nspec: {spec}"),
            )
            .fails(expected);
    }
    let examples = documented_examples().join("---\n");
    assert_eq!(DELIVERY.kubectl("create --dry-run=server -f -", &examples).quietly().lines().count(), 5);
}

fn documented_examples() -> Vec<&'static str> {
    let page = include_str!("../../../docs/reference/exports.md");
    page.split("```yaml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

#[test]
fn the_documented_fleet_example_lets_argo_cd_list_every_kind_in_its_namespace_alone() {
    let example = documented_examples().into_iter().find(|example| example.contains("kind: Fleet")).unwrap();
    let example: Value = serde_saphyr::from_str(example).unwrap();
    let export = Export::prepare(&DELIVERY, "example");
    let (_relay, kubeconfig) = MEMBER.relayed();
    MEMBER.admin.create_namespace("shop");
    DELIVERY.admin.put_secret("example", "imported", json!({ "stringData": { "value": kubeconfig } }));
    export.create("Fleet", example["spec"].clone());
    let spec = json!({ "spec": { "kubeConfigSecret": "imported" } });
    export.selected(object("fleet.cattle.io/v1alpha1", "Cluster", "example", "imported", spec));
    MEMBER.admin.with_token(&token(&export.secret("imported", |_| true))).has_rights(
        &["list core podtemplates shop/", "watch example.com widgets shop/"],
        &["list core secrets default/"],
    );
}

#[test]
fn an_older_cluster_api_works_and_a_restart_over_200_clusters_writes_nothing() {
    let mut hub = Hub::start(Options {
        projects: vec![Project::OldClusterApi],
        ..options("--enable=argocd", "--argocd-check-every=15s")
    });
    let (export, relays) = (Export::prepare(&hub, "many"), (0..200).map(|_| MEMBER.relayed()).collect::<Vec<_>>());
    for (index, (_, kubeconfig)) in relays.iter().enumerate() {
        hub.admin.put_secret("many", &format!("c{index}-kubeconfig"), json!({ "stringData": { "value": kubeconfig } }));
        export.selected(object(
            "cluster.x-k8s.io/v1beta1",
            "Cluster",
            "many",
            &format!("c{index}"),
            json!({ "status": { "controlPlaneReady": true } }),
        ));
    }
    export.create("ClusterAPI", json!({}));
    hub.admin.until(&export.path, |export| export["status"]["ready"] == 200);
    let before = export.secrets();
    hub.sandbox.stop().unwrap();
    hub.sandbox.serve().unwrap();
    eventually(|| when(hub.calls(&["discovery"]), |&tried| tried >= 400));
    assert_eq!(hub.writes(), 0, "{}", hub.metrics());
    assert!(hub.admin.list("/api/v1/namespaces/many/secrets?labelSelector=hubgate.dev/export") == before);
}

#[test]
fn no_two_clusters_get_one_name() {
    let (admin, export) = (&DELIVERY.admin, Export::prepare(&DELIVERY, "names"));
    export.create("Fleet", json!({}));
    admin.create_namespace("blog");
    for (namespace, name, expected) in
        [("names", "prod", "prod"), ("blog", "blog-prod", "blog-prod"), ("blog", "prod", "blog-prod-2")]
    {
        let (_relay, kubeconfig) = MEMBER.relayed();
        admin.put_secret(namespace, name, json!({ "stringData": { "value": kubeconfig } }));
        let spec = json!({ "spec": { "kubeConfigSecret": name } });
        export.selected(object("fleet.cattle.io/v1alpha1", "Cluster", namespace, name, spec));
        let source = &export.secret(expected, |_| true)["metadata"]["annotations"]["hubgate.dev/source"];
        assert_eq!(*source, format!("fleet/{namespace}/{name}"));
    }
}

#[test]
fn a_server_name_that_the_kubeconfig_drops_leaves_the_secret() {
    let export = Export::prepare(&DELIVERY, "sni");
    let (_relay, kubeconfig) = MEMBER.relayed();
    let mut with_name: Value = serde_saphyr::from_str(&kubeconfig).unwrap();
    with_name["clusters"][0]["cluster"]["tls-server-name"] = "localhost".into();
    export.create("ClusterAPI", json!({}));
    export.cluster("sni", &with_name.to_string());
    export.secret("sni", |secret| config(secret)["tlsClientConfig"]["serverName"] == "localhost");
    DELIVERY.admin.put_secret("sni", "sni-kubeconfig", json!({ "stringData": { "value": kubeconfig } }));
    export.secret("sni", |secret| config(secret)["tlsClientConfig"]["serverName"].is_null());
}

#[test]
fn a_secret_without_a_seal_keeps_its_token_and_is_ours_beyond_its_export() {
    let (admin, export) = (&DELIVERY.admin, Export::prepare(&DELIVERY, "unsealed"));
    let (_relay, kubeconfig) = MEMBER.relayed();
    export.create("ClusterAPI", json!({}));
    let cluster = export.cluster("unsealed", &kubeconfig);
    let first = export.secret("unsealed", |_| true);
    admin.patch(&path_of(&first), annotations(json!({ "hubgate.dev/secret-seal": null }))).ok();
    let sealed =
        export.secret("unsealed", |secret| secret["metadata"]["annotations"] == first["metadata"]["annotations"]);
    assert_eq!(token(&sealed), token(&first));

    admin.delete(&export.path).ok();
    DELIVERY.credential_is("argocd.unsealed.clusterapi.unsealed.unsealed", "Unmanaged", "no export selects");
    admin.delete(&cluster).ok();
    admin.until_code(&path_of(&first), 404);
}

#[test]
fn uninstall_passes_over_what_only_has_our_label() {
    let hub = &*DELIVERY;
    hub.admin.create_namespace("namesake");
    for kind in ["serviceaccount", "role --verb=get --resource=pods", "deployment --image=example"] {
        hub.kubectl(&format!("create {kind} hubgate -n namesake"), "").ok();
    }
    hub.kubectl("label serviceaccount,role,deployment hubgate -n namesake app.kubernetes.io/name=hubgate", "").ok();
    hub.kubectl("create rolebinding hubgate:fleet-credentials -n namesake --clusterrole=view --user=alice", "").ok();
    let said = hub.hubgate("uninstall --dry-run").quietly();
    assert_has(
        &said,
        &["deleted ServiceAccount hubgate-system/hubgate", "deleted RoleBinding kube-system/hubgate:api"],
    );
    assert!(!said.contains("namesake"), "{said}");
}
