//! An OCM cluster has one holder. Whoever had its name before has nothing, although a certificate cannot be taken back.

use crate::support::invitation::{Invited, OCM_NAMESPACE};
use crate::support::ocm::*;
use crate::support::*;

const WITHHELD: &str = "system:hubgate:withheld:";

fn record_path(cluster: &str) -> String {
    format!("/apis/hubgate.dev/v1alpha1/namespaces/hubgate-system/clusterrecords/{cluster}")
}

fn binding(name: &str, groups: &[&str]) -> Value {
    let subjects: Vec<_> = groups.iter().map(|group| json!({ "kind": "Group", "name": group })).collect();
    json!({ "metadata": { "name": name }, "roleRef": { "kind": "ClusterRole", "name": "view" }, "subjects": subjects })
}

fn bindings_path(cluster: &str) -> String {
    format!("{RBAC}/namespaces/{cluster}/rolebindings")
}

/// A right that [`binding`] gives.
fn view_right(cluster: &str) -> String {
    format!("list core configmaps {cluster}/")
}

/// An agent that has joined, once it has all of its rights.
fn working(hub: &Hub, cluster: &str) -> (Agent, Client) {
    let (agent, client) = Agent::joined(hub, cluster);
    client.has_rights(&agents_rights(cluster).each_ref().map(String::as_str), &[]);
    (agent, client)
}

fn revoked_and_deleted(hub: &Hub, cluster: &str) -> (Agent, Client) {
    let (agent, client) = working(hub, cluster);
    hub.hubgate(&format!("revoke {cluster}")).ok();
    hub.admin.delete(&agent.path).ok();
    hub.admin.until_code(&agent.path, 404);
    (agent, client)
}

/// Plays the manager of `add_on`, and returns a client with the add-on's certificate.
fn enable_add_on(hub: &Hub, agent: &Agent, client: &Client, add_on: &str) -> Client {
    let group = add_on_group(&agent.cluster, add_on);
    hub.admin.post(&bindings_path(&agent.cluster), &binding(add_on, &[&group])).ok();
    let request = client.post(CSRS, &agent.add_on_csr(add_on, &group)).ok();
    approve(&hub.admin, &request, json!({})).ok();
    agent.collect(&request)
}

/// Has an operator admit another device under the name of a revoked `cluster`.
fn force_in(hub: &Hub, cluster: &str, id: &str) -> (Agent, Client, String) {
    let agent = Agent::new(hub, cluster, id);
    let request = agent.ask();
    let said = hub.hubgate(&format!("accept -c {cluster} --force")).ok();
    let client = agent.collect(&request);
    (agent, client, said)
}

#[test]
fn when_revoke_returns_no_binding_account_or_add_on_gives_the_agent_anything() {
    let (hub, admin) = (&*STANDALONE, &STANDALONE.admin);
    let (agent, client) = working(hub, "thorough");
    let (group, view) = (format!("{PREFIX}:thorough"), view_right("thorough"));
    let held_up = with(binding("held-up", &[&group]), json!({ "metadata": { "finalizers": ["example.com/keep"] } }));
    admin.post(&bindings_path("thorough"), &held_up).ok();
    admin.delete(&format!("{}/held-up", bindings_path("thorough"))).ok();
    admin.post(&format!("{RBAC}/clusterrolebindings"), &binding("thorough", &[&group, "auditors"])).ok();
    let add_on = enable_add_on(hub, &agent, &client, "search");
    let for_tokens = json!({ "addon.open-cluster-management.io/token-infrastructure": "true" });
    let account = json!({ "metadata": { "name": "metrics-agent", "labels": for_tokens } });
    admin.post("/api/v1/namespaces/thorough/serviceaccounts", &account).ok();
    client.has_rights(&[&view], &[]);
    add_on.has_rights(&[&view], &[]);

    let said = hub.hubgate("revoke thorough").quietly();
    assert_has_nothing(&client, "thorough");
    assert_eq!([client.can(&view), add_on.can(&view)], [false, false]);
    assert_has(&said, &["Add-on search has no rights under this name until 20"]);
    admin.get("/api/v1/namespaces/thorough/serviceaccounts/metrics-agent").fails(404, "not found");
    assert!(admin.impersonating("someone", &["auditors"]).can(&view));

    let later = admin.post(&bindings_path("thorough"), &binding("later", &[&group])).ok();
    assert_eq!(later["subjects"][0]["name"], format!("{WITHHELD}{group}"));
}

#[test]
fn revoke_fails_while_a_binding_cannot_be_changed_and_ends_the_other_rights() {
    let hub = &*STANDALONE;
    let (_, client) = working(hub, "pinned");
    hub.kubectl("create clusterrole pinned --verb=get --resource=secrets", "").ok();
    let pinned = with(binding("pinned", &[&format!("{PREFIX}:pinned")]), json!({ "roleRef": { "name": "pinned" } }));
    hub.admin.post(&bindings_path("pinned"), &pinned).ok();
    let policy = hub.forbid("UPDATE", &format!("{}/pinned", bindings_path("pinned")));

    let failed = hub.hubgate("revoke pinned");
    assert_has(&failed.err, &["cannot change RoleBinding pinned/pinned", "may still get secrets"]);
    assert_eq!(failed.fails("is marked as revoked, but that is not complete"), "");
    assert_has_nothing(&client, "pinned");
    assert_has(&hub.hubgate("why pinned").out, &["That is not complete"]);

    drop(policy);
    assert_has(&hub.hubgate("revoke pinned").quietly(), &["already revoked"]);
    assert!(!client.can("get core secrets pinned/"));
}

#[test]
fn a_forced_replacement_has_the_name_alone_and_the_revoked_identity_never_returns() {
    let (hub, admin) = (&*STANDALONE, &STANDALONE.admin);
    let (stolen, former) = working(hub, "forced");
    let address = json!({ "spec": { "managedClusterClientConfigs": [{ "url": "https://stolen.example.com" }] } });
    admin.patch(&stolen.path, address).ok();
    let stolen_add_on = enable_add_on(hub, &stolen, &former, "search");
    hub.hubgate("revoke forced").ok();
    let clone = Agent::new(hub, "forced", "a");
    clone.caller.post(CSRS, &clone.csr()).refused("RevokedIdentity");
    hub.hubgate("accept -c forced --force").fails("was revoked for good");

    let (agent, holder, said) = force_in(hub, "forced", "b");
    until_replaced(&former, &holder, "forced");
    assert_has(&said, &["Add-on search has no rights under this name until 20", "address is removed"]);
    assert_eq!(admin.get(&agent.path).ok()["spec"]["managedClusterClientConfigs"], Value::Null);
    former.post(CSRS, &stolen.csr()).fails(403, "forbidden");
    clone.caller.post(CSRS, &clone.csr()).refused("RevokedIdentity");
    let renewal = holder.post(CSRS, &Agent::new(hub, "forced", "b").csr()).ok();
    holder.until(&path_of(&renewal), |csr| csr["status"]["certificate"].is_string());

    // Only the add-on that the former agent has a certificate for is closed, and only until that has expired.
    let view = view_right("forced");
    assert!(!stolen_add_on.can(&view));
    enable_add_on(hub, &agent, &holder, "logs").has_rights(&[&view], &[]);
    assert_has(&hub.hubgate("why forced").out, &["Add-on search has no rights"]);
    let expire = json!([{ "op": "replace", "path": "/spec/agents/0/addOns/search", "value": "2020-01-01T00:00:00Z" }]);
    // For as long as hubgate sees the CSR, it notes the true date again.
    hub.kubectl("delete csr -l open-cluster-management.io/cluster-name=forced", "").ok();
    eventually(|| {
        hub.kubectl(&format!("patch clusterrecord forced -n hubgate-system --type json -p {expire}"), "");
        when(stolen_add_on.can(&view), |can| *can)
    });
    assert_has_nothing(&former, "forced");
}

#[test]
fn an_invited_replacement_shuts_out_an_agent_that_was_never_revoked() {
    let hub = &*STANDALONE;
    let (old, former) = working(hub, "swapped");
    let mut agent = Agent::new(hub, "swapped", "b");
    let invited = hub.hubgate("invite swapped --protocol ocm --replace");
    assert_has(&invited.err, &["kubectl delete klusterlet"]);
    agent.caller = Invited::by(hub, OCM_NAMESPACE, "swapped", invited.ok()).client;
    let holder = agent.collect(&agent.ask());
    until_replaced(&former, &holder, "swapped");
    former.post(CSRS, &old.csr()).fails(403, "forbidden");
}

#[test]
fn a_name_remembers_its_agents_after_the_cluster_is_deleted_and_even_without_its_record() {
    let (hub, admin) = (&*STANDALONE, &STANDALONE.admin);
    let (stolen, former) = revoked_and_deleted(hub, "deleted");
    eventually(|| when(csrs_of(admin, "deleted"), Vec::is_empty));

    hub.policy("deleted", json!({ "action": "Grant", "match": { "clusters": ["deleted"] } }));
    stolen.caller.post(CSRS, &Agent::new(hub, "deleted", "a").csr()).refused("RevokedIdentity");
    // An operator plans the cluster anew and lifts the revocation, so it has its bindings before it has an agent.
    admin.post(CLUSTERS, &managed_cluster("deleted")).ok();
    admin.until(&stolen.path, |cluster| cluster["metadata"]["annotations"]["hubgate.dev/revoked"].is_string());
    admin.patch(&stolen.path, annotations(json!({ "hubgate.dev/revoked": null }))).ok();
    admin.patch(&stolen.path, accepts(true)).ok();
    admin.until(&stolen.path, |cluster| cluster["status"]["conditions"][0]["status"] == "True");
    assert_has_nothing(&former, "deleted");
    let agent = Agent::new(hub, "deleted", "b");
    let holder = agent.collect(&agent.ask());
    until_replaced(&former, &holder, "deleted");

    admin.delete(&record_path("deleted")).ok();
    admin.until_code(&record_path("deleted"), 200);
    admin.post(&bindings_path("deleted"), &binding("later", &[&format!("{PREFIX}:deleted")])).ok();
    holder.has_rights(&[&view_right("deleted")], &[]);
    assert!(!former.can(&view_right("deleted")));
}

#[test]
fn the_address_that_a_former_agent_leaves_in_a_new_managed_cluster_is_removed() {
    let (hub, admin) = (&*STANDALONE, &STANDALONE.admin);
    let (stolen, _) = revoked_and_deleted(hub, "lured");
    let address = json!({ "spec": { "managedClusterClientConfigs": [{ "url": "https://stolen.example.com" }] } });
    stolen.caller.post(CLUSTERS, &with(managed_cluster("lured"), address)).ok();

    let agent = Agent::new(hub, "lured", "b");
    let request = agent.ask();
    hub.hubgate("accept -c lured --force").ok();
    agent.collect(&request);
    let cluster = admin.until(&agent.path, |cluster| !record(cluster, "holder").is_null());
    assert_eq!(cluster["spec"]["managedClusterClientConfigs"], Value::Null);
}

#[test]
fn a_restore_may_bring_a_record_after_its_cluster() {
    let (hub, admin) = (&*STANDALONE, &STANDALONE.admin);
    let [revoked, agent] = ["a", "b"].map(|id| Agent::new(hub, "restored-late", id));
    let holder = json!({ "commonName": agent.common_name, "hasPredecessor": true, "at": "2026-01-01T00:00:00Z" });
    let saved = with(accepts(true), annotations(json!({ "hubgate.dev/holder": holder.to_string() })));
    admin.post(CLUSTERS, &with(managed_cluster("restored-late"), saved)).ok();
    let group = format!("{PREFIX}:restored-late");
    let [former, holder] = [&revoked, &agent].map(|agent| admin.impersonating(&agent.common_name, &[&group]));
    until_replaced(&former, &holder, "restored-late");

    let spec = json!({ "protocol": "ocm", "agents": [{ "commonName": revoked.common_name, "revoked": true }] });
    let record = json!({ "apiVersion": "hubgate.dev/v1alpha1", "kind": "ClusterRecord", "metadata": { "name": "restored-late" }, "spec": spec });
    admin.post(&record_path(""), &record).ok();
    eventually(|| when(revoked.caller.post(&format!("{CSRS}?dryRun=All"), &revoked.csr()), |reply| reply.code != 201))
        .refused("RevokedIdentity");
}

#[test]
fn beside_ocm_a_binding_that_its_controller_writes_back_does_not_change() {
    let (hub, admin) = (&*BESIDE, &BESIDE.admin);
    let (_, former) = Agent::joined(hub, "written-back");
    let (path, view) = (format!("{RBAC}/clusterrolebindings/written-back"), view_right("written-back"));
    let as_ocm_has_it = binding("written-back", &[&format!("{PREFIX}:written-back")]);
    let stored = admin.post(&format!("{RBAC}/clusterrolebindings"), &as_ocm_has_it).ok();
    assert_eq!(stored["subjects"][0]["name"], as_ocm_has_it["subjects"][0]["name"]);
    former.has_rights(&[&view], &[]);

    hub.hubgate("revoke written-back").ok();
    let (_, holder, _) = force_in(hub, "written-back", "b");
    holder.has_rights(&[&view], &[]);
    let confined = admin.get(&path).ok();
    assert_eq!(admin.put(&path, &as_ocm_has_it).ok()["subjects"], confined["subjects"]);
    assert!(!former.can(&view));
}

#[test]
fn only_a_clusters_holder_gets_its_add_ons_certificates() {
    let hub = &*STANDALONE;
    let ((own, client), (other, _)) = (working(hub, "own-add-on"), working(hub, "other-add-on"));
    let (own_group, other_group) = (add_on_group("own-add-on", "search"), add_on_group("other-add-on", "search"));
    client.post(CSRS, &other.add_on_csr("search", &other_group)).refused("NotTheHolder");
    own.caller.post(CSRS, &own.add_on_csr("search", &own_group)).refused("NotTheHolder");
    for group in [other_group, format!("{PREFIX}:other-add-on")] {
        assert_has(&client.post(CSRS, &own.add_on_csr("search", &group)).refused("WrongSubject"), &[&group]);
    }
    client.post(CSRS, &own.add_on_csr("search", "a-group-of-its-own")).ok();

    let waiting = client.post(CSRS, &own.add_on_csr("search", &own_group)).ok();
    hub.hubgate("revoke own-add-on").ok();
    approve(&hub.admin, &waiting, json!({})).refused("NotTheHolder");
}

#[test]
fn a_replacement_holds_while_hubgate_is_down_and_after_it_is_uninstalled() {
    let mut hub = Hub::borrow(options("--enable=ocm --standalone=ocm", ""));
    let admin = hub.admin.clone();
    let [(_, former), (stolen, revoked)] = ["replaced", "stolen"].map(|cluster| working(&hub, cluster));
    // OCM binds an add-on's group for all clusters beside each cluster's own.
    let shared = binding("shared", &[&add_on_group("replaced", "logs"), &format!("{PREFIX}:addon:logs")]);
    admin.post(&bindings_path("replaced"), &shared).ok();
    enable_add_on(&hub, &stolen, &revoked, "logs");
    let stolen_add_on = admin.impersonating("add-on", &[&format!("{PREFIX}:addon:logs")]);
    stolen_add_on.has_rights(&[&view_right("replaced")], &[]);
    hub.hubgate("revoke replaced stolen").ok();
    stolen_add_on.has_rights(&[], &[&view_right("replaced")]);
    let (agent, holder, _) = force_in(&hub, "replaced", "b");
    until_replaced(&former, &holder, "replaced");
    let condition = |status: &str, message: &str| {
        let accepted = json!({ "type": "HubAcceptedManagedCluster", "status": status, "reason": "Error", "message": message, "lastTransitionTime": "2026-01-01T00:00:00Z" });
        admin.patch(&format!("{}/status", agent.path), json!({ "status": { "conditions": [accepted] } }))
    };
    let write_back = |cluster: &str, group: &str| {
        admin.post(&format!("{}?dryRun=All", bindings_path(cluster)), &binding("written-back", &[group]))
    };
    admin.until(&agent.path, |cluster| cluster["status"]["conditions"][0]["status"] == "True");
    let waiting = Agent::new(&hub, "stolen", "c").ask();

    hub.sandbox.stop().unwrap();
    let failure = write_back("replaced", &format!("{PREFIX}:replaced")).fails(500, "failed calling webhook");
    // OCM's controller would report that failure, and the agent would stop on it.
    condition("False", &failure).fails(500, "failed calling webhook");
    write_back("replaced", "auditors").ok();
    until_replaced(&former, &holder, "replaced");

    let said = hub.hubgate("uninstall").quietly();
    assert_has(&said, &["ManagedCluster stolen stays revoked.\n", "replaced stays with its present agent alone"]);
    write_back("stolen", &format!("{PREFIX}:stolen")).fails(422, "former agent");
    for (cluster, group) in [("replaced", format!("{PREFIX}:replaced")), ("stolen", add_on_group("stolen", "search"))] {
        let failure = write_back(cluster, &group).fails(422, "former agent");
        condition("False", &failure).fails(422, "keeps its bindings");
    }
    for open in [format!("{PREFIX}:another"), add_on_group("replaced", "search"), "auditors".into()] {
        write_back("replaced", &open).ok();
    }
    admin.put(&format!("{}/shared", bindings_path("replaced")), &shared).fails(422, "former agent");
    admin.patch(&stolen.path, accepts(true)).fails(422, "this cluster was revoked");
    stolen.caller.post(CSRS, &stolen.csr()).fails(422, "this cluster was revoked");
    hub.kubectl(&format!("certificate approve {}", name(&waiting)), "").fails("this cluster was revoked");
    hub.kubectl(&format!("certificate deny {}", name(&waiting)), "").ok();
    let switched_on = with(managed_cluster("stolen"), accepts(true));
    admin.post(&format!("{CLUSTERS}?dryRun=All"), &switched_on).fails(422, "this cluster was revoked");
    holder.post(CSRS, &agent.csr()).ok();
    assert_has_nothing(&revoked, "stolen");
    until_replaced(&former, &holder, "replaced");

    hub.sandbox.install().unwrap();
    hub.sandbox.serve().unwrap();
    let refusal = || stolen.caller.post(CSRS, &stolen.csr());
    eventually(|| when(refusal(), |reply| reply.body.to_string().contains("RevokedIdentity")));
    until_replaced(&revoked, &force_in(&hub, "stolen", "b").1, "stolen");
}
