//! What stands of a revocation without hubgate.

use hubgate::sandbox::Options;

use crate::support::fleet::Workspace;
use crate::support::invitation::Invited;
use crate::support::*;

const SAFEGUARD: &str = "validatingadmissionpolicy fleet.revocations.hubgate.dev";

#[test]
fn uninstall_ends_invitations_first_and_leaves_fleets_revocations_to_the_api_server() {
    let hub = Hub::borrow(options("--enable=fleet --standalone=fleet", ""));
    let workspace = Workspace::new(&hub, "shops");
    let (token, other) = (workspace.token("stores"), workspace.token("other"));
    let stolen = workspace.join(&token, "stolen \"till\"", "NewCluster");
    hub.hubgate(&format!("revoke {}", stolen.cluster)).ok();
    hub.policy("lab", json!({ "action": "Hold", "match": { "clusters": ["lab"] } }));
    let waiting = [workspace.held(&other, "stolen \"till\"", "Revoked"), workspace.held(&token, "lab", "PolicyHold")];
    let invited = Invited::new(&hub, "shops", "till-2", "");

    // The run is cut short just after the webhooks are gone.
    let policy = hub.forbid("DELETE", &format!("{RBAC}/clusterrolebindings/hubgate:fleet"));
    hub.hubgate("uninstall --held release").fails("ValidatingAdmissionPolicy 'forbid-");
    workspace.register(&other, "stolen \"till\"").fails(422, "this cluster was revoked");
    hub.kubectl("get validatingwebhookconfiguration hubgate", "").fails("not found");
    invited.until_withdrawn(&hub);
    drop(policy);

    let said = hub.hubgate("uninstall --held release").quietly();
    assert_has(&said, &[&stolen.cluster, "stays revoked", "Token shops/stores admits nobody"]);
    for request in &waiting {
        hub.admin.get(&workspace.path_of(request)).fails(404, "not found");
    }
    workspace.register(&other, "stolen \"till\"").fails(422, "this cluster was revoked");
    workspace.register(&token, "disguise").fails(422, "may still have this token");
    workspace.register(&other, "newcomer").ok();

    let (_, command) = said.split_once("you run `kubectl ").unwrap();
    hub.kubectl(command.split('`').next().unwrap(), "").ok();
    eventually(|| when(workspace.register(&token, "disguise").code, |&code| code == 201));
}

#[test]
fn uninstall_keeps_the_webhooks_while_the_api_server_does_not_enforce_the_revocations() {
    let api_server_flags = vec!["--disable-admission-plugins=ValidatingAdmissionPolicy".into()];
    let hub = Hub::start(Options { api_server_flags, ..options("--enable=fleet --standalone=fleet", "") });
    let workspace = Workspace::new(&hub, "shops");
    workspace.join(&workspace.token("stores"), "stolen", "NewCluster");
    hub.hubgate("revoke stolen").ok();

    // As on a hub of release 0.2.0, which has no records. The second run finds the policy of the first.
    hub.kubectl("delete crd clusterrecords.hubgate.dev", "").ok();
    for _ in 0..2 {
        hub.hubgate("uninstall").fails("does not enforce fleet.revocations.hubgate.dev");
    }
    hub.kubectl("get validatingwebhookconfiguration,mutatingwebhookconfiguration hubgate", "").ok();
}

#[test]
fn a_revocation_outlasts_its_cluster_and_a_tenant_while_hubgate_is_away() {
    let mut hub = Hub::start(options("--enable=fleet --standalone=fleet", ""));
    let workspace = Workspace::new(&hub, "shops");
    let other = workspace.token("other");
    let lost = workspace.join(&workspace.token("stores"), "lost", "NewCluster");
    hub.hubgate("revoke lost").ok();
    let (tenant, _) = hub.operator("owner", "cluster-admin", Some("shops"));
    hub.sandbox.stop().unwrap();
    hub.admin.delete(&lost.cluster_path).ok();

    assert_has(&hub.hubgate("uninstall").quietly(), &[&format!("The deleted Cluster shops/{} stays", lost.cluster)]);
    workspace.register(&other, "lost").fails(422, "this cluster was revoked");
    hub.kubectl("get validatingadmissionpolicybinding clusterrecords.hubgate.dev", "").ok();
    let stored = format!("/apis/hubgate.dev/v1alpha1/namespaces/shops/clusterrecords/{}", lost.cluster);
    tenant.delete(&stored).fails(403, "written by hubgate alone");

    // The second run finds no records, and must not take that for no revocations.
    for _ in 0..2 {
        assert_has(&hub.hubgate("uninstall --purge").ok(), &["An admission policy keeps former agents out"]);
        hub.admin.until_code(&stored, 404);
    }
    hub.kubectl("get validatingadmissionpolicy clusterrecords.hubgate.dev", "").fails("not found");
    let policy = hub.kubectl(&format!("get {SAFEGUARD} -o json"), "").ok();
    assert_has(&policy, &["shops/lost"]);
}

#[test]
fn a_later_install_leaves_the_policy_until_the_protocols_own_webhooks_are_back() {
    let mut hub = Hub::borrow(options("--standalone=fleet", ""));
    let workspace = Workspace::new(&hub, "shops");
    let other = workspace.token("other");
    workspace.join(&workspace.token("stores"), "resold", "NewCluster");
    hub.hubgate("revoke resold").ok();
    hub.sandbox.stop().unwrap();
    hub.hubgate("uninstall").ok();

    // The server already runs Fleet, and the webhook configurations still lack it.
    hub.sandbox.install().unwrap();
    let configuration = "validatingwebhookconfiguration hubgate";
    let webhooks = hub.kubectl(&format!("get {configuration} -o jsonpath={{.webhooks[*].name}}"), "").ok();
    let index = webhooks.split(' ').position(|webhook| webhook.starts_with("clusterregistrations.")).unwrap();
    let removal = json!([{ "op": "remove", "path": format!("/webhooks/{index}") }]);
    hub.kubectl(&format!("patch {configuration} --type json -p {removal}"), "").ok();
    // OCM's policy shows when the leader has got as far as removing them.
    let of_fleet = hub.kubectl(&format!("get {SAFEGUARD} -o yaml"), "").ok();
    hub.kubectl("create -f -", &of_fleet.replace("name: fleet.revocations", "name: ocm.revocations")).ok();
    hub.sandbox.serve().unwrap();
    hub.kubectl("wait --for=delete validatingadmissionpolicy/ocm.revocations.hubgate.dev", "").ok();
    hub.kubectl(&format!("get {SAFEGUARD}"), "").ok();
    workspace.register(&other, "resold").fails(422, "this cluster was revoked");

    hub.sandbox.install().unwrap();
    hub.kubectl(&format!("wait --for=delete {SAFEGUARD}"), "").ok();
}
