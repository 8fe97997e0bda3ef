//! ClusterRecords, and `hubgate history`.

use crate::support::fleet::{self, Workspace};
use crate::support::invitation::Invited;
use crate::support::ocm::{self, CLUSTERS};
use crate::support::*;

fn record_path(namespace: &str, name: &str) -> String {
    format!("/apis/hubgate.dev/v1alpha1/namespaces/{namespace}/clusterrecords/{name}")
}

fn delete_cluster(hub: &Hub, agent: &fleet::Agent) {
    hub.admin.delete(&agent.cluster_path).ok();
    hub.admin.until_code(&format!("/api/v1/namespaces/{}", agent.namespace), 404);
}

#[test]
fn a_fleet_clusters_past_outlives_its_replacement_and_its_deletion() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "remembered"));
    let invited = Invited::new(hub, "remembered", "till", "--client-id 0417 --reason opening");
    workspace.join(&invited.client, "0417", "Invited");
    hub.hubgate("revoke remembered/till --reason stolen").ok();
    let token = workspace.token("spares");
    let request = workspace.held(&token, "0417", "Revoked");
    hub.hubgate("accept 0417 -n remembered --force --reason =found").ok();
    let agent = workspace.collect(&token, &request);
    hub.hubgate("revoke remembered/till --reason again").ok();
    assert_has(&hub.hubgate("clusters -n remembered").ok(), &["ADMITTED BY", "REVOKED BY"]);
    assert_has(&hub.hubgate("clusters -n remembered -o json").ok(), &[r#""revokedFor": "again""#]);
    hub.admin.delete(&agent.cluster_path).ok();

    let rows =
        hub.until_history("0417 -n remembered", "Invited Admitted Revoked RevocationLifted Replaced Revoked Deleted");
    let told: Vec<_> = rows.iter().map(|row| format!("{}:{}", text(&row["by"]), text(&row["note"]))).collect();
    let expected =
        ["admin:opening", "admin:opening", "admin:stolen", "admin:=found", "admin:=found", "admin:again", ":"];
    assert_eq!(told, expected);
    let (first_revocation, replacement) = (text(&rows[2]["time"]), text(&rows[4]["time"]));
    hub.until_history(
        &format!("-n remembered --since {first_revocation} --until {replacement}"),
        "Revoked RevocationLifted",
    );
    let csv = hub.hubgate("history -n remembered --event replaced -o csv").quietly();
    assert_has(
        &csv,
        &[r#""till","fleet","remembered","'0417","Replaced","admin","Accepted","'=found","token/spares""#],
    );
    hub.hubgate("history never-there -n remembered").fails("no record goes by");

    // The clientID stays closed, although a token's Cluster would get another name.
    let token = workspace.token("others");
    let request = workspace.held(&token, "0417", "Revoked");
    assert_has(&hub.hubgate("why remembered/till").ok(), &["admin revoked it", "It is deleted"]);
    assert_has(&hub.hubgate("clusters -n remembered --state Retired").ok(), &["till", "Retired"]);
    hub.hubgate("accept 0417 -n remembered").fails("--force admits it");
    hub.hubgate("accept 0417 -n remembered --force").ok();
    workspace.collect(&token, &request);
    hub.admin.until(&record_path("remembered", "till"), |record| record["spec"]["revocation"].is_null());
}

#[test]
fn a_cluster_that_takes_a_revoked_name_is_revoked_too() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "retaken"));
    workspace.cluster("till", json!({ "clientID": "first" }));
    let agent = workspace.join(&workspace.token("stores"), "first", "PreCreated");
    hub.hubgate("revoke retaken/till --reason stolen").ok();
    delete_cluster(hub, &agent);
    workspace.cluster("till", json!({ "clientID": "second" }));
    workspace.held(&workspace.token("others"), "second", "Revoked");
    let marked = hub.admin.until(&agent.cluster_path, |cluster| !record(cluster, "revoked-by").is_null());
    assert_eq!(record(&marked, "revoked-by")["note"], "stolen");
    hub.admin.patch(&agent.cluster_path, annotations(json!({ "hubgate.dev/revoked": null }))).ok();
    hub.until_history("retaken/till", "Admitted Revoked Deleted RevocationLifted Admitted");
}

#[test]
fn a_revoked_ocm_name_stays_closed_to_a_new_identity_until_an_operator_opens_it() {
    let hub = &*STANDALONE;
    let (former, _) = ocm::Agent::joined(hub, "remembered-plant");
    assert_has(
        &hub.hubgate("retire remembered-plant --reason sold").ok(),
        &["retired ManagedCluster remembered-plant"],
    );
    hub.admin.get(&former.path).fails(404, "not found");
    hub.policy("remembered-plant", json!({ "action": "Grant", "match": { "clusters": ["remembered-plant"] } }));

    let agent = ocm::Agent::new(hub, "remembered-plant", "b");
    let request = agent.ask();
    assert_eq!(verdict(&request), "Hold/Revoked");
    agent.caller.post(CLUSTERS, &ocm::managed_cluster("remembered-plant")).ok();
    hub.admin.until(&agent.path, |cluster| !record(cluster, "revoked-by").is_null());
    let accept = format!("accept -c remembered-plant --key {}", agent.fingerprint());
    hub.hubgate(&accept).fails("--force admits it");
    hub.hubgate(&format!("{accept} --force --reason bought-back")).ok();
    agent.collect(&request);
    let rows = hub.until_history("remembered-plant", "Admitted Revoked Retired Deleted RevocationLifted Replaced");
    assert_eq!([&rows[3]["by"], &rows[3]["note"], &rows[4]["note"]], ["admin", "sold", "bought-back"]);

    // The last step of an `accept`, where the policy's grant has got ahead of it.
    let late = with(ocm::accepts(true), annotations(json!({ "hubgate.dev/reason": "late" })));
    assert_eq!(hub.admin.patch(&agent.path, late).ok()["metadata"]["annotations"]["hubgate.dev/reason"], Value::Null);
}

#[test]
fn records_are_made_on_upgrade_catch_up_after_a_stop_and_forget_all_but_a_revocation() {
    let mut hub = Hub::borrow(options("--standalone=fleet,ocm", "--sweep-after=2s"));
    let workspace = Workspace::new(&hub, "shops");
    hub.sandbox.stop().unwrap();
    // As format 2 has them, with no record.
    let [joined, revoked] = [48, 24].map(|hours| jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours));
    let holder = json!({ "format": 1, "requester": "u", "token": "stores", "request": "r", "requestUID": "i", "at": joined, "reason": "NewCluster" });
    let held = annotations(json!({ "hubgate.dev/holder": holder.to_string() }));
    let signature = json!({ "by": "former-admin", "at": revoked, "note": "stolen" }).to_string();
    let marked = annotations(json!({ "hubgate.dev/revoked": "stolen", "hubgate.dev/revoked-by": signature }));
    for (name, stored) in [("running", held.clone()), ("stolen", with(held.clone(), marked))] {
        let cluster = with(fleet::object("Cluster", name, json!({ "clientID": name })), stored);
        hub.admin.as_hubgate().post(&workspace.path("clusters"), &cluster).ok();
    }
    hub.admin.as_hubgate().post(CLUSTERS, &with(ocm::managed_cluster("plant"), held)).ok();
    hub.sandbox.serve().unwrap();
    assert_eq!(hub.until_history("running", "Admitted")[0]["by"], "token/stores");
    assert_eq!(hub.until_history("stolen", "Admitted Revoked")[1]["by"], "former-admin");
    hub.until_history("plant", "Admitted");

    hub.sandbox.stop().unwrap();
    for name in ["running", "stolen"] {
        hub.admin.delete(&workspace.path(&format!("clusters/{name}"))).ok();
    }
    hub.sandbox.serve().unwrap();
    hub.until_history("running", "Admitted Deleted");
    hub.until_history("stolen", "Admitted Revoked Deleted");

    hub.restart_with("--history-ttl=1s");
    hub.admin.until_code(&record_path("shops", "running"), 404);
    let left = hub.admin.until(&record_path("shops", "stolen"), |record| record["spec"]["events"].is_null());
    assert_eq!(left["spec"]["revocation"]["note"], "stolen");
    let token = workspace.token("stores");
    workspace.held(&token, "stolen", "Revoked");

    assert_has(&hub.hubgate("uninstall --held delete").ok(), &["The deleted Cluster shops/stolen stays revoked."]);
    workspace.register(&token, "stolen").fails(422, "this cluster was revoked");
}
