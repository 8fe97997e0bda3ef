//! How soon Secrets follow their source, to one place and to many, and what unrelated ones cost.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Method;
use hubgate::sandbox::{ControlPlane, Options, all_projects};
use serde_json::{Value, json};

use crate::Size;
use crate::api::{Api, as_sent};
use crate::calls::{COPY, Calls};
use crate::hub::{Hub, Writer, options};
use crate::pace::{burst, fastest_width, fresh, until};
use crate::race::Race;
use crate::report::{Report, Target};

const SOURCES: &str = "/api/v1/namespaces/c-member-p-shop/secrets";
const COPY_LABEL: &str = "hubgate.dev/project-secret-copy";
const POLL_EVERY: Duration = Duration::from_millis(2);
/// Less than any writer takes for one copy.
const SHORTEST_COPY: Duration = Duration::from_micros(300);
const WIDTH: usize = 32;

/// A hub with one member, on which project `p-shop` has the Secret `registry`.
async fn hub_and_member() -> anyhow::Result<(Hub, ControlPlane, Api)> {
    // Copies outlive their source by this.
    let serve_flags = vec!["--sweep-after=1s".into()];
    let options = Options { projects: all_projects(), serve_flags, ..options("--enable=azure,project-secrets,api") };
    let hub = Hub::start(options).await?;
    let member = ControlPlane::start_member()?;
    hub.sandbox.introduce(&member)?;
    hub.sandbox.hub.apply(include_str!("../../src/cli/demo/project.yaml"))?;
    hub.quiet().await?;
    let api = Api::from_kubeconfig(&member.kubeconfig).await?;
    Ok((hub, member, api))
}

async fn add_to_project(member: &Api, namespace: &str) -> anyhow::Result<()> {
    let metadata = json!({ "name": namespace, "annotations": { "field.cattle.io/projectId": "c-member:p-shop" } });
    member.post("/api/v1/namespaces", &json!({ "metadata": metadata })).await.map(drop)
}

async fn arrival(api: &Api, path: &str, is_wanted: impl Fn(&Value) -> bool) -> anyhow::Result<Value> {
    until(POLL_EVERY, async || Some(api.get(path).await?).filter(&is_wanted).context("it is out of date")).await
}

pub async fn single(size: &Size, report: &mut Report) -> anyhow::Result<()> {
    let (mut hub, _running, member) = hub_and_member().await?;
    let uid = hub.sandbox.hub.run_kubectl("get clusters.cluster.x-k8s.io member -o jsonpath={.metadata.uid}", "")?;
    hub.sandbox.hub.apply(&include_str!("../../src/cli/demo/azure.yaml").replace("CLUSTER_UID", &uid))?;
    hub.quiet().await?;
    let (mut copied, mut rotated) = (Vec::new(), Vec::new());
    for _ in 0..size.single_joins {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let (name, started) = (fresh("shop"), Instant::now());
        add_to_project(&member, &name).await?;
        arrival(&member, &format!("/api/v1/namespaces/{name}/secrets/registry"), |_| true).await?;
        copied.push(started.elapsed());
        let (value, started) = (STANDARD.encode(&name), Instant::now());
        hub.admin
            .patch("/api/v1/namespaces/default/secrets/principal", &json!({ "data": { "clientSecret": value } }))
            .await?;
        let is_new = |secret: &Value| secret["data"]["AZURE_CLIENT_SECRET"] == value;
        arrival(&hub.admin, "/api/v1/namespaces/default/secrets/member-aso-secret", is_new).await?;
        rotated.push(started.elapsed());
    }
    report.quantile(
        "A new namespace has its project's Secret, median",
        &copied.into_iter().collect(),
        0.5,
        Target::None,
    );
    report.quantile("A rotated Azure secret has arrived, median", &rotated.into_iter().collect(), 0.5, Target::None);

    let before = hub.memory()?.0;
    burst("Unrelated Secrets", size.unrelated_secrets, WIDTH, async |_| {
        let secret = json!({ "metadata": { "name": fresh("unrelated") }, "stringData": { "key": "x".repeat(1024) } });
        hub.admin.send(Method::POST, "/api/v1/namespaces/default/secrets", secret.to_string()).await.map(drop)
    })
    .await?;
    let watched = hub.memory()?.0;
    hub.sandbox.stop()?;
    hub.sandbox.serve()?;
    let credential = "get credential/project-secret.c-member-p-shop.registry";
    until(Duration::from_millis(500), async || hub.sandbox.hub.run_kubectl(credential, "")).await?;
    let detail = format!("{before:.1} MiB before, {:.1} MiB after a restart", hub.memory()?.0);
    report.figure(
        &format!("Resident memory with {} unrelated Secrets", size.unrelated_secrets),
        watched,
        " MiB",
        Target::None,
        &detail,
    );
    Ok(())
}

/// Asks hubgate's metrics, more often towards the end. A watch would cost the member as much as hubgate's does.
async fn await_copies(hub: &Hub, before: &Calls, count: usize) -> anyhow::Result<()> {
    until(POLL_EVERY, async || {
        let missing = (count as u64).saturating_sub(hub.calls()?.since(before).of("POST secrets"));
        if missing == 0 {
            return Ok(());
        }
        tokio::time::sleep(SHORTEST_COPY * missing as u32).await;
        anyhow::bail!("{missing} copies are missing")
    })
    .await
}

/// Both writers use the member's own kubeconfig.
pub async fn fan_out(size: &Size, report: &mut Report) -> anyhow::Result<()> {
    let (hub, _running, member) = hub_and_member().await?;
    let namespaces: Vec<_> = (0..size.namespaces).map(|_| fresh("shop")).collect();
    let count = namespaces.len();
    let before = hub.calls()?;
    burst("Member namespaces", count, WIDTH, async |index| add_to_project(&member, &namespaces[index]).await).await?;
    hub.calls_within(&before, &COPY, count).await?;
    let source = as_sent(hub.admin.get(&format!("{SOURCES}/registry")).await?);
    let mut copy = as_sent(member.get(&format!("/api/v1/namespaces/{}/secrets/registry", namespaces[0])).await?);
    // Under another label, so that hubgate's watch does not carry the bare writer's copies.
    copy["metadata"]["labels"] = json!({ COPY_LABEL.replace("hubgate", "example"): "true" });
    copy["metadata"]["namespace"].take();
    let bare = async |width| {
        let mut copy = copy.clone();
        copy["metadata"]["name"] = fresh("bare").into();
        let body = copy.to_string();
        burst("Copies by the bare writer", count, width, async |index| {
            member
                .send(Method::POST, &format!("/api/v1/namespaces/{}/secrets", namespaces[index]), body.clone())
                .await
                .map(drop)
        })
        .await
    };
    let copies = async || anyhow::Ok(member.list(&format!("/api/v1/secrets?labelSelector={COPY_LABEL}")).await?.len());
    // Short bursts are noisy, and cheap to repeat.
    let mut race = Race::new(count, fastest_width(size.rounds, &bare).await?);
    for writer in (0..2 * size.rounds).flat_map(Writer::in_turn) {
        if writer == Writer::Bare {
            hub.quiet().await?;
            race.bare.run(bare(race.width)).await?;
            continue;
        }
        hub.admin.send(Method::DELETE, &format!("{SOURCES}/registry"), "").await?;
        until(250 * POLL_EVERY, async || (copies().await? == 0).then_some(()).context("copies are left over")).await?;
        hub.quiet().await?;
        let before = hub.calls()?;
        let copying = async {
            let started = Instant::now();
            hub.admin.post(SOURCES, &source).await?;
            await_copies(&hub, &before, count).await.map(|()| started.elapsed())
        };
        race.hubgate.run(copying).await?;
        report.calls("Fan-out", hub.calls_within(&before, &COPY, count).await?);
        ensure!(copies().await? == count, "copies are missing");
    }
    report.race(&format!("One source to {count} member namespaces"), &race, Target::AtLeast(0.9));
    Ok(())
}
