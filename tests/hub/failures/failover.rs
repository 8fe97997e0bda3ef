//! Leaders that die, pause or stop, and a control plane that fails.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use hubgate::sandbox::{Options, Project};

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

/// Waits until there are `count` registrations, all granted. A backlog takes as long as the machine needs, so only a
/// stall fails.
fn all_granted(workspace: &Workspace, count: usize) -> Vec<Value> {
    let mut most_granted = 0;
    loop {
        let settled = eventually(|| {
            let requests = workspace.admin.list(&workspace.path("clusterregistrations"));
            let waiting = requests.iter().filter(|request| request["status"]["granted"] != true);
            let waiting: Vec<_> = waiting.map(|request| format!("{} {}", name(request), verdict(request))).collect();
            let granted = requests.len() - waiting.len();
            if requests.len() == count && waiting.is_empty() {
                Ok(Some(requests))
            } else if granted > most_granted {
                most_granted = granted;
                Ok(None)
            } else {
                Err((requests.len(), waiting))
            }
        });
        if let Some(requests) = settled {
            return requests;
        }
        std::thread::sleep(Duration::from_millis(500));
    }
}

/// Every cluster has one registration, whose credential works, and nothing else was left.
fn assert_settled(workspace: &Workspace, token: &Client, clusters: usize) {
    let admin = &workspace.admin;
    let requests = all_granted(workspace, clusters);
    assert_eq!(
        requests.iter().map(|request| workspace.collect(token, request).cluster).collect::<BTreeSet<_>>().len(),
        clusters
    );
    assert_eq!(admin.list(&workspace.path("clusters")).len(), clusters);
    let kinds =
        [("/api/v1", "serviceaccounts", 1), ("/api/v1", "secrets", 1), (RBAC, "roles", 1), (RBAC, "rolebindings", 2)];
    for (api, resource, each) in kinds {
        let is_granted = |object: &&Value| object["metadata"]["annotations"]["hubgate.dev/registration"].is_string();
        eventually(|| {
            when(
                (resource, admin.list(&format!("{api}/{resource}")).iter().filter(is_granted).count()),
                |&(_, found)| found == each * clusters,
            )
        });
    }
    eventually(|| {
        let shards = admin.list(&format!("{RBAC}/clusterrolebindings?labelSelector=hubgate.dev/shared-binding"));
        let accounts = shards.iter().flat_map(|shard| shard["subjects"].as_array().unwrap());
        when(accounts.count(), |&shared| shared == clusters)
    });
    eventually(|| {
        let readers = admin.list(&format!("{RBAC}/roles?labelSelector=hubgate.dev/shared-binding"));
        let credentials = readers.iter().flat_map(|role| role["rules"][0]["resourceNames"].as_array().unwrap());
        when(credentials.count(), |&shared| shared == clusters)
    });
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
fn chaos_five_hundred_joins_survive_kills_a_pause_and_a_stop() {
    burst_with(500, &["KILL", "STOP", "KILL", "TERM", "KILL"]);
}

/// A write of hubgate's that the API server accepted.
#[derive(Debug)]
struct Landed {
    at: jiff::Timestamp,
    /// Each replica has a token of its own.
    token: Value,
    is_lease: bool,
}

/// From the API server's audit log, oldest first.
fn landed_writes(hub: &Hub) -> Vec<Landed> {
    let log = hub.log("audit");
    let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut writes: Vec<_> = events
        .filter(|event| event["responseStatus"]["code"].as_u64().is_some_and(|code| code < 300))
        .map(|event| Landed {
            at: text(&event["requestReceivedTimestamp"]).parse().unwrap(),
            token: event["user"]["extra"]["authentication.kubernetes.io/credential-id"].clone(),
            is_lease: event["objectRef"]["resource"] == "leases",
        })
        .collect();
    writes.sort_by_key(|write| write.at);
    writes
}

#[test]
#[ignore = "takes a minute: make chaos"]
fn chaos_on_a_slow_link_no_write_lands_after_the_successor_has_started() {
    let policy = tempfile::NamedTempFile::new().unwrap();
    let users = ["system:serviceaccount:hubgate-system:hubgate"];
    let rules = json!([{ "level": "Metadata", "users": users, "verbs": ["create", "update", "patch", "delete"] }]);
    std::fs::write(&policy, json!({ "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules }).to_string())
        .unwrap();
    let api_server_flags =
        vec![format!("--audit-policy-file={}", policy.path().display()), "--audit-log-path=audit.log".into()];
    let pair = Pair::start(Options { api_server_flags, ..options("--standalone=fleet", "") });
    let workspace = Workspace::new(&pair.hub, "shops");
    let token = workspace.token("stores");
    let leader = pair.leader();
    pair.service.lead_to(&[pair.replicas[1 - leader].port]);
    // Leaves the leader with open connections: on the slow link, a new one would not be ready in time.
    in_parallel(32, |index| persist(&workspace, &token, &format!("before-{index}")));
    assert_settled(&workspace, &token, 32);

    // The longest that a short Lease allows for: its renewals then still arrive before it ends.
    let delay = Duration::from_secs(5);
    let slowed = jiff::Timestamp::now();
    pair.links[leader].delay(delay, Duration::ZERO);
    // A grant reads before it writes, which takes too long on this link. A policy's status is written at once.
    let policy = json!({ "apiVersion": "hubgate.dev/v1alpha1", "kind": "JoinPolicy", "metadata": { "name": "a" }, "spec": { "action": "Grant" } });
    workspace.admin.post(POLICIES, &policy).ok();
    for index in 0..20 {
        persist(&workspace, &token, &format!("during-{index}"));
        std::thread::sleep(Duration::from_millis(500));
    }
    eventually(|| when(pair.leads(1 - leader), |&leads| leads));
    std::thread::sleep(delay);
    assert_settled(&workspace, &token, 52);

    let writes = landed_writes(&pair.hub);
    let former = &writes.iter().rfind(|write| write.is_lease && write.at < slowed).unwrap().token;
    let takeover = writes.iter().find(|write| write.is_lease && write.at > slowed && write.token != *former).unwrap();
    let last = writes.iter().rfind(|write| !write.is_lease && write.token == *former).unwrap();
    println!("last write after {:#}, takeover after {:#}", last.at - slowed, takeover.at - slowed);
    assert!(last.at > slowed + delay, "no write took the slow link");
    assert!(last.at < takeover.at, "{last:?} landed after {takeover:?}");
}

#[test]
#[ignore = "takes minutes: make chaos"]
fn chaos_on_a_slow_link_a_replica_leads_or_makes_way() {
    const LONG_LEASE: Duration = Duration::from_secs(20);
    let pair = Pair::start(options("--standalone=fleet", ""));
    let workspace = Workspace::new(&pair.hub, "shops");
    let token = workspace.token("stores");
    let leader = pair.leader();

    // The standby is cut off, so only the slow replica can lead. So sudden a change may cost it its short Lease.
    pair.links[1 - leader].cut();
    pair.links[leader].delay(Duration::from_millis(1500), Duration::from_millis(1500));
    pair.hub.admin.until(LEASE, |lease| lease["spec"]["leaseDurationSeconds"] == LONG_LEASE.as_secs());
    eventually(|| when(pair.leads(leader), |&leads| leads));

    // It keeps the long one.
    let changes = || pair.hub.log(&format!("replica-{leader}")).matches("leadership changed").count();
    let before = changes();
    std::thread::sleep(LONG_LEASE * 2);
    assert!(pair.leads(leader));
    assert_eq!(changes(), before, "the leader flapped");

    // Now its renewals would land, but be answered too late to lead by.
    pair.links[1 - leader].lead_to(&[pair.hub.admin.config.cluster_url.port_u16().unwrap()]);
    pair.links[leader].delay(Duration::from_millis(2250), Duration::from_millis(3000));
    pair.service.cut();
    pair.service.lead_to(&[pair.replicas[1 - leader].port]);
    eventually(|| when(pair.leads(1 - leader), |&leads| leads));
    eventually(|| when(pair.leads(leader), |&leads| !leads));
    workspace.collect(&token, &persist(&workspace, &token, "till"));
}

#[test]
fn sigterm_lets_a_request_in_flight_finish() {
    use std::io::{Read, Write};
    let mut hub = Hub::borrow(options("", ""));
    hub.admin.until(LEASE, |lease| lease["spec"]["holderIdentity"].is_string());
    let mut stream = crate::failures::bad_input::connect_to(&hub);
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
    assert!(lease["holderIdentity"].is_null() && lease["renewTime"].is_string(), "{lease}");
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

    hub.sandbox.hub.apply(include_str!("../../data/throttle.yaml")).unwrap();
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
