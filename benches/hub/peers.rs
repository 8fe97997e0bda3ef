//! The same joins granted by Fleet's and OCM's own controllers, and by hubgate beside them.

use std::fmt::Write;
use std::time::Duration;

use hubgate::sandbox::Process;

use crate::cpu::{Cpu, mebibytes};
use crate::fleet::{Agents, Gated, RBAC};
use crate::hub::{Hub, Writer, options};
use crate::joins::one_by_one;
use crate::latencies::Latencies;
use crate::pace::until;
use crate::race::Race;
use crate::report::{Report, Target};
use crate::served_calls::ServedCalls;
use crate::{Size, ocm, upstream};

const WIDTH: usize = 32;
const SINGLE_JOINS: usize = 9;
/// A profile leaves out the calls that are rarer than this for each join.
const RARE: f64 = 0.2;

/// One way to grant joins, over all rounds.
#[derive(Default)]
struct Contender {
    /// Of each round: the median time of a single join in ms, and the joins a second in its burst.
    singles: Vec<f64>,
    rates: Vec<f64>,
    joins: usize,
    cpu: Cpu,
    /// Of all clients: while the bursts ran, and until the hub was calm again.
    calls_in_bursts: ServedCalls,
    calls_until_calm: ServedCalls,
    /// The most that the granting process had resident, in MiB.
    memory: f64,
}

impl Contender {
    /// `burst` makes so many joins and returns their time. `granter` is the ID of the process that grants them.
    async fn round(
        &mut self,
        hub: &Hub,
        granter: u32,
        count: usize,
        burst: impl AsyncFn(usize) -> anyhow::Result<Duration>,
    ) -> anyhow::Result<()> {
        let singles: Latencies = one_by_one(SINGLE_JOINS, async || burst(1).await).await?.into_iter().collect();
        self.singles.push(singles.quantile(0.5));
        let before = ServedCalls::once_calm(&hub.admin).await?;
        self.rates.push(count as f64 / self.cpu.count(burst(count)).await?.as_secs_f64());
        self.joins += count;
        self.calls_in_bursts.add(&before, &ServedCalls::so_far(&hub.admin).await?);
        self.calls_until_calm.add(&before, &ServedCalls::once_calm(&hub.admin).await?);
        self.memory = self.memory.max(mebibytes(granter, "VmHWM:")?);
        Ok(())
    }

    /// Reports this contender's figures over those of the one that is `alone`, with a target for a burst and for one join.
    fn compare(&self, alone: &Self, against: &str, [burst, single]: [Target; 2], report: &mut Report) {
        report.ratios(&format!("A burst, against {against}"), [self, alone].map(|it| it.rates.clone()), "/s", burst);
        let times = [self, alone].map(|it| it.singles.clone());
        report.ratios(&format!("One join, time against {against}"), times, " ms", single);
    }

    fn report(&self, name: &str, report: &mut Report) {
        let each = |calls: f64| calls / self.joins as f64;
        let detail = format!("{:.1} of them before the last join is done", each(self.calls_in_bursts.total()));
        let calls = each(self.calls_until_calm.total());
        report.figure(&format!("{name}: API calls of all clients for each join"), calls, "", Target::None, &detail);
        report.figure(&format!("{name}: memory of the process that grants"), self.memory, " MiB", Target::None, "");

        let mut profile = format!("{name}: ms of CPU for each join of a burst, and calls during it and in all\n");
        for (program, time) in self.cpu.each(self.joins) {
            let _ = writeln!(profile, "{program:>48} {time:7.2}");
        }
        for (call, &all) in self.calls_until_calm.0.iter().filter(|&(_, &all)| each(all) >= RARE) {
            let during = self.calls_in_bursts.0.get(call).copied().unwrap_or_default();
            let _ = writeln!(profile, "{call:>48} {:7.2} {:7.2}", each(during), each(all));
        }
        report.profiles.push(profile);
    }
}

/// Fleet's controllers have no rate limit to lift.
pub async fn fleet(size: &Size, report: &mut Report) -> anyhow::Result<()> {
    let programs = upstream::fleet::NEWEST;
    let (mut alone, mut beside) = (Contender::default(), Contender::default());
    for writer in (0..size.rounds).flat_map(Writer::in_turn) {
        let (options, _crds) = upstream::with_crds(&programs.crds(), options("--enable=fleet,api"));
        let mut hub = Hub::without_hubgate(options).await?;
        let controller = programs.start_controller(&hub.sandbox.hub);
        let role = format!("{RBAC}/clusterroles/fleet-bundle-deployment");
        until(Duration::from_millis(100), async || hub.admin.get(&role).await).await?;
        let (contender, granter) = if writer == Writer::Hubgate {
            hub.start_hubgate()?;
            hub.quiet().await?;
            (&mut beside, hub.hubgate()?.process.id())
        } else {
            (&mut alone, controller.agent_management.id())
        };
        let agents = Agents::new(&hub, "fleet-default").await?;
        let joins = Gated::new(&hub, &agents).await?;
        contender
            .round(&hub, granter, size.peer_burst, async |count| joins.burst("Fleet joins", count, WIDTH).await)
            .await?;
    }
    alone.report(&format!("Fleet {}", programs.version), report);
    beside.report("hubgate beside Fleet", report);
    beside.compare(&alone, "Fleet's own", [Target::AtLeast(2.2), Target::None], report);
    Ok(())
}

/// OCM's controller has its default limit on calls, as its operator starts it.
pub async fn ocm(size: &Size, report: &mut Report) -> anyhow::Result<()> {
    let (mut alone, mut beside) = (Contender::default(), Contender::default());
    for writer in (0..size.rounds).flat_map(Writer::in_turn) {
        let (hub, controller) = ocm_hub(writer).await?;
        let (contender, granter) = match writer {
            Writer::Hubgate => (&mut beside, hub.hubgate()?.process.id()),
            Writer::Bare => (&mut alone, controller.id()),
        };
        let agents = ocm::Agents::waiting_for_rights(&hub).await?;
        let burst = async |count| agents.burst(count, WIDTH, async |_| Ok(())).await;
        contender.round(&hub, granter, size.peer_burst, burst).await?;
    }
    alone.report("OCM's auto-approval", report);
    beside.report("hubgate beside OCM", report);
    beside.compare(&alone, "OCM's auto-approval", [Target::AtLeast(4.0), Target::AtMost(0.6)], report);
    Ok(())
}

/// Bursts beside OCM on a large hub, against those on one of a tenth its size.
pub async fn ocm_at_scale(size: &Size, report: &mut Report) -> anyhow::Result<()> {
    let (hub, _controller) = ocm_hub(Writer::Hubgate).await?;
    let agents = ocm::Agents::waiting_for_rights(&hub).await?;
    let burst = async |count| agents.burst(count, WIDTH, async |_| Ok(())).await;
    let large = size.clusters / 2;
    let mut race = Race::new(size.peer_burst / 2, WIDTH);
    let mut joined = 0;
    for (clusters, rounds) in [(large / 10, &mut race.bare), (large, &mut race.hubgate)] {
        // The bursts straddle the size.
        let filling = clusters.saturating_sub(joined + race.count * size.rounds / 2);
        burst(filling).await?;
        for _ in 0..size.rounds {
            rounds.run(burst(race.count)).await?;
        }
        joined += filling + race.count * size.rounds;
    }
    report.race(&format!("OCM joins at {large} clusters, against {}", large / 10), &race, Target::AtLeast(0.7));
    report.figure(&format!("Most memory with {joined} OCM clusters"), hub.peak_memory()?, " MiB", Target::None, "");
    Ok(())
}

/// A hub with OCM's controller. That approves by itself unless the `writer` is hubgate.
async fn ocm_hub(writer: Writer) -> anyhow::Result<(Hub, Process)> {
    let (options, _crds) = upstream::with_crds(&upstream::ocm::hub_crds(), options("--enable=ocm,api"));
    let mut hub = Hub::without_hubgate(options).await?;
    hub.sandbox.hub.run_kubectl(&format!("create namespace {}", upstream::ocm::HUB_NAMESPACE), "")?;
    let mut flags = Vec::new();
    if writer == Writer::Hubgate {
        hub.start_hubgate()?;
        ocm::add_grant_policy(&hub).await?;
        hub.quiet().await?;
    } else {
        flags.push("--feature-gates=ManagedClusterAutoApproval=true".into());
        flags.push(format!("--auto-approved-csr-users={}", ocm::BOOTSTRAP));
    }
    let controller = upstream::ocm::start_controller(&hub.sandbox.hub, &flags);
    Ok((hub, controller))
}
