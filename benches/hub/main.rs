//! Measures hubgate on a sandbox. `cargo bench -- NAME...` runs only some of `secrets`, `join` and `list`.

mod api;
mod fleet;
mod secrets;

use std::time::{Duration, Instant};

use anyhow::ensure;
use futures::{StreamExt, TryStreamExt};
use hubgate::sandbox::{Options, Sandbox};
use serde_json::json;

use api::Api;

const JOINS: usize = 100;
const REQUESTS: usize = 10_000;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let names: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|wanted| wanted == name);
    let mut options = Options::new(env!("CARGO_BIN_EXE_hubgate").into(), vec!["--standalone=fleet".into()]);
    options.real_crds = std::env::var_os("HUBGATE_TEST_CRDS").map(Into::into);
    if is_wanted("secrets") {
        secrets::measure(options.clone()).await?;
    }
    if !is_wanted("join") && !is_wanted("list") {
        return Ok(());
    }
    options.serve_flags.push(format!("--max-held={}", 2 * REQUESTS));
    let sandbox = Sandbox::start(options)?;
    let token = fleet::token(&sandbox, &Api::from_kubeconfig(&sandbox.hub.kubeconfig).await?, "bench").await?;
    if is_wanted("join") {
        let mut times = Vec::new();
        for index in 0..JOINS {
            tokio::time::sleep(Duration::from_millis(200)).await;
            times.push(fleet::join(&token, &format!("idle-{index}")).await?);
        }
        report("One Fleet join, create to working credential", times);
    }
    if is_wanted("list") {
        report("kubectl get joinrequests over 10,000 requests", list(&sandbox, &token).await?);
    }
    Ok(())
}

async fn list(sandbox: &Sandbox, token: &Api) -> anyhow::Result<Vec<Duration>> {
    let policy = json!({ "apiVersion": "hubgate.dev/v1alpha1", "kind": "JoinPolicy", "metadata": { "name": "hold" }, "spec": { "action": "Hold" } });
    sandbox.hub.apply(&policy.to_string())?;
    let register = async |index| fleet::register(token, &format!("held-{index}")).await.map(drop);
    futures::stream::iter(0..REQUESTS).map(register).buffer_unordered(16).try_collect::<()>().await?;
    tokio::time::sleep(Duration::from_secs(10)).await;
    let once = |_| {
        let started = Instant::now();
        let lines = sandbox.hub.run_kubectl("get joinrequests", "")?.lines().count();
        ensure!(lines > REQUESTS, "only {lines} lines");
        Ok(started.elapsed())
    };
    (0..10).map(once).collect()
}

fn report(measure: &str, mut times: Vec<Duration>) {
    times.sort();
    println!(
        "{measure}: median {:.0?}, slowest {:.0?} of {}",
        times[times.len() / 2],
        times[times.len() - 1],
        times.len()
    );
}
