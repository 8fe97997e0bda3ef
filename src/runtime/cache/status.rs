//! How one cache is doing, whatever its kind.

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

/// Whether a cache's revisions are known to belong to the server's present history.
///
/// It is a state, as a signal is lost on a reflector that is busy with something else.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Validity {
    Invalidated,
    /// A list has begun since the last invalidation.
    Listing,
    Valid,
}

pub(super) struct Status {
    pub resource: &'static str,
    pub state: watch::Sender<CacheState>,
    /// Changes whenever the watch moves on, or a list ends.
    pub progress: watch::Sender<()>,
    /// Cuts short the reflector's pause after a failure.
    pub retry: Notify,
    /// Asks the reflector to look for an absent kind at once.
    pub look_for_kind: Notify,
    validity: watch::Sender<Validity>,
    last_heard: Mutex<Instant>,
}

impl Status {
    pub fn new(resource: &'static str) -> Self {
        Self {
            resource,
            state: watch::Sender::new(CacheState::Loading),
            progress: watch::Sender::new(()),
            retry: Notify::new(),
            look_for_kind: Notify::new(),
            validity: watch::Sender::new(Validity::Invalidated),
            last_heard: Instant::now().into(),
        }
    }

    /// Distrusts the cache, and any list that is under way, as the server's history may have been replaced.
    pub fn invalidate(&self) {
        self.validity.send_replace(Validity::Invalidated);
    }

    /// Like [`Self::invalidate`], but a list that is under way still counts.
    pub fn give_up_watch(&self) {
        self.advance(Validity::Valid, Validity::Invalidated);
    }

    /// Ends the reflector's wait for its next list, if it is waiting.
    pub fn hurry(&self) {
        self.retry.notify_waiters();
        self.look_for_kind.notify_one();
    }

    pub fn is_valid(&self) -> bool {
        *self.validity.borrow() == Validity::Valid
    }

    pub async fn until_valid(&self) {
        self.until(Validity::Valid).await;
    }

    pub async fn until_invalidated(&self) {
        self.until(Validity::Invalidated).await;
    }

    async fn until(&self, wanted: Validity) {
        // The sender lives as long as `self`.
        let _ = self.validity.subscribe().wait_for(|validity| *validity == wanted).await;
    }

    /// Changes the validity only if it is `from`.
    fn advance(&self, from: Validity, to: Validity) {
        self.validity.send_if_modified(|validity| {
            let is_due = *validity == from;
            if is_due {
                *validity = to;
            }
            is_due
        });
    }

    /// Records that a list begins. A cache that only looks for its absent kind again stays valid.
    pub fn begin_list(&self) {
        self.advance(Validity::Invalidated, Validity::Listing);
    }

    /// Records that a list has ended, and found the kind in this `state`.
    pub fn listed(&self, state: CacheState) {
        self.advance(Validity::Listing, Validity::Valid);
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
