//! No grant rests on a cache that is behind, whatever its watch does.

use std::time::Duration;

use crate::support::fleet::{self, Workspace};
use crate::support::ocm::{self, outcome};
use crate::support::watches::{Fault, Watches};
use crate::support::*;

fn store_policy(hub: &Hub, name: &str, spec: Value) {
    let policy = json!({ "apiVersion": "hubgate.dev/v1alpha1", "kind": "JoinPolicy", "metadata": { "name": name }, "spec": spec });
    hub.sandbox.hub.apply(&policy.to_string()).unwrap();
}

/// Admission may believe its cache, or may have learnt better by now. Either way no credential is written.
#[track_caller]
fn ends_as(workspace: &Workspace, caller: &Client, client_id: &str, expected: &str) {
    let reply = workspace.register(caller, client_id);
    if reply.code != 201 {
        reply.refused(expected.trim_start_matches("Refuse/"));
        return;
    }
    let request = workspace.until_verdict(&reply.body, expected);
    workspace.admin.get(&fleet::credential_path(&request)).fails(404, "not found");
}

#[test]
fn a_silent_watch_of_policies_grants_nothing_that_a_stored_policy_forbids() {
    let (hub, watches) = Watches::start("--standalone=fleet,ocm");
    let workspace = Workspace::new(&hub, "shops");
    let token = workspace.token("stores");
    watches.silence(&["joinpolicies"]);
    // The first policy, a second one, and a change to it.
    store_policy(&hub, "a", json!({ "action": "Refuse", "match": { "clusters": ["a"] } }));
    ends_as(&workspace, &token, "a", "Refuse/PolicyRefuse");
    store_policy(&hub, "b", json!({ "action": "Grant", "match": { "clusters": ["b*"] } }));
    workspace.collect(&token, &workspace.register(&token, "b1").ok());
    store_policy(&hub, "b", json!({ "action": "Hold", "match": { "clusters": ["b*"] } }));
    let (_, request) = ocm::Agent::arrive(&hub, "b2");
    hub.admin.until(&ocm::path_of(&request), |csr| verdict(csr) == "Hold/PolicyHold");
    assert_eq!(outcome(&hub.admin, &request), "Pending");
    store_policy(&hub, "b", json!({ "action": "Refuse", "match": { "clusters": ["b*"] } }));
    ocm::approve(&hub.admin, &request, json!({})).refused("PolicyRefuse");
    assert_has(&hub.metrics(), &["hubgate_watch_errors_total{resource=\"joinpolicies\"}"]);
    assert_has(&hub.log("hubgate"), &["the watch of joinpolicies has fallen behind"]);
}

#[test]
fn no_grant_rests_on_a_stale_token_cluster_setting_or_namespace() {
    let (hub, watches) = Watches::start("--standalone=fleet,ocm");
    let (admin, workspace) = (&hub.admin, Workspace::new(&hub, "shops"));
    let (token, doomed) = (workspace.token("stores"), workspace.token("doomed"));
    let joined = workspace.join(&workspace.token("exposed"), "revoked", "NewCluster");
    hub.policy("plants", json!({ "action": "Grant", "match": { "protocols": ["ocm"] } }));
    watches.silence(&["clusterregistrationtokens", "clusters", "configmaps", "namespaces"]);

    hub.kubectl("delete clusterregistrationtoken doomed -n shops --cascade=orphan", "").ok();
    ends_as(&workspace, &doomed, "orphan", "Hold/TokenDeleted");
    admin.patch(&joined.cluster_path, annotations(json!({ "hubgate.dev/revoked": "stolen" }))).ok();
    ends_as(&workspace, &token, "revoked", "Hold/Revoked");
    workspace.cluster("imported", json!({ "clientID": "unseen", "kubeConfigSecret": "kubeconfig" }));
    ends_as(&workspace, &token, "unseen", "Refuse/AmbiguousClientID");

    let config = json!({ "data": { "config": r#"{"ignoreClusterRegistrationLabels": true}"# } });
    admin.patch("/api/v1/namespaces/cattle-fleet-system/configmaps/fleet-controller", config).ok();
    let labelled = with(fleet::registration("labelled"), json!({ "spec": { "clusterLabels": { "env": "prod" } } }));
    let agent = workspace.collect(&token, &workspace.send(&token, labelled).ok());
    assert_eq!(admin.get(&agent.cluster_path).ok()["metadata"]["labels"]["env"], Value::Null);

    admin.create_namespace("payments");
    let (_, request) = ocm::Agent::arrive(&hub, "payments");
    admin.until(&ocm::path_of(&request), |csr| verdict(csr) == "Hold/NamespaceTaken");
    assert_eq!(outcome(admin, &request), "Pending");
}

#[test]
fn a_request_that_was_denied_while_it_waited_gets_no_credential_on_the_word_of_a_cache() {
    let (hub, watches) = Watches::start("--standalone=fleet");
    let workspace = Workspace::new(&hub, "shops");
    let token = workspace.token("stores");
    let confirmation = ["GET", "/clusterregistrationtokens?", "fieldSelector"];
    watches.intercept(&confirmation, Fault::Answer(500, "{}".into()));
    let request = workspace.register(&token, "denied").ok();
    assert_eq!(verdict(&request), "Grant/NewCluster");
    eventually(|| {
        when(watches.arrivals(&confirmation), |tries| tries.iter().any(|at| at.elapsed() > Duration::from_secs(1)))
    });

    watches.silence_too(&["clusterregistrations"]);
    hub.hubgate("deny * -n shops").fails("no held request matches");
    hub.hubgate("deny denied -n shops").ok();
    watches.silence(&["clusterregistrations"]);
    workspace.until_verdict(&request, "Refuse/Denied");
    assert!(!watches.arrivals(&["POST", "/serviceaccounts"]).is_empty(), "the stale grant never began");
    assert_eq!(watches.arrivals(&["POST", "/cattle-fleet-clusters-system/secrets"]).len(), 0);
    let accounts = "get serviceaccounts --all-namespaces -l objectset.rio.cattle.io/hash -o name";
    assert!(!hub.kubectl(accounts, "").ok().contains(name(&request)));

    watches.mend();
    watches.relay.close_connections();
    hub.hubgate("accept denied -n shops").ok();
    assert_eq!(verdict(&workspace.collect(&token, &request).request), "Grant/Accepted");
}

#[test]
fn a_stuck_replacement_cannot_be_denied_and_its_deletion_leaves_the_former_agent_its_token() {
    let (hub, watches) = Watches::start("--standalone=fleet");
    let workspace = Workspace::new(&hub, "shops");
    let token = workspace.token("stores");
    let former = workspace.join(&token, "till", "NewCluster");
    let minting = ["POST", "/serviceaccounts/", "/token"];
    watches.intercept(&minting, Fault::Answer(500, "{}".into()));
    let request = workspace.register(&token, "till").ok();
    eventually(|| when(watches.arrivals(&minting), |tries| !tries.is_empty()));
    hub.hubgate("deny till -n shops").fails("the denial comes too late");

    // The grant keeps asking whether the new agent's rights work.
    let review = ["POST", "/subjectaccessreviews"];
    watches.intercept(&review, Fault::Answer(201, json!({ "status": { "allowed": false } }).to_string()));
    eventually(|| when(watches.arrivals(&review), |asked| !asked.is_empty()));

    // The grant goes on, as hubgate does not hear of the deletion.
    watches.silence_too(&["clusterregistrations"]);
    hub.admin.delete(&workspace.path_of(&request)).ok();
    watches.silence(&["clusterregistrations"]);

    let binding = format!("{RBAC}/namespaces/{}/rolebindings/{}", former.namespace, name(&request));
    hub.admin.until_code(&binding, 404);
    assert_eq!(watches.arrivals(&["POST", "/cattle-fleet-clusters-system/secrets"]).len(), 0);
    former.still_works();
}

#[test]
fn a_hold_lists_no_policies_and_dead_connections_are_given_up_together() {
    let (hub, watches) = Watches::start("--standalone=fleet");
    let workspace = Workspace::new(&hub, "shops");
    let token = workspace.token("stores");
    hub.policy("held", json!({ "action": "Hold", "match": { "clusters": ["held-*"] } }));
    in_parallel(12, |index| workspace.held(&token, &format!("held-{index}"), "PolicyHold"));
    assert_eq!(hub.calls(&["\"GET\"", "\"joinpolicies\""]), 0);
    in_parallel(12, |index| workspace.join(&token, &format!("till-{index}"), "NewCluster"));

    // The burst has left many connections in the pool. Trying them one by one would cost a failed renewal each.
    watches.relay.silence();
    workspace.join(&token, "afterwards", "NewCluster");
    let log = hub.log("hubgate");
    assert!(log.matches("cannot renew the Lease").count() <= 2 && !log.contains("fallen behind"), "{log}");
}

#[test]
#[ignore = "takes minutes: make chaos"]
fn chaos_a_replica_without_contact_says_so_and_later_leaves_service() {
    let (hub, watches) = Watches::start("");
    let ready = || hub.sandbox.server.as_ref().unwrap().get("/readyz").map_err(|error| error.to_string());
    watches.relay.stall();
    eventually(|| when(ready(), |said| said.as_ref().is_ok_and(|said| said.starts_with("stale")))).unwrap();
    let metrics = hub.metrics();
    let silence = metrics.lines().find_map(|line| line.strip_prefix("hubgate_watch_silence_seconds "));
    assert!(silence.unwrap().parse::<u32>().unwrap() >= 45);
    eventually(|| when(ready(), |said| said.as_ref().is_err_and(|said| said.contains("has not heard from the hub"))))
        .unwrap_err();
}
