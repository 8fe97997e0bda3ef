//! Runs work in bursts, and waits.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Only ends a run that would hang.
pub const PATIENCE: Duration = Duration::from_secs(120);
const WIDTHS: [usize; 5] = [8, 16, 32, 64, 128];

pub fn progress(what: &str, count: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg:44} {wide_bar} {pos}/{len} {elapsed:>4}").expect("a constant");
    ProgressBar::new(count as u64).with_style(style).with_message(what.to_owned()).with_finish(ProgressFinish::AndClear)
}

/// A name that this run has not used.
pub fn fresh(prefix: &str) -> String {
    static USED: AtomicUsize = AtomicUsize::new(0);
    format!("{prefix}-{:07}", USED.fetch_add(1, Ordering::Relaxed))
}

/// Times `count` pieces of work. At most `width` are being started at once; what `start` returns is the rest of one.
pub async fn staged_burst<Rest: Future<Output = anyhow::Result<()>>>(
    what: &str,
    count: usize,
    width: usize,
    start: impl AsyncFn(usize) -> anyhow::Result<Rest>,
) -> anyhow::Result<Duration> {
    let (bar, started) = (progress(what, count), Instant::now());
    let begun = futures::stream::iter(0..count).map(|index| start(index)).buffer_unordered(width);
    begun.try_for_each_concurrent(None, async |rest| rest.await.map(|()| bar.inc(1))).await?;
    Ok(started.elapsed())
}

pub async fn burst(
    what: &str,
    count: usize,
    width: usize,
    work: impl AsyncFn(usize) -> anyhow::Result<()>,
) -> anyhow::Result<Duration> {
    staged_burst(what, count, width, async |index| work(index).await.map(|()| std::future::ready(Ok(())))).await
}

/// The concurrency at which `trial` is fastest over `rounds` tries of each, after one to warm the server up.
pub async fn fastest_width(
    rounds: usize,
    trial: impl AsyncFn(usize) -> anyhow::Result<Duration>,
) -> anyhow::Result<usize> {
    trial(WIDTHS[0]).await?;
    let mut totals = WIDTHS.map(|width| (Duration::ZERO, width));
    for _ in 0..rounds {
        for (total, width) in &mut totals {
            *total += trial(*width).await?;
        }
    }
    totals.sort();
    Ok(totals[0].1)
}

/// Repeats `attempt` until it succeeds.
pub async fn until<T>(pause: Duration, attempt: impl AsyncFn() -> anyhow::Result<T>) -> anyhow::Result<T> {
    retry(|_| pause, attempt).await
}

/// The same, with each pause as long as all before it, so that a busy server is seldom asked in vain.
pub async fn backing_off<T>(attempt: impl AsyncFn() -> anyhow::Result<T>) -> anyhow::Result<T> {
    retry(|waited| waited, attempt).await
}

async fn retry<T>(
    pause_after: impl Fn(Duration) -> Duration,
    attempt: impl AsyncFn() -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let started = Instant::now();
    loop {
        match attempt().await {
            Err(_) if started.elapsed() < PATIENCE => tokio::time::sleep(pause_after(started.elapsed())).await,
            result => return result,
        }
    }
}
