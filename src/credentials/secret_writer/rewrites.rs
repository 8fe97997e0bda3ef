//! Notices a write that something keeps undoing, so that the two do not take turns at full speed.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// Writing the same thing more often than this, with no quiet period between, means that something undoes it.
const FREE_REWRITES: u32 = 5;
const QUIET_PERIOD: Duration = Duration::from_secs(600);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

/// How often, and when last, the same content went to the same Secret.
struct Writes {
    count: u32,
    last: Instant,
}

impl Writes {
    fn are_recent(&self) -> bool {
        self.last.elapsed() < QUIET_PERIOD
    }
}

#[derive(Default)]
pub struct Rewrites {
    /// The recent writes, by the fingerprint of their Secret and its content.
    writes: HashMap<String, Writes>,
    /// The size at which old entries are next dropped.
    tidy_at: usize,
}

impl Rewrites {
    pub fn is_too_soon(&self, fingerprint: &str) -> bool {
        let Some(writes) = self.writes.get(fingerprint) else { return false };
        let Some(excess) = writes.count.checked_sub(FREE_REWRITES) else { return false };
        let backoff = Duration::from_secs(1 << excess.min(16)).min(LONGEST_BACKOFF);
        writes.last.elapsed() < backoff
    }

    pub fn count(&mut self, fingerprint: String) {
        let earlier = self.writes.get(&fingerprint).filter(|writes| writes.are_recent());
        let count = earlier.map_or(0, |writes| writes.count) + 1;
        self.writes.insert(fingerprint, Writes { count, last: Instant::now() });
        if self.writes.len() > self.tidy_at {
            self.writes.retain(|_, writes| writes.are_recent());
            self.tidy_at = 2 * self.writes.len();
        }
    }
}
