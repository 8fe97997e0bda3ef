//! Runs every part at a small size, as `make test` does. No time counts there, so the parts run side by side.

use std::process::ExitCode;

use futures::future::try_join_all;
use tokio::process::Command;

/// Each takes about as long as the others.
const GROUPS: [&[&str]; 4] =
    [&["fleet", "invitations"], &["ocm", "fan-out"], &["scale"], &["members", "secrets", "huge"]];

pub async fn run_all() -> anyhow::Result<ExitCode> {
    let failed = try_join_all(GROUPS.map(failures_among)).await?.concat();
    // A crowded machine makes watches late, and that costs calls beyond a budget. A call too many in the code fails alone too.
    for part in failed {
        eprintln!("{part} failed beside the other parts, and runs again alone");
        if !passes(part).await? {
            return Ok(ExitCode::FAILURE);
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn failures_among(parts: &[&'static str]) -> anyhow::Result<Vec<&'static str>> {
    let mut failed = Vec::new();
    for &part in parts {
        if !passes(part).await? {
            failed.push(part);
        }
    }
    Ok(failed)
}

async fn passes(part: &str) -> anyhow::Result<bool> {
    let output = Command::new(std::env::current_exe()?).arg(part).output().await?;
    println!("{part}: {}", if output.status.success() { "ok" } else { "FAILED" });
    if !output.status.success() {
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(output.status.success())
}
