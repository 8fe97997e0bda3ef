//! Whether members that are dead or silent slow the delivery of tokens to the others.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use anyhow::ensure;
use http::Method;
use hubgate::sandbox::{ControlPlane, Options, Project, free_port};
use serde_json::json;

use crate::Size;
use crate::api::Api;
use crate::hub::{Hub, options};
use crate::pace::{burst, fresh, until};
use crate::report::{Report, Target};

const EXPORTS: &str = "/apis/hubgate.dev/v1alpha1/credentialexports";
const WIDTH: usize = 32;
const LOOK_EVERY: Duration = Duration::from_millis(200);

/// Every fifth member is out of order, and of those every second is silent.
fn server_of(index: usize, live: &str, dead: u16, silent: u16) -> String {
    match index % 10 {
        4 => format!("https://127.0.0.1:{dead}"),
        9 => format!("https://127.0.0.1:{silent}"),
        _ => live.into(),
    }
}

async fn add_cluster(hub: &Api, name: &str, kubeconfig: &str, is_live: bool) -> anyhow::Result<()> {
    let secret = json!({ "metadata": { "name": format!("{name}-kubeconfig") }, "stringData": { "value": kubeconfig } });
    hub.post("/api/v1/namespaces/default/secrets", &secret).await?;
    let clusters = "/apis/cluster.x-k8s.io/v1beta2/namespaces/default/clusters";
    let metadata = json!({ "name": name, "labels": { "live": is_live.to_string() } });
    hub.post(clusters, &json!({ "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "metadata": metadata, "spec": { "paused": false } })).await?;
    hub.patch(
        &format!("{clusters}/{name}/status"),
        &json!({ "status": { "initialization": { "controlPlaneInitialized": true } } }),
    )
    .await
}

/// The time until a new export has served every live member. It is then removed with all that it made.
async fn serve(hub: &Hub, member: &Api, live: usize, picks_all: bool) -> anyhow::Result<Duration> {
    let name = fresh("export");
    let selector = if picks_all { json!({}) } else { json!({ "matchLabels": { "live": "true" } }) };
    let spec = json!({
        "source": { "kind": "ClusterAPI", "selector": selector },
        "token": { "role": "cluster-admin" },
        "target": { "format": "Kubeconfig", "namespace": "default" },
    });
    let (before, started) = (hub.calls()?, Instant::now());
    hub.admin.post(EXPORTS, &json!({ "apiVersion": "hubgate.dev/v1alpha1", "kind": "CredentialExport", "metadata": { "name": name }, "spec": spec })).await?;
    // For each member, its token's anchor and then the Secret on the hub.
    until(LOOK_EVERY, async || {
        ensure!(hub.calls()?.since(&before).of("POST secrets") >= 2 * live as u64, "Secrets are missing");
        Ok(())
    })
    .await?;
    let time = started.elapsed();

    let secrets = format!("/api/v1/namespaces/default/secrets?labelSelector=hubgate.dev/credential-export={name}");
    until(LOOK_EVERY, async || {
        ensure!(hub.admin.list(&secrets).await?.len() == live, "a live member has no Secret");
        Ok(())
    })
    .await?;
    hub.admin.send(Method::DELETE, &format!("{EXPORTS}/{name}"), "").await?;
    hub.admin.send(Method::DELETE, &secrets, "").await?;
    until(5 * LOOK_EVERY, async || {
        let accounts =
            member.list("/api/v1/namespaces/kube-system/serviceaccounts?labelSelector=hubgate.dev/export").await?;
        ensure!(accounts.is_empty(), "accounts are left on the members");
        Ok(())
    })
    .await?;
    hub.quiet().await?;
    Ok(time)
}

/// It picks no namespace, as the members are one API server and their copies would collide.
async fn connect_to_all(hub: &Hub, live: usize) -> anyhow::Result<()> {
    let exports = "/apis/hubgate.dev/v1alpha1/secretexports";
    let spec = json!({
        "secretRef": { "namespace": "default", "name": "member-0-kubeconfig" },
        "source": { "kind": "ClusterAPI" },
        "namespaces": { "names": ["none"] },
    });
    hub.admin.post(exports, &json!({ "apiVersion": "hubgate.dev/v1alpha1", "kind": "SecretExport", "metadata": { "name": "all" }, "spec": spec })).await?;
    until(5 * LOOK_EVERY, async || {
        ensure!(hub.admin.get(&format!("{exports}/all")).await?["status"]["ready"] == live, "not all are connected");
        Ok(())
    })
    .await
}

/// One real API server stands for all the live members.
pub async fn measure(size: &Size, report: &mut Report) -> anyhow::Result<()> {
    let hub =
        Hub::start(Options { projects: vec![Project::ClusterApi], ..options("--enable=exports,secret-exports,api") })
            .await?;
    let running = ControlPlane::start_member()?;
    let member = Api::from_kubeconfig(&running.kubeconfig).await?;
    let kubeconfig = std::fs::read_to_string(&running.kubeconfig)?;
    // It never accepts, so a client waits for its handshake.
    let silent = TcpListener::bind("127.0.0.1:0")?;
    let (dead_port, silent_port) = (free_port()?, silent.local_addr()?.port());
    burst("Members", size.members, WIDTH, async |index| {
        let server = server_of(index, &running.url, dead_port, silent_port);
        add_cluster(
            &hub.admin,
            &format!("member-{index}"),
            &kubeconfig.replace(&running.url, &server),
            server == running.url,
        )
        .await
    })
    .await?;
    hub.quiet().await?;

    let live = size.members / 5 * 4;
    let (mut alone, mut among_dead) = (Duration::ZERO, Duration::ZERO);
    for round in 0..size.rounds {
        for picks_all in [round % 2 == 1, round % 2 == 0] {
            let time = serve(&hub, &member, live, picks_all).await?;
            *(if picks_all { &mut among_dead } else { &mut alone }) += time;
        }
    }
    let mean = |total: Duration| total.as_secs_f64() / size.rounds as f64;
    let detail = format!("{:.1} s against {:.1} s", mean(among_dead), mean(alone));
    let measure = format!("Time to serve {live} members beside {} dead or silent, against none", size.members - live);
    report.figure(&measure, mean(among_dead) / mean(alone), " x", Target::AtMost(1.2), &detail);
    report.figure("Most resident memory meanwhile", hub.peak_memory()?, " MiB", Target::AtMost(150.0), "");

    connect_to_all(&hub, live).await?;
    report.figure(
        "The same, once a SecretExport also watches each live member",
        hub.peak_memory()?,
        " MiB",
        Target::AtMost(150.0),
        "",
    );
    Ok(())
}
