//! Kubernetes Events. They cost the API server as much as any write, so they wait for a burst to end.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::clock::Timestamp;
use super::leader::Leadership;
use super::{clock, metrics};
use crate::client::Client;
use crate::kinds::Resource;
use crate::names::NAME;
use crate::text;

const EVENTS: Resource = Resource { api_version: "events.k8s.io/v1", kind: "Event", plural: "events" };
/// Beyond this many unwritten Events, new ones are dropped and counted.
const BACKLOG: u32 = 2048;
/// A burst is over when no Event has been published for this long.
const LULL: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// How many Events are written at once: enough to keep up with a burst that outlasts the backlog.
const WRITERS: usize = 8;
const FLUSH_WITHIN: Duration = Duration::from_secs(5);
/// The API server's limit on an Event's note.
const NOTE_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub enum Severity {
    Normal,
    Warning,
}

struct PendingEvent {
    about: ObjectReference,
    severity: Severity,
    reason: String,
    note: String,
    at: Timestamp,
    published: Instant,
    _permit: OwnedSemaphorePermit,
}

struct Backlog {
    capacity: Arc<Semaphore>,
    last_published: Mutex<Instant>,
    flushing: CancellationToken,
}

impl Backlog {
    fn new() -> Self {
        let capacity = Semaphore::new(BACKLOG as usize).into();
        Self { capacity, last_published: Instant::now().into(), flushing: CancellationToken::new() }
    }

    /// Takes a slot in the backlog, or returns `None` if it is full.
    fn enter(&self) -> Option<OwnedSemaphorePermit> {
        *self.last_published.lock() = Instant::now();
        self.capacity.clone().try_acquire_owned().ok()
    }

    /// Returns in a lull, or when waiting longer would make the Event stale or get later ones dropped.
    async fn wait_until_due(&self, published: Instant) {
        let can_wait = || {
            self.last_published.lock().elapsed() < LULL
                && published.elapsed() < LONGEST_WAIT
                && self.capacity.available_permits() > BACKLOG as usize / 2
        };
        while can_wait() && !self.flushing.is_cancelled() {
            sleep(LULL / 5).await;
        }
    }
}

#[derive(Clone)]
pub struct Events {
    sender: mpsc::UnboundedSender<PendingEvent>,
    backlog: Arc<Backlog>,
    leadership: Leadership,
}

impl Events {
    pub fn start(hub: &Client, leadership: &Leadership) -> Self {
        let (sender, mut unwritten) = mpsc::unbounded_channel::<PendingEvent>();
        let hub = hub.clone();
        let backlog = Arc::new(Backlog::new());
        let events = Self { sender, backlog: backlog.clone(), leadership: leadership.clone() };
        tokio::spawn(async move {
            let due = futures::stream::poll_fn(|context| unwritten.poll_recv(context)).then(async |pending| {
                backlog.wait_until_due(pending.published).await;
                pending
            });
            due.for_each_concurrent(WRITERS, |pending| write(&hub, pending)).await;
        });
        events
    }

    /// Queues an Event. A replica that is not the leader drops it.
    pub fn publish(&self, about: ObjectReference, severity: Severity, reason: &str, note: &str) {
        if !self.leadership.is_held() {
            return;
        }
        let Some(permit) = self.backlog.enter() else {
            metrics::EVENTS_DROPPED.with_label_values(&["backlog"]).inc();
            return;
        };
        let event = PendingEvent {
            about,
            severity,
            reason: reason.into(),
            note: text::clipped(&text::printable(note), NOTE_BYTES),
            at: clock::now(),
            published: Instant::now(),
            _permit: permit,
        };
        // The receiver lives as long as the runtime.
        let _ = self.sender.send(event);
    }

    /// Writes the waiting Events before the process ends, for a few seconds at most.
    pub async fn flush(&self) {
        self.backlog.flushing.cancel();
        let _ = timeout(FLUSH_WITHIN, self.backlog.capacity.acquire_many(BACKLOG)).await;
    }
}

async fn write(hub: &Client, pending: PendingEvent) {
    // Kubernetes keeps the Events of cluster-scoped objects in `default`.
    let namespace = pending.about.namespace.clone().unwrap_or_else(|| "default".into());
    let event = Event {
        metadata: ObjectMeta { generate_name: Some(format!("{NAME}-")), ..Default::default() },
        event_time: Some(MicroTime(pending.at)),
        reporting_controller: Some("hubgate.dev/writer".into()),
        reporting_instance: Some(NAME.into()),
        action: Some("Reconcile".into()),
        type_: Some(format!("{:?}", pending.severity)),
        reason: Some(pending.reason),
        note: Some(pending.note),
        regarding: Some(pending.about),
        ..Default::default()
    };
    if let Err(error) = hub.post::<IgnoredAny>(EVENTS, &namespace, &event).await {
        metrics::EVENTS_DROPPED.with_label_values(&["error"]).inc();
        tracing::warn!(%error, "cannot write an Event");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_event_waits_for_a_lull_but_not_at_any_price() {
        for (case, later_events, every_ms, is_flushing, written_at_ms) in [
            ("alone", 0, 0, false, 500),
            ("the first of a burst", 100, 50, false, 5500),
            ("in a stream with no end", 1000, 200, false, 60_000),
            ("once half of the backlog is taken", 2000, 1, false, 1100),
            ("at shutdown", 100, 50, true, 0),
        ] {
            let backlog = Backlog::new();
            let started = Instant::now();
            if is_flushing {
                backlog.flushing.cancel();
            }
            let burst = async {
                let mut permits = vec![backlog.enter()];
                for _ in 0..later_events {
                    sleep(Duration::from_millis(every_ms)).await;
                    permits.push(backlog.enter());
                }
                permits
            };
            let (_, waited) = tokio::join!(burst, async {
                backlog.wait_until_due(started).await;
                started.elapsed()
            });
            assert_eq!(waited.as_millis(), written_at_ms, "{case}");
        }
    }
}
