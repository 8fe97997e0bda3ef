//! The hub goes back in time under a running hubgate.

use crate::support::fleet::{self, Workspace};
use crate::support::*;

fn revision(hub: &Hub) -> u64 {
    let touched = annotations(json!({ "touched": jiff::Timestamp::now() }));
    text(&hub.admin.patch("/api/v1/namespaces/default", touched).ok()["metadata"]["resourceVersion"]).parse().unwrap()
}

fn store_policy(hub: &Hub, name: &str, spec: Value) {
    let policy = json!({ "apiVersion": "hubgate.dev/v1alpha1", "kind": "JoinPolicy", "metadata": { "name": name }, "spec": spec });
    hub.admin.post(POLICIES, &policy).ok();
}

#[test]
fn after_a_restore_nothing_is_granted_on_what_hubgate_knew_before() {
    let mut hub = Hub::start(options("--standalone=fleet", ""));
    let workspace = Workspace::new(&hub, "shops");
    let token = workspace.token("stores");
    hub.policy("z-held", json!({ "action": "Hold" }));
    hub.policy("a-first", json!({ "action": "Grant", "priority": 1, "match": { "clusters": ["first"] } }));
    // Its revocation exposes its token, so the others need another.
    let exposed = workspace.token("exposed");
    let first = workspace.collect(&exposed, &workspace.register(&exposed, "first").ok());
    hub.sandbox.hub.take_snapshot().unwrap();

    // In the second round hubgate sleeps until the revision has passed its old value, so that it never sees a lower one.
    for is_asleep in [false, true] {
        hub.policy("b-lost", json!({ "action": "Grant", "priority": 1, "match": { "clusters": ["lost-*"] } }));
        workspace.collect(&token, &workspace.register(&token, "lost-1").ok());
        let before = (0..100).map(|_| revision(&hub)).last().unwrap();
        let signal = |hub: &Hub, signal| hub.sandbox.server.as_ref().unwrap().process.signal(signal).unwrap();
        if is_asleep {
            signal(&hub, "STOP");
        }
        hub.sandbox.hub.restore_snapshot().unwrap();
        assert!(revision(&hub) < before);
        store_policy(&hub, "a-refused", json!({ "action": "Refuse", "match": { "clusters": ["refused"] } }));
        let revoked = annotations(json!({ "hubgate.dev/revoked": "stolen" }));
        hub.admin.as_hubgate().patch(&first.cluster_path, revoked).ok();
        while revision(&hub) <= before + 50 {}
        signal(&hub, "CONT");

        // Admission may still believe its cache for a moment. Either way no credential is written.
        for (client_id, expected) in [("refused", "Refuse/PolicyRefuse"), ("lost-2", "Hold/PolicyHold")] {
            let reply = eventually(|| when(workspace.register(&token, client_id), |reply| reply.code != 500));
            if reply.code != 201 {
                reply.refused(expected.trim_start_matches("Refuse/"));
                continue;
            }
            let request = workspace.until_verdict(&reply.body, expected);
            hub.admin.get(&fleet::credential_path(&request)).fails(404, "not found");
        }
        first.is_cut_off();
        let listed = |hub: &Hub| hub.kubectl("get joinrequests -o wide", "").out;
        eventually(|| when(listed(&hub), |listed| listed.contains("lost-2") && !listed.contains("lost-1")));
    }
}
