//! CredentialExports with a real member, what exports leave behind, and OCM as a source with its agents played.

use crate::support::delivery::*;
use crate::support::*;

const MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";

fn export(name: &str) -> Export<'static> {
    Export::of_kind(&DELIVERY, "CredentialExport", name)
}

fn may_list(resources: &[&str]) -> Value {
    json!([{ "apiGroups": [""], "resources": resources, "verbs": ["list"] }])
}

fn administrator(format: &str) -> Value {
    json!({ "token": { "role": "cluster-admin" }, "target": { "format": format } })
}

#[test]
fn each_format_has_a_token_that_works_and_is_replaced_in_place() {
    let admin = &DELIVERY.admin;
    for (format, secret_name, keys) in [
        ("Kubeconfig", "as-kubeconfig-c", &["kubeconfig"][..]),
        ("Flux", "as-flux-c", &["value"]),
        ("Kueue", "as-kueue-c", &["kubeconfig"]),
        ("Istio", "istio-remote-secret-c", &["c"]),
        ("Token", "as-token-c", &["ca.crt", "caBundle", "server", "token"]),
        ("ClusterProfile", "hubgate-as-clusterprofile-c", &["token"]),
    ] {
        let export = export(&format!("as-{}", format.to_lowercase()));
        export.create("ClusterAPI", with(administrator(format), json!({ "token": { "gracePeriod": "0s" } })));
        let cluster = export.cluster("c", &MEMBER.kubeconfig());
        let client = |secret: &Value| match data(secret)["token"].as_str() {
            Some(token) => MEMBER.admin.with_token(token),
            None => export.client(secret),
        };
        let first = export.delivered(secret_name);
        assert_eq!(Vec::from_iter(first["data"].as_object().unwrap().keys()), keys, "{format}");
        client(&first).until_code(MAPS, 200);
        let second = export.rotate(&first);
        assert_eq!(second["metadata"]["uid"], first["metadata"]["uid"], "{format}");
        client(&second).get(MAPS).ok();

        let companion = match format {
            "Kueue" => Some(format!("/apis/kueue.x-k8s.io/v1beta2/multikueueclusters/{secret_name}")),
            "ClusterProfile" => Some(format!(
                "/apis/multicluster.x-k8s.io/v1alpha1/namespaces/{}/clusterprofiles/{secret_name}",
                export.name
            )),
            _ => None,
        };
        export.reports("Delivered", "");
        if let Some(path) = &companion {
            let stored = admin.get(path).ok();
            let points_there = stored["spec"]["clusterSource"]["kubeConfig"]["location"] == secret_name
                || stored["status"]["accessProviders"][0]["cluster"]["server"] == MEMBER.plane.url;
            assert!(points_there, "{stored}");
        }
        admin.delete(&cluster).ok();
        for path in companion.into_iter().chain([path_of(&second)]) {
            admin.until_code(&path, 404);
        }
        export.reports("NothingPicked", "picks no cluster");
        admin.delete(&export.path).ok();
    }
}

#[test]
fn format_token_has_all_that_its_member_is_reached_with() {
    let export = export("named-server");
    export.create("ClusterAPI", administrator("Token"));
    let with_setting = |setting: Value| {
        let mut kubeconfig: Value = serde_saphyr::from_str(&MEMBER.kubeconfig()).unwrap();
        json_patch::merge(&mut kubeconfig["clusters"][0]["cluster"], &setting);
        kubeconfig.to_string()
    };
    export.cluster("named", &with_setting(json!({ "tls-server-name": "localhost" })));
    export.cluster(
        "blind",
        &with_setting(json!({ "insecure-skip-tls-verify": true, "certificate-authority-data": null })),
    );
    assert_eq!(data(&export.delivered("named-server-named"))["tls-server-name"], "localhost");
    assert_eq!(data(&export.delivered("named-server-blind"))["insecure-skip-tls-verify"], "true");
}

#[test]
fn rights_change_with_no_gap_and_no_new_token() {
    let export = export("rights");
    MEMBER.admin.create_namespace("rights");
    export.create("ClusterAPI", json!({ "token": { "rules": may_list(&["configmaps"]) } }));
    export.cluster("c", &MEMBER.kubeconfig());
    let first = export.delivered("rights-c");
    let consumer = export.client(&first);
    consumer.has_rights(&["list core configmaps /"], &["list core secrets /"]);

    std::thread::scope(|scope| {
        let changing = scope.spawn(|| {
            for (token, can, cannot) in [
                (json!({ "rules": may_list(&["configmaps", "pods"]) }), "list core pods /", "list core secrets /"),
                (
                    json!({ "rules": null, "role": "cluster-admin", "namespaces": ["rights"] }),
                    "list core secrets rights/",
                    "list core pods /",
                ),
                (
                    json!({ "role": null, "rules": may_list(&["configmaps"]) }),
                    "list core configmaps rights/",
                    "list core secrets rights/",
                ),
            ] {
                export.change(json!({ "token": token }));
                consumer.has_rights(&[can], &[cannot]);
            }
        });
        while !changing.is_finished() {
            consumer.get("/api/v1/namespaces/rights/configmaps").ok();
        }
    });
    assert_eq!(export.delivered("rights-c")["data"], first["data"]);
    eventually(|| when(on_member(&first), |left| left.len() == 4));

    // A binding that is put back shows that a check has run, and that check writes nothing on the hub.
    let settled =
        DELIVERY.admin.until(&path_of(&first), |secret| record(secret, "token")["rights"]["rules"].is_string());
    let bindings = format!("{RBAC}/namespaces/rights/rolebindings");
    MEMBER.admin.delete(&bindings).ok();
    MEMBER.admin.until(&bindings, |list| list["items"][0].is_object());
    assert_eq!(export.delivered("rights-c")["metadata"]["resourceVersion"], settled["metadata"]["resourceVersion"]);
}

#[test]
fn istio_gets_one_secret_for_a_cluster_id() {
    let [first, second] = ["mesh", "mesh-too"].map(export);
    first.create("ClusterAPI", json!({ "target": { "format": "Istio" } }));
    first.cluster("east", &MEMBER.kubeconfig());
    first.reports("Delivered", "");
    second.create(
        "ClusterAPI",
        json!({ "target": { "format": "Istio", "namespace": "mesh", "name": "{namespace}-{cluster}" } }),
    );
    second.cluster("east", &MEMBER.kubeconfig());
    second.reports("Failing", "Secret mesh/istio-remote-secret-east already gives Istio a cluster named east");
}

#[test]
fn a_bad_spec_is_refused_by_field() {
    let export = export("bad-specs");
    let role = json!({ "token": { "role": "view" } });
    let selecting = |expression: Value| json!({ "source": { "selector": { "matchExpressions": [expression] } } });
    for (spec, expected) in [
        (json!({ "token": { "role": null } }), "spec.token: Invalid value"),
        (json!({ "token": { "rules": may_list(&["pods"]) } }), "spec.token.rules"),
        (json!({ "token": { "role": null, "rules": [{ "verbs": ["get"] }] } }), "spec.token.rules[0]"),
        (json!({ "token": { "ttl": "1m" } }), "spec.token.ttl"),
        (json!({ "token": { "ttl": "1h", "renewBefore": "2h" } }), "spec.token.renewBefore"),
        (json!({ "target": { "format": "Helm" } }), "spec.target.format"),
        (json!({ "target": { "namespace": null } }), "spec.target.namespace"),
        (json!({ "target": { "name": "fixed" } }), "spec.target.name"),
        (json!({ "target": { "name": "{clustr}-{cluster}" } }), "spec.target.name"),
        (json!({ "target": { "format": "Flux", "key": "other" } }), "spec.target.key"),
        (json!({ "source": { "kind": "Rancher" } }), "spec.rancher"),
        (json!({ "source": { "selector": { "matchLabels": { "env": "prod " } } } }), "selector.matchLabels.env"),
        (json!({ "source": { "selector": { "matchLabels": { "env ": "prod" } } } }), "that a label can have"),
        (selecting(json!({ "key": "env", "operator": "In", "values": ["a,b"] })), "matchExpressions[0].values[0]"),
        (selecting(json!({ "key": "a/b/c", "operator": "Exists" })), "matchExpressions[0].key"),
    ] {
        let manifest = with(export.manifest("ClusterAPI", role.clone()), json!({ "spec": spec }));
        DELIVERY.admin.post("/apis/hubgate.dev/v1alpha1/credentialexports?dryRun=All", &manifest).fails(422, expected);
    }
}

#[test]
fn a_foreign_secret_is_a_conflict_and_what_an_export_leaves_can_be_removed() {
    let (hub, export) = (&*DELIVERY, export("left"));
    let foreign = hub.admin.put_secret("left", "left-taken", json!({ "stringData": { "kubeconfig": "mine" } }));
    MEMBER.admin.create_namespace("left-accounts");
    export.create(
        "ClusterAPI",
        json!({ "token": { "rules": may_list(&["configmaps"]), "accountNamespace": "left-accounts" } }),
    );
    hub.admin
        .patch(&export.path, json!({ "spec": { "token": { "accountNamespace": null } } }))
        .fails(422, "spec.token.accountNamespace");
    export.cluster("taken", &MEMBER.kubeconfig());
    export.reports("Failing", "Secret left/left-taken is not hubgate's");
    assert_has(&hub.hubgate("doctor").out, &["FAIL  credential-exports"]);
    assert_eq!(hub.admin.get(&path_of(&foreign)).ok(), foreign);

    let (relay, relayed) = MEMBER.relayed();
    export.cluster("down", &relayed);
    export.cluster("up", &MEMBER.kubeconfig());
    export.cluster("by-hand", &MEMBER.kubeconfig());
    let [down, up, by_hand] = ["left-down", "left-up", "left-by-hand"].map(|name| export.delivered(name));
    assert_eq!(on_member(&up).len(), 4, "{:?}", on_member(&up));
    MEMBER.admin.get(&secret_path("left-accounts", text(&record(&up, "token")["id"]))).ok();
    assert_eq!(hub.hubgate("leftovers --export left").ok(), "");

    hub.admin.delete(&export.path).ok();
    hub.credential_is("export.left.left.clusterapi.left.up", "Unmanaged", "hubgate leftovers");
    hub.hubgate("rotate left-up --namespace left").fails("no export keeps Secret left/left-up up");
    hub.admin.delete(&path_of(&by_hand)).ok();
    eventually(|| when(on_member(&by_hand), Vec::is_empty));
    assert_has(
        &hub.hubgate("leftovers --export left").ok(),
        &["left/left-down", "left/left-up", "CredentialExport/left"],
    );
    hub.hubgate("leftovers --export left --remove --dry-run").ok();
    export.client(&up).get(MAPS).ok();

    // A copy in another namespace has the labels, and a seal that does not hold there.
    let copy = hub.admin.put_secret(
        "default",
        "left-up",
        json!({ "metadata": { "labels": up["metadata"]["labels"], "annotations": up["metadata"]["annotations"] } }),
    );
    assert_has(&hub.hubgate("leftovers --export left").err, &["lack a valid seal", "default/left-up"]);

    relay.cut();
    hub.hubgate("leftovers --export left --remove").fails("Secret left/left-down stays");
    export.client(&up).until_code(MAPS, 401);
    assert_eq!(on_member(&up), [] as [String; 0]);
    hub.admin.get(&path_of(&up)).fails(404, "not found");
    hub.admin.get(&path_of(&down)).ok();
    hub.admin.delete(&path_of(&copy)).ok();
    assert_has(&hub.hubgate("leftovers down --remove --force").ok(), &["works until it expires"]);
    hub.admin.get(&path_of(&down)).fails(404, "not found");
}

#[test]
fn an_ocm_cluster_is_told_what_it_lacks_and_loses_its_token_when_revoked() {
    let (admin, export) = (&DELIVERY.admin, export("from-ocm"));
    export.create("OCM", administrator("Kubeconfig"));
    let joined = json!({ "type": "ManagedClusterJoined", "status": "True", "reason": "Joined", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z" });
    let cluster = with(
        ocm::managed_cluster("from-ocm"),
        json!({ "spec": { "hubAcceptsClient": true }, "status": { "conditions": [joined] } }),
    );
    let cluster = export.selected(cluster);
    export.reports("OutOfReach", "kubectl edit managedcluster from-ocm");
    let address = json!([{ "url": MEMBER.plane.url, "caBundle": encoded(&MEMBER.plane.authority) }]);
    admin.patch(&cluster, json!({ "spec": { "managedClusterClientConfigs": address } })).ok();
    export.reports("Failing", "clusteradm addon enable --names managed-serviceaccount --clusters from-ocm");

    // The add-on's agent, and then the work agent.
    MEMBER.admin.create_namespace("add-on");
    MEMBER.plane.run_kubectl("create serviceaccount hubgate-export -n add-on", "").unwrap();
    let token = MEMBER.plane.run_kubectl("create token hubgate-export -n add-on", "").unwrap();
    admin.put_secret("from-ocm", "hubgate-export", json!({ "stringData": { "token": token.trim() } }));
    export.reports("Pending", "waiting for the work agent");
    let work = "/apis/work.open-cluster-management.io/v1/namespaces/from-ocm/manifestworks/hubgate-export";
    let stored = admin.get(work).ok();
    MEMBER.plane.apply(&stored["spec"]["workload"]["manifests"][0].to_string()).unwrap();
    let applied = with(joined, json!({ "type": "Applied", "observedGeneration": stored["metadata"]["generation"] }));
    admin.patch(&format!("{work}/status"), json!({ "status": { "conditions": [applied] } })).ok();
    let secret = export.delivered("from-ocm-from-ocm");
    export.client(&secret).until_code(MAPS, 200);

    assert_has(
        &DELIVERY.hubgate("uninstall --dry-run").ok(),
        &["tokens of CredentialExports", "administrators of OCM members"],
    );

    admin.patch(&cluster, annotations(json!({ "hubgate.dev/revoked": "{}" }))).ok();
    admin.until_code(&path_of(&secret), 404);
    export.client(&secret).until_code(MAPS, 401);
    admin.until_code(work, 404);
    admin.delete(&export.path).ok();
}
