//! Kubernetes Events, written off the critical path.

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use serde::de::IgnoredAny;
use tokio::sync::mpsc;

use super::leader::Leadership;
use super::{Hub, NAME, clock, metrics, text};
use crate::kinds::Resource;

const EVENTS: Resource = Resource { api_version: "events.k8s.io/v1", kind: "Event", plural: "events" };
/// Beyond this many unwritten Events, new ones are dropped and counted.
const BACKLOG: usize = 2048;
/// The API server's limit.
const NOTE_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub enum Severity {
    Normal,
    Warning,
}

struct Notice {
    about: ObjectReference,
    severity: Severity,
    reason: String,
    note: String,
}

#[derive(Clone)]
pub struct Events {
    backlog: mpsc::Sender<Notice>,
    leadership: Leadership,
}

impl Events {
    pub fn start(hub: &Hub, leadership: &Leadership) -> Self {
        let (backlog, mut notices) = mpsc::channel(BACKLOG);
        let hub = hub.clone();
        tokio::spawn(async move {
            while let Some(notice) = notices.recv().await {
                write(&hub, notice).await;
            }
        });
        Self { backlog, leadership: leadership.clone() }
    }

    /// Does nothing on a replica that is not the leader.
    pub fn publish(&self, about: ObjectReference, severity: Severity, reason: &str, note: &str) {
        if self.leadership.is_held() {
            let note = text::clipped(&text::printable(note), NOTE_BYTES);
            if self.backlog.try_send(Notice { about, severity, reason: reason.into(), note }).is_err() {
                metrics::EVENTS_DROPPED.with_label_values(&["backlog"]).inc();
            }
        }
    }
}

async fn write(hub: &Hub, notice: Notice) {
    // Kubernetes keeps the Events of cluster-scoped objects in `default`.
    let namespace = notice.about.namespace.clone().unwrap_or_else(|| "default".into());
    let event = Event {
        metadata: ObjectMeta { generate_name: Some(format!("{NAME}-")), ..Default::default() },
        event_time: Some(MicroTime(clock::now())),
        reporting_controller: Some("hubgate.dev/writer".into()),
        reporting_instance: Some(NAME.into()),
        action: Some("Reconcile".into()),
        type_: Some(format!("{:?}", notice.severity)),
        reason: Some(notice.reason),
        note: Some(notice.note),
        regarding: Some(notice.about),
        ..Default::default()
    };
    if let Err(error) = hub.post::<IgnoredAny>(EVENTS, &namespace, &event).await {
        metrics::EVENTS_DROPPED.with_label_values(&["error"]).inc();
        tracing::warn!(%error, "cannot write an Event");
    }
}
