//! The protocols that this replica runs, and what they answer from its caches.

use std::sync::Arc;

use futures::future::BoxFuture;

use crate::join::policy::Rulebook;
use crate::join::policy::policies::Policies;
use crate::join::protocol::Protocols;
use crate::join::protocol::join_review::{ReviewStatus, Trial};
use crate::join::view::request::{JoinRequest, RequestState};
use crate::kinds::protocol::Protocol;
use crate::runtime::clock::{self, Timestamp};
use crate::runtime::metrics;
use crate::runtime::page::Page;

/// A protocol's part of the aggregated API and of the metrics.
pub trait RunningProtocol: Send + Sync {
    fn id(&self) -> Protocol;

    fn list_requests(&self, page: &mut Page<JoinRequest>);

    /// At least the held requests. Every scrape of the metrics calls this, so it should not go through all.
    fn waiting_requests(&self) -> Vec<JoinRequest>;

    /// Runs the protocol's decision for the caller of `trial`, on the hub's own objects.
    fn try_on_hub<'a>(
        &'a self,
        trial: &'a Trial,
        rulebook: &'a Rulebook,
        now: Timestamp,
    ) -> BoxFuture<'a, anyhow::Result<ReviewStatus>>;
}

#[derive(Clone)]
pub struct Joins {
    pub policies: Arc<Policies>,
    /// Every protocol of this build, enabled or not.
    pub protocols: Protocols,
    running: Vec<Arc<dyn RunningProtocol>>,
}

impl Joins {
    pub fn new(policies: Arc<Policies>, protocols: Protocols) -> Self {
        Self { policies, protocols, running: Vec::new() }
    }

    pub fn add(&mut self, running: Arc<dyn RunningProtocol>) {
        self.running.push(running);
    }

    /// The running protocol `id`, or `None` if it is not enabled.
    pub fn running(&self, id: Protocol) -> Option<&dyn RunningProtocol> {
        self.running.iter().map(Arc::as_ref).find(|running| running.id() == id)
    }

    pub fn list_requests(&self, page: &mut Page<JoinRequest>) {
        for running in &self.running {
            running.list_requests(page);
        }
    }

    /// Brings the gauges of held requests up to date. Those of a protocol that is not enabled show zero.
    pub fn measure(&self, now: Timestamp) {
        self.policies.measure();
        metrics::HELD_FOR.reset();
        for protocol in self.protocols.iter() {
            let mut held = self.running(protocol.id()).map(RunningProtocol::waiting_requests).unwrap_or_default();
            held.retain(|request| request.status.state == RequestState::Held);
            let oldest = held.iter().map(|request| clock::between(request.metadata.created(), now)).max();
            for request in &held {
                let gauge =
                    metrics::HELD_FOR.with_label_values(&[protocol.id().name(), &request.status.reason.to_string()]);
                gauge.set(gauge.get().max(clock::between(request.metadata.created(), now).as_secs_f64()));
            }
            let labels = [protocol.id().name()];
            metrics::HELD.with_label_values(&labels).set(held.len().try_into().unwrap_or(i64::MAX));
            metrics::OLDEST_HELD.with_label_values(&labels).set(oldest.unwrap_or_default().as_secs_f64());
        }
    }
}
