//! What a join costs on a full hub, against one with a tenth of its clusters. They take turns, as machines drift.

use std::time::Duration;

use crate::calls::FLEET_JOIN;
use crate::cpu::Cpu;
use crate::fleet::{Agents, Gated};
use crate::hub::{Hub, options};
use crate::pace::burst;
use crate::report::{Report, Target};

const WIDTH: usize = 32;
const TURNS: usize = 4;

/// The sums over some joins, with the Events that follow them.
#[derive(Default)]
struct Cost {
    joins: usize,
    time: Duration,
    cpu: Duration,
    calls: u64,
    /// Of all programs, and without the Events.
    profile: Cpu,
}

impl Cost {
    async fn add(
        &mut self,
        hub: &Hub,
        joins: usize,
        joining: impl Future<Output = anyhow::Result<Duration>>,
    ) -> anyhow::Result<()> {
        let (calls, cpu) = (hub.calls()?, hub.cpu_time()?);
        self.time += self.profile.count(joining).await?;
        hub.await_writes(&calls, &FLEET_JOIN, joins).await?;
        self.joins += joins;
        self.cpu += hub.cpu_time()? - cpu;
        self.calls += hub.calls()?.since(&calls).total();
        Ok(())
    }

    fn joins_a_second(&self) -> f64 {
        self.joins as f64 / self.time.as_secs_f64()
    }

    fn milliseconds_each(&self) -> f64 {
        self.cpu.as_secs_f64() * 1e3 / self.joins as f64
    }

    fn calls_each(&self) -> f64 {
        self.calls as f64 / self.joins as f64
    }
}

/// `full` has so many `clusters`, and gains a tenth more.
pub async fn measure(full: &Hub, to_full: &Gated<'_>, clusters: usize, report: &mut Report) -> anyhow::Result<()> {
    let small = Hub::start(options("--standalone=fleet")).await?;
    let agents = Agents::new(&small, "fleet-default").await?;
    let to_small = Gated::new(&small, &agents).await?;
    // Halfway through the turns, it has a tenth.
    to_small.burst("Filling the small hub", clusters / 20, WIDTH).await?;
    small.quiet().await?;

    let hubs = [(&small, &to_small), (full, to_full)];
    let mut bursts = [Cost::default(), Cost::default()];
    let count = clusters / 10 / TURNS;
    for _ in 0..TURNS {
        for ((hub, gated), cost) in hubs.iter().zip(&mut bursts) {
            cost.add(hub, count, gated.burst("Fleet joins through hubgate", count, WIDTH)).await?;
        }
    }
    for (size, cost) in [clusters / 10, clusters].into_iter().zip(&bursts) {
        report.profiles.push(cost.profile.table(&format!("A join of a burst at {size} clusters"), cost.joins));
    }
    let mut singles = [Cost::default(), Cost::default()];
    let count = count.div_ceil(6);
    for _ in 0..TURNS {
        for ((hub, gated), cost) in hubs.iter().zip(&mut singles) {
            cost.add(hub, count, burst("Single Fleet joins", count, 1, async |_| gated.join().await.map(drop))).await?;
        }
    }

    for (what, [small, full], target) in [
        ("Fleet joins a second", bursts.each_ref().map(Cost::joins_a_second), Target::AtLeast(0.7)),
        ("CPU for each join of a burst", bursts.each_ref().map(Cost::milliseconds_each), Target::AtMost(1.2)),
        ("CPU for each single join", singles.each_ref().map(Cost::milliseconds_each), Target::AtMost(1.2)),
        ("API calls for each join", bursts.each_ref().map(Cost::calls_each), Target::AtMost(1.2)),
    ] {
        let measure = format!("{what} at {clusters} clusters, against {}", clusters / 10);
        report.figure(&measure, full / small, " x", target, &format!("{full:.1} against {small:.1}"));
    }
    Ok(())
}
