//! JoinPolicy on a real hub, and `hubgate policy test` without one.

use std::process::Command;

use crate::support::fleet::{self, Workspace};
use crate::support::ocm::{self, CLUSTERS, CSRS};
use crate::support::*;

#[test]
fn the_schema_catches_mistakes_at_apply_time() {
    for (spec, expected) in [
        ("{}", "spec.action: Required"),
        ("{action: Allow}", "Unsupported value"),
        ("{action: Grant, maxCluster: 1}", "unknown field \"spec.maxCluster\""),
        ("{action: Grant, maxClusters: -1}", "spec.maxClusters"),
        ("{action: Grant, expires: tomorrow}", "spec.expires"),
        ("{action: Grant, expires: '9999-12-31T23:59:59Z'}", "leave expires out"),
        ("{action: Refuse, rejoin: WhenSilent}", "refuses rejoins too"),
        ("{action: Grant, match: {protocols: [ocm], tokens: [t]}}", "need the protocol fleet"),
        ("{action: Grant, match: {clusters: ['']}}", "spec.match.clusters[0]"),
        ("{action: Grant, labels: {set: {'a b': c}}}", "valid label key"),
        ("{action: Grant, labels: {set: {hubgate.dev/a: c}}}", "reserved"),
        ("{action: Grant, labels: {set: {a: 'b c'}}}", "spec.labels.set.a"),
    ] {
        let policy =
            format!("apiVersion: hubgate.dev/v1alpha1\nkind: JoinPolicy\nmetadata: {{name: wrong}}\nspec: {spec}");
        STANDALONE.kubectl("create --dry-run=server -f -", &policy).fails(expected);
    }
    STANDALONE.kubectl("create --dry-run=server -f docs/examples/policies.yaml", "").quietly();
}

#[test]
fn held_fleet_requests_are_judged_again_when_a_policy_changes() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "again"));
    let token = workspace.token("stores");
    let policy =
        |spec| hub.policy("again", with(json!({ "match": { "workspaces": ["again"], "tokens": ["sto*"] } }), spec));
    policy(json!({ "action": "Hold" }));
    let request = workspace
        .send(
            &token,
            with(
                fleet::registration("till"),
                json!({ "spec": { "clusterLabels": { "region": "north", "env": "prod" } } }),
            ),
        )
        .ok();
    assert_eq!((verdict(&request), &record(&request, "grant")["policy"]), ("Hold/PolicyHold".into(), &json!("again")));
    policy(json!({ "action": "Refuse" }));
    workspace.until_verdict(&request, "Refuse/PolicyRefuse");
    workspace.register(&token, "other").refused("PolicyRefuse");
    workspace.join(&workspace.token("unmatched"), "other", "NewCluster");
    policy(json!({ "action": "Grant", "expires": "2020-01-01T00:00:00Z" }));
    workspace.until_verdict(&request, "Hold/PolicyExpired");
    assert_has(&hub.kubectl("get joinpolicy again", "").quietly(), &["PRIORITY", "Grant", "PolicyExpired"]);

    policy(
        json!({ "action": "Grant", "rejoin": "WhenSilent", "labels": { "allow": ["region"], "set": { "tier": "edge" } } }),
    );
    let agent = workspace.collect(&token, &request);
    let cluster = hub.admin.get(&agent.cluster_path).ok();
    assert_eq!(
        cluster["metadata"]["labels"],
        json!({ "region": "north", "tier": "edge", "fleet.cattle.io/cluster": agent.cluster })
    );
    assert_eq!(record(&cluster, "holder")["policy"], "again");
    hub.admin.until(&format!("{POLICIES}/again"), |policy| {
        policy["status"]["clusters"] == 1 && policy["status"]["conditions"][0]["status"] == "True"
    });
}

#[test]
fn under_a_grant_an_ocm_cluster_joins_by_itself_and_keeps_to_its_labels() {
    let (hub, admin) = (&*STANDALONE, &STANDALONE.admin);
    let asserted = labels(json!({ "region": "north", "env": "prod", "tier": "core" }));
    let (early, agent) = (ocm::Agent::new(hub, "auto-early", "a"), ocm::Agent::new(hub, "auto-1", "a"));
    early.caller.post(CLUSTERS, &with(ocm::managed_cluster("auto-early"), asserted.clone())).ok();
    admin.patch(&early.path, labels(json!({ "team": "blue" }))).ok();
    let early_request = early.ask();
    hub.policy("auto", json!({ "action": "Grant", "match": { "clusters": ["auto-*"] }, "labels": { "allow": ["region"], "set": { "tier": "edge" } } }));
    early.collect(&early_request);
    assert_eq!(
        admin.get(&early.path).ok()["metadata"]["labels"],
        json!({ "region": "north", "tier": "edge", "team": "blue" })
    );

    let request = agent.ask();
    assert_eq!(verdict(&request), "Grant/PolicyGrant");
    assert_has(
        &agent.caller.post(CLUSTERS, &with(ocm::managed_cluster("auto-1"), asserted)).warnings,
        &["dropped", "env"],
    );
    let client = agent.collect(&request);
    let holder = record(&client.until_code(&agent.path, 200), "holder");
    assert_eq!(
        (&holder["policy"], &holder["reason"], &holder["decidedBy"]),
        (&json!("auto"), &json!("PolicyGrant"), &Value::Null)
    );
    let relabel = |change: Value| {
        eventually(|| {
            when(client.put(&agent.path, &with(client.get(&agent.path).ok(), labels(change.clone()))), |reply| {
                reply.code != 409
            })
        })
    };
    for change in [json!({ "env": "prod" }), json!({ "tier": "core" }), json!({ "tier": null })] {
        relabel(change).refused("LabelNotAllowed");
    }
    assert_eq!(
        relabel(json!({ "region": "south" })).ok()["metadata"]["labels"],
        json!({ "region": "south", "tier": "edge" })
    );
}

#[test]
fn a_grant_lifts_no_hold_that_has_a_cause() {
    let (hub, admin) = (&*STANDALONE, &STANDALONE.admin);
    hub.policy("cause", json!({ "action": "Grant", "match": { "clusters": ["cause-*"] } }));
    hub.policy("cause-banned", json!({ "action": "Refuse", "match": { "clusters": ["cause-banned"] } }));
    let asks = |cluster| verdict(&ocm::Agent::new(hub, cluster, "b").ask());
    let (holder, request) = ocm::Agent::arrive(hub, "cause-taken");
    holder.collect(&request);
    assert_eq!(asks("cause-taken"), "Hold/ClusterTaken");
    admin.patch(&holder.path, ocm::accepts(false)).ok();
    assert_eq!(asks("cause-taken"), "Hold/SwitchedOff");
    admin.create_namespace("cause-namespace");
    holder.caller.post(CLUSTERS, &with(ocm::managed_cluster("cause-aws"), annotations(json!({ ocm::ARN: "" })))).ok();
    eventually(|| {
        when([asks("cause-namespace"), asks("cause-aws")], |found| {
            found == &["Hold/NamespaceTaken", "Hold/AwsIdentity"]
        })
    });
    let stranger = ocm::Agent::new(hub, "cause-stranger", "a");
    assert_eq!(verdict(&admin.post(CSRS, &stranger.csr()).ok()), "Hold/AwaitingApproval");
    holder.caller.post(CSRS, &ocm::Agent::new(hub, "cause-banned", "a").csr()).refused("PolicyRefuse");
    holder.caller.post(CLUSTERS, &ocm::managed_cluster("cause-banned")).refused("PolicyRefuse");
}

#[test]
fn rejoin_when_silent_lets_a_new_key_replace_an_ocm_agent_once_its_lease_is_stale() {
    let hub = &*BESIDE;
    hub.policy("silent", json!({ "action": "Grant", "rejoin": "WhenSilent", "match": { "clusters": ["silent-*"] } }));
    // On a busy machine an agent can fall silent before its successor has asked. Another cluster is tried then.
    let mut names = (0..).map(|number| format!("silent-{number}"));
    let (holder, successor, request) = eventually(|| {
        let name = names.next().unwrap();
        let holder = joined_with_a_short_lease(hub, &name);
        let successor = ocm::Agent::new(hub, &name, "b");
        let request = successor.ask();
        when(verdict(&request), |verdict| verdict == "Hold/ClusterTaken").map(|_| (holder, successor, request))
    });
    successor.collect(&request);
    assert_eq!(record(&hub.admin.get(&holder.path).ok(), "holder")["reason"], "Rejoin");
}

fn joined_with_a_short_lease(hub: &Hub, name: &str) -> ocm::Agent {
    let (holder, request) = ocm::Agent::arrive(hub, name);
    holder.collect(&request);
    hub.admin
        .post("/api/v1/namespaces", &json!({ "metadata": { "name": name, "labels": request["metadata"]["labels"] } }))
        .ok();
    hub.admin.patch(&holder.path, json!({ "spec": { "leaseDurationSeconds": 2 } })).ok();
    let renewed = format!("{:.6}", jiff::Timestamp::now());
    hub.admin
        .post(
            &format!("/apis/coordination.k8s.io/v1/namespaces/{name}/leases"),
            &json!({ "metadata": { "name": "managed-cluster-lease" }, "spec": { "renewTime": renewed } }),
        )
        .ok();
    holder
}

#[test]
fn max_clusters_holds_when_twenty_requests_of_both_protocols_race() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "quota"));
    let token = workspace.token("stores");
    hub.policy("quota", json!({ "action": "Grant", "match": { "clusters": ["quota-*"] }, "maxClusters": 5 }));
    in_parallel(20, |index| match (format!("quota-{index}"), index % 2) {
        (name, 0) => workspace.register(&token, &name).ok(),
        (name, _) => ocm::Agent::arrive(hub, &name).1,
    });
    let settles_at = |granted, held| {
        let requests =
            || hub.admin.list("/apis/ops.hubgate.dev/v1alpha1/joinrequests?fieldSelector=status.policy=quota");
        let count =
            |field: &str, value: &str| requests().iter().filter(|request| request["status"][field] == value).count();
        eventually(|| {
            when((count("state", "Granted"), count("reason", "PolicyFull")), |&counts| counts == (granted, held))
        });
        requests().into_iter().find(|request| request["status"]["state"] == "Granted").unwrap()["spec"].clone()
    };
    let first = settles_at(5, 15);
    hub.admin.until(&format!("{POLICIES}/quota"), |policy| {
        policy["status"]["clusters"] == 5 && policy["status"]["conditions"][0]["reason"] == "PolicyFull"
    });
    let clusters = if first["protocol"] == "ocm" { CLUSTERS.into() } else { workspace.path("clusters") };
    hub.admin.delete(&format!("{clusters}/{}", text(&first["cluster"]))).ok();
    settles_at(5, 14);
}

fn policy_test(yaml: &str) -> Ran {
    Ran::of(Command::new(PROGRAM).args(["policy", "test", "-f", "-"]), yaml)
}

const POLICY: &str = "apiVersion: hubgate.dev/v1alpha1\nkind: JoinPolicy\nmetadata: {name: p}\nspec:\n  action: Hold\n";
const CASE: &str = "apiVersion: ops.hubgate.dev/v1alpha1\nkind: JoinReview\nspec: {protocol: fleet, token: t, cluster: c}\nstatus:\n  verdict: Hold\n";

#[test]
fn policy_test_reads_yaml_as_people_write_it() {
    let examples = Ran::of(
        Command::new(PROGRAM).args([
            "policy",
            "test",
            "-f",
            "docs/examples/policies.yaml",
            "-f",
            "docs/examples/cases.yaml",
        ]),
        "",
    );
    assert_has(&examples.quietly(), &["cases as expected"]);
    let both = format!("{POLICY}---\n{CASE}");
    let item = |document: &str| format!("- {}\n", document.trim_end().replace('\n', "\n  "));
    let expected = policy_test(&both).quietly();
    for yaml in [
        format!("\u{feff}{}", both.replace('\n', "\r\n")),
        format!("# policies\n---\n{POLICY}  match:  # nothing yet\n---\n# empty\n---\n{CASE}---\n"),
        format!(
            "apiVersion: v1\nitems:\n{}{}kind: List\n",
            item(CASE),
            item(&format!("{POLICY}status: {{clusters: 3}}\n"))
        ),
    ] {
        let verdicts = |said: &str| said.split_once(": ").unwrap().1.to_owned();
        assert_eq!(verdicts(&policy_test(&yaml).quietly()), verdicts(&expected), "{yaml}");
    }
}

#[test]
fn policy_test_names_the_line_and_field_of_a_mistake() {
    let both = format!("{POLICY}---\n{CASE}");
    assert_has(
        &policy_test(&both.replace("verdict: Hold", "verdict: Grant")).fails("1 of 1 cases"),
        &["FAIL", "-:11: status.verdict: expected Grant, found Hold"],
    );
    for (from, to, expected) in [
        ("action: Hold", "action: Allow", "-:5: spec.action: unknown variant `Allow`"),
        ("action: Hold", "action: Hold\n  match:\n    token: [t]", "-:7: spec.match.token: unknown field"),
        (
            "action: Hold",
            "action: Hold\n  match:\n    tokens:\n    - a\n    - 7",
            "-:9: spec.match.tokens[1]: invalid type",
        ),
        ("action: Hold", "action: Refuse\n  rejoin: Hold", "-:6: spec.rejoin: action Refuse"),
        ("action: Hold", "priority: 1", "-:4: spec: missing field `action`"),
        ("action: Hold", "action: Hold\n  action: Grant", "-:6: "),
        ("action: Hold", "action: Hold\n  match:\n    tokens:\n    # - old", "-:7: spec.match.tokens: it has no value"),
        ("action: Hold", "action: Hold\n  expires: 2030-01-01T00:00Z", "-:6: spec.expires: write it like"),
        ("{name: p}", "{name: p, priority: 1}", "-:3: metadata.priority: unknown field"),
        ("kind: JoinPolicy", "kind: JoinPolcy", "-:2: kind: \"JoinPolcy\""),
        ("token: t, ", "", "-:9: spec.token: a Fleet caller needs"),
        ("verdict: Hold", "policy: p", "-:10: status.verdict: a case must say"),
        ("---\n", &format!("---\n{POLICY}---\n"), "-:9: metadata.name: p is already defined at -:3"),
        (&both, "", "no policy and no case"),
    ] {
        policy_test(&both.replace(from, to)).fails(expected);
    }
}

#[test]
fn policy_test_lints_policies_that_have_no_cases() {
    let policy = |name, spec| {
        format!("---\napiVersion: hubgate.dev/v1alpha1\nkind: JoinPolicy\nmetadata: {{name: {name}}}\nspec: {spec}\n")
    };
    let open = policy("open", "{action: Grant, priority: 1}");
    let hidden = policy("hidden", "{action: Refuse, match: {tokens: [lab]}, expires: 2099-03-01}");
    let ran = policy_test(&(open + &hidden));
    assert_has(&ran.err, &["-:4: Grant open restricts nothing", "-:9: hidden can never win, as open", "2 warnings"]);
    ran.ok();
}
