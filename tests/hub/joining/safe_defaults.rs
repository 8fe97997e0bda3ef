//! With no policy and no flags, neither a member, a token's other holders nor a tenant of the hub gains anything.

use crate::support::delivery::{DELIVERY, Export};
use crate::support::fleet::{self, Workspace};
use crate::support::ocm::{self, CLUSTERS};
use crate::support::*;

const NAMESPACES: &str = "/api/v1/namespaces";
const OCM_MARK: &str = "open-cluster-management.io/cluster-name";

fn fleets_namespace(workspace: &str, cluster: &str) -> Value {
    let name = format!("cluster-{workspace}-{cluster}-{}", &fleet::sha256(&format!("{workspace}::{cluster}"))[..12]);
    let marks = json!({ "fleet.cattle.io/cluster": cluster, "fleet.cattle.io/cluster-namespace": workspace });
    json!({ "metadata": { "name": name, "annotations": marks } })
}

fn ocms_namespace(cluster: &str) -> Value {
    json!({ "metadata": { "name": cluster, "labels": { OCM_MARK: cluster } } })
}

#[test]
fn an_ocm_agent_changes_nothing_on_its_cluster_that_steers_work() {
    let (agent, client) = ocm::Agent::joined(&STANDALONE, "steering");
    client.until_code(&agent.path, 200);
    let change = |patch: Value| {
        let attempt = || client.put(&agent.path, &with(client.get(&agent.path).ok(), patch.clone()));
        eventually(|| when(attempt(), |reply| reply.code != 409))
    };
    change(labels(json!({ "env": "prod" }))).refused("LabelNotAllowed");
    for patch in [
        json!({ "spec": { "managedClusterClientConfigs": [{ "url": "https://elsewhere.example.com" }] } }),
        json!({ "spec": { "leaseDurationSeconds": 86400 } }),
        json!({ "metadata": { "finalizers": ["example.com/keep"] } }),
        annotations(json!({ "example.com/tier": "gold" })),
        annotations(json!({ ocm::ARN: "another" })),
    ] {
        change(patch).refused("GuardedField");
    }
    change(annotations(json!({ "agent.open-cluster-management.io/site": "north" }))).ok();
}

#[test]
fn no_export_picks_a_cluster_by_its_own_label_until_the_hub_vouches_for_it() {
    let (hub, admin) = (&*DELIVERY, &DELIVERY.admin);
    let export = Export::of_kind(hub, "CredentialExport", "vouched");
    export.create("OCM", json!({ "token": { "role": "view" } }));
    let cluster = |name: &str, annotated: Value| {
        let metadata = json!({ "labels": { "export": "vouched" }, "annotations": annotated });
        admin.post(CLUSTERS, &with(ocm::managed_cluster(name), json!({ "metadata": metadata }))).ok();
    };
    let asserted = json!({ "labels": { "export": "vouched" } }).to_string();
    cluster("self-labelled", json!({ "hubgate.dev/asserted-labels": asserted }));
    cluster("hub-labelled", Value::Null);
    let selects = |count: u64| admin.until(&export.path, |export| export["status"]["clusters"] == count);
    selects(1);
    let skips = "It skips 1 cluster with matching labels that the hub has not vouched for";
    admin.until(&export.path, |export| export["status"].to_string().contains(skips));
    hub.kubectl("annotate managedcluster self-labelled hubgate.dev/asserted-labels-", "").ok();
    assert!(!selects(2)["status"].to_string().contains("It skips"));
    admin.delete(&export.path).ok();
}

#[test]
fn the_labels_that_a_cluster_brings_are_noted_unless_a_policy_names_them() {
    let (hub, admin) = (&*STANDALONE, &STANDALONE.admin);
    let own = json!({ "env": "prod", "region": "north" });
    let noted = |path: &str| record(&admin.get(path).ok(), "asserted-labels");
    let join = |cluster: &str| {
        let agent = ocm::Agent::new(hub, cluster, "a");
        agent.caller.post(CLUSTERS, &with(ocm::managed_cluster(cluster), labels(own.clone()))).ok();
        let client = agent.collect(&agent.ask());
        client.until_code(&agent.path, 200);
        (agent.path, client)
    };
    hub.policy("noted", json!({ "action": "Grant", "match": { "clusters": ["noted"] } }));
    hub.policy(
        "label-listed",
        json!({ "action": "Grant", "match": { "clusters": ["label-listed"] }, "labels": { "allow": ["env"] } }),
    );
    assert_eq!(noted(&join("label-listed").0), Value::Null);
    let (path, client) = join("noted");
    assert_eq!(noted(&path), json!({ "labels": own }));
    assert_has(&hub.hubgate("why noted").out, &["labels that it gave itself (env=prod, region=north)"]);
    let unnoted = annotations(json!({ "hubgate.dev/asserted-labels": null }));
    let attempt = || client.put(&path, &with(client.get(&path).ok(), unnoted.clone()));
    eventually(|| when(attempt(), |reply| reply.code != 409)).refused("NotAnApprover");

    // As an earlier release left it.
    let stamp = with(record(&admin.get(&path).ok(), "grant"), json!({ "labelsNoted": null })).to_string();
    admin.as_hubgate().patch(&path, with(unnoted.clone(), annotations(json!({ "hubgate.dev/grant": stamp })))).ok();
    eventually(|| when(noted(&path), |noted| *noted == json!({ "labels": own, "keepsDeliveries": true })));
    let vouchings = || hub.audit(json!({ "cluster": "noted", "reason": "LabelsVouchedFor" }));
    assert_eq!(vouchings(), Vec::<Value>::new());
    assert_eq!(record(&admin.patch(&path, unnoted).ok(), "asserted-labels"), Value::Null);
    let vouching = eventually(|| vouchings().pop().ok_or("no line"));
    assert_eq!(vouching["decidedBy"], "admin");
    assert_has(text(&vouching["note"]), &["env=prod", "region=north"]);

    let workspace = Workspace::new(hub, "noted-shops");
    let token = workspace.token("stores");
    let request =
        workspace.send(&token, with(fleet::registration("till"), json!({ "spec": { "clusterLabels": own } })));
    let cluster = workspace.collect(&token, &request.ok()).cluster_path;
    assert_eq!(noted(&cluster), json!({ "labels": own }));

    let vouchings = || hub.audit(json!({ "namespace": "noted-shops", "reason": "LabelsVouchedFor" }));
    admin.patch(&cluster, annotations(json!({ "hubgate.dev/labels-checked": null }))).ok();
    assert_eq!(vouchings(), Vec::<Value>::new());
    admin.patch(&cluster, annotations(json!({ "hubgate.dev/labels-checked": "true" }))).ok();
    eventually(|| vouchings().pop().ok_or("no line"));
}

#[test]
fn a_tenant_cannot_make_a_clusters_namespace() {
    let hub = &*STANDALONE;
    hub.kubectl("create clusterrole tenant --verb=create,patch --resource=namespaces", "").ok();
    let (tenant, _) = hub.operator("tenant", "tenant", None);
    tenant.has_rights(&["create core namespaces /"], &[]);
    for marked in [fleets_namespace("tenants", "till"), ocms_namespace("tenants")] {
        tenant.post(NAMESPACES, &marked).refused("GuardedField");
        tenant.create_namespace(name(&marked));
        tenant.patch(&format!("{NAMESPACES}/{}", name(&marked)), marked).refused("GuardedField");
    }

    hub.admin.post(CLUSTERS, &with(ocm::managed_cluster("tenants"), ocm::accepts(true))).refused("NamespaceTaken");
    let (agent, request) = ocm::Agent::arrive(hub, "tenants");
    assert_eq!(verdict(&request), "Hold/NamespaceTaken");
    hub.hubgate("accept -c tenants").fails("kubectl label namespace tenants");
    hub.admin.patch(&agent.path, ocm::accepts(true)).refused("NamespaceTaken");
    hub.admin.patch(&format!("{NAMESPACES}/tenants"), ocms_namespace("tenants")).ok();
    hub.hubgate("accept -c tenants").ok();
    tenant.patch(&format!("{NAMESPACES}/tenants"), labels(json!({ "team": "blue" }))).ok();
}

#[test]
fn what_was_stored_while_a_webhook_was_narrowed_proves_nothing() {
    let hub = Hub::borrow(options("--standalone=fleet,ocm", ""));
    let (admin, workspace) = (&hub.admin, Workspace::new(&hub, "shops"));
    let token = workspace.token("stores");
    hub.policy("all", json!({ "action": "Hold" }));
    let held = workspace.held(&token, "held", "PolicyHold");

    let configuration = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/hubgate";
    let set_selectors = |selector: Value| {
        let mut webhooks = admin.get(configuration).ok()["webhooks"].take();
        for webhook in webhooks.as_array_mut().unwrap() {
            webhook["namespaceSelector"] = selector.clone();
        }
        admin.patch(configuration, json!({ "webhooks": webhooks })).ok();
    };
    set_selectors(json!({ "matchLabels": { "guarded": "true" } }));
    workspace.until_verdict(&held, "Hold/Unsealed");
    assert_has(&hub.hubgate("doctor").fails("checks failed"), &["FAIL  webhooks", "has a namespaceSelector"]);
    admin.post(NAMESPACES, &fleets_namespace("shops", &fleet::cluster_name("planted"))).ok();
    admin.post(NAMESPACES, &ocms_namespace("planted")).ok();

    set_selectors(json!({}));
    hub.policy("all", json!({ "action": "Grant" }));
    workspace.join(&token, "honest", "NewCluster");
    workspace.held(&token, "planted", "NamespaceTaken");
    assert_eq!(verdict(&ocm::Agent::arrive(&hub, "planted").1), "Hold/NamespaceTaken");
    assert_eq!(verdict(&admin.get(&workspace.path_of(&held)).ok()), "Hold/Unsealed");
}
