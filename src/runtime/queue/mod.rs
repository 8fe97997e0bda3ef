//! A work queue: one pass at a time for each item, new work first, lanes served in turn, failures retried with backoff.

mod lane_activity;
mod retries;
mod runner;
mod schedule;
mod stalls;
#[cfg(test)]
mod tests;
mod timers;
mod work;

pub use runner::Queue;
pub use work::{Concurrency, Pass, Priority, Work};
