//! `why` and `clusters`, on clusters that exports pick.

use hubgate::sandbox::{Options, Project};

use crate::support::delivery::*;
use crate::support::*;

/// A CredentialExport with a cluster `running` that has its token, and a cluster `starting` that has no control plane.
fn export_with_clusters(name: &str) -> (Export<'static>, Value) {
    let export = Export::of_kind(&DELIVERY, "CredentialExport", name);
    export.create("ClusterAPI", json!({ "token": { "role": "view" } }));
    export.cluster("running", &MEMBER.kubeconfig());
    export.selected(object(CAPI, "Cluster", name, "starting", json!({ "spec": { "paused": false } })));
    let secret = export.delivered(&format!("{name}-running"));
    (export, secret)
}

#[test]
fn clusters_lists_those_that_exports_pick() {
    let (hub, _export) = (&*DELIVERY, export_with_clusters("roll-call"));
    hub.admin.create(&object(CAPI, "Cluster", "roll-call", "unpicked", json!({ "spec": { "paused": false } })));
    let listed = |flags: &str| -> Vec<Value> {
        serde_json::from_str(&hub.hubgate(&format!("clusters -o json {flags}")).quietly()).unwrap()
    };
    let rows = listed("-n roll-call");
    assert_eq!(rows.iter().map(|row| text(&row["cluster"])).collect::<Vec<_>>(), ["running", "starting"]);
    assert_eq!(
        ["protocol", "workspace", "state"].map(|field| text(&rows[0][field])),
        ["clusterapi", "roll-call", "Exported"]
    );
    assert_eq!(rows[0]["labels"], json!({ "export": "roll-call" }));
    assert_eq!(rows[0]["exports"], json!(["CredentialExport/roll-call"]));
    assert_has(&hub.hubgate("clusters -n roll-call -o csv").quietly(), &["\"exports\"", "CredentialExport/roll-call"]);
    for (flags, count) in [
        ("roll-call/start*", 1),
        ("-l export=roll-call", 2),
        ("roll-call/* -l export!=roll-call", 0),
        ("roll-call/* --state exported", 2),
        ("roll-call/* --state joined", 0),
        ("roll-call/* --protocol fleet", 0),
        ("roll-call/* --token *", 0),
        ("roll-call/* --policy any", 0),
        ("roll-call/* -n default", 0),
    ] {
        assert_eq!(listed(flags).len(), count, "{flags}");
    }
}

#[test]
fn why_says_what_each_export_has_delivered_or_waits_for() {
    let (hub, (_export, secret)) = (&*DELIVERY, export_with_clusters("explained"));
    let (copies, copy) = prepared(hub, "explained-copies");
    copies.create("ClusterAPI", json!({ "source": { "selector": { "matchLabels": { "export": "explained" } } } }));
    until_holds(&copy, "first");
    let why = |cluster: &str| hub.hubgate(&format!("why explained/{cluster}")).quietly();

    let expires: jiff::Timestamp = text(&record(&secret, "token")["expires"]).parse().unwrap();
    assert_has(
        &eventually(|| when(why("running"), |said| said.contains("hubgate rotate explained/running --all"))),
        &[
            "explained/running (clusterapi) does not join through hubgate.",
            "CredentialExport explained has delivered a token to Secret explained/explained-running",
            &format!("valid until {expires:.0}."),
            "SecretExport explained-copies picks it, with no problem on record.",
        ],
    );
    assert_has(
        &why("starting"),
        &[
            "CredentialExport explained picks it, but is held up as Waiting: the control plane is not initialised yet.",
            "kubectl get credentials -o wide",
        ],
    );

    // Only the problem store knows of this one.
    hub.admin.delete(&secret_path("explained-copies", "source")).ok();
    eventually(|| when(why("running"), |said| said.contains("explained-copies picks it, but is held up as NoSecret")));

    let running = format!("/apis/{CAPI}/namespaces/explained/clusters/running");
    hub.admin.patch(&running, json!({ "spec": { "paused": true } })).ok();
    assert_has(&why("running"), &["valid until", "but is held up as Paused"]);
}

#[test]
fn a_viewer_is_told_what_is_left_out() {
    let (hub, (export, _)) = (&*DELIVERY, export_with_clusters("viewed"));
    let (viewer, kubeconfig) = hub.operator("export-viewer", "hubgate:viewer", None);
    viewer.has_rights(&["list hubgate.dev credentialexports /"], &[]);
    let as_viewer = |command: &str| hub.hubgate(&format!("{command} -n viewed --kubeconfig {kubeconfig}"));
    let ran = as_viewer("clusters");
    assert_has(&ran.err, &["Left out: clusters.cluster.x-k8s.io is forbidden", "None among what you may list."]);
    ran.ok();
    as_viewer("why running").fails("nothing that you may list goes by");

    // With the clusters but not the Secrets, the export's status has to do.
    hub.kubectl("create role lister -n viewed --verb=list --resource=clusters.cluster.x-k8s.io", "").ok();
    hub.kubectl("create rolebinding lister -n viewed --role=lister --serviceaccount=default:export-viewer", "").ok();
    viewer.has_rights(&["list cluster.x-k8s.io clusters viewed/"], &[]);
    export.reports("Pending", "starting: Waiting");
    let ran = as_viewer("why running");
    assert_has(&ran.err, &["Left out: secrets is forbidden"]);
    assert_has(&ran.ok(), &["CredentialExport viewed picks it. Its status, for all its clusters, is Pending"]);
}

#[test]
fn a_tenant_hears_of_exports_only_on_a_hub_that_has_their_crds() {
    for (hub, has_exports) in [(&*DELIVERY, true), (&*STANDALONE, false)] {
        hub.admin.create_namespace("export-tenant");
        let (tenant, kubeconfig) = hub.operator("export-tenant", "hubgate:viewer", Some("export-tenant"));
        tenant.has_rights(&["list fleet.cattle.io clusters export-tenant/"], &[]);
        let ran = hub.hubgate(&format!("clusters -n export-tenant --kubeconfig {kubeconfig}"));
        assert_eq!(ran.err.contains("Left out: what exports pick"), has_exports, "{ran:?}");
        assert_eq!(ran.err == "No clusters.\n", !has_exports, "{ran:?}");
        ran.ok();
    }
}

#[test]
fn a_hub_with_only_cluster_api_answers_too() {
    let hub = Hub::start(Options { projects: vec![Project::ClusterApi], ..options("--enable=secret-exports,api", "") });
    assert_eq!(hub.hubgate("clusters").err, "No clusters.\n");
    let export = Export::of_kind(&hub, "SecretExport", "lone");
    export.create("ClusterAPI", json!({}));
    export.selected(object(CAPI, "Cluster", "lone", "starting", json!({ "spec": { "paused": false } })));
    assert_has(&hub.hubgate("clusters").quietly(), &["starting", "clusterapi", "Exported"]);
    assert_has(&hub.hubgate("why starting").quietly(), &["SecretExport lone picks it", "not initialised"]);

    let (tenant, kubeconfig) = hub.operator("lone-tenant", "hubgate:viewer", Some("lone"));
    tenant.has_rights(&["list fleet.cattle.io clusters lone/"], &[]);
    let ran = hub.hubgate(&format!("clusters -n lone --kubeconfig {kubeconfig}"));
    assert_has(&ran.err, &["Left out: what exports pick", "None among what you may list."]);
    ran.ok();
}
