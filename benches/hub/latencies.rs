//! A set of measured times.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::Serialize;

/// Each bucket is this many times narrower than a doubling.
const BUCKETS_PER_DOUBLING: f64 = 4.0;
const BAR_WIDTH: usize = 50;

/// In milliseconds, sorted.
pub struct Latencies(Vec<f64>);

impl FromIterator<Duration> for Latencies {
    fn from_iter<I: IntoIterator<Item = Duration>>(times: I) -> Self {
        let mut times: Vec<_> = times.into_iter().map(|time| time.as_secs_f64() * 1e3).collect();
        times.sort_by(f64::total_cmp);
        Self(times)
    }
}

impl Latencies {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The nearest rank.
    pub fn quantile(&self, share: f64) -> f64 {
        let rank = (share * self.0.len() as f64).ceil() as usize;
        self.0.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
    }

    pub fn histogram(&self, name: &str) -> Histogram {
        let mut counts = BTreeMap::<i32, usize>::new();
        for time in &self.0 {
            *counts.entry((time.log2() * BUCKETS_PER_DOUBLING).ceil() as i32).or_default() += 1;
        }
        let edge = |bucket| (f64::from(bucket) / BUCKETS_PER_DOUBLING).exp2();
        let buckets = counts.into_iter().map(|(bucket, count)| Bucket {
            above_ms: edge(bucket - 1),
            up_to_ms: edge(bucket),
            count,
        });
        Histogram { name: name.into(), buckets: buckets.collect() }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Bucket {
    pub above_ms: f64,
    pub up_to_ms: f64,
    pub count: usize,
}

/// Empty buckets are left out.
#[derive(Serialize)]
pub struct Histogram {
    pub name: String,
    pub buckets: Vec<Bucket>,
}

impl Histogram {
    pub fn tallest(&self) -> usize {
        self.buckets.iter().map(|bucket| bucket.count).max().unwrap_or(1)
    }
}

impl fmt::Display for Histogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.name)?;
        self.buckets.iter().try_for_each(|Bucket { up_to_ms, count, .. }| {
            writeln!(f, "{up_to_ms:>10.2} ms {count:>7} {}", "#".repeat((count * BAR_WIDTH).div_ceil(self.tallest())))
        })
    }
}
