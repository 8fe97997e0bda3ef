//! One write that the API server refuses stops nothing else, and `why` names one that a join needs.

use crate::support::fleet::{self, Workspace};
use crate::support::invitation::Invited;
use crate::support::*;

#[test]
fn a_credential_that_cannot_be_deleted_keeps_no_other_beyond_its_time() {
    let workspace = Workspace::new(&BESIDE, "undeletable");
    let token = workspace.token("stores");
    let first = workspace.join(&token, "stuck", "NewCluster");
    let stuck = fleet::credential_path(&first.request);
    let prohibition = BESIDE.forbid("DELETE", &stuck);
    first.check_in(0);
    for client_id in ["second", "third"] {
        let agent = workspace.join(&token, client_id, "NewCluster");
        agent.check_in(0);
        BESIDE.admin.until_code(&fleet::credential_path(&agent.request), 404);
    }
    BESIDE.admin.get(&stuck).ok();
    drop(prohibition);
    BESIDE.admin.until_code(&stuck, 404);
}

#[test]
fn a_locked_policy_stops_no_join_and_why_names_the_write_that_does() {
    let hub = Hub::borrow(options("--standalone=fleet", ""));
    let workspace = Workspace::new(&hub, "shops");
    let token = workspace.token("stores");
    hub.policy("locked", json!({ "action": "Grant" }));
    let _lock = hub.forbid("UPDATE", &format!("{POLICIES}/locked/status"));
    workspace.collect(&token, &workspace.register(&token, "till").ok());

    workspace.cluster("kiosk", json!({ "clientID": "kiosk" }));
    let prohibition = hub.forbid("UPDATE", &workspace.path("clusters/kiosk"));
    let request = workspace.register(&token, "kiosk").ok();
    let said = eventually(|| when(hub.hubgate("why kiosk").out, |said| said.contains("hubgate cannot grant it yet")));
    assert_has(&said, &["ValidatingAdmissionPolicy 'forbid-"]);
    drop(prohibition);
    workspace.collect(&token, &request);
    assert!(!hub.hubgate("why kiosk").out.contains("cannot grant"));
}

#[test]
fn a_grant_that_could_not_be_finished_is_taken_back_when_another_request_gets_its_cluster() {
    let hub = Hub::borrow(options("--standalone=fleet", ""));
    let workspace = Workspace::new(&hub, "shops");
    let (spare, stores) = (workspace.token("spare"), workspace.token("stores"));
    for token in ["spare", "stores"] {
        hub.policy(token, json!({ "action": "Hold", "match": { "tokens": [token] } }));
    }
    let older = workspace.held(&spare, "till", "PolicyHold");
    let newer = workspace.held(&stores, "till", "PolicyHold");

    // The newer request gets its credential, and its grant stops at deleting the older one.
    let _prohibition = hub.forbid("DELETE", &workspace.path_of(&older));
    hub.admin.delete(&format!("{POLICIES}/stores")).ok();
    let credential = stores.until_code(&fleet::credential_path(&newer), 200);
    let displaced = hub.admin.with_token(&decoded(&credential["data"]["token"]));

    hub.hubgate(&format!("accept fleet.shops.{} --force", name(&older))).ok();
    let holder = workspace.collect(&spare, &older);
    workspace.until_verdict(&newer, "Hold/ClusterTaken");
    eventually(|| when(displaced.get(&holder.bundles()).code, |code| [401, 403].contains(code)));
    hub.admin.get(&fleet::credential_path(&newer)).fails(404, "not found");
    holder.still_works();
}

#[test]
fn an_ended_invitation_whose_account_cannot_be_deleted_has_no_rights() {
    let (hub, _workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "lingering"));
    let invited = Invited::new(hub, "lingering", "lingering-till", "");
    let right = "create fleet.cattle.io clusterregistrations lingering/";
    invited.client.has_rights(&[right], &[]);
    let accounts = "/api/v1/namespaces/lingering/serviceaccounts";
    let account = hub.admin.list(&format!("{accounts}?labelSelector=hubgate.dev/invitation")).remove(0);
    let _prohibition = hub.forbid("DELETE", &format!("{accounts}/{}", name(&account)));

    hub.admin.delete(&invited.path).ok();
    invited.client.has_rights(&[], &[right]);
}
