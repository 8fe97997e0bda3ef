//! One hubgate process, from an empty hub to a full one: memory, the cost of a join, a flood, rest and a restart.

use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio::time::sleep;

use crate::calls::FLEET_JOIN;
use crate::fleet::{Agents, Gated};
use crate::hub::{Hub, options};
use crate::latencies::Latencies;
use crate::report::{Report, Target};
use crate::{Size, reviews};

const WIDTH: usize = 32;
const FLOOD_WIDTH: usize = 128;
const PROBE_EVERY: Duration = Duration::from_millis(500);

/// hubgate's milliseconds of CPU and its API calls, for each join.
struct Cost {
    cpu: f64,
    calls: f64,
}

pub async fn measure(size: &Size, report: &mut Report) -> anyhow::Result<()> {
    let mut hub = Hub::start(options("--standalone=fleet")).await?;
    let (agents, flooders) = (Agents::new(&hub, "fleet-default").await?, Agents::new(&hub, "flooded").await?);
    let memory = async |hub: &Hub, report: &mut Report, when: &str, limit| {
        hub.quiet().await?;
        report.figure(&format!("Resident memory {when}"), hub.resident_mebibytes()?, " MiB", Target::AtMost(limit), "");
        anyhow::Ok(())
    };
    memory(&hub, report, "when idle", 25.0).await?;
    let (gated, batch) = (Gated::new(&hub, &agents).await?, size.clusters / 20);
    cost(&hub, &gated, batch).await?;
    memory(&hub, report, &format!("after {batch} joins"), 40.0).await?;
    cost(&hub, &gated, batch).await?;
    let early = cost(&hub, &gated, batch).await?;

    let probes = flood(&gated, &Gated::new(&hub, &flooders).await?, size.clusters / 2).await?;
    let joined = 3 * batch + size.clusters / 2 + probes.count();
    report.quantile(
        &format!("Slowest join beside a flood of {}", size.clusters / 2),
        &probes,
        1.0,
        Target::AtMost(2000.0),
    );
    gated.burst("Filling the hub", size.clusters.saturating_sub(joined), WIDTH).await?;
    memory(&hub, report, &format!("with {} clusters", size.clusters), 100.0).await?;
    let late = cost(&hub, &gated, batch).await?;
    for (what, early, late, unit) in [("CPU", early.cpu, late.cpu, " ms"), ("API calls", early.calls, late.calls, "")] {
        let (measure, detail) = (
            format!("{what} for each join, from {} to {} clusters", 2 * batch, size.clusters),
            format!("{early:.2}{unit}, then {late:.2}{unit}"),
        );
        report.figure(&measure, late / early, " x", Target::AtMost(1.2), &detail);
    }
    let failed = agents.failed_first_uses.get() + flooders.failed_first_uses.get();
    ensure!(failed == 0, "{failed} credentials failed their first use");
    drop(gated);

    let before = hub.calls()?;
    sleep(size.rest).await;
    let at_rest = hub.calls()?.since(&before).writes();
    report.figure(
        "Writes at rest, the Lease apart",
        at_rest.total() as f64,
        "",
        Target::AtMost(0.0),
        &format!("in {:?}", size.rest),
    );
    reviews::measure(&hub, &agents, size, report).await?;
    report.quantile("kubectl get joinrequests, median", &list(&hub, size)?, 0.5, Target::None);

    let ready = restart(&mut hub)?;
    report.figure("Ready after a restart", ready.as_secs_f64(), " s", Target::AtMost(10.0), "");
    sleep(size.rest).await;
    memory(&hub, report, "after a restart", 100.0).await?;
    let restarted = hub.calls()?.writes();
    report.figure(
        "Writes after a restart, the Lease apart",
        restarted.total() as f64,
        "",
        Target::AtMost(0.0),
        &format!("in {:?}", size.rest),
    );
    ensure!(
        at_rest.total() + restarted.total() == 0,
        "hubgate wrote {at_rest:?} at rest, and {restarted:?} after a restart"
    );
    Ok(())
}

/// Of `count` more joins, with the Events that follow them.
async fn cost(hub: &Hub, gated: &Gated<'_>, count: usize) -> anyhow::Result<Cost> {
    let (before, cpu) = (hub.calls()?, hub.cpu_time()?);
    gated.burst("Fleet joins through hubgate", count, WIDTH).await?;
    hub.await_writes(&before, &FLEET_JOIN, count).await?;
    let (calls, cpu) = (hub.calls()?.since(&before), hub.cpu_time()? - cpu);
    Ok(Cost { cpu: cpu.as_secs_f64() * 1e3 / count as f64, calls: calls.total() as f64 / count as f64 })
}

/// Times one join after another until the last of the flood's requests, all of them grantable, has its credential.
async fn flood(bystander: &Gated<'_>, flooder: &Gated<'_>, count: usize) -> anyhow::Result<Latencies> {
    let is_over = std::cell::Cell::new(false);
    let flooding = async { flooder.burst("A flood", count, FLOOD_WIDTH).await.map(|_| is_over.set(true)) };
    let probing = async {
        let mut times = Vec::new();
        while !is_over.get() {
            sleep(PROBE_EVERY).await;
            times.push(bystander.join().await?.join);
        }
        anyhow::Ok(times.into_iter().collect())
    };
    Ok(tokio::try_join!(flooding, probing)?.1)
}

fn list(hub: &Hub, size: &Size) -> anyhow::Result<Latencies> {
    let once = |_| {
        let started = Instant::now();
        let lines = hub.sandbox.hub.run_kubectl("get joinrequests", "")?.lines().count();
        ensure!(lines > size.clusters, "only {lines} lines");
        Ok(started.elapsed())
    };
    (0..10).map(once).collect()
}

fn restart(hub: &mut Hub) -> anyhow::Result<Duration> {
    hub.sandbox.stop()?;
    let mut replica = hub.sandbox.spawn_replica("hubgate", hub.sandbox.port)?;
    let started = Instant::now();
    replica.wait_until_ready()?;
    hub.sandbox.server = Some(replica);
    Ok(started.elapsed())
}
