//! Tracks whether only one lane has callers, in which case it may use more slots.

use std::time::Duration;

use tokio::time::Instant;

/// After a caller in one lane, every other lane keeps its usual limit for this long.
const ACTIVE_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct LaneActivity {
    /// The lane of the last caller, and when that caller came.
    latest: Option<(String, Instant)>,
    /// When the last caller in any other lane came.
    other_at: Option<Instant>,
}

impl LaneActivity {
    pub fn note_caller(&mut self, lane: &str) {
        if let Some((earlier_lane, at)) = self.latest.replace((lane.into(), Instant::now()))
            && earlier_lane != lane
        {
            self.other_at = Some(at);
        }
    }

    pub fn is_alone(&self, lane: &str) -> bool {
        self.latest.as_ref().is_some_and(|(latest, _)| latest == lane)
            && self.other_at.is_none_or(|at| at.elapsed() >= ACTIVE_FOR)
    }
}
