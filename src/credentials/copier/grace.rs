//! Copies outlive their source for a while, as replacing an immutable Secret deletes it first.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::kinds::Key;

pub struct Grace {
    period: Duration,
    /// By copy, when its source was first found missing.
    since: Mutex<HashMap<Key, Instant>>,
}

impl Grace {
    pub fn new(period: Duration) -> Self {
        Self { period, since: Mutex::default() }
    }

    /// How much longer `copy`, whose source is missing, is to stay. The first call starts its period.
    pub fn left(&self, copy: &Key) -> Option<Duration> {
        let elapsed = self.since.lock().entry(copy.clone()).or_insert_with(Instant::now).elapsed();
        self.period.checked_sub(elapsed).filter(|left| !left.is_zero())
    }

    /// Ends a copy's grace period, as it has a source again or is gone.
    pub fn end(&self, copy: &Key) {
        self.since.lock().remove(copy);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_absence_of_a_source_gets_the_whole_period() {
        let period = Duration::from_secs(600);
        let grace = Grace::new(period);
        let copy = Key::new("shop", "pull");
        assert_eq!(grace.left(&copy), Some(period));
        tokio::time::advance(period / 2).await;
        assert_eq!(grace.left(&copy), Some(period / 2));
        grace.end(&copy);
        assert_eq!(grace.left(&copy), Some(period));
        tokio::time::advance(period).await;
        assert_eq!(grace.left(&copy), None);
    }
}
