//! hubgate's own memory, start and listings on more clusters than one etcd holds, through the stand-in.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::json;

use crate::Size;
use crate::cpu::mebibytes;
use crate::fleet::{Agents, Gated, RBAC};
use crate::hub::{Hub, options};
use crate::pace::until;
use crate::report::{Report, Target, median_and_range};
use crate::stand_in::{RECORDS_API, StandIn};

pub async fn measure(size: &Size, report: &mut Report) -> anyhow::Result<()> {
    let count = size.clusters * 10;
    let mut hub = Hub::start(options("--standalone=fleet")).await?;
    let agents = Agents::new(&hub, "fleet-default").await?;
    let sample = Gated::new(&hub, &agents).await?.sample(&hub.admin).await?;
    // The imagined clusters get records like the sample's, which follows its join after a lull.
    let records = format!("{RECORDS_API}/clusterrecords");
    until(Duration::from_millis(250), async || hub.admin.list(&records).await?.pop().context("no record")).await?;
    let stand_in = StandIn::start(&hub, &sample, count).await?;
    hub.sandbox.stop()?;
    let mut figure = |what: &str, value: f64, unit, target, detail: &str| {
        report.figure(&format!("{count} imagined clusters: {what}"), value, unit, target, detail);
    };

    let started = Instant::now();
    let mut replica = hub.sandbox.spawn_relayed(stand_in.port, "hubgate", hub.sandbox.port)?;
    replica.wait_until_ready()?;
    hub.sandbox.server = Some(replica);
    let detail = format!("{:.1} s of it hubgate's CPU", hub.cpu_time()?.as_secs_f64());
    figure("ready", started.elapsed().as_secs_f64(), " s", Target::None, &detail);
    // The stand-in has no bindings, so hubgate repairs them all.
    until(Duration::from_secs(2), async || {
        hub.quiet().await?;
        let path = format!("{RBAC}/clusterrolebindings?labelSelector=hubgate.dev/shared-binding");
        let shards = hub.admin.list(&path).await?;
        let shared: usize = shards.iter().filter_map(|shard| Some(shard["subjects"].as_array()?.len())).sum();
        ensure!(shared == count + 1, "the shared bindings have {shared} accounts");
        Ok(())
    })
    .await?;
    let detail = format!("{:.1} s of CPU", hub.cpu_time()?.as_secs_f64());
    figure("first sweep over", started.elapsed().as_secs_f64(), " s", Target::None, &detail);
    let join = Gated::new(&hub, &agents).await?.join().await?.join;
    figure("one real join", join.as_secs_f64() * 1e3, " ms", Target::None, "");

    // kubectl asks for at most five pages a second, of 500 rows unless it is told otherwise.
    for resource in ["joinrequests", "joinrequests --chunk-size=5000", "credentials --chunk-size=5000"] {
        let (started, cpu) = (Instant::now(), hub.cpu_time()?);
        let lines = hub.sandbox.hub.run_kubectl(&format!("get {resource}"), "")?.lines().count();
        ensure!(lines > count, "kubectl printed only {lines} {resource}");
        let detail = format!("{:.1} s of hubgate's CPU", (hub.cpu_time()? - cpu).as_secs_f64());
        figure(&format!("kubectl get {resource}"), started.elapsed().as_secs_f64(), " s", Target::None, &detail);
    }
    let detail = format!("{:.0} MiB at the end", hub.memory()?.0);
    figure("most resident memory", hub.peak_memory()?, " MiB", Target::AtMost(512.0), &detail);

    let plane = &hub.sandbox.hub;
    let server = format!("https://127.0.0.1:{}", stand_in.port);
    let kubeconfig = json!({
        "clusters": [{ "name": "hub", "cluster": { "server": server, "certificate-authority": "ca.crt" } }],
        "users": [{ "name": "admin", "user": { "token": hub.admin_token } }],
        "contexts": [{ "name": "hub", "context": { "cluster": "hub", "user": "admin" } }],
        "current-context": "hub",
    });
    let kubeconfig = plane.workdir.write("stand-in.kubeconfig", &kubeconfig.to_string())?;
    for command in ["requests", "clusters", "requests -o json", "clusters -o json"] {
        let runs: Vec<_> =
            (0..size.rounds).map(|_| list(&hub, &kubeconfig, command, count)).collect::<Result<_, _>>()?;
        let (time, _) = median_and_range(runs.iter().map(|(time, _)| time.as_secs_f64()).collect());
        let (memory, range) = median_and_range(runs.iter().map(|&(_, memory)| memory).collect());
        figure(
            &format!("hubgate {command}"),
            memory,
            " MiB",
            Target::AtMost(150.0),
            &format!("{range}, in {time:.1} s"),
        );
    }
    Ok(())
}

/// The time of a command that prints a line for each cluster, and the most memory that it was seen to have.
fn list(hub: &Hub, kubeconfig: &Path, arguments: &str, count: usize) -> anyhow::Result<(Duration, f64)> {
    let output = tempfile::NamedTempFile::new()?;
    let mut command = hub.sandbox.hubgate();
    command.args(arguments.split(' ')).env("KUBECONFIG", kubeconfig).stdin(Stdio::null()).stdout(output.reopen()?);
    let started = Instant::now();
    let mut running = command.spawn()?;
    let mut memory = 0.0;
    while running.try_wait()?.is_none() {
        memory = mebibytes(running.id(), "VmHWM:").unwrap_or(memory);
        std::thread::sleep(Duration::from_millis(20));
    }
    let time = started.elapsed();
    let lines = std::fs::read_to_string(output)?.lines().count();
    ensure!(lines > count, "hubgate {arguments} printed only {lines} lines");
    Ok((time, memory))
}
