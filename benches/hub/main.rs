//! Measures hubgate on real control planes, beside a bare writer. `docs/performance.md` describes the method.

mod agent_calls;
mod api;
mod arrivals;
mod calls;
mod cpu;
mod fleet;
mod growth;
mod hub;
mod huge;
mod invitations;
mod joins;
mod latencies;
mod members;
mod ocm;
mod pace;
mod parcels;
mod peers;
mod race;
mod records;
mod report;
mod returns;
mod reviews;
mod scale;
mod secrets;
mod served_calls;
mod small;
mod stand_in;
#[allow(dead_code, reason = "the interop tests use the rest")]
#[path = "../../tests/upstream/mod.rs"]
mod upstream;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use clap::{Parser, ValueEnum};

use report::Report;

/// Fails on a wrong result or a call beyond its budget. A missed target is reported, and fails nothing.
#[derive(Parser)]
struct Args {
    /// The parts to run [default: all; those beside other projects' controllers only with --bench and HUBGATE_TEST_PEERS]
    parts: Vec<Part>,
    /// Run at full size, as `cargo bench` does. `cargo test --bench hub` only shows that everything works
    #[arg(long)]
    bench: bool,
    /// How often each writer runs each burst
    #[arg(long)]
    rounds: Option<std::num::NonZeroUsize>,
    /// How many joins each writer makes one by one in a round of `fleet`
    #[arg(long, value_parser = clap::value_parser!(u32).range(2..))]
    single_joins: Option<u32>,
    /// How many clusters `scale` joins. `ocm-scale` joins half as many, and `huge` lists ten times as many
    #[arg(long, value_parser = clap::value_parser!(u32).range(60..))]
    clusters: Option<u32>,
    /// A hubgate that keeps no records of Fleet clusters, such as release 0.2.0, for `records` to compare bursts with
    #[arg(long, value_name = "PROGRAM")]
    baseline: Option<PathBuf>,
}

impl Args {
    fn parts(&self) -> Vec<Part> {
        if !self.parts.is_empty() {
            return self.parts.clone();
        }
        let has_peers = std::env::var_os("HUBGATE_TEST_PEERS").is_some();
        let mut all = Part::value_variants().to_vec();
        all.retain(|part| has_peers || !matches!(part, Part::FleetPeer | Part::OcmPeer | Part::OcmScale));
        all
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    Fleet,
    Ocm,
    Invitations,
    FanOut,
    Secrets,
    Parcels,
    Members,
    Records,
    Returns,
    Scale,
    Huge,
    /// Needs HUBGATE_TEST_PEERS
    FleetPeer,
    /// Needs HUBGATE_TEST_PEERS
    OcmPeer,
    /// Needs HUBGATE_TEST_PEERS
    OcmScale,
}

pub struct Size {
    rounds: usize,
    /// How many joins are sent at once. `None` takes the number that suits the bare writer best.
    width: Option<usize>,
    /// In each round.
    single_joins: usize,
    fleet_burst: usize,
    ocm_burst: usize,
    peer_burst: usize,
    invitations: usize,
    members: usize,
    /// The members that return to a rebuilt hub.
    returning: usize,
    /// The clusters of each protocol that get a Secret through their agents.
    pulling: usize,
    namespaces: usize,
    unrelated_secrets: usize,
    clusters: usize,
    reviews: usize,
    rest: Duration,
    /// From a credential to its agent's first check-in.
    check_in_after: Duration,
}

const FULL: Size = Size {
    rounds: 3,
    width: None,
    single_joins: 50,
    fleet_burst: 1000,
    ocm_burst: 500,
    peer_burst: 200,
    invitations: 2000,
    members: 1000,
    returning: 2000,
    pulling: 2000,
    namespaces: 1000,
    unrelated_secrets: 50_000,
    clusters: 10_000,
    reviews: 100_000,
    // Longer than a watch lasts, and than the minute between two checks of hubgate's own binding.
    rest: Duration::from_secs(65),
    // As the stock agent does.
    check_in_after: Duration::from_secs(15),
};

const SMALL: Size = Size {
    rounds: 1,
    width: Some(16),
    single_joins: 10,
    fleet_burst: 24,
    ocm_burst: 24,
    peer_burst: 24,
    invitations: 24,
    members: 10,
    returning: 24,
    pulling: 24,
    namespaces: 24,
    unrelated_secrets: 24,
    clusters: 60,
    reviews: 200,
    rest: Duration::from_secs(3),
    check_in_after: Duration::ZERO,
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<ExitCode> {
    let args = Args::parse();
    if !args.bench && args.parts.is_empty() {
        return small::run_all().await;
    }
    let mut size = if args.bench { FULL } else { SMALL };
    size.rounds = args.rounds.map_or(size.rounds, Into::into);
    size.single_joins = args.single_joins.map_or(size.single_joins, |joins| joins as usize);
    size.clusters = args.clusters.map_or(size.clusters, |clusters| clusters as usize);
    let (mut report, mut failures) = (Report::on(machine()?), Vec::new());
    println!("{}\n\n| Measure | Result | Target | Detail |\n|---|---|---|---|", report.machine);
    for part in args.parts() {
        let result = match part {
            Part::Fleet => joins::fleet(&size, &mut report).await,
            Part::Ocm => joins::ocm(&size, &mut report).await,
            Part::Invitations => invitations::measure(&size, &mut report).await,
            Part::FanOut => secrets::fan_out(&size, &mut report).await,
            Part::Secrets => secrets::single(&size, &mut report).await,
            Part::Members => members::measure(&size, &mut report).await,
            Part::Huge => huge::measure(&size, &mut report).await,
            Part::FleetPeer => peers::fleet(&size, &mut report).await,
            Part::OcmPeer => peers::ocm(&size, &mut report).await,
            Part::OcmScale => peers::ocm_at_scale(&size, &mut report).await,
            Part::Parcels => parcels::measure(&size, &mut report).await,
            Part::Records => records::measure(&size, args.baseline.as_deref(), &mut report).await,
            Part::Returns => returns::measure(&size, &mut report).await,
            Part::Scale => scale::measure(&size, &mut report).await,
        };
        failures.extend(result.err().map(|error| error.context(format!("{part:?}"))));
    }
    report.costs.iter().for_each(|cost| print!("\n{cost}"));
    report.profiles.iter().for_each(|profile| print!("\n{profile}"));
    report.histograms.iter().for_each(|histogram| print!("\n{histogram}"));
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(if args.bench { "bench" } else { "small-bench" });
    std::fs::create_dir_all(&folder)?;
    std::fs::write(folder.join("results.json"), serde_json::to_string_pretty(&report)?)?;
    println!("\nresults.json is in {}", folder.display());
    // Not as an error, whose backtrace would push the causes out of sight.
    for failure in &failures {
        eprintln!("failed: {failure:#}");
    }
    Ok(if failures.is_empty() {
        ExitCode::SUCCESS
    } else if failures.iter().all(|failure| failure.is::<calls::OverBudget>()) {
        small::OVER_BUDGET.into()
    } else {
        ExitCode::FAILURE
    })
}

fn machine() -> anyhow::Result<String> {
    let processors = std::fs::read_to_string("/proc/cpuinfo").context("the benchmark needs Linux")?;
    let model = processors.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1));
    let crds = if hub::options("").real_crds.is_some() { "real" } else { "stand-in" };
    Ok(format!(
        "{} cores ({}), with {crds} CRDs",
        std::thread::available_parallelism()?,
        model.unwrap_or("model unknown")
    ))
}
