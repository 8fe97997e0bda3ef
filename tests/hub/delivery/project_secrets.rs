//! Rancher's project secrets, from a real hub to a real member.

use hubgate::sandbox::{Options, Project as Crds};

use crate::support::delivery::*;
use crate::support::relay::Relay;
use crate::support::*;

const PROJECT_ID: &str = "field.cattle.io/projectId";
const RANCHER_SOURCE: &str = "management.cattle.io/project-scoped-secret";
const OWN_SOURCE: &str = "hubgate.dev/project-secret";

/// A copy as Rancher 2.11 and older make it, with its source's labels.
fn ranchers_copy(labels: Value) -> Value {
    let metadata = json!({ "labels": labels, "annotations": { "secret.user.cattle.io/secret": "true" } });
    json!({ "metadata": metadata, "stringData": { "key": "stale" } })
}

fn unmarked() -> Value {
    labels(json!({ OWN_SOURCE: null }))
}

fn own_hub(features: &str, serve_flags: &str) -> Hub {
    let features = format!("--enable=project-secrets,api {features}");
    let serve_flags = format!("--sweep-after=2s {serve_flags}");
    Hub::start(Options { projects: vec![Crds::Rancher, Crds::RancherClusters], ..options(&features, &serve_flags) })
}

/// Project `p-NAME` of `cluster`.
struct Project<'a> {
    hub: &'a Hub,
    member: &'a Client,
    id: String,
    backing: String,
    path: String,
}

impl<'a> Project<'a> {
    fn new(hub: &'a Hub, cluster: &str, name: &str) -> Self {
        let backing = format!("{cluster}-p-{name}");
        hub.admin.post("/api/v1/namespaces", &json!({ "metadata": { "name": cluster } }));
        hub.admin.post("/api/v1/namespaces", &json!({ "metadata": { "name": backing, "annotations": { "management.cattle.io/system-namespace": "true" } } })).ok();
        let rest = json!({ "spec": { "clusterName": cluster, "displayName": name }, "status": { "backingNamespace": backing } });
        let path = hub.admin.create(&object("management.cattle.io/v3", "Project", cluster, &format!("p-{name}"), rest));
        Self {
            hub,
            member: if cluster == "local" { &hub.admin } else { &MEMBER.admin },
            id: format!("{cluster}:p-{name}"),
            backing,
            path,
        }
    }

    fn source(&self, name: &str, value: &str, rest: Value) {
        let own = json!({ "metadata": { "labels": { "hubgate.dev/project-secret": "true" } }, "stringData": { "key": value } });
        self.hub.admin.put_secret(&self.backing, name, with(own, rest));
    }

    fn namespace(&self, name: &str) {
        self.member
            .post(
                "/api/v1/namespaces",
                &json!({ "metadata": { "name": name, "annotations": { PROJECT_ID: self.id } } }),
            )
            .ok();
    }

    #[track_caller]
    fn has(&self, namespace: &str, name: &str, value: &str) -> Value {
        self.member.until(&secret_path(namespace, name), |copy| data(copy) == json!({ "key": value }))
    }

    #[track_caller]
    fn lacks(&self, namespace: &str, name: &str) {
        self.member.until_code(&secret_path(namespace, name), 404);
    }

    #[track_caller]
    fn reports(&self, source: &str, health: &str, message: &str) {
        self.hub.credential_is(&format!("project-secret.{}.{source}", self.backing), health, message);
    }
}

/// One real member can play only one cluster of a hub, or each would prune the other's copies.
fn shared_project(name: &str) -> Project<'static> {
    static ROUTE: std::sync::LazyLock<Relay> = std::sync::LazyLock::new(|| {
        let (relay, kubeconfig) = MEMBER.relayed();
        DELIVERY.admin.put_secret("hubgate-system", "member", json!({ "metadata": { "labels": { "hubgate.dev/member": "c-shared" } }, "stringData": { "value": kubeconfig } }));
        relay
    });
    std::sync::LazyLock::force(&ROUTE);
    Project::new(&DELIVERY, "c-shared", name)
}

#[test]
fn a_copy_follows_its_source_and_is_repaired() {
    let project = shared_project("follow");
    let (member, copy) = (project.member, secret_path("follow-early", "s"));
    project.namespace("follow-early");
    let marks = json!({ "kubectl.kubernetes.io/last-applied-configuration": "values", "meta.helm.sh/release-name": "r", "note": "travels" });
    project.source("s", "one", json!({ "metadata": { "labels": { "team": "blue", "app.kubernetes.io/managed-by": "Helm" }, "annotations": marks } }));
    project.namespace("follow-late");
    project.has("follow-late", "s", "one");
    let metadata = project.has("follow-early", "s", "one")["metadata"].clone();
    assert_eq!(
        metadata["labels"],
        json!({ "team": "blue", "hubgate.dev/project-secret-copy": "true", RANCHER_SOURCE: "p-follow" })
    );
    assert_has(
        &metadata["annotations"].to_string(),
        &["travels", "secret.user.cattle.io/secret", "project-scoped-secret-copy"],
    );
    assert!(
        !metadata["annotations"].to_string().contains("values")
            && !metadata["annotations"].to_string().contains("helm")
    );

    member.patch(&copy, json!({ "metadata": { "labels": { "theirs": "x", "hubgate.dev/project-secret-copy": null } }, "stringData": { "key": "edited" } })).ok();
    project.has("follow-early", "s", "one");
    project.source("s", "two", json!({}));
    let labels = project.has("follow-early", "s", "two")["metadata"]["labels"].clone();
    assert_eq!((&labels["theirs"], &labels["team"]), (&json!("x"), &Value::Null));
    member.delete(&copy).ok();
    project.has("follow-early", "s", "two");
    member.patch(&copy, json!({ "immutable": true })).ok();
    project.source("s", "three", json!({}));
    project.has("follow-early", "s", "three");
    DELIVERY.admin.delete(&secret_path(&project.backing, "s")).ok();
    project.source("s", "three", json!({ "type": "example.com/other" }));
    member.until(&copy, |copy| copy["type"] == "example.com/other");
    project.reports("s", "Healthy", "");
    DELIVERY.admin.delete(&secret_path(&project.backing, "s")).ok();
    ["follow-early", "follow-late"].iter().for_each(|namespace| project.lacks(namespace, "s"));
}

#[test]
fn a_namespace_that_leaves_by_any_route_loses_its_copies() {
    let (project, other) = (shared_project("leave"), shared_project("arrive"));
    project.source("s", "old", json!({}));
    other.source("t", "new", json!({}));
    let routes = [
        json!(other.id),
        json!(""),
        Value::Null,
        json!("c-shared:p-missing"),
        json!("c-other:p-leave"),
        json!("p-leave"),
    ];
    for (index, id) in routes.into_iter().enumerate() {
        let namespace = format!("leave-{index}");
        project.namespace(&namespace);
        project.has(&namespace, "s", "old");
        project.member.patch(&format!("/api/v1/namespaces/{namespace}"), annotations(json!({ PROJECT_ID: id }))).ok();
        project.lacks(&namespace, "s");
    }
    other.has("leave-0", "t", "new");
    project.namespace("leave-last");
    project.source("unlabelled", "x", json!({}));
    project.has("leave-last", "unlabelled", "x");
    DELIVERY
        .admin
        .patch(&secret_path(&project.backing, "unlabelled"), labels(json!({ "hubgate.dev/project-secret": null })))
        .ok();
    project.lacks("leave-last", "unlabelled");
    project.has("leave-last", "s", "old");
    DELIVERY.admin.delete(&project.path).ok();
    project.lacks("leave-last", "s");
}

#[test]
fn stand_alone_both_of_ranchers_models_count_and_its_copies_are_taken_over() {
    let project = Project::new(&DELIVERY, "local", "models");
    ["models-app", "models-kube"].iter().for_each(|namespace| project.namespace(namespace));
    let not_ours = json!({ "hubgate.dev/project-secret": null });
    let ignore = json!({ "management.cattle.io/project-scoped-secret-ignore-namespaces": "other, kube-*" });
    project.source(
        "current",
        "a",
        json!({ "metadata": { "labels": { RANCHER_SOURCE: "p-models" }, "annotations": ignore } }),
    );
    DELIVERY.admin.patch(&secret_path(&project.backing, "current"), labels(not_ours.clone())).ok();
    project.source(
        "old",
        "b",
        json!({ "metadata": { "labels": not_ours, "annotations": { PROJECT_ID: project.id } } }),
    );
    project.source("unmarked", "c", labels(not_ours.clone()));
    DELIVERY.kubectl(&format!("create serviceaccount robot -n {}", project.backing), "").ok();
    project.source("token", "d", json!({ "type": "kubernetes.io/service-account-token", "metadata": { "annotations": { "kubernetes.io/service-account.name": "robot" } } }));
    project.has("models-app", "current", "a");
    project.has("models-kube", "old", "b");
    project.member.put_secret("models-app", "old", ranchers_copy(json!({})));
    project.member.put_secret("models-app", "left-over", ranchers_copy(json!({})));
    project.has("models-app", "old", "b");
    [("models-app", "left-over"), ("models-kube", "current"), ("models-app", "unmarked"), ("models-app", "token")]
        .iter()
        .for_each(|(namespace, name)| project.lacks(namespace, name));
}

#[test]
fn stand_alone_ranchers_copy_of_an_unmarked_secret_stays_as_long_as_that_secret() {
    let project = shared_project("inherit");
    project.namespace("inherit-app");
    for name in ["deleted", "marked"] {
        project.source(name, "new", unmarked());
        let copy = project.member.put_secret("inherit-app", name, ranchers_copy(json!({})));
        project.reports(name, "Unmanaged", "NotASource: c-shared/inherit-app");
        assert_eq!(project.member.get(&path_of(&copy)).ok(), copy);
    }
    DELIVERY.has_event(&project.backing, "Normal", "NotASource");

    DELIVERY.admin.delete(&secret_path(&project.backing, "deleted")).ok();
    project.lacks("inherit-app", "deleted");
    let row = format!("/apis/ops.hubgate.dev/v1alpha1/credentials/project-secret.{}.deleted", project.backing);
    DELIVERY.admin.until_code(&row, 404);
    project.source("marked", "new", json!({}));
    project.has("inherit-app", "marked", "new");
    project.reports("marked", "Healthy", "");
}

#[test]
fn stand_alone_unmarked_secrets_are_copied_on_request() {
    let hub = own_hub("--standalone=project-secrets", "--copy-unmarked-secrets");
    let project = Project::new(&hub, "local", "plain");
    project.namespace("app");
    hub.kubectl(&format!("create serviceaccount robot -n {}", project.backing), "").ok();
    let token = json!({ "type": "kubernetes.io/service-account-token", "metadata": { "annotations": { "kubernetes.io/service-account.name": "robot" } } });
    project.source("account", "x", with(token, unmarked()));
    project.source("declined", "x", labels(json!({ OWN_SOURCE: "false" })));
    for value in ["one", "two"] {
        project.source("plain", value, unmarked());
        project.has("app", "plain", value);
    }
    project.reports("plain", "Healthy", "");
    assert_eq!(hub.admin.list("/api/v1/namespaces/app/secrets").len(), 1);

    let not_system = annotations(json!({ "management.cattle.io/system-namespace": null }));
    hub.admin.patch(&format!("/api/v1/namespaces/{}", project.backing), not_system).ok();
    project.lacks("app", "plain");
}

#[test]
fn beside_an_older_rancher_its_copies_of_our_sources_are_taken_over() {
    let hub = own_hub("", "");
    let project = Project::new(&hub, "local", "old");
    project.namespace("app");
    let left_to_rancher = json!({ OWN_SOURCE: "true", "cattle.io/creator": "norman" });
    let ranchers_own = hub.admin.put_secret("app", "ranchers", ranchers_copy(left_to_rancher));
    for name in ["ours", "orphan"] {
        hub.admin.put_secret("app", name, ranchers_copy(json!({ OWN_SOURCE: "true" })));
    }
    project.source("ours", "new", json!({}));
    project.has("app", "ours", "new");
    project.lacks("app", "orphan");
    hub.admin.delete(&secret_path(&project.backing, "ours")).ok();
    project.lacks("app", "ours");
    assert_eq!(hub.admin.get(&path_of(&ranchers_own)).ok(), ranchers_own);
}

#[test]
fn a_foreign_secret_a_quota_and_a_rival_writer_are_reported_and_block_nothing() {
    let (hub, project) = (&*DELIVERY, shared_project("trouble"));
    let member = project.member;
    ["trouble-foreign", "trouble-quota", "trouble-fine"].iter().for_each(|namespace| project.namespace(namespace));
    let foreign = member.put_secret("trouble-foreign", "s", json!({ "stringData": { "key": "mine" } }));
    let quota = forbid_new_secrets(member, "trouble-quota");
    project.source("s", "one", json!({}));
    project.source("t", "two", json!({}));
    project.has("trouble-fine", "s", "one");
    project.has("trouble-foreign", "t", "two");
    project.reports("s", "Conflict", "trouble-foreign/s is not hubgate's, so it is left alone (and 1 more)");
    project.reports("t", "Failing", "exceeded quota");
    hub.has_event(&project.backing, "Warning", "Conflict");
    assert_has(&hub.metrics(), &["hubgate_delivered_credentials{health=\"Conflict\",kind=\"ProjectSecret\"}"]);
    member.delete(&quota).ok();
    project.has("trouble-quota", "t", "two");
    project.reports("t", "Healthy", "");

    for _ in 0..8 {
        project.has("trouble-fine", "t", "two");
        member.patch(&secret_path("trouble-fine", "t"), json!({ "stringData": { "key": "rival" } })).ok();
    }
    project.reports("t", "Conflict", "Reverted");
    hub.admin.delete(&secret_path(&project.backing, "s")).ok();
    project.lacks("trouble-fine", "s");
    assert_eq!(member.get(&secret_path("trouble-foreign", "s")).ok(), foreign);
}

#[test]
fn beside_rancher_a_member_that_fails_delays_no_other_and_converges() {
    let hub = own_hub("", "");
    let plane = hubgate::sandbox::ControlPlane::start_member().unwrap();
    let member = Member { admin: Client::from_kubeconfig(&plane.kubeconfig), plane };
    let (project, local) =
        (Project { member: &member.admin, ..Project::new(&hub, "c-far", "far") }, Project::new(&hub, "local", "near"));
    project.namespace("app");
    local.namespace("app");
    ["kept", "deleted"].iter().for_each(|name| project.source(name, "one", json!({})));
    project.source("ranchers", "x", labels(json!({ RANCHER_SOURCE: "p-far" })));
    let ranchers = member.admin.put_secret(
        "app",
        "ranchers-copy",
        annotations(json!({ "management.cattle.io/project-scoped-secret-copy": "true" })),
    );
    project.reports("kept", "Unreachable", "NoRoute");
    let reach = |kubeconfig: &str| {
        hub.admin.put_secret("fleet-default", "far-client", json!({ "stringData": { "value": kubeconfig } }))
    };
    let (relay, kubeconfig) = member.relayed();
    hub.admin.create(&object(
        "provisioning.cattle.io/v1",
        "Cluster",
        "fleet-default",
        "far",
        json!({ "status": { "clusterName": "c-far", "clientSecretName": "far-client" } }),
    ));
    reach(&kubeconfig);
    let copy = project.has("app", "deleted", "one");
    assert_eq!(copy["metadata"]["labels"], json!({ "hubgate.dev/project-secret-copy": "true" }));
    assert!(!copy["metadata"]["annotations"].to_string().contains("cattle.io"));

    // The watches fall silent while their connections stay open.
    relay.silence();
    project.namespace("unseen");
    local.source("s", "one", json!({}));
    local.has("app", "s", "one");
    project.has("unseen", "kept", "one");

    relay.cut();
    project.reports("kept", "Unreachable", "cannot reach");
    project.source("kept", "two", json!({}));
    hub.admin.delete(&secret_path(&project.backing, "deleted")).ok();
    let (new_way, kubeconfig) = member.relayed();
    reach(&kubeconfig);
    project.has("app", "kept", "two");
    ["deleted", "ranchers"].iter().for_each(|name| project.lacks("app", name));
    project.reports("kept", "Healthy", "");
    assert_eq!(member.admin.get(&secret_path("app", "ranchers-copy")).ok(), ranchers);

    let claim = json!({ "status": { "clusterName": "c-far", "clientSecretName": "far-client" } });
    let double = hub.admin.create(&object("provisioning.cattle.io/v1", "Cluster", "default", "a-double", claim));
    project.reports("kept", "Conflict", "both claim to be cluster c-far");
    hub.admin.delete(&double).ok();

    // The ledger tells of copies that cannot be reached, until they are gone.
    new_way.cut();
    hub.admin.delete(&secret_path(&project.backing, "kept")).ok();
    hub.credential_is("member.c-far", "Unmanaged", "no export wants its copies");
    assert_has(&hub.hubgate("leftovers").err, &["rancher/c-far has copies that no project wants"]);
    new_way.lead_to(&[member.port()]);
    project.lacks("app", "kept");
    hub.admin.until_code("/apis/ops.hubgate.dev/v1alpha1/credentials/member.c-far", 404);
}

#[test]
fn an_immutable_copy_stays_while_its_replacement_would_be_refused() {
    let project = shared_project("frozen");
    let member = project.member;
    project.namespace("frozen-app");
    project.source("s", "one", json!({}));
    let copy = path_of(&project.has("frozen-app", "s", "one"));
    let frozen = member.patch(&copy, json!({ "immutable": true })).ok();
    let quota = forbid_new_secrets(member, "frozen-app");
    project.source("s", "two", json!({}));
    project.reports("s", "Failing", "exceeded quota");
    assert_eq!(member.get(&copy).ok(), frozen);
    member.delete(&quota).ok();
    project.has("frozen-app", "s", "two");
}

#[cfg(target_os = "linux")]
#[test]
fn the_leader_does_not_hold_the_data_of_its_copies() {
    let mut hub = own_hub("", "");
    let (sources, namespaces, bytes) = (4, 30, 250_000);
    let project = Project::new(&hub, "local", "large");
    for index in 0..sources {
        project.source(&format!("s{index}"), &"x".repeat(bytes), json!({}));
    }
    let before = hub.peak_memory();
    for index in 0..namespaces {
        project.namespace(&format!("large-{index}"));
    }
    let copies = sources * namespaces;
    let check_memory = |hub: &Hub, call: &[&str]| {
        // In steps, as the whole can take a busy machine longer than one wait allows.
        for step in 1..=sources {
            eventually(|| when(hub.calls(call), |&calls| calls >= (step * namespaces) as u64));
        }
        let growth = hub.peak_memory().saturating_sub(before);
        println!("{copies} copies of {bytes} bytes added {} MiB", growth >> 20);
        assert!(growth < copies * bytes, "{growth} bytes");
    };
    check_memory(&hub, &["POST", "secrets", "201"]);
    hub.restart_with("");
    check_memory(&hub, &["GET", "secrets", "200"]);
    assert_eq!(hub.calls(&["PUT", "secrets"]), 0);
}

#[test]
fn a_copy_stays_while_its_source_is_replaced() {
    let mut hub = own_hub("", "");
    hub.restart_with("");
    let project = Project::new(&hub, "local", "replaced");
    project.namespace("app");
    ["replaced", "unlabelled"].iter().for_each(|name| project.source(name, "one", json!({})));
    let before = project.has("app", "replaced", "one");
    project.has("app", "unlabelled", "one");
    hub.admin.delete(&secret_path(&project.backing, "replaced")).ok();
    // The pass that prunes this one has seen that the other's source is gone.
    project.source("unlabelled", "one", unmarked());
    project.lacks("app", "unlabelled");
    project.source("replaced", "two", json!({ "immutable": true }));
    assert_eq!(project.has("app", "replaced", "two")["metadata"]["uid"], before["metadata"]["uid"]);
}
