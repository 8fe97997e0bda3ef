//! Argo CD's Secrets from Rancher and Verrazzano, against a fake Rancher.

use hubgate::sandbox::{Options, Project};

use crate::support::delivery::*;
use crate::support::rancher::{ADMIN, Fault, HOST, PASSWORD, Rancher, Token};
use crate::support::*;

fn export_on<'a>(hub: &'a Hub, rancher: &Rancher, name: &str, login: Value) -> Export<'a> {
    let export = Export::prepare(hub, name);
    hub.admin.put_secret(name, "rancher", json!({ "stringData": with(login, json!({ "ca.crt": rancher.authority })) }));
    export.create("Rancher", json!({ "rancher": { "url": rancher.url(), "credentialsSecretRef": { "namespace": name, "name": "rancher" } } }));
    export
}

fn ready_cluster(id: &str, name: &str) -> Value {
    let status = json!({ "agentImage": "agent", "conditions": [{ "type": "Ready", "status": "True" }] });
    object("management.cattle.io/v3", "Cluster", "", id, json!({ "spec": { "displayName": name }, "status": status }))
}

/// An export of one ready cluster, whose ID is `c-NAME`.
fn exported_from(rancher: &Rancher, name: &str, login: Value) -> (Export<'static>, String) {
    let export = export_on(&DELIVERY, rancher, name, login);
    let cluster = export.selected(ready_cluster(&format!("c-{name}"), name));
    (export, cluster)
}

fn password() -> Value {
    json!({ "username": "robot", "password": PASSWORD })
}

#[test]
fn each_rancher_and_each_kind_of_credential_gives_scoped_tokens_that_rotate() {
    for (minor, key_is_ext, mints_ext) in
        [(7, None, false), (7, Some(false), false), (14, None, false), (14, Some(true), true), (16, None, true)]
    {
        let (rancher, name) = (Rancher::start(minor), format!("v{minor}-{}", key_is_ext.map_or("password", |_| "key")));
        let id = format!("c-{name}");
        rancher.world().max_ttl = Some(3_600_000);
        let key = key_is_ext.map(|is_ext| rancher.api_key("u-robot", is_ext));
        let (export, cluster) = exported_from(
            &rancher,
            &name,
            key.as_ref().map_or(password(), |key| json!({ "token": format!("{key}\n") })),
        );
        let first = export.secret(&name, |_| true);
        let minted = rancher.token(&token(&first)).unwrap();
        assert_eq!((minted.cluster.as_ref(), minted.is_ext), (Some(&id), mints_ext), "{name}");
        assert_eq!(
            (&data(&first)["server"], decoded(&config(&first)["tlsClientConfig"]["caData"])),
            (&json!(format!("{}/k8s/clusters/{id}", rancher.url())), rancher.authority.clone())
        );
        let time = |field: &str| text(&record(&first, "token")[field]).parse::<jiff::Timestamp>().unwrap();
        assert_eq!(time("expires").duration_since(time("issued")).as_secs(), 3600, "the clamped life counts");
        assert_eq!(rancher.world().bindings[0]["roleTemplateId"], "cluster-owner");

        DELIVERY.hubgate(&format!("rotate {id}")).ok();
        eventually(|| when(rancher.token(&token(&first)), Option::is_none));
        assert!(rancher.token(&token(&export.rotated(&first))).is_some());
        DELIVERY.admin.delete(&cluster).ok();
        // Only an API key is left: no token, login or binding of ours.
        eventually(|| {
            let world = rancher.world();
            when((world.tokens.len(), world.bindings.len(), world.mints), |&left| {
                left == (usize::from(key.is_some()), 0, 2)
            })
        });
        assert_eq!(export.secrets(), [] as [Value; 0]);
    }
}

#[test]
fn a_binding_is_matched_by_role_across_pages_and_one_that_is_not_ours_stays() {
    let rancher = Rancher::start(14);
    let binding = |(index, role)| json!({ "id": format!("c-paged:crtb-old-{index}"), "userId": "u-robot", "clusterId": "c-paged", "roleTemplateId": role });
    rancher.world().bindings.extend(["a", "b", "c", "d", "cluster-owner"].into_iter().enumerate().map(binding));
    let (export, cluster) = exported_from(&rancher, "paged", password());
    export.secret("paged", |_| true);
    assert_eq!(rancher.world().bindings.len(), 5);
    let role = |role| DELIVERY.admin.patch(&export.path, json!({ "spec": { "token": { "role": role } } })).ok();
    role("unknown");
    export.reports("Failing", "cannot bind role template unknown");
    DELIVERY.hubgate("rotate c-paged").ok();
    role("read-only");
    export.secret("paged", |secret| record(secret, "token")["rights"]["role"] == "read-only");
    assert_eq!(rancher.world().bindings.len(), 6);
    DELIVERY.admin.delete(&cluster).ok();
    eventually(|| when(rancher.world().bindings.len(), |&left| left == 5));
}

#[test]
fn whatever_rancher_answers_the_last_good_secret_stays_and_no_tokens_pile_up() {
    let (hub, rancher) = (&*DELIVERY, Rancher::start(14));
    let (export, _) = exported_from(&rancher, "moody", json!({ "token": rancher.api_key("u-robot", false) }));
    let good = export.secret("moody", |_| true);
    let faults = [
        (Fault::Status(503), "503"),
        (Fault::Status(401), "401"),
        (Fault::Nonsense, "makes no sense"),
        (Fault::LostMint, "500 Internal Server Error to POST /v3/tokens"),
        (Fault::AgentDisconnected, "a new token does not work"),
    ];
    for (index, (fault, why)) in faults.into_iter().enumerate() {
        rancher.world().fault = Some(fault);
        hub.admin.patch(&path_of(&good), annotations(json!({ "hubgate.dev/rotate": index.to_string() }))).ok();
        let status = export.reports("Failing", why);
        assert!(!status.to_string().contains("planted"));
        assert_eq!(token(&export.secret("moody", |_| true)), token(&good));
        assert!(rancher.token(&token(&good)).is_some() && rancher.tokens_for("c-moody") <= 2);
    }
    rancher.world().fault = None;
    let renewed = export.rotated(&good);
    eventually(|| when(rancher.tokens_for("c-moody"), |&tokens| tokens == 1));
    rancher.world().tokens.retain(|_, token| token.cluster.is_none());
    export.rotated(&renewed);

    hub.admin.put_secret("moody", "rancher", json!({ "stringData": password() }));
    export.reports("Failing", "UnknownIssuer");
    assert!(
        !hub.log("hubgate").contains("planted") && !hub.kubectl("get events -A -o json", "").ok().contains("planted")
    );
}

#[test]
fn the_role_goes_to_the_caller_although_an_administrator_sees_everyones_tokens() {
    let rancher = Rancher::start(14);
    rancher.api_key("u-bystander", true);
    let (export, _) = exported_from(&rancher, "caller", json!({ "token": rancher.api_key(ADMIN, true) }));
    let bound = || rancher.world().bindings.iter().map(|binding| binding["userId"].clone()).collect::<Vec<_>>();
    eventually(|| when(bound(), |users| !users.is_empty()));
    assert_eq!(bound(), [ADMIN]);

    // A binding on record that names another user goes with the next token.
    let secret = export.secret("caller", |_| true);
    rancher.world().bindings[0]["userId"] = "u-bystander".into();
    DELIVERY.admin.patch(&path_of(&secret), annotations(json!({ "hubgate.dev/rotate": "now" }))).ok();
    export.rotated(&secret);
    assert_eq!(bound(), [ADMIN]);
}

#[test]
fn a_dead_token_is_replaced_although_the_proxy_answers_403() {
    let deaths: [fn(&mut Token); 2] = [|token| token.is_expired = true, |token| token.is_disabled = true];
    for (name, is_ext) in [("dead-v3", false), ("dead-ext", true)] {
        let rancher = Rancher::start(14);
        let (export, _) = exported_from(&rancher, name, json!({ "token": rancher.api_key("u-robot", is_ext) }));
        let mut secret = export.secret(name, |_| true);
        for death in deaths {
            for token in rancher.world().tokens.values_mut().filter(|token| token.cluster.is_some()) {
                death(token);
            }
            secret = export.rotated(&secret);
        }
        assert!(rancher.token(&token(&secret)).is_some());
    }
}

#[test]
fn a_403_costs_no_token_unless_rancher_says_that_it_is_dead() {
    let rancher = Rancher::start(14);
    let (export, _) = exported_from(&rancher, "refused", password());
    let secret = export.secret("refused", |_| true);
    rancher.world().bindings.clear();
    eventually(|| when(rancher.world().bindings.len(), |&bindings| bindings == 1));

    rancher.world().fault = Some(Fault::AccessDenied);
    export.reports("Failing", "403 Forbidden");

    rancher.world().fault = Some(Fault::NoTokenList);
    rancher.world().tokens.retain(|_, token| token.cluster.is_none());
    export.reports("Failing", "503 Service Unavailable to GET /v3/tokens");
    assert_eq!(token(&export.secret("refused", |_| true)), token(&secret));
    assert_eq!(rancher.world().mints, 1);
    rancher.world().fault = None;
    export.rotated(&secret);
}

#[test]
fn a_token_that_keeps_being_overwritten_is_reported_and_not_minted_without_end() {
    let rancher = Rancher::start(7);
    let (export, _) = exported_from(&rancher, "rival", password());
    // As Verrazzano's cluster operator does it: the labels are replaced too.
    let theirs = json!({
        "metadata": { "labels": { "hubgate.dev/export": null } },
        "stringData": { "config": r#"{"bearerToken":"theirs"}"# },
    });
    let ours = || export.secret("rival", |secret| token(secret) != "theirs");
    let path = path_of(&ours());
    for _ in 0..3 {
        ours();
        DELIVERY.admin.patch(&path, theirs.clone()).ok();
    }
    DELIVERY.credential_is("argocd.rival.rancher.c-rival", "Conflict", "Reverted: something keeps replacing the token");
    assert_eq!(rancher.world().mints, 3);
    assert_eq!(token(&DELIVERY.admin.get(&path).ok()), "theirs");

    DELIVERY.admin.patch(&path, annotations(json!({ "hubgate.dev/rotate": "now" }))).ok();
    assert!(rancher.token(&token(&ours())).is_some());
    export.reports("Registered", "");
}

fn hub_for(projects: &[Project]) -> Hub {
    Hub::start(Options { projects: projects.into(), ..options("--enable=argocd,api", "--argocd-check-every=1s") })
}

#[test]
fn cluster_local_is_exported_while_rancher_serves_it_and_costs_no_token_once_it_redirects() {
    let hub = hub_for(&[Project::RancherClusters]);
    let rancher = Rancher::start(14);
    let export = export_on(&hub, &rancher, "all", password());
    let select = |selector: Value| {
        hub.admin.patch(&export.path, json!({ "spec": { "prune": true, "source": { "selector": selector } } })).ok()
    };
    select(Value::Null);
    export.selected(ready_cluster("local", "local"));
    export.selected(ready_cluster("c-other", "other"));
    let secret = export.secret("local", |_| true);
    export.secret("other", |_| true);

    rancher.world().minor = 15;
    export.reports("Failing", "local: Redirected");
    hub.admin.patch(&path_of(&secret), annotations(json!({ "hubgate.dev/rotate": "now" }))).ok();
    let before = rancher.world().redirects;
    eventually(|| when(rancher.world().redirects, |&redirects| redirects > before + 2));
    assert_eq!(token(&export.secret("local", |_| true)), token(&secret));
    assert!(rancher.token(&token(&secret)).is_some());

    // Without a Secret, it counts only for a selector that asks for it.
    rancher.world().bindings.retain(|binding| binding["clusterId"] != "local");
    hub.admin.delete(&path_of(&secret)).ok();
    let status = export.reports("Registered", "");
    assert_eq!([&status["clusters"], &status["ready"], &status["failed"]], [1, 1, 0]);
    hub.credential_is("argocd.all.rancher.local", "Unmanaged", "LeftOut");
    select(json!({ "matchLabels": { "export": "all" } }));
    assert_eq!(export.reports("Failing", "local: Redirected")["clusters"], 2);
    assert_eq!(rancher.world().mints, 2);
    assert_eq!(rancher.world().bindings.len(), 1);
}

#[test]
fn doctor_finds_verrazzanos_cluster_operator_beside_an_export() {
    let hub = hub_for(&[]);
    let operator = "deployment verrazzano-cluster-operator -n verrazzano-system";
    let says = |lines: &[&str]| assert_has(&hub.hubgate("doctor").out, lines);
    hub.admin.create_namespace("verrazzano-system");
    hub.kubectl(&format!("create {operator} --image operator"), "").ok();
    let export = Export::prepare(&hub, "elsewhere");
    export.create("Verrazzano", json!({}));
    says(&["ok    verrazzano-operator: no export"]);
    hub.admin.patch(&export.path, json!({ "spec": { "argoCD": null } })).ok();
    says(&["FAIL  verrazzano-operator: ArgoCDExport elsewhere and Deployment", "--replicas=0"]);
    hub.kubectl(&format!("scale {operator} --replicas=0"), "").ok();
    says(&["ok    verrazzano-operator: it is off"]);
}

#[test]
fn verrazzanos_flow_row_by_row() {
    let (hub, admin, rancher) = (&*DELIVERY, &DELIVERY.admin, &*VERRAZZANOS_RANCHER);
    let export = Export::prepare(hub, "vz");
    for namespace in ["cattle-system", "verrazzano-mc", "verrazzano-system"] {
        admin.create_namespace(namespace);
    }
    let set_password = |namespace, name, password| {
        admin.put_secret(namespace, name, json!({ "stringData": { "password": password } }))
    };
    set_password("cattle-system", "rancher-admin-secret", "wrong");
    set_password("verrazzano-mc", "verrazzano-argocd-secret", "wrong");
    admin.put_secret(
        "verrazzano-system",
        "verrazzano-tls-ca",
        json!({ "stringData": { "cacerts.pem": rancher.authority } }),
    );
    hub.kubectl(&format!("create ingress rancher -n cattle-system --rule {HOST}/=rancher:80"), "").ok();
    let install =
        admin.create(&object("install.verrazzano.io/v1beta1", "Verrazzano", "default", "vz", json!({ "spec": {} })));
    let server = format!("https://{HOST}/k8s/clusters/c-vz");
    let upstreams = json!({
        "metadata": { "labels": { "argocd.argoproj.io/secret-type": "cluster" }, "annotations": { "verrazzano.io/create-timestamp": "2999-01-01T00:00:00Z" } },
        "stringData": { "name": "managed1", "server": server, "config": r#"{"bearerToken":"a shared login token"}"# },
    });
    let upstreams = admin.put_secret("vz", "managed1-argocd-cluster-secret", upstreams);
    export.create("Verrazzano", json!({}));
    let cluster = export.selected(object(
        "clusters.verrazzano.io/v1alpha1",
        "VerrazzanoManagedCluster",
        "verrazzano-mc",
        "managed1",
        json!({ "spec": {} }),
    ));
    // Verrazzano's own resources are looked at on each pass, and any change to the cluster starts one.
    let says = |status: &str, message: &str| {
        admin.patch(&cluster, labels(json!({ "step": crate::support::fleet::sha256(message)[..8] }))).ok();
        let is_said = |said: &Value| said["status"] == status && text(&said["message"]).contains(message);
        admin.until(&cluster, |cluster| is_said(&cluster["status"]["argoCDRegistration"]))
    };
    let pending = "PendingRancherClusterRegistration";

    export.reports("Pending", "Argo CD is not enabled");
    assert_eq!(admin.get(&cluster).ok()["status"], Value::Null);
    admin
        .patch(
            &install,
            json!({ "spec": { "components": { "argoCD": { "enabled": true }, "rancher": { "enabled": false } } } }),
        )
        .ok();
    says(pending, "Skipping Argo CD cluster registration due to Rancher not installed");
    admin.patch(&install, json!({ "spec": { "components": { "rancher": null } } })).ok();
    says(pending, "Waiting for Rancher manifest to be applied on the managed cluster");
    admin
        .patch(
            &format!("{cluster}/status"),
            json!({ "status": { "rancherRegistration": { "status": "Completed", "clusterID": "c-vz" } } }),
        )
        .ok();
    says("Failed", "rancherUrl");
    admin
        .patch(
            &format!("{install}/status"),
            json!({ "status": { "instance": { "rancherUrl": format!("https://{HOST}") } } }),
        )
        .ok();
    says("Failed", "cannot log in to Rancher as admin");
    set_password("cattle-system", "rancher-admin-secret", PASSWORD);
    says(pending, "404 Not Found to GET /v3/clusters/c-vz");
    rancher.world().clusters.insert("c-vz".into(), ("active", ""));
    says(pending, "Waiting for managed cluster with id c-vz to become active before registering in Argo CD");
    rancher.world().clusters.insert("c-vz".into(), ("active", "agent"));
    says("Failed", "Failed to update Argo CD ClusterRoleBindingTemplate");
    admin.create(&object(
        "management.cattle.io/v3",
        "User",
        "",
        "u-vz-argocd-reg",
        json!({ "username": "vz-argoCD-reg" }),
    ));
    says("Failed", "Failed to create Argo CD cluster secret");
    set_password("verrazzano-mc", "verrazzano-argocd-secret", PASSWORD);
    let completed = says("Completed", "Successfully registered managed cluster in ArgoCD");

    let secret = export.secret("managed1", |_| true);
    assert_eq!((&secret["metadata"]["uid"], &data(&secret)["server"]), (&upstreams["metadata"]["uid"], &json!(server)));
    assert_eq!(decoded(&config(&secret)["tlsClientConfig"]["caData"]).trim(), rancher.authority.trim());
    let minted = rancher.token(&token(&secret)).unwrap();
    assert_eq!(
        (minted.user.as_str(), minted.cluster.as_deref(), minted.ttl),
        ("u-vz-argocd-reg", Some("c-vz"), 240 * 60_000)
    );
    let time = |key: &str| {
        text(&secret["metadata"]["annotations"][format!("verrazzano.io/{key}-timestamp")])
            .parse::<jiff::Timestamp>()
            .unwrap()
    };
    assert_eq!(
        (time("expires-at").duration_since(time("create")).as_mins(), rancher.world().last_host.as_str()),
        (240, HOST)
    );
    eventually(|| when(rancher.world().tokens.len(), |&tokens| tokens == 1));
    assert_eq!(admin.get(&cluster).ok(), completed, "a pass that finds nothing new writes nothing");

    admin.patch(&path_of(&secret), annotations(json!({ "verrazzano.io/expires-at-timestamp": "soon" }))).ok();
    export.rotated(&secret);
    admin.delete(&cluster).ok();
    admin.until_code(&path_of(&secret), 404);
    eventually(|| when(rancher.tokens_for("c-vz"), |&tokens| tokens == 0));
}

#[test]
fn a_look_alike_in_another_namespace_is_neither_acted_on_nor_shown() {
    let (hub, rancher) = (&*DELIVERY, Rancher::start(14));
    let (export, cluster) = exported_from(&rancher, "copied", password());
    let ours = export.secret("copied", |_| true);
    // A later release knows this one's tokens by their description. The mark is from `sha256sum`.
    assert_eq!(rancher.token(&token(&ours)).unwrap().description, "hubgate Argo CD f74c4cf9ad10e76c");
    hub.admin.create_namespace("copied-tenant");
    let marks = json!({ "labels": ours["metadata"]["labels"], "annotations": ours["metadata"]["annotations"] });
    let look_alike = hub.admin.put_secret("copied-tenant", name(&ours), json!({ "metadata": marks }));
    hub.hubgate("rotate c-copied").ok();
    hub.admin.get("/apis/ops.hubgate.dev/v1alpha1/credentials/argocd.copied-tenant.rancher.c-copied").fails(404, "");

    hub.admin.delete(&cluster).ok();
    eventually(|| when(rancher.world().bindings.len(), |&left| left == 0));
    export.hub.admin.until(&export.path, |export| export["status"]["clusters"] == 0);
    assert_eq!(hub.admin.get(&path_of(&look_alike)).ok(), look_alike);
}

#[test]
fn an_edited_record_costs_nobody_else_a_binding() {
    let rancher = Rancher::start(14);
    let theirs =
        json!({ "id": "c-edited:crtb-alice", "userId": "u-alice", "clusterId": "c-edited", "roleTemplateId": "a" });
    rancher.world().bindings.push(theirs.clone());
    let (export, cluster) = exported_from(&rancher, "edited", json!({ "token": rancher.api_key("u-robot", false) }));
    let secret = export.secret("edited", |_| true);
    // While Rancher answers, hubgate may put its own binding on record again.
    rancher.world().fault = Some(Fault::Status(503));
    export.reports("Failing", "503");
    let edited = with(record(&secret, "token"), json!({ "rights": { "binding": theirs["id"] } }));
    DELIVERY.admin.patch(&path_of(&secret), annotations(json!({ "hubgate.dev/token": edited.to_string() }))).ok();
    let ledgers = "/api/v1/namespaces/hubgate-system/configmaps";
    DELIVERY.admin.until(ledgers, |ledgers| ledgers.to_string().contains("c-edited:crtb-alice"));
    DELIVERY.admin.delete(&cluster).ok();
    DELIVERY.admin.until_code(&path_of(&secret), 404);
    rancher.world().fault = None;
    eventually(|| when(DELIVERY.log("hubgate").contains("c-edited:crtb-alice"), |&is_reported| is_reported));
    assert!(rancher.world().bindings.contains(&theirs));
}

#[test]
fn a_second_export_gets_no_token_of_the_same_rancher_user() {
    let rancher = Rancher::start(14);
    let (first, _) = exported_from(&rancher, "one-user", password());
    let secret = first.secret("one-user", |_| true);
    let second = Export::prepare(&DELIVERY, "one-user-too");
    let spec = DELIVERY.admin.get(&first.path).ok()["spec"].take();
    second.create(
        "Rancher",
        json!({ "source": spec["source"], "rancher": spec["rancher"], "token": { "role": "read-only" } }),
    );
    second.reports("Failing", "SharedUser");
    assert_eq!((rancher.tokens_for("c-one-user"), rancher.world().bindings.len()), (1, 1));
    assert!(rancher.token(&token(&secret)).is_some());

    let login = json!({ "token": rancher.api_key("u-reader", false), "ca.crt": rancher.authority });
    DELIVERY.admin.put_secret("one-user-too", "rancher", json!({ "stringData": login }));
    second.change(json!({ "rancher": { "credentialsSecretRef": { "namespace": "one-user-too" } } }));
    assert_eq!(rancher.token(&token(&second.secret("one-user", |_| true))).unwrap().user, "u-reader");
}
