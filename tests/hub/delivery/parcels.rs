//! Clusters that only pull: how exports count them, and what the hub holds for their agents. `make interop` has the
//! real agents.

use crate::support::delivery::*;
use crate::support::fleet::{API, sha256};
use crate::support::ocm::{accepts, managed_cluster};
use crate::support::*;

const PARCELS: &str = "labelSelector=hubgate.dev/parcel";
const WORKS: &str = "/apis/work.open-cluster-management.io/v1";

fn via_agent(name: &str, kind: &str) -> Export<'static> {
    let export = Export::of_kind(&DELIVERY, "SecretExport", name);
    DELIVERY.admin.put_secret(name, "source", holding("first"));
    export.create(kind, json!({ "via": "Agent" }));
    export
}

/// A self-registered Cluster. Returns its path, and the name that its namespace has.
fn fleet_cluster(export: &Export, name: &str, spec: Value) -> (String, String) {
    let workspace = &export.name;
    let path = export.selected(object("fleet.cattle.io/v1alpha1", "Cluster", workspace, name, json!({ "spec": spec })));
    (path, format!("cluster-{workspace}-{name}-{}", &sha256(&format!("{workspace}::{name}"))[..12]))
}

fn check_in(cluster: &str) {
    let status = json!({ "status": { "agent": { "lastSeen": "2026-01-01T00:00:00Z" } } });
    DELIVERY.admin.patch(&format!("{cluster}/status"), status).ok();
}

#[track_caller]
fn until_parcel(collection: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
    let list = || DELIVERY.admin.list(&format!("{collection}?{PARCELS}"));
    eventually(|| when(list(), |parcels| parcels.len() == 1 && is_wanted(&parcels[0]))).remove(0)
}

fn has_data(parcel: &Value, value: &str) -> bool {
    parcel["spec"].to_string().contains(&encoded(value))
}

#[test]
fn every_kind_of_export_counts_the_clusters_that_it_cannot_reach() {
    for (kind, name, remedy) in [
        ("SecretExport", "far-copies", "or set spec.via to Agent"),
        ("CredentialExport", "far-tokens", "spec.source.selector"),
        ("ArgoCDExport", "far-argocd", "spec.source.selector"),
    ] {
        let export = Export::of_kind(&DELIVERY, kind, name);
        DELIVERY.admin.put_secret(name, "source", holding("first"));
        MEMBER.admin.create_namespace(name);
        DELIVERY.admin.put_secret(name, "kubeconfig", json!({ "stringData": { "value": MEMBER.kubeconfig() } }));
        let rights = if kind == "CredentialExport" { json!({ "token": { "role": "view" } }) } else { json!({}) };
        export.create("Fleet", rights);
        fleet_cluster(&export, "imported", json!({ "kubeConfigSecret": "kubeconfig" }));
        let shops = ["a", "b"].map(|shop| fleet_cluster(&export, shop, json!({})).0);
        let counts =
            |export: &Value| ["clusters", "ready", "failed", "outOfReach"].map(|key| export["status"][key].clone());
        DELIVERY.admin.until(&export.path, |export| counts(export) == [3, 1, 0, 2]);
        let status = export.reports("OutOfReach", "cannot reach 2 clusters. a: SelfRegistered");
        assert_has(text(&status["conditions"][0]["message"]), &[remedy]);
        for shop in shops {
            DELIVERY.admin.delete(&shop).ok();
        }
        let served = DELIVERY.admin.until(&export.path, |export| counts(export) == [1, 1, 0, 0]);
        assert_eq!(served["status"]["conditions"][0]["status"], "True");
    }
}

#[test]
fn an_agent_takes_named_namespaces_of_a_fleet_or_ocm_cluster_only() {
    let export = Export::of_kind(&DELIVERY, "SecretExport", "misfit");
    let many: Vec<_> = (0..21).map(|number| format!("n{number}")).collect();
    for (kind, namespaces, because) in [
        ("ClusterAPI", json!({}), "only clusters of source kind Fleet or OCM"),
        ("Fleet", json!({ "selector": {} }), "so give their names"),
        ("OCM", json!({ "names": many }), "at most 20 namespaces"),
    ] {
        let manifest = export.manifest(kind, json!({ "via": "Agent", "namespaces": namespaces }));
        DELIVERY.admin.post("/apis/hubgate.dev/v1alpha1/secretexports", &manifest).fails(422, because);
    }
}

#[test]
fn a_fleet_parcel_lies_in_its_clusters_own_namespace_and_is_mended_until_the_cluster_is_revoked() {
    let (admin, export) = (&DELIVERY.admin, via_agent("posted", "Fleet"));
    let (cluster, home) = fleet_cluster(&export, "shop", json!({}));
    let deployments = format!("{API}/namespaces/{home}/bundledeployments");
    export.reports("Pending", "has not joined");
    check_in(&cluster);
    // Neither a namespace that only has the name, nor one that the agent names, gets the Secret.
    admin.create_namespace(&home);
    admin.patch(&format!("{cluster}/status"), json!({ "status": { "namespace": "posted" } })).ok();
    export.reports("Pending", &format!("no namespace {home} that is this cluster's"));
    assert_eq!(admin.list(&format!("{deployments}?{PARCELS}")), [Value::Null; 0]);
    let marks = json!({ "fleet.cattle.io/cluster-namespace": "posted", "fleet.cattle.io/cluster": "shop" });
    admin.patch(&format!("/api/v1/namespaces/{home}"), annotations(marks)).ok();

    let first = until_parcel(&deployments, |_| true);
    let (path, values) = (format!("{deployments}/{}", name(&first)), secret_path(&home, name(&first)));
    let until_values =
        |value: &str| admin.until(&values, |values| text(&data(values)["values"]).contains(&encoded(value)));
    assert_eq!(first["spec"]["valuesHash"], sha256(text(&data(&until_values("first"))["values"])));
    assert!(!has_data(&first, "first"));
    export.reports("Pending", "shop: its agent has not reported the copy yet");
    // `why` reads the published problems, which follow the export's status by a moment.
    let hint = "kubectl get credential secret-export.posted.fleet.posted.shop";
    eventually(|| when(DELIVERY.hubgate("why shop -n posted").out, |said| said.contains(hint)));
    let report = |mut status: Value| {
        status["appliedDeploymentID"] = admin.get(&path).ok()["spec"]["deploymentID"].take();
        admin.patch(&format!("{path}/status"), json!({ "status": status })).ok();
    };
    report(json!({ "resources": [{ "kind": "Secret" }] }));
    export.reports("Delivered", "1 in all");
    DELIVERY.credential_is("secret-export.posted.fleet.posted.shop", "Healthy", "");

    admin.put_secret("posted", "source", holding("second"));
    until_values("second");
    export.reports("Pending", "has not reported");
    report(json!({ "conditions": [{ "type": "Deployed", "status": "False", "message": encoded("second") }] }));
    let failing = export.reports("Failing", "its agent cannot write Secret posted/source");
    assert!(!failing.to_string().contains(&encoded("second")) && !DELIVERY.log("hubgate").contains(&encoded("second")));

    let chart = format!("{API}/contents/{}", text(&first["spec"]["deploymentID"]).split(':').next().unwrap());
    for lost in [&values, &chart, &path] {
        let uid = admin.get(lost).ok()["metadata"]["uid"].take();
        admin.delete(lost).ok();
        admin.until(lost, |again| again["metadata"]["uid"] != uid);
    }
    admin.patch(&cluster, annotations(json!({ "hubgate.dev/revoked": "stolen" }))).ok();
    admin.until_code(&path, 404);
    admin.until_code(&values, 404);
}

#[test]
fn a_revocation_names_the_secret_to_change_only_if_the_export_picks_the_cluster() {
    let export = via_agent("told", "Fleet");
    let asserted = json!({ "labels": { "export": "told" } }).to_string();
    for (cluster, annotation, is_picked) in [("picked", Value::Null, true), ("self-labelled", asserted.into(), false)] {
        let (path, _) = fleet_cluster(&export, cluster, json!({}));
        let asserted = annotations(json!({ "hubgate.dev/asserted-labels": annotation }));
        DELIVERY.admin.patch(&path, asserted).ok();
        let said = DELIVERY.hubgate(&format!("revoke {cluster} -n told --dry-run")).ok();
        assert_eq!(said.contains("so change Secret told/source"), is_picked, "{said}");
    }
    export.reports(
        "Pending",
        "It skips 1 cluster with matching labels that the hub has not vouched for; see `hubgate why self-labelled`",
    );
}

#[test]
fn a_cluster_that_fleet_made_gets_nothing_by_its_labels_until_they_are_checked() {
    let (admin, export) = (&DELIVERY.admin, via_agent("own", "Fleet"));
    let (cluster, home) = fleet_cluster(&export, "cluster-0123456789ab", json!({}));
    let marks =
        json!({ "fleet.cattle.io/cluster-namespace": "own", "fleet.cattle.io/cluster": "cluster-0123456789ab" });
    admin.post("/api/v1/namespaces", &json!({ "metadata": { "name": home, "annotations": marks } })).ok();
    check_in(&cluster);
    let deployments = format!("{API}/namespaces/{home}/bundledeployments");
    export.reports("Pending", "UncheckedLabels: it may have chosen its own labels");
    assert_eq!(admin.list(&deployments), [Value::Null; 0]);
    admin.patch(&cluster, annotations(json!({ "hubgate.dev/labels-checked": "true" }))).ok();
    until_parcel(&deployments, |_| true);
}

/// An accepted ManagedCluster with its namespace. Returns the paths of the cluster and of its works.
fn ocm_cluster(export: &Export, name: &str) -> (String, String) {
    let namespace = with(
        json!({ "metadata": { "name": name } }),
        labels(json!({ "open-cluster-management.io/cluster-name": name })),
    );
    export.hub.admin.post("/api/v1/namespaces", &namespace).ok();
    (export.selected(with(managed_cluster(name), accepts(true))), format!("{WORKS}/namespaces/{name}/manifestworks"))
}

/// Reports as OCM's agent would. `found` is the mark on the member's Secret, if there is such a Secret.
fn report_on_work(admin: &Client, path: &str, found: Option<&str>) {
    let generation = admin.get(path).ok()["metadata"]["generation"].take();
    let condition = |type_: &str, holds: bool| {
        let status = if holds { "True" } else { "False" };
        json!({ "type": type_, "status": status, "observedGeneration": generation, "reason": "Test", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z" })
    };
    let conditions = json!([condition("Applied", true), condition("Available", found.is_some())]);
    let mark = json!({ "name": "parcel", "fieldValue": { "type": "String", "string": found.unwrap_or_default() } });
    let object =
        json!({ "resourceMeta": { "ordinal": 0 }, "conditions": conditions, "statusFeedback": { "values": [mark] } });
    let status = json!({ "conditions": conditions, "resourceStatus": { "manifests": [object] } });
    admin.patch(&format!("{path}/status"), json!({ "status": status })).ok();
}

#[test]
fn an_ocm_parcel_has_data_only_while_the_name_is_ours_and_the_copy_is_wanted() {
    let (admin, export) = (&DELIVERY.admin, via_agent("asking", "OCM"));
    let (cluster, works) = ocm_cluster(&export, "asked");
    let asking = until_parcel(&works, |_| true);
    assert!(!has_data(&asking, "first"));
    let path = format!("{works}/{}", name(&asking));
    report_on_work(admin, &path, Some(""));
    export.reports("Failing", "Secret asking/source is not hubgate's");
    assert!(!has_data(&admin.get(&path).ok(), "first"));
    report_on_work(admin, &path, None);
    until_parcel(&works, |parcel| has_data(parcel, "first"));
    report_on_work(admin, &path, Some(name(&asking)));
    export.reports("Delivered", "1 in all");

    // An agent that is switched off may still read its works.
    admin.patch(&cluster, accepts(false)).ok();
    export.reports("Pending", "switched off");
    admin.put_secret("asking", "source", holding("second"));
    let younger = via_agent("asking-too", "OCM");
    younger.change(json!({ "source": { "selector": { "matchLabels": { "export": "asking" } } }, "namespaces": { "names": ["asking"] } }));
    younger.reports("Pending", "switched off");
    assert!(has_data(&admin.get(&path).ok(), "first"));
    admin.patch(&cluster, accepts(true)).ok();
    until_parcel(&works, |parcel| has_data(parcel, "second"));
    younger.reports("Failing", "the older SecretExport asking also wants the name source");
    admin.delete(&younger.path).ok();

    // The agent may edit its works, and keeps a deleted one for as long as it is offline.
    let finalizer =
        json!({ "metadata": { "finalizers": ["cluster.open-cluster-management.io/manifest-work-cleanup"] } });
    admin.patch(&path, with(finalizer, labels(json!({ "hubgate.dev/parcel": null })))).ok();
    until_parcel(&works, |parcel| has_data(parcel, "second"));
    admin.patch(&cluster, labels(json!({ "export": null }))).ok();
    let withdrawn = until_parcel(&works, |parcel| parcel["metadata"]["deletionTimestamp"].is_string());
    assert!(!has_data(&withdrawn, "second"));
}

#[test]
fn a_parcel_outlives_its_secret_and_a_restore_that_brings_it_first() {
    let mut hub = Hub::borrow(options("--enable=secret-exports,api", "--sweep-after=1h"));
    let admin = hub.admin.clone();
    let export = Export::of_kind(&hub, "SecretExport", "lasting");
    admin.put_secret("lasting", "source", holding("first"));
    export.create("OCM", json!({ "via": "Agent" }));
    let (_, works) = ocm_cluster(&export, "kept");
    let parcel = eventually(|| admin.list(&works).pop().ok_or("no parcel"));
    let mut waybill = record(&parcel, "parcel");
    waybill["homeUID"] = "of another hub".into();
    waybill["name"] = "unexported".into();
    let renamed = json!({ "metadata": { "name": "hubgate-secret-restored" } });
    let restored = with(
        with(exported(parcel.clone()), renamed),
        annotations(json!({ "hubgate.dev/parcel": waybill.to_string() })),
    );
    admin.post(&works, &restored).ok();
    admin.delete(&secret_path("lasting", "source")).ok();
    export.reports("Failing", "there is no Secret");
    // A parcel that this hub wrote for no export goes at once, which shows that a pass has seen the other two.
    let unwanted = with(record(&parcel, "parcel"), json!({ "name": "unwanted" }));
    let stray = with(
        restored,
        json!({ "metadata": { "name": "hubgate-secret-stray", "annotations": { "hubgate.dev/parcel": unwanted.to_string() } } }),
    );
    // An agent can put the label on an operator's work.
    admin.post(&works, &with(stray.clone(), json!({ "metadata": { "name": "operators" } }))).ok();
    admin.post(&works, &stray).ok();
    admin.until_code(&format!("{works}/hubgate-secret-stray"), 404);
    assert_eq!(admin.list(&works).len(), 3);
    hub.restart_with("--sweep-after=1s");
    eventually(|| when(admin.list(&works), |left| left.len() == 1 && name(&left[0]) == "operators"));
}
