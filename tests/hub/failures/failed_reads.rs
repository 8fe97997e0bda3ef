//! A read that fails is not taken for absence, and is not tried again at full speed.

use std::time::Duration;

use hubgate::sandbox::{Options, Project};

use crate::support::delivery::*;
use crate::support::fleet::Workspace;
use crate::support::invitation::Invited;
use crate::support::watches::{Fault, Watches};
use crate::support::*;

const WATCH: &str = "watch=true";

fn not_found() -> Fault {
    Fault::Answer(404, "404 page not found".into())
}

#[test]
fn a_404_for_a_watch_or_a_list_of_the_hub_deletes_nothing() {
    let projects = vec![Project::Fleet, Project::Ocm, Project::ClusterApi];
    let features = "--enable=fleet,ocm,exports,secret-exports,api --standalone=fleet,ocm";
    let (hub, watches) = Watches::start_with(Options { projects, ..options(features, "--sweep-after=1s") });
    let workspace = Workspace::new(&hub, "shops");
    let agent = workspace.join(&workspace.token("stores"), "till", "NewCluster");
    let (_, plant) = ocm::Agent::joined(&hub, "plant");
    let invited = Invited::new(&hub, "shops", "store", "");
    let (copying, copy) = prepared(&hub, "unread");
    copying.create("ClusterAPI", json!({}));
    copying.cluster("c", &MEMBER.kubeconfig());
    let tokens = Export::of_kind(&hub, "CredentialExport", "unread-tokens");
    tokens.create("ClusterAPI", json!({ "prune": true, "token": { "role": "cluster-admin" } }));
    tokens.cluster("c", &MEMBER.kubeconfig());
    let (copied, exported) = (until_holds(&copy, "first"), tokens.delivered("unread-tokens-c"));

    // One watch, as the others then go on with what they know; every watch; and every list.
    for words in [&["/joininvitations?", WATCH][..], &[WATCH], &["limit="]] {
        watches.tamper(words, not_found());
        eventually(|| when(watches.arrivals(&[words, &["/joininvitations?"]].concat()).len(), |&count| count >= 2));
    }
    watches.mend();
    // The queues are in order again once a new change arrives.
    hub.admin.put_secret("unread", "source", holding("second"));
    assert_eq!(until_holds(&copy, "second")["metadata"]["uid"], copied["metadata"]["uid"]);
    workspace.join(&invited.client, &invited.client_id, "Invited");
    agent.still_works();
    plant.has_rights(&ocm::agents_rights("plant").each_ref().map(String::as_str), &[]);
    assert_eq!(hub.admin.get(&path_of(&exported)).ok()["data"], exported["data"]);
    tokens.client(&exported).get("/api/v1/namespaces").ok();
}

#[test]
fn a_secret_that_is_deleted_after_its_export_does_not_come_back_while_the_exports_watch_lags() {
    let (hub, watches) =
        Watches::start_with(Options { projects: vec![Project::ClusterApi], ..options("--enable=exports", "") });
    let export = Export::of_kind(&hub, "CredentialExport", "lagging");
    export.create("ClusterAPI", json!({ "token": { "role": "cluster-admin" } }));
    export.cluster("c", &MEMBER.kubeconfig());
    let secret = export.delivered("lagging-c");
    export.reports("Delivered", "");

    watches.silence(&["credentialexports"]);
    hub.admin.delete(&export.path).ok();
    let reads = || watches.arrivals(&["GET", "/credentialexports/lagging"]).len();
    let before = reads();
    hub.admin.delete(&path_of(&secret)).ok();
    let is_back = || hub.admin.get(&path_of(&secret)).code == 200;
    eventually(|| when(reads() > before + 1 || is_back(), |&has_reacted| has_reacted));
    assert!(!is_back());

    watches.mend();
    watches.relay.close_connections();
    eventually(|| when(on_member(&secret), Vec::is_empty));
}

#[test]
fn a_404_for_a_members_namespaces_deletes_no_copy() {
    let (watches, kubeconfig) = Watches::before_member(&MEMBER.plane);
    let (export, copy) = prepared(&DELIVERY, "unwatched");
    export.create("ClusterAPI", json!({}));
    export.cluster("c", &kubeconfig);
    let before = until_holds(&copy, "first");
    for words in [&["/namespaces?", WATCH][..], &["/namespaces?"]] {
        watches.tamper(words, not_found());
        eventually(|| when(watches.arrivals(words).len(), |&count| count >= 3));
    }
    watches.mend();
    DELIVERY.admin.put_secret("unwatched", "source", holding("second"));
    assert_eq!(until_holds(&copy, "second")["metadata"]["uid"], before["metadata"]["uid"]);
    DELIVERY.admin.delete(&export.path).ok();
    MEMBER.admin.until_code(&copy, 404);
}

#[test]
fn a_watch_that_only_fails_backs_off_and_counts_as_stale() {
    let (hub, watches) = Watches::start("--enable=fleet");
    let gone = json!({ "type": "ERROR", "object": { "kind": "Status", "code": 410, "message": "too old" } });
    for (resource, fault) in [
        ("/joininvitations?", Fault::Answer(200, format!("{gone}\n"))),
        ("/clusterregistrationtokens?", Fault::Answer(500, String::new())),
        ("/clusterregistrations?", Fault::Answer(200, String::new())),
        ("/joinpolicies?", Fault::BreakOff),
    ] {
        let words = [resource, WATCH];
        watches.tamper(&words, fault);
        let arrivals = eventually(|| when(watches.arrivals(&words), |arrivals| arrivals.len() >= 4));
        // A slow machine only makes the pauses longer.
        assert!(arrivals[3] - arrivals[0] >= Duration::from_millis(200 + 400 + 800), "{resource}");
    }
    let readiness = || hub.sandbox.server.as_ref().unwrap().get("/readyz").unwrap();
    eventually(|| when(readiness(), |said| said.starts_with("stale") && said.contains("joinpolicies")));
}
