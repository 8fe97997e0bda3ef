//! Joins through hubgate beside the bare writer's.

use std::time::Duration;

use anyhow::{anyhow, ensure};

use crate::Size;
use crate::calls::{FLEET_JOIN, OCM_JOIN, OverBudget};
use crate::fleet::{Agents, Bare, Gated, Timing};
use crate::hub::{Hub, Writer, options};
use crate::latencies::Latencies;
use crate::ocm::{self, Ocm};
use crate::pace::{fastest_width, progress};
use crate::race::Race;
use crate::report::{Report, Target};

/// Lets the server fall idle between two single joins.
const PAUSE: Duration = Duration::from_millis(200);
/// Single joins that open connections and fill the API server's caches, and are not counted.
const WARM_UP: usize = 3;

async fn hub() -> anyhow::Result<Hub> {
    Hub::start(options("--standalone=fleet")).await
}

/// Each round has a new hub, as its namespaces take long to delete.
pub async fn fleet(size: &Size, report: &mut Report) -> anyhow::Result<()> {
    let width = if let Some(width) = size.width {
        width
    } else {
        let mut hub = hub().await?;
        let agents = Agents::new(&hub, "fleet-default").await?;
        let bare = Bare::learn(&hub, &agents).await?;
        hub.hand_to(Writer::Bare).await?;
        fastest_width(1, async |width| bare.burst(size.fleet_burst / 8, width).await).await?
    };
    let (mut gated_times, mut bare_times, mut race) = (Vec::new(), Vec::new(), Race::new(size.fleet_burst, width));
    let mut failed_first_uses = 0;
    for round in 0..size.rounds {
        let mut hub = hub().await?;
        let agents = Agents::new(&hub, "fleet-default").await?;
        let bare = Bare::learn(&hub, &agents).await?;
        // Whoever goes first meets a cold server, and makes more of what grants share. So each round has both orders.
        let (half, mut of_hubgate, mut of_bare) = (size.single_joins / 2, Vec::new(), Vec::new());
        for writer in [round, round + 1].into_iter().flat_map(Writer::in_turn) {
            hub.hand_to(writer).await?;
            if writer == Writer::Bare {
                bare.catch_up().await?;
                of_bare.extend(one_by_one(half, async || bare.join().await).await?);
                agents.failed_first_uses.take();
            } else {
                let (gated, before) = (Gated::new(&hub, &agents).await?, hub.calls()?);
                of_hubgate.extend(one_by_one(half, async || gated.join().await).await?);
                hub.calls_within(&before, &FLEET_JOIN, WARM_UP + half).await?;
                failed_first_uses += agents.failed_first_uses.take();
            }
        }
        gated_times.push(of_hubgate);
        bare_times.push(of_bare);
        for writer in Writer::in_turn(round) {
            hub.hand_to(writer).await?;
            if writer == Writer::Bare {
                race.bare.run(bare.burst(race.count, width)).await?;
                agents.failed_first_uses.take();
            } else {
                let (gated, before) = (Gated::new(&hub, &agents).await?, hub.calls()?);
                let lists = hub.binding_lists().await?;
                race.hubgate.run(gated.burst("Fleet joins through hubgate", race.count, width)).await?;
                let lists = hub.binding_lists().await? - lists;
                if lists >= race.count as u64 {
                    return Err(
                        anyhow!("the API server read all ClusterRoleBindings {lists} times").context(OverBudget)
                    );
                }
                report.calls("Fleet burst", hub.calls_within(&before, &FLEET_JOIN, race.count).await?);
                failed_first_uses += agents.failed_first_uses.take();
            }
        }
    }
    let both = |part: fn(&Timing) -> Duration| {
        let median = |round: &Vec<Timing>| round.iter().map(part).collect::<Latencies>().quantile(0.5);
        [&gated_times, &bare_times].map(|rounds| rounds.iter().map(median).collect())
    };
    report.ratios("One Fleet join, time", both(|timing| timing.join), " ms", Target::AtMost(1.15));
    report.ratios("A create through both webhooks, time", both(|timing| timing.create), " ms", Target::AtMost(1.75));
    report.race(&format!("Burst of {} Fleet joins", race.count), &race, Target::AtLeast(0.9));
    report.figure("Credentials that failed their first use", failed_first_uses as f64, "", Target::AtMost(0.0), "");
    ensure!(failed_first_uses == 0, "a credential failed its first use");
    Ok(())
}

pub async fn one_by_one<T>(count: usize, join: impl AsyncFn() -> anyhow::Result<T>) -> anyhow::Result<Vec<T>> {
    let mut times = Vec::new();
    for _ in progress("Single joins", WARM_UP + count).wrap_iter(0..WARM_UP + count) {
        tokio::time::sleep(PAUSE).await;
        times.push(join().await?);
    }
    Ok(times.split_off(WARM_UP))
}

pub async fn ocm(size: &Size, report: &mut Report) -> anyhow::Result<()> {
    let mut hub = hub().await?;
    let ocm = Ocm::learn(&hub).await?;
    hub.hand_to(Writer::Bare).await?;
    let trial = async |width| {
        ocm::clear(&hub).await?;
        ocm.bare_burst(&hub, size.ocm_burst / 2, width).await
    };
    let width = match size.width {
        Some(width) => width,
        None => fastest_width(1, trial).await?,
    };
    let mut race = Race::new(size.ocm_burst, width);
    for writer in (0..size.rounds).flat_map(Writer::in_turn) {
        ocm::clear(&hub).await?;
        hub.hand_to(writer).await?;
        if writer == Writer::Bare {
            race.bare.run(ocm.bare_burst(&hub, race.count, width)).await?;
        } else {
            let before = hub.calls()?;
            race.hubgate.run(ocm.gated_burst(&hub, race.count, width)).await?;
            report.calls("OCM burst", hub.calls_within(&before, &OCM_JOIN, race.count).await?);
        }
    }
    report.race(&format!("Burst of {} OCM joins", race.count), &race, Target::AtLeast(0.6));
    Ok(())
}
