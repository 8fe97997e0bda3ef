//! How far a queue goes beyond its usual concurrency. More at once lets etcd commit in batches, but everyone
//! who calls the API server waits behind it, so the stretch lasts only while passes stay quick.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

/// A slower pass shows that calls are queueing up at the server.
const SLOW: Duration = Duration::from_millis(600);
const NEARLY_SLOW: Duration = Duration::from_millis(450);
/// Growth is gradual, because it takes a pass half a second to show that it is slow.
const STEPS: usize = 36;
const GROW_EVERY: Duration = Duration::from_millis(200);

/// When a pass began, and a number that tells equal times apart.
pub(super) type Start = (Instant, u64);

pub(super) struct Stretch {
    pub extra: usize,
    most: usize,
    grow_at: Instant,
    running: BTreeSet<Start>,
    begun: u64,
}

impl Stretch {
    pub fn up_to(most: usize) -> Self {
        Self { extra: 0, most, grow_at: Instant::now(), running: BTreeSet::new(), begun: 0 }
    }

    pub fn begin(&mut self) -> Start {
        self.begun += 1;
        let start = (Instant::now(), self.begun);
        self.running.insert(start);
        start
    }

    /// `has_backlog` says that work is waiting for a place.
    pub fn end(&mut self, start: Start, was_throttled: bool, has_backlog: bool) {
        // The oldest counts, not this one: many passes find nothing to do, and say nothing of the server.
        let (now, oldest) = (Instant::now(), self.running.first().unwrap_or(&start).0);
        self.running.remove(&start);
        if was_throttled {
            self.extra = 0;
        } else if now - start.0 > SLOW || !has_backlog {
            self.extra = self.extra.saturating_sub(1);
        }
        if was_throttled || now - oldest > NEARLY_SLOW {
            self.grow_at = now + SLOW;
        } else if has_backlog && now >= self.grow_at {
            self.extra = self.most.min(self.extra + self.most.div_ceil(STEPS));
            self.grow_at = now + GROW_EVERY;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn passes_with_nothing_to_do_earn_no_stretch_beside_a_slow_one() {
        let mut stretch = Stretch::up_to(STEPS);
        stretch.begin();
        tokio::time::sleep(SLOW).await;
        for _ in 0..100 {
            let idle = stretch.begin();
            stretch.end(idle, false, true);
            tokio::time::sleep(GROW_EVERY).await;
        }
        assert_eq!(stretch.extra, 0);
    }
}
