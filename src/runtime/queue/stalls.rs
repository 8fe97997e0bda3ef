//! Counts the running passes that have stalled.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

/// A pass that has run this long is taken to be waiting for a server that does not answer.
const STALLED_AFTER: Duration = Duration::from_secs(1);

/// When a pass will have stalled, and a number that tells equal times apart.
pub type PassId = (Instant, u64);

#[derive(Default)]
pub struct Stalls {
    not_yet: BTreeSet<PassId>,
    serial: u64,
    stalled: usize,
}

impl Stalls {
    pub fn start(&mut self) -> PassId {
        self.serial += 1;
        let pass = (Instant::now() + STALLED_AFTER, self.serial);
        self.not_yet.insert(pass);
        pass
    }

    pub fn end(&mut self, pass: PassId) {
        let had_stalled = !self.not_yet.remove(&pass);
        if had_stalled {
            self.stalled -= 1;
        }
    }

    /// When the count will next go up.
    pub fn next_at(&self) -> Option<Instant> {
        self.not_yet.first().map(|&(at, _)| at)
    }

    pub fn count(&mut self) -> usize {
        while self.next_at().is_some_and(|at| at <= Instant::now()) {
            self.not_yet.pop_first();
            self.stalled += 1;
        }
        self.stalled
    }
}
