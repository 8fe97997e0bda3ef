//! OCM: the decision table, acceptance, and the stand-alone hub.

use std::path::Path;

use crate::support::ocm::*;
use crate::support::*;

const GROUP: &str = "cluster.open-cluster-management.io";

fn sample(name: &str) -> Value {
    csr("c1", &std::fs::read_to_string(format!("tests/data/csr/{name}.csr")).unwrap())
}

#[test]
fn each_kind_of_malformed_csr_is_refused() {
    let caller = bootstrap(&BESIDE);
    for (request, reason) in [
        (sample("other-cluster"), "WrongSubject"),
        (sample("third-group"), "ExtraGroup"),
        (sample("second-cn"), "SecondCommonName"),
        (sample("san"), "UnexpectedExtension"),
        (sample("rsa1024"), "WeakKey"),
        (sample("sha1"), "BadSignature"),
        (with(sample("p384"), json!({ "spec": { "signerName": "example.com/other" } })), "WrongSigner"),
        (with(sample("p384"), json!({ "spec": { "usages": ["client auth", "server auth"] } })), "WrongUsage"),
        (Agent::new(&BESIDE, "managed-clusters", "a").csr(), "ReservedName"),
    ] {
        assert_has(&caller.post(CSRS, &request).refused(reason), &[BOOTSTRAP]);
    }
    // The API server checks this signature itself, between the two webhooks.
    caller.post(CSRS, &sample("forged")).fails(422, "verification failure");
}

#[test]
fn both_groups_may_share_one_part_of_the_subject_as_the_stock_agents_do() {
    let caller = bootstrap(&BESIDE);
    assert_eq!(
        verdict(&caller.post(&format!("{CSRS}?dryRun=All"), &sample("multi-valued-rdn")).ok()),
        "Hold/AwaitingApproval"
    );
}

#[test]
#[ignore = "needs HUBGATE_TEST_VECTORS"]
fn a_real_agents_recorded_request_is_admitted() {
    let caller = bootstrap(&BESIDE);
    let vectors = std::env::var_os("HUBGATE_TEST_VECTORS").expect("HUBGATE_TEST_VECTORS is not set");
    let recorded =
        |name| exported(serde_json::from_slice(&std::fs::read(Path::new(&vectors).join(name)).unwrap()).unwrap());
    caller.post(CLUSTERS, &recorded("ocm-agent-managedcluster.json")).ok();
    let request = caller.post(CSRS, &recorded("ocm-agent-csr.json")).ok();
    assert_eq!(verdict(&request), "Hold/AwaitingApproval");
    BESIDE.hubgate("accept -c cluster1").ok();
    caller.until(&path_of(&request), |csr| csr["status"]["certificate"].is_string());
}

#[test]
fn anyones_approval_accepts_the_cluster_once() {
    let (hub, admin) = (&*BESIDE, &BESIDE.admin);
    let agent = Agent::new(hub, "once", "a");
    let claims = json!({ "spec": { "username": agent.common_name }, "metadata": { "annotations": { "hubgate.dev/decided": "{}" } } });
    let reply = agent.caller.post(CSRS, &with(agent.csr(), claims));
    assert_has(&reply.warnings, &["AwaitingApproval", "hubgate accept -c once"]);
    let request = reply.ok();
    assert_eq!(
        (&record(&request, "grant")["requester"], record(&request, "decided")),
        (&json!(BOOTSTRAP), Value::Null)
    );
    hub.kubectl(&format!("certificate approve {}", name(&request)), "").ok();

    let uid = agent.caller.post(CLUSTERS, &managed_cluster("once")).ok()["metadata"]["uid"].clone();
    agent.collect(&request);
    admin.until(&path_of(&request), |csr| csr["metadata"]["ownerReferences"][0]["uid"] == uid);
    let holder = record(&admin.get(&agent.path).ok(), "holder");
    assert_eq!(
        [&holder["decidedBy"], &holder["requester"], &holder["key"]],
        [&json!("admin"), &json!(BOOTSTRAP), &json!(agent.fingerprint())]
    );
    admin.get("/api/v1/namespaces/once").fails(404, "not found");

    admin.patch(&agent.path, accepts(false)).ok();
    let second = Agent::new(hub, "once", "b");
    let request = second.ask();
    assert_eq!(
        (verdict(&request), &request["metadata"]["ownerReferences"][0]["uid"]),
        ("Hold/SwitchedOff".into(), &uid)
    );
    assert_has(&hub.kubectl(&format!("certificate approve {}", name(&request)), "").err, &["switched off"]);
    let cluster = admin.until(&agent.path, |cluster| record(cluster, "holder")["key"] == second.fingerprint());
    assert_eq!(cluster["spec"]["hubAcceptsClient"], false);
}

#[test]
fn a_managed_cluster_is_checked() {
    let (caller, admin) = (bootstrap(&BESIDE), &BESIDE.admin);
    caller.post(CLUSTERS, &managed_cluster("work")).refused("ReservedName");
    caller.post(CLUSTERS, &managed_cluster("a.b")).refused("InvalidName");
    caller.post(CLUSTERS, &with(managed_cluster("eager"), accepts(true))).refused("NotAnApprover");
    let insecure = json!({ "spec": { "managedClusterClientConfigs": [{ "url": "http://example.com" }] } });
    caller.post(CLUSTERS, &with(managed_cluster("plain"), insecure)).refused("InsecureURL");
    let forged = annotations(json!({ "hubgate.dev/holder": "{}" }));
    assert_eq!(
        record(&caller.post(CLUSTERS, &with(managed_cluster("forger"), forged.clone())).ok(), "holder"),
        Value::Null
    );
    admin.patch(&format!("{CLUSTERS}/forger"), forged.clone()).refused("GuardedField");
    assert_eq!(record(&admin.post(CLUSTERS, &with(managed_cluster("restored"), forged)).ok(), "holder"), json!({}));
    assert_eq!(
        record(&admin.post(CLUSTERS, &with(managed_cluster("planned"), accepts(true))).ok(), "accepted")["by"],
        "admin"
    );
}

#[test]
fn stand_alone_an_accepted_agent_gets_its_rights_and_loses_them() {
    let (hub, admin) = (&*STANDALONE, &STANDALONE.admin);
    let (agent, client) = Agent::joined(hub, "plant");
    let condition = |status: &str, reason: &str| {
        admin.until(&agent.path, |cluster| {
            let condition = &cluster["status"]["conditions"][0];
            condition["type"] == "HubAcceptedManagedCluster"
                && condition["status"] == status
                && condition["reason"] == reason
        })
    };
    condition("True", "HubClusterAdminAccepted");
    let watches_itself = format!("watch {GROUP} managedclusters /plant");
    let rights = [
        &format!("update {GROUP} managedclusters/status /plant"),
        "create certificates.k8s.io certificatesigningrequests /",
        "update coordination.k8s.io leases plant/managed-cluster-lease",
        "list work.open-cluster-management.io manifestworks plant/",
    ];
    let never = [
        &format!("get {GROUP} managedclusters /other"),
        "get core secrets plant/x",
        "list work.open-cluster-management.io manifestworks other/",
        "update certificates.k8s.io certificatesigningrequests/approval /",
    ];
    client.has_rights(&rights, &never);
    client.get("/apis/coordination.k8s.io/v1/namespaces/plant/leases/managed-cluster-lease").ok();
    let own = |patch| client.put(&agent.path, &with(client.get(&agent.path).ok(), patch));
    eventually(|| when(own(annotations(json!({ "hubgate.dev/holder": null }))), |reply| reply.code != 409))
        .refused("GuardedField");
    eventually(|| when(own(labels(json!({ format!("{GROUP}/clusterset"): "prod" }))), |reply| reply.code != 409))
        .refused("LabelNotAllowed");

    let impostor = client.post(CSRS, &Agent::new(hub, "plant", "another").csr()).ok();
    let renewal = client.post(CSRS, &Agent::new(hub, "plant", "a").csr()).ok();
    assert_eq!(record(&renewal, "grant"), Value::Null);
    client.until(&path_of(&renewal), |csr| csr["status"]["certificate"].is_string());
    assert_eq!(outcome(admin, &impostor), "Pending");

    admin.patch(&agent.path, accepts(false)).ok();
    condition("False", "HubClusterAdminDenied");
    client.has_rights(&[&watches_itself], &rights);
    hub.hubgate("accept -c plant --requesters system:open-cluster-management:plant:a").ok();
    client.has_rights(&rights, &[]);
    admin.delete(&agent.path).ok();
    client.has_rights(&[], &[&rights[..], &[&watches_itself]].concat());
    admin.get("/api/v1/namespaces/plant").ok();
}

#[test]
fn an_approval_does_not_accept_an_aws_identity_that_arrives_after_it() {
    let agent = Agent::new(&BESIDE, "late-aws", "a");
    BESIDE.kubectl(&format!("certificate approve {}", name(&agent.ask())), "").ok();
    agent.caller.post(CLUSTERS, &with(managed_cluster("late-aws"), annotations(json!({ ARN: "unchecked" })))).ok();
    assert_eq!(
        BESIDE.admin.until(&agent.path, |cluster| !record(cluster, "holder").is_null())["spec"]["hubAcceptsClient"],
        false
    );
}

#[test]
fn beside_ocm_a_new_cluster_gets_its_rights_unless_something_is_in_their_way() {
    let hub = Hub::borrow(options("--enable=ocm,api", ""));
    hub.policy("all", json!({ "action": "Grant", "match": { "protocols": ["ocm"] } }));
    let role = |name: &str| format!("open-cluster-management:managedcluster:{name}");
    let make_role = |name: &str, resource: &str| {
        hub.kubectl(&format!("create clusterrole {} --verb=list --resource={resource}", role(name)), "").ok();
    };
    let join = |name: &str| {
        let (agent, request) = Agent::arrive(&hub, name);
        (agent.collect(&request), agent.path)
    };
    let is_left_to_ocm = |name: &str| {
        let (_, path) = join(name);
        hub.admin.get(&format!("{RBAC}/clusterrolebindings/{}", role(name))).fails(404, "not found");
        assert_eq!(hub.admin.get(&path).ok()["status"], Value::Null);
    };
    // With no controller of OCM's, nobody would take the rights back.
    is_left_to_ocm("unattended");
    make_role("work", "manifestworks");
    make_role("registration", "leases");
    make_role("squatted", "secrets");

    let (agent, path) = join("plain");
    let cluster = hub.admin.until(&path, |cluster| cluster["status"]["conditions"][0]["status"] == "True");
    assert_eq!(cluster["status"]["conditions"][0]["type"], "HubAcceptedManagedCluster");
    let [works, _, status, renewal] = agents_rights("plain");
    let others = agents_rights("unattended");
    agent.has_rights(&[&works, &status, &renewal], &[&others[0], &others[2]]);
    is_left_to_ocm("squatted");

    // OCM takes rights back only from a cluster that has the condition, which a dying leader may not have written.
    hub.admin.patch(&format!("{path}/status"), json!({ "status": { "conditions": [] } })).ok();
    hub.admin.patch(&path, accepts(false)).ok();
    hub.admin.until(&path, |cluster| cluster["status"]["conditions"][0]["status"] == "True");

    hub.hubgate("revoke plain").ok();
    assert_has_nothing(&agent, "plain");
}
