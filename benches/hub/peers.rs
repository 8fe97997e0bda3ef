//! The same joins granted by Fleet's and OCM's own controllers, and by hubgate beside them.

use std::fmt::Write;
use std::time::Duration;

use serde_json::Value;

use crate::cpu::{Cpu, mebibytes};
use crate::fleet::{Agents, Gated, RBAC};
use crate::hub::{Hub, Writer, options};
use crate::joins::one_by_one;
use crate::latencies::Latencies;
use crate::pace::until;
use crate::report::{Report, Target};
use crate::served_calls::ServedCalls;
use crate::{Size, ocm, upstream};

const WIDTH: usize = 32;
const SINGLE_JOINS: usize = 5;
/// A profile leaves out the calls that are rarer than this for each join.
const RARE: f64 = 0.2;

/// One way to grant joins, over all rounds.
#[derive(Default)]
struct Contender {
    singles: Vec<Duration>,
    joins: usize,
    bursts: Duration,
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
        self.singles.extend(one_by_one(SINGLE_JOINS, async || burst(1).await).await?);
        let before = ServedCalls::once_calm(&hub.admin).await?;
        self.bursts += self.cpu.count(burst(count)).await?;
        self.joins += count;
        self.calls_in_bursts.add(&before, &ServedCalls::so_far(&hub.admin).await?);
        self.calls_until_calm.add(&before, &ServedCalls::once_calm(&hub.admin).await?);
        self.memory = self.memory.max(mebibytes(granter, "VmHWM:")?);
        Ok(())
    }

    fn rate(&self) -> f64 {
        self.joins as f64 / self.bursts.as_secs_f64()
    }

    fn report(&self, name: &str, report: &mut Report) {
        let each = |calls: f64| calls / self.joins as f64;
        let singles: Latencies = self.singles.iter().copied().collect();
        report.quantile(&format!("{name}: one join, median"), &singles, 0.5, Target::None);
        report.figure(&format!("{name}: joins of a burst"), self.rate(), "/s", Target::None, "");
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
    let measure = format!("Burst of {} Fleet joins, against Fleet's own", size.peer_burst);
    report.figure(&measure, beside.rate() / alone.rate(), " x", Target::AtLeast(4.0), "");
    Ok(())
}

/// OCM's controller says so once it has written the agent's rights.
fn has_its_rights(cluster: &Value) -> bool {
    let mut conditions = cluster["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "HubAcceptedManagedCluster" && condition["status"] == "True")
}

/// Takes half as many rounds as the other parts: under its default limit, OCM's controller needs minutes for each.
pub async fn ocm(size: &Size, report: &mut Report) -> anyhow::Result<()> {
    for (limit, flags) in [("default", ""), ("lifted", "--kube-api-qps=10000 --kube-api-burst=20000")] {
        let (mut alone, mut beside) = (Contender::default(), Contender::default());
        for writer in (0..size.rounds.div_ceil(2)).flat_map(Writer::in_turn) {
            let flags = flags.split_whitespace().map(String::from).collect();
            let contender = if writer == Writer::Hubgate { &mut beside } else { &mut alone };
            ocm_round(size, writer == Writer::Hubgate, flags, contender).await?;
        }
        alone.report(&format!("OCM's auto-approval, {limit} limit"), report);
        beside.report(&format!("hubgate beside OCM, {limit} limit"), report);
    }
    Ok(())
}

async fn ocm_round(
    size: &Size,
    has_hubgate: bool,
    mut flags: Vec<String>,
    contender: &mut Contender,
) -> anyhow::Result<()> {
    let (options, _crds) = upstream::with_crds(&upstream::ocm::hub_crds(), options("--enable=ocm,api"));
    let mut hub = Hub::without_hubgate(options).await?;
    hub.sandbox.hub.run_kubectl(&format!("create namespace {}", upstream::ocm::HUB_NAMESPACE), "")?;
    if has_hubgate {
        hub.start_hubgate()?;
        ocm::add_grant_policy(&hub).await?;
        hub.quiet().await?;
    } else {
        flags.push("--feature-gates=ManagedClusterAutoApproval=true".into());
        flags.push(format!("--auto-approved-csr-users={}", ocm::BOOTSTRAP));
    }
    let controller = upstream::ocm::start_controller(&hub.sandbox.hub, &flags);
    let granter = if has_hubgate { hub.hubgate()?.process.id() } else { controller.id() };
    let agents = ocm::Agents::new(&hub, has_its_rights).await?;
    let burst = async |count| agents.burst(count, WIDTH, async |_| Ok(())).await;
    contender.round(&hub, granter, size.peer_burst, burst).await
}
