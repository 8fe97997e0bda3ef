//! Work that is due later.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use tokio::time::Instant;

use super::work::{Priority, Work};

/// The longest wait of a timer, as times come from stored objects. A pass that runs early asks again.
pub const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// When a timer fires, and a number that tells equal times apart.
type TimerId = (Instant, u64);

/// A queue's timers, at most one for each item.
pub struct Timers<W> {
    by_time: BTreeMap<TimerId, (W, Priority)>,
    by_work: HashMap<W, TimerId>,
    serial: u64,
}

impl<W: Work> Timers<W> {
    pub fn new() -> Self {
        Self { by_time: BTreeMap::new(), by_work: HashMap::new(), serial: 0 }
    }

    /// Sets a timer for `work`, unless it has an earlier one.
    pub fn set(&mut self, work: W, wait: Duration, priority: Priority) {
        let at = Instant::now() + wait.min(LONGEST_WAIT);
        if self.by_work.get(&work).is_some_and(|&(existing, _)| existing <= at) {
            return;
        }
        self.serial += 1;
        let id = (at, self.serial);
        if let Some(later) = self.by_work.insert(work.clone(), id) {
            self.by_time.remove(&later);
        }
        self.by_time.insert(id, (work, priority));
    }

    pub fn next_at(&self) -> Option<Instant> {
        self.by_time.first_key_value().map(|(&(at, _), _)| at)
    }

    pub fn pop_due(&mut self) -> Option<(W, Priority)> {
        if self.next_at()? > Instant::now() {
            return None;
        }
        let (_, (work, priority)) = self.by_time.pop_first()?;
        self.by_work.remove(&work);
        Some((work, priority))
    }
}
