//! What a controller gives its queue.

use std::fmt::Debug;
use std::hash::Hash;
use std::time::Duration;

/// Names one thing to reconcile. Equal items that are waiting fold into one.
pub trait Work: Clone + Debug + Eq + Hash + Send + Sync + 'static {
    /// The lane that the item waits in. Lanes take turns, so a busy or stuck one cannot starve the others.
    fn lane(&self) -> &str;

    /// Hides what no log may show, in the description of an item or of its failure.
    fn redact(text: String) -> String {
        text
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
}

/// New work goes before background work: timers, retries, and passes over everything after a wide change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Background,
    New,
}
