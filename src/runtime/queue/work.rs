//! What a controller gives its queue.

use std::fmt::Debug;
use std::hash::Hash;
use std::time::Duration;

/// Names one thing to reconcile. Equal items that are waiting fold into one.
pub trait Work: Clone + Debug + Eq + Hash + Send + Sync + 'static {
    /// A busy or stuck lane cannot starve the others.
    fn lane(&self) -> &str;

    /// Someone is waiting on this lane, so bursts in other lanes make way for it.
    fn is_urgent(&self) -> bool {
        false
    }
}

/// The result of a pass: how soon it wants to run again, if at all.
///
/// A pass that fails is retried. How soon depends on the [`ErrorKind`](crate::client::ErrorKind) of the call behind
/// the error, which survives `.context(..)` but not being turned into text.
pub type Pass = anyhow::Result<Option<Duration>>;

/// How many passes may run at once.
#[derive(Clone, Copy)]
pub struct Concurrency {
    pub total: usize,
    pub per_lane: usize,
    /// How many more than both may run. The calls of a queue that has any are [throttled](crate::runtime::throttle).
    pub stretch: usize,
}

impl Concurrency {
    pub const fn fixed(total: usize, per_lane: usize) -> Self {
        Self { total, per_lane, stretch: 0 }
    }
}

/// New work goes before rework: timers, retries, and passes over everything after a wide change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Rework,
    New,
}
