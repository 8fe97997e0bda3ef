//! Runs every part at a small size, as `make test` does. No time counts there, so the parts run side by side.

use std::process::ExitCode;

use futures::future::try_join_all;
use tokio::process::Command;

use crate::calls::OVER_BUDGET;

/// Each takes about as long as the others.
const GROUPS: [&[&str]; 4] =
    [&["fleet", "invitations"], &["ocm", "fan-out"], &["scale"], &["members", "secrets", "huge"]];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Passed,
    OverBudget,
    Failed,
}

pub async fn run_all() -> anyhow::Result<ExitCode> {
    for (part, mut outcome) in try_join_all(GROUPS.map(run_in_turn)).await?.concat() {
        // A crowded machine makes watches late, and that costs calls. A call too many in the code fails alone too.
        if outcome == Outcome::OverBudget {
            outcome = run(part).await?;
        }
        if outcome != Outcome::Passed {
            return Ok(ExitCode::FAILURE);
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn run_in_turn(parts: &[&'static str]) -> anyhow::Result<Vec<(&'static str, Outcome)>> {
    let mut outcomes = Vec::new();
    for &part in parts {
        outcomes.push((part, run(part).await?));
    }
    Ok(outcomes)
}

async fn run(part: &str) -> anyhow::Result<Outcome> {
    let output = Command::new(std::env::current_exe()?).arg(part).output().await?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    let outcome = if output.status.success() {
        Outcome::Passed
    } else {
        eprint!("{complaints}");
        if complaints.contains(OVER_BUDGET) { Outcome::OverBudget } else { Outcome::Failed }
    };
    println!("{part}: {outcome:?}");
    Ok(outcome)
}
