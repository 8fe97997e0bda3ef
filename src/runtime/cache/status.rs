//! How one cache is doing, whatever its kind.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheState {
    Loading,
    Synced,
    /// The server does not have this kind: its CRD is not installed.
    Absent,
}

pub(super) struct Status {
    pub resource: &'static str,
    pub state: watch::Sender<CacheState>,
    /// Changes whenever the watch moves on, or a list ends.
    pub progress: watch::Sender<()>,
    /// Tells the reflector to give its watch up, and to list again.
    pub relist: Notify,
    /// Asks the reflector to look for an absent kind at once.
    pub look_for_kind: Notify,
    is_invalidated: AtomicBool,
    last_heard: Mutex<Instant>,
}

impl Status {
    pub fn new(resource: &'static str) -> Self {
        Self {
            resource,
            state: watch::Sender::new(CacheState::Loading),
            progress: watch::Sender::new(()),
            relist: Notify::new(),
            look_for_kind: Notify::new(),
            is_invalidated: true.into(),
            last_heard: Instant::now().into(),
        }
    }

    /// Distrusts the cache's revisions until the next list ends, as the server's history may have been replaced.
    pub fn invalidate(&self) {
        self.is_invalidated.store(true, Ordering::Relaxed);
    }

    pub fn is_invalidated(&self) -> bool {
        self.is_invalidated.load(Ordering::Relaxed)
    }

    /// Records that a list has ended, and found the kind in this `state`.
    pub fn listed(&self, state: CacheState) {
        self.is_invalidated.store(false, Ordering::Relaxed);
        let previous = self.state.send_replace(state);
        // Later lists do not count, or a watch that only ever fails would look healthy.
        if previous != CacheState::Synced || state == CacheState::Absent {
            self.mark_heard();
        }
        self.progress.send_replace(());
    }

    pub fn mark_heard(&self) {
        *self.last_heard.lock() = Instant::now();
    }

    /// How long ago the cache's watch was last known to work.
    pub fn silence(&self) -> Duration {
        self.last_heard.lock().elapsed()
    }
}
