//! How soon Secrets follow their source, and what unrelated ones cost.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::{StreamExt, TryStreamExt};
use hubgate::sandbox::{ControlPlane, Options, Project, Sandbox};
use serde_json::{Value, json};

use crate::api::Api;
use crate::report;

const RUNS: usize = 50;
const UNRELATED: usize = 50_000;

pub async fn measure(options: Options) -> anyhow::Result<()> {
    let features = vec!["--enable=azure,project-secrets,api".into()];
    let mut sandbox = Sandbox::start(Options { features, projects: Project::ALL.into(), ..options })?;
    let member = ControlPlane::start_member()?;
    sandbox.introduce(&member)?;
    let uid = sandbox.hub.run_kubectl("get clusters.cluster.x-k8s.io member -o jsonpath={.metadata.uid}", "")?;
    sandbox.hub.apply(&include_str!("../../src/cli/demo/azure.yaml").replace("CLUSTER_UID", &uid))?;
    sandbox.hub.apply(include_str!("../../src/cli/demo/project.yaml"))?;
    let (hub, member) =
        (Api::from_kubeconfig(&sandbox.hub.kubeconfig).await?, Api::from_kubeconfig(&member.kubeconfig).await?);
    let (mut copied, mut rotated) = (Vec::new(), Vec::new());
    for run in 0..RUNS {
        tokio::time::sleep(Duration::from_millis(if run == 0 { 3000 } else { 100 })).await;
        let (name, started) = (format!("run-{run}"), Instant::now());
        member.post("/api/v1/namespaces", &json!({ "metadata": { "name": name, "annotations": { "field.cattle.io/projectId": "c-member:p-shop" } } })).await?;
        copied.push(arrival(&member, &format!("/api/v1/namespaces/{name}/secrets/registry"), started, |_| true).await?);
        let (value, started) = (STANDARD.encode(&name), Instant::now());
        hub.patch("/api/v1/namespaces/default/secrets/principal", &json!({ "data": { "clientSecret": value } }))
            .await?;
        let is_new = |secret: &Value| secret["data"]["AZURE_CLIENT_SECRET"] == value;
        rotated.push(arrival(&hub, "/api/v1/namespaces/default/secrets/member-aso-secret", started, is_new).await?);
    }
    report("A new namespace has its project's Secret", copied);
    report("A rotated Azure secret has arrived", rotated);

    let before = resident_mebibytes(&sandbox)?;
    let create = async |index| {
        let secret =
            json!({ "metadata": { "name": format!("unrelated-{index}") }, "stringData": { "key": "x".repeat(1024) } });
        hub.post("/api/v1/namespaces/default/secrets", &secret).await.map(drop)
    };
    futures::stream::iter(0..UNRELATED).map(create).buffer_unordered(32).try_collect::<()>().await?;
    let watched = resident_mebibytes(&sandbox)?;
    sandbox.stop()?;
    sandbox.serve()?;
    sandbox.hub.run_kubectl("wait credential/project-secret.c-member-p-shop.registry --for=create --timeout=5m", "")?;
    let listed = resident_mebibytes(&sandbox)?;
    println!(
        "Resident memory: {before} MiB; {watched} MiB with {UNRELATED} unrelated Secrets; {listed} MiB after a restart on them"
    );
    Ok(())
}

async fn arrival(
    api: &Api,
    path: &str,
    started: Instant,
    is_wanted: impl Fn(&Value) -> bool,
) -> anyhow::Result<Duration> {
    while !api.get(path).await.is_ok_and(|found| is_wanted(&found)) {
        ensure!(started.elapsed() < Duration::from_secs(60), "{path} never arrived");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    Ok(started.elapsed())
}

fn resident_mebibytes(sandbox: &Sandbox) -> anyhow::Result<u64> {
    let metrics = sandbox.server.as_ref().context("hubgate is not running")?.get("/metrics")?;
    let bytes = metrics
        .lines()
        .find_map(|line| line.strip_prefix("process_resident_memory_bytes "))
        .context("no memory metric")?;
    Ok(bytes.parse::<u64>()? >> 20)
}
