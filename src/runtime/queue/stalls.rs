//! Counts the running passes that have stalled.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A pass that has not moved for this long is taken to be waiting for a server that does not answer.
const STALLED_AFTER: Duration = Duration::from_secs(1);

/// When a pass will have stalled, and a number that tells equal times apart.
type PassId = (Instant, u64);

#[derive(Default)]
pub struct Stalls {
    not_yet: BTreeSet<PassId>,
    serial: u64,
    stalled: usize,
}

impl Stalls {
    fn start(&mut self) -> PassId {
        self.serial += 1;
        let pass = (Instant::now() + STALLED_AFTER, self.serial);
        self.not_yet.insert(pass);
        pass
    }

    fn end(&mut self, pass: PassId) {
        let had_stalled = !self.not_yet.remove(&pass);
        if had_stalled {
            self.stalled -= 1;
        }
    }

    /// The earliest time at which the count can go up.
    pub fn next_at(&self) -> Instant {
        self.not_yet.first().map_or_else(|| Instant::now() + STALLED_AFTER, |&(at, _)| at)
    }

    pub fn count(&mut self) -> usize {
        while self.next_at() <= Instant::now() {
            self.not_yet.pop_first();
            self.stalled += 1;
        }
        self.stalled
    }
}

/// Runs `pass`, and counts it in `stalls` while it makes no progress. A slow pass that keeps moving is not counted.
pub async fn watched<F: Future>(pass: F, stalls: &Mutex<Stalls>) -> F::Output {
    let mut pass = pin!(pass);
    let mut waiting = None;
    poll_fn(|context| {
        if let Some(id) = waiting.take() {
            stalls.lock().end(id);
        }
        let polled = pass.as_mut().poll(context);
        waiting = polled.is_pending().then(|| stalls.lock().start());
        polled
    })
    .await
}
