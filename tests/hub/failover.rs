//! Leaders that die, pause or stop, and a control plane that fails.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use hubgate::sandbox::Project;

use crate::support::fleet::{self, CREDENTIALS, Workspace};
use crate::support::pair::Pair;
use crate::support::*;

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/hubgate-system/leases/hubgate";

/// Asks until a request is stored, as an agent does.
fn persist(workspace: &Workspace, token: &Client, client_id: &str) -> Value {
    let ask = || {
        token
            .try_call("POST", &workspace.path("clusterregistrations"), &fleet::registration(client_id))
            .map_err(|error| error.to_string())
    };
    eventually(|| when(ask()?, |reply| reply.code == 201).map_err(|reply| format!("{reply:?}"))).body
}

/// Every cluster has one registration, whose credential works, and nothing else was left.
fn assert_settled(workspace: &Workspace, token: &Client, clusters: usize) {
    let admin = &workspace.admin;
    let is_settled = |requests: &Vec<Value>| {
        requests.len() == clusters && requests.iter().all(|request| request["status"]["granted"] == true)
    };
    let requests = eventually(|| {
        when(admin.list(&workspace.path("clusterregistrations")), is_settled).map_err(|requests| requests.len())
    });
    assert_eq!(
        requests.iter().map(|request| workspace.collect(token, request).cluster).collect::<BTreeSet<_>>().len(),
        clusters
    );
    assert_eq!(admin.list(&workspace.path("clusters")).len(), clusters);
    let kinds = [
        ("/api/v1", "serviceaccounts", 1),
        ("/api/v1", "secrets", 1),
        (RBAC, "roles", 2),
        (RBAC, "rolebindings", 3),
        (RBAC, "clusterrolebindings", 1),
    ];
    for (api, resource, each) in kinds {
        let is_granted = |object: &&Value| object["metadata"]["annotations"]["hubgate.dev/registration"].is_string();
        eventually(|| {
            when(
                (resource, admin.list(&format!("{api}/{resource}")).iter().filter(is_granted).count()),
                |&(_, found)| found == each * clusters,
            )
        });
    }
}

/// Sends the leader each of `signals` in turn, at seeded points of a burst of joins.
fn burst_with(joins: usize, signals: &[&str]) {
    let mut pair = Pair::start(options("--standalone=fleet", ""));
    let workspace = Workspace::new(&pair.hub, "shops");
    let (token, sent) = (workspace.token("stores"), AtomicUsize::new(0));
    let credentials = || workspace.admin.list(&format!("/api/v1/namespaces/{CREDENTIALS}/secrets")).len();
    let seed = std::env::var("HUBGATE_TEST_SEED").unwrap_or_default();
    let send_up_to = |limit| {
        in_parallel(8, |_| {
            while let Ok(index) =
                sent.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |sent| (sent < limit).then_some(sent + 1))
            {
                persist(&workspace, &token, &format!("till-{index}"));
            }
        })
    };
    for (round, &signal) in signals.iter().enumerate() {
        let (leader, share) = (pair.leader(), joins / signals.len());
        let point = round * share
            + usize::from_str_radix(&fleet::sha256(&format!("{seed} {round}"))[..4], 16).unwrap() % (share / 2);
        std::thread::scope(|scope| {
            scope.spawn(|| send_up_to((round + 1) * share));
            eventually(|| when(sent.load(Ordering::Relaxed), |&sent| sent > point));
            pair.service.lead_to(&[pair.replicas[1 - leader].port]);
            pair.replicas[leader].process.signal(signal).unwrap();
            let struck = Instant::now();
            eventually(|| when(pair.leads(1 - leader), |&leads| leads));
            let before = credentials();
            persist(&workspace, &token, &format!("after-{round}"));
            eventually(|| when(credentials(), |&written| written > before));
            println!("SIG{signal} after {point} requests: the new leader had written within {:.1?}", struck.elapsed());
            if signal == "STOP" {
                pair.replicas[leader].process.signal("CONT").unwrap();
                eventually(|| when(pair.leads(leader), |&leads| !leads));
            }
        });
        if signal != "STOP" {
            assert_eq!(pair.replicas[leader].process.wait().unwrap().success(), signal == "TERM");
            pair.restart(leader);
        }
        pair.service.lead_to(&[pair.replicas[0].port, pair.replicas[1].port]);
    }
    assert_settled(&workspace, &token, sent.into_inner() + signals.len());
}

#[test]
fn a_leader_that_is_killed_or_stopped_is_replaced() {
    burst_with(40, &["KILL", "TERM"]);
}

#[test]
#[ignore = "takes minutes: make chaos"]
fn five_hundred_joins_survive_kills_a_pause_and_a_stop() {
    burst_with(500, &["KILL", "STOP", "KILL", "TERM", "KILL"]);
}

#[test]
fn sigterm_lets_a_request_in_flight_finish() {
    use std::io::{Read, Write};
    let mut hub = Hub::start(options("", ""));
    hub.admin.until(LEASE, |lease| lease["spec"]["holderIdentity"].is_string());
    let mut stream = crate::bad_input::connect_to(&hub);
    let body = br#"{"request":{"uid":"in-flight","operation":"CREATE","userInfo":{},"object":{}}}"#;
    write!(
        stream,
        "POST /mutate/clusterregistrations HTTP/1.1\r\nhost: h\r\nexpect: 100-continue\r\ncontent-length: {}\r\n\r\n",
        body.len()
    )
    .unwrap();
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    let mut server = hub.sandbox.server.take().unwrap();
    server.process.signal("TERM").unwrap();
    eventually(|| {
        when(server.get("/readyz").unwrap_or_else(|error| error.to_string()), |said| said == "shutting down")
    });
    stream.write_all(body).unwrap();
    let mut answer = String::new();
    let _ = stream.read_to_string(&mut answer);
    assert_has(&answer, &["200 OK", "in-flight"]);
    assert!(server.process.wait().unwrap().success());
    // The next leader need not wait for the Lease to run out.
    let lease = hub.admin.get(LEASE).ok()["spec"].clone();
    assert_eq!((&lease["holderIdentity"], &lease["leaseDurationSeconds"]), (&Value::Null, &json!(15)));
}

#[test]
fn it_survives_a_restart_expired_watches_throttling_and_a_crd_that_comes_back() {
    let mut hub = Hub::start(options("--standalone=fleet", ""));
    let (admin, workspace) = (hub.admin.clone(), Workspace::new(&hub, "shops"));
    let token = workspace.token("stores");
    let (kept, deleted) =
        (workspace.join(&token, "kept", "NewCluster"), workspace.join(&token, "deleted", "NewCluster"));

    // A restarted API server has no history, so the watches of a hubgate that missed something have expired.
    let server = hub.sandbox.server.take().unwrap();
    server.process.signal("STOP").unwrap();
    hub.sandbox.hub.restart_api_server().unwrap();
    admin.delete(&workspace.path_of(&deleted.request)).ok();
    hub.sandbox.hub.restart_api_server().unwrap();
    server.process.signal("CONT").unwrap();
    hub.sandbox.server = Some(server);
    deleted.is_cut_off();
    workspace.collect(&token, &persist(&workspace, &token, "after-restart"));

    hub.sandbox.hub.apply(include_str!("../data/throttle.yaml")).unwrap();
    let mut sent = 0;
    while hub.calls(&["\"429\""]) == 0 {
        assert!(sent < 100, "nothing was throttled");
        persist(&workspace, &token, &format!("throttled-{sent}"));
        sent += 1;
        std::thread::sleep(Duration::from_millis(50));
    }
    hub.kubectl("delete flowschema throttle", "").ok();
    admin.delete(&deleted.cluster_path).ok();
    assert_settled(&workspace, &token, sent + 2);

    hub.kubectl("delete crd clusterregistrations.fleet.cattle.io", "").ok();
    kept.is_cut_off();
    hub.sandbox.hub.install_crds(&[Project::Fleet], hub.sandbox.options.real_crds.as_deref()).unwrap();
    workspace.collect(&token, &persist(&workspace, &token, "kept"));
}
