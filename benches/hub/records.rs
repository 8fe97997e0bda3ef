//! What ClusterRecords cost: a burst's rate, memory, and the time of a year's report.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use hubgate::sandbox::run;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::Size;
use crate::fleet::{Agents, Gated};
use crate::hub::{Hub, options};
use crate::pace::{burst, fresh};
use crate::report::{Report, Target, median_and_range};

const WIDTH: usize = 32;
const RECORDS: &str = "/apis/hubgate.dev/v1alpha1/namespaces/fleet-default/clusterrecords";
/// What each cluster has been through in the year.
const EVENTS: [&str; 5] = ["Invited", "Admitted", "Revoked", "RevocationLifted", "Replaced"];

pub async fn measure(size: &Size, baseline: Option<&Path>, report: &mut Report) -> anyhow::Result<()> {
    a_years_records(size, report).await?;
    match baseline {
        Some(baseline) => bursts(size, baseline, report).await,
        None => Ok(()),
    }
}

async fn a_years_records(size: &Size, report: &mut Report) -> anyhow::Result<()> {
    let mut hub = Hub::start(options("--standalone=fleet")).await?;
    let before = memory_after_a_start(&mut hub, size).await?;
    burst("Records", size.clusters, WIDTH, async |_| hub.admin.post(RECORDS, &record()).await.map(drop)).await?;
    let after = memory_after_a_start(&mut hub, size).await?;
    let each = (after - before) * 1024.0 / size.clusters as f64;
    let detail = format!("{before:.1} MiB with none, and {after:.1} MiB with {}", size.clusters);
    report.figure("Memory for each cluster's record", each, " KiB", Target::AtMost(1.0), &detail);

    let mut seconds = Vec::new();
    for _ in 0..3 {
        let started = Instant::now();
        let csv = run(hub.sandbox.hubgate().args(["history", "--since=365d", "--output=csv"]), "")?;
        seconds.push(started.elapsed().as_secs_f64());
        ensure!(
            csv.lines().count() == 1 + size.clusters * EVENTS.len(),
            "the report has {} lines",
            csv.lines().count()
        );
    }
    let (median, range) = median_and_range(seconds);
    report.figure(
        &format!("A year's report for {} clusters", size.clusters),
        median,
        " s",
        Target::AtMost(10.0),
        &range,
    );
    Ok(())
}

/// hubgate's own memory in MiB, without the program's pages, once it has started and come to rest.
async fn memory_after_a_start(hub: &mut Hub, size: &Size) -> anyhow::Result<f64> {
    hub.sandbox.stop()?;
    hub.sandbox.serve()?;
    hub.quiet().await?;
    tokio::time::sleep(size.rest.min(Duration::from_secs(15))).await;
    let (resident, program) = hub.memory()?;
    Ok(resident - program)
}

fn record() -> Value {
    let name = fresh("store");
    let event = |(months, type_): (i64, &str)| {
        let at = Timestamp::now() - SignedDuration::from_hours((10 - months) * 30 * 24);
        json!({ "at": at, "type": type_, "by": "oidc:operator@example.com", "note": "ticket 4711, as agreed", "through": format!("invitation/{name}"), "clientID": name })
    };
    let events: Vec<_> = (0..).zip(EVENTS).map(event).collect();
    // With a clusterUID and no cluster, each would wait in a queue. One more fingerprint takes as much memory.
    let spec =
        json!({ "protocol": "fleet", "events": events, "endedInvitations": ["9d573f9a61c07be2", "41f70b9d6cb14e0a"] });
    json!({ "apiVersion": "hubgate.dev/v1alpha1", "kind": "ClusterRecord", "metadata": { "name": name }, "spec": spec })
}

/// The two programs take turns on one hub. Each round has both orders, as whoever goes later meets a fuller server.
async fn bursts(size: &Size, baseline: &Path, report: &mut Report) -> anyhow::Result<()> {
    let mut hub = Hub::start(options("--standalone=fleet")).await?;
    let agents = Agents::new(&hub, "fleet-default").await?;
    let programs = [hub.sandbox.options.program.clone(), baseline.into()];
    let count = size.fleet_burst / 4;
    let mut ratios = Vec::new();
    let mut written_meanwhile = 0;
    for _ in 0..size.rounds {
        let mut times = [Duration::ZERO; 2];
        for turn in [0, 1, 1, 0] {
            hub.sandbox.stop()?;
            hub.sandbox.options.program.clone_from(&programs[turn]);
            hub.sandbox.serve()?;
            // The records of the other program's clusters follow after a lull.
            tokio::time::sleep(Duration::from_secs(2)).await;
            hub.quiet().await?;
            let (gated, before) = (Gated::new(&hub, &agents).await?, hub.calls()?);
            times[turn] += gated.burst("Fleet joins", count, WIDTH).await?;
            written_meanwhile += hub.calls()?.since(&before).of("POST clusterrecords");
        }
        ratios.push(times[1].as_secs_f64() / times[0].as_secs_f64());
    }
    let (median, range) = median_and_range(ratios);
    let detail = format!("{range}; {written_meanwhile} records were written during a burst");
    report.figure(
        &format!("A burst of {count} Fleet joins, against the baseline"),
        median,
        "",
        Target::AtLeast(0.95),
        &detail,
    );
    Ok(())
}
