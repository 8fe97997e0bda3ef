//! The operator's verbs, with the shipped roles, and the trail that they leave.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::fleet::Workspace;
use crate::support::ocm::{self, outcome};
use crate::support::*;

/// A workspace in which every request is held.
fn quarantine(name: &str) -> (Workspace, Client) {
    STANDALONE.policy(name, json!({ "action": "Hold", "match": { "workspaces": [name] } }));
    let workspace = Workspace::new(&STANDALONE, name);
    let token = workspace.token("stores");
    (workspace, token)
}

#[test]
fn an_approver_decides_and_the_cluster_remembers_who_and_why() {
    let (hub, (workspace, token)) = (&*STANDALONE, quarantine("decide"));
    let request = workspace.held(&token, "decide-1", "PolicyHold");
    let (approver, kubeconfig) = hub.operator("site-approver", "hubgate:approver", Some("decide"));
    let (_, viewer) = hub.operator("onlooker", "hubgate:viewer", None);
    hub.kubectl("create clusterrole patcher --verb=patch --resource=clusterregistrations.fleet.cattle.io", "").ok();
    let (patcher, _) = hub.operator("patcher", "patcher", None);
    patcher.has_rights(&["patch fleet.cattle.io clusterregistrations /"], &[]);
    let (path, accept) = (workspace.path_of(&request), annotations(json!({ "hubgate.dev/decision": "accept" })));
    patcher.patch(&path, accept).refused("NotAnApprover");
    approver.patch(&path, annotations(json!({ "hubgate.dev/decision": "yes" }))).refused("InvalidDecision");
    hub.hubgate(&format!("accept decide-1 --dry-run --kubeconfig {viewer}")).fails("cannot patch");
    hub.hubgate(&format!("accept decide-1 --kubeconfig {kubeconfig}")).fails("--workspace");
    assert_has(
        &hub.hubgate(&format!("accept decide-1 -n decide --dry-run --kubeconfig {kubeconfig}")).quietly(),
        &["(dry run)"],
    );
    assert_eq!(hub.admin.get(&path).ok(), request);

    hub.hubgate(&format!("accept decide-1 -n decide --reason ticket-4711 --kubeconfig {kubeconfig}")).quietly();
    let agent = workspace.collect(&token, &request);
    let (holder, who) =
        (record(&hub.admin.get(&agent.cluster_path).ok(), "holder"), "system:serviceaccount:default:site-approver");
    assert_eq!(
        ["decidedBy", "note", "policy", "reason", "token"].map(|key| text(&holder[key])),
        [who, "ticket-4711", "decide", "Accepted", "stores"]
    );
    text(&holder["at"]).parse::<jiff::Timestamp>().unwrap();

    let lines = eventually(|| {
        when(hub.audit(json!({ "uid": request["metadata"]["uid"], "dryRun": false })), |lines| lines.len() == 3)
    });
    let told =
        lines.iter().map(|line| ["stage", "verdict", "decidedBy"].map(|key| text(&line[key]))).collect::<Vec<_>>();
    assert_eq!(told, [["admission", "Hold", ""], ["operator", "Grant", who], ["writer", "Grant", who]]);
    let manual = include_str!("../../../docs/reference/audit.md");
    for line in &lines {
        assert_eq!(text(&line["admissionUID"]).len(), 36);
        assert_eq!(line.as_object().unwrap().len(), 24);
        line.as_object()
            .unwrap()
            .keys()
            .for_each(|field| assert!(manual.contains(&format!("`{field}`")), "{field} is not documented"));
    }
}

#[test]
fn kubectl_annotate_decides_too_and_a_newer_request_inherits_a_denial() {
    let (hub, (workspace, token)) = (&*STANDALONE, quarantine("annotate"));
    let annotate = |request: &Value, rest: &str| {
        hub.kubectl(&format!("annotate --overwrite -n annotate clusterregistration {} {rest}", name(request)), "")
            .quietly()
    };
    let first = workspace.held(&token, "till", "PolicyHold");
    annotate(
        &first,
        r#"hubgate.dev/decision=deny hubgate.dev/reason=unknown hubgate.dev/decided={"by":"someone-else"}"#,
    );
    workspace.until_verdict(&first, "Refuse/Denied");
    let second = workspace.register(&token, "till");
    assert_has(&second.warnings, &["will not grant", "Denied"]);
    let second = second.ok();
    let decided =
        record(&hub.admin.until(&workspace.path_of(&second), |second| !record(second, "decided").is_null()), "decided");
    assert_eq!((&decided["by"], &decided["note"]), (&json!("admin"), &json!("unknown")));
    hub.admin.until_code(&workspace.path_of(&first), 404);
    annotate(&second, "hubgate.dev/decision=accept");
    workspace.collect(&token, &second);
}

#[test]
fn many_are_decided_at_once_but_rivals_and_namesakes_never() {
    let (hub, (workspace, token)) = (&*STANDALONE, quarantine("bulk"));
    let requests: Vec<_> =
        (0..30).map(|index| workspace.held(&token, &format!("bulk-{index}"), "PolicyHold")).collect();
    let rival = workspace.held(&workspace.token("other"), "bulk-0", "PolicyHold");
    let stray = workspace.held(&token, "stray", "PolicyHold");
    let (plant, csr) = ocm::Agent::arrive(hub, "bulk-plant");
    let said = hub.hubgate("accept bulk-*").fails("1 of 31 failed");
    assert_has(&said, &[&format!("hubgate accept fleet.bulk.{}", name(&rival))]);
    requests[1..].iter().for_each(|request| drop(workspace.collect(&token, request)));
    plant.collect(&csr);
    hub.hubgate(&format!("accept fleet.bulk.{}", name(&requests[0]))).ok();
    workspace.collect(&token, &requests[0]);

    let borrower = workspace.held(&token, "bulk-plant", "PolicyHold");
    hub.hubgate("accept -c bulk-plant").fails("can mean several clusters");
    hub.hubgate("deny --all -n bulk --reason cleanup").ok();
    [stray, borrower].iter().for_each(|request| drop(workspace.until_verdict(request, "Refuse/Denied")));
    hub.hubgate("deny bulk-1").fails("hubgate revoke");

    let (_, csr) = ocm::Agent::arrive(hub, "unwanted");
    hub.hubgate("deny unwanted --dry-run").ok();
    assert_eq!(outcome(&hub.admin, &csr), "Pending");
    hub.hubgate("deny unwanted --reason no-ticket").ok();
    let listed: Value =
        serde_json::from_str(&hub.hubgate("requests --protocol ocm --state denied -o json").quietly()).unwrap();
    let denied =
        listed["items"].as_array().unwrap().iter().find(|request| request["spec"]["cluster"] == "unwanted").unwrap();
    assert_eq!((&denied["status"]["decidedBy"], &denied["status"]["note"]), (&json!("admin"), &json!("no-ticket")));
}

#[test]
fn a_stolen_fleet_device_loses_its_rights_and_cannot_simply_rejoin() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "stolen"));
    let token = workspace.token("stores");
    let agent = workspace.join(&token, "stolen-till", "NewCluster");
    let (_, kubeconfig) = hub.operator("fleet-revoker", "hubgate:approver", None);
    hub.hubgate("revoke nobody").fails("there is no cluster");
    hub.hubgate("revoke stolen-till --dry-run").ok();
    agent.still_works();
    assert_has(
        &hub.hubgate(&format!("revoke stolen-till --reason theft --kubeconfig {kubeconfig}")).quietly(),
        &["Delete the token and create it again"],
    );
    agent.is_cut_off();
    assert_eq!(
        record(&hub.admin.get(&agent.cluster_path).ok(), "revoked-by")["by"],
        "system:serviceaccount:default:fleet-revoker"
    );
    let request = workspace.held(&token, "stolen-till", "Revoked");
    hub.hubgate("accept stolen-till").fails("--force");
    hub.hubgate("accept stolen-till --force").ok();
    workspace.collect(&token, &request);
    assert_eq!(record(&hub.admin.get(&agent.cluster_path).ok(), "revoked-by"), Value::Null);
}

#[test]
fn a_stolen_ocm_device_loses_its_rights_and_its_name_needs_force() {
    let hub = &*STANDALONE;
    let (agent, client) = ocm::Agent::joined(hub, "stolen-plant");
    let right = ["list work.open-cluster-management.io manifestworks stolen-plant/"];
    client.has_rights(&right, &[]);
    let (_, kubeconfig) = hub.operator("ocm-revoker", "hubgate:approver", None);
    hub.hubgate(&format!("revoke stolen-plant --reason theft --kubeconfig {kubeconfig}")).quietly();
    client.has_rights(&[], &right);
    hub.admin.patch(&agent.path, ocm::accepts(true)).refused("Revoked");
    let successor = ocm::Agent::new(hub, "stolen-plant", "b");
    let request = successor.ask();
    assert_eq!(verdict(&request), "Hold/Revoked");
    hub.kubectl(&format!("certificate approve {}", name(&request)), "").fails("Revoked");
    let accept = format!("accept -c stolen-plant --key {} --kubeconfig {kubeconfig}", successor.fingerprint());
    hub.hubgate(&accept).fails("--force admits it");
    hub.policy("stolen-plant", json!({ "action": "Refuse", "match": { "clusters": ["stolen-plant"] } }));
    hub.hubgate(&format!("{accept} --force")).fails("PolicyRefuse");
    assert_eq!(hub.admin.get(&agent.path).ok()["metadata"]["annotations"]["hubgate.dev/revoked"], "theft");
    hub.admin.delete(&format!("{POLICIES}/stolen-plant")).ok();
    hub.hubgate(&format!("{accept} --force")).ok();
    successor.collect(&request).has_rights(&right, &[]);
}

#[test]
fn a_leaked_token_is_deleted_and_what_joined_since_is_revoked() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "leak"));
    let (token, other) = (workspace.token("leaky"), workspace.token("other"));
    let before = workspace.join(&token, "before", "NewCluster");
    let since = jiff::Timestamp::now();
    let (after, unrelated) =
        (workspace.join(&token, "after", "NewCluster"), workspace.join(&other, "unrelated", "NewCluster"));
    let held = workspace.held(&token, "unrelated", "ClusterTaken");
    assert_has(&hub.hubgate(&format!("revoke --token leaky --since {since} --dry-run")).quietly(), &[&after.cluster]);
    after.still_works();
    hub.hubgate(&format!("revoke --token leaky --since {since}")).quietly();
    after.is_cut_off();
    workspace.until_verdict(&held, "Hold/TokenDeleted");
    eventually(|| when(workspace.register(&token, "unrelated").code, |code| [401, 403].contains(code)));
    [&before, &unrelated].iter().for_each(|agent| agent.still_works());

    // A token of the same name holds what the old one held.
    hub.admin.until_code("/api/v1/namespaces/leak/secrets/leaky", 404);
    workspace.join(&workspace.token("leaky"), "before", "Rejoin");
}

#[test]
fn requests_can_be_watched_and_a_callers_text_stays_text() {
    let (hub, (workspace, token)) = (&*STANDALONE, quarantine("watch"));
    let hostile = "a\x1b[2J\nb\u{202e}";
    let request = workspace.held(&token, hostile, "PolicyHold");
    let mut watch =
        hub.sandbox.hubgate().args(["requests", "--watch", "-n", "watch"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_has(&lines.nth(1).unwrap(), &["Held", r"a\u{1b}[2J\nb\u{202e}"]);
    let said = hub.hubgate(&format!("accept {}", name(&request))).quietly();
    assert!(lines.any(|line| line.contains("Granted")));
    watch.kill().unwrap();
    watch.wait().unwrap();
    for shown in [
        said,
        hub.hubgate("requests -o wide").ok(),
        hub.kubectl("get joinrequests -o wide", "").ok(),
        hub.log("hubgate"),
        hub.metrics(),
    ] {
        assert!(!shown.contains(['\x1b', '\u{202e}']));
    }
    assert!(!hub.metrics().contains("stores"));
    let listed: Value = serde_saphyr::from_str(&hub.hubgate("requests -n watch -o yaml").quietly()).unwrap();
    assert_eq!(listed["items"][0]["spec"]["clientID"], hostile);
    assert_has(&hub.hubgate("completion bash").quietly(), &["--requesters"]);
}

#[test]
fn a_glob_displaces_no_agent_and_a_denial_outlasts_a_retry() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "careful"));
    let token = workspace.token("stores");
    let agent = workspace.join(&token, "careful-1", "NewCluster");
    agent.check_in(0);
    let claim = workspace.held(&token, "careful-1", "ClusterTaken");
    hub.admin.create_namespace("careful-payments");
    let (_, csr) = ocm::Agent::arrive(hub, "careful-payments");
    assert_has(
        &hub.hubgate("accept careful-* --force").quietly(),
        &["--held-for ClusterTaken", "--held-for NamespaceTaken"],
    );
    assert_eq!(
        (record(&hub.admin.get(&workspace.path_of(&claim)).ok(), "decided"), outcome(&hub.admin, &csr)),
        (Value::Null, "Pending".into())
    );
    assert_has(
        &hub.hubgate("accept careful-* --held-for ClusterTaken --dry-run").quietly(),
        &["in place of its present agent"],
    );

    hub.hubgate("deny careful-1").ok();
    workspace.until_verdict(&claim, "Refuse/Denied");
    agent.fall_silent(&hub.admin);
    let retry = workspace.register(&token, "careful-1").ok();
    workspace.until_verdict(&retry, "Refuse/Denied");
    agent.still_works();
    hub.hubgate("accept careful-1").fails(&format!("hubgate accept fleet.careful.{}", name(&retry)));
}

#[test]
fn a_revocation_gets_past_a_finalizer_and_an_edited_client_id_and_is_signed_once() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "stubborn"));
    let token = workspace.token("stores");
    let request = with(
        crate::support::fleet::registration("stubborn"),
        json!({ "metadata": { "finalizers": ["example.com/keep"] } }),
    );
    let agent = workspace.collect(&token, &workspace.send(&token, request).ok());
    hub.admin.patch(&agent.cluster_path, json!({ "spec": { "clientID": "edited" } })).ok();
    hub.hubgate(&format!("revoke {} --reason theft", agent.cluster)).ok();
    agent.is_cut_off();
    assert_has(&hub.hubgate(&format!("revoke {}", agent.cluster)).ok(), &["already revoked"]);
    let as_before = annotations(json!({ "hubgate.dev/revoked": null, "hubgate.dev/revoked-by": null }));
    let restored = hub.admin.patch(&agent.cluster_path, as_before).ok();
    assert_eq!(record(&restored, "revoked-by")["note"], "theft");
}
