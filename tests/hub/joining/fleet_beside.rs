//! Fleet, beside its controller and with short times: the sweep and the limits.

use crate::support::fleet::*;
use crate::support::*;

#[test]
fn fleets_own_part_is_left_to_fleet() {
    let workspace = Workspace::new(&BESIDE, "beside");
    let (cluster, token) = (workspace.cluster("waiting", json!({ "clientID": "waiting" })), workspace.token("stores"));
    workspace.join(&token, "till", "NewCluster");
    assert_eq!(workspace.admin.get(&workspace.path("clusters/waiting")).ok(), cluster);
    workspace.admin.get("/api/v1/namespaces/beside/secrets/stores").fails(404, "not found");
    workspace.admin.get(&format!("{RBAC}/clusterroles/fleet-content")).fails(404, "not found");
}

#[test]
fn a_status_namespace_is_not_taken_on_trust() {
    let workspace = Workspace::new(&BESIDE, "trust");
    workspace.cluster("till", json!({ "clientID": "id" }));
    workspace
        .admin
        .patch(&workspace.path("clusters/till/status"), json!({ "status": { "namespace": "kube-system" } }))
        .ok();
    let agent = workspace.join(&workspace.token("stores"), "id", "PreCreated");
    assert_eq!(agent.namespace, format!("cluster-trust-till-{}", &sha256("trust::till")[..12]));
    assert_eq!(workspace.admin.get(&agent.cluster_path).ok()["status"]["namespace"], agent.namespace);
    agent.client.has_rights(&[], &["get core secrets kube-system/x"]);
}

#[test]
fn held_requests_are_limited_replaced_and_expired() {
    let workspace = Workspace::new(&BESIDE, "limit");
    let (admin, token) = (&workspace.admin, workspace.token("stores"));
    BESIDE.policy("limit", json!({ "action": "Hold", "match": { "workspaces": ["limit"] } }));
    let [first, second] = ["a", "b"].map(|id| workspace.held(&token, id, "PolicyHold"));
    eventually(|| {
        when(token.post(&workspace.path("clusterregistrations?dryRun=All"), &registration("c")), |reply| {
            reply.code == 422
        })
    })
    .refused("TooManyHeld");
    let again = workspace.held(&token, "a", "PolicyHold");
    admin.until_code(&workspace.path_of(&first), 404);
    workspace.held(&workspace.token("other"), "c", "PolicyHold");
    [second, again].iter().for_each(|request| drop(admin.until_code(&workspace.path_of(request), 404)));
    workspace.held(&token, "c", "PolicyHold");
}

#[test]
fn a_held_rejoin_is_granted_when_time_makes_the_agent_silent() {
    BESIDE.policy(
        "silence",
        json!({ "action": "Grant", "rejoin": "WhenSilent", "match": { "workspaces": ["silence"] } }),
    );
    let workspace = Workspace::new(&BESIDE, "silence");
    let token = workspace.token("stores");
    // On a busy machine an agent can fall silent before its rival has asked. Another cluster is tried then.
    let mut client_ids = (0..).map(|number| format!("till-{number}"));
    let (agent, rival) = eventually(|| {
        let client_id = client_ids.next().unwrap();
        let agent = workspace.join(&token, &client_id, "NewCluster");
        agent.check_in(0);
        let rival = workspace.register(&token, &client_id).ok();
        when(verdict(&rival), |verdict| verdict == "Hold/ClusterTaken").map(|_| (agent, rival))
    });
    workspace.collect(&token, &rival);
    agent.is_cut_off();
}

#[test]
fn the_sweep_takes_our_orphans_and_nothing_else() {
    let workspace = Workspace::new(&BESIDE, "sweep");
    let (admin, token) = (&workspace.admin, workspace.token("stores"));
    let (gone, living) = (workspace.join(&token, "gone", "NewCluster"), workspace.join(&token, "living", "NewCluster"));
    let bindings = format!("{RBAC}/clusterrolebindings");
    let in_namespace =
        |agent: &Agent| format!("{RBAC}/namespaces/{}/rolebindings/{}", agent.namespace, name(&agent.request));
    let cluster_wide = json!({ "kind": "ClusterRoleBinding", "metadata": { "namespace": null }, "roleRef": { "name": "fleet-content" } });
    let binding = with(exported(admin.get(&in_namespace(&gone)).ok()), cluster_wide);
    admin.delete(&workspace.path_of(&gone.request)).ok();
    eventually(|| when(granted_objects(admin, &gone), Vec::is_empty));

    let fleets =
        json!({ "name": "made-by-fleet", "labels": { "app.kubernetes.io/managed-by": null }, "annotations": null });
    admin.post(&bindings, &with(binding.clone(), json!({ "metadata": fleets }))).ok();
    admin.post(&bindings, &with(binding, json!({ "metadata": { "name": "orphan" } }))).ok();
    admin.until_code(&format!("{bindings}/orphan"), 404);
    admin.get(&format!("{bindings}/made-by-fleet")).ok();
    admin.get(&in_namespace(&living)).ok();
    living.still_works();
}

#[test]
fn hubgate_has_no_rights_that_it_does_not_need() {
    BESIDE.admin.impersonating("system:serviceaccount:hubgate-system:hubgate", &[]).has_rights(
        &[&format!("get core secrets {CREDENTIALS}/x"), "get core secrets hubgate-system/hubgate"],
        &[
            "get core secrets kube-system/x",
            "get core secrets hubgate-system/other",
            "list core secrets /",
            "delete core namespaces /x",
            "update rbac.authorization.k8s.io clusterroles /x",
            "patch admissionregistration.k8s.io mutatingwebhookconfigurations /other",
            "approve certificates.k8s.io signers /example.com",
            "delete fleet.cattle.io clusters /",
        ],
    );
}
