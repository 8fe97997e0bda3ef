//! Both protocols at a glance, from this replica's caches.

use std::sync::Arc;

use super::policies::Policies;
use super::request::{JoinRequest, State};
use crate::integrations::fleet::{Fleet, registration};
use crate::integrations::ocm::{Ocm, view};
use crate::kinds::certificates::Csr;
use crate::kinds::protocol::Protocol;
use crate::runtime::clock::{self, Timestamp};
use crate::runtime::metrics;

#[derive(Clone)]
pub struct Joins {
    pub policies: Arc<Policies>,
    pub fleet: Option<Arc<Fleet>>,
    pub ocm: Option<Arc<Ocm>>,
}

impl Joins {
    pub fn requests(&self) -> Vec<JoinRequest> {
        let registrations = self.fleet.iter().flat_map(|fleet| fleet.registrations.all());
        registrations.map(|request| registration::view(&request)).chain(self.ocm_requests(|_| true)).collect()
    }

    fn ocm_requests(&self, is_wanted: fn(&Csr) -> bool) -> impl Iterator<Item = JoinRequest> {
        let csrs = self.ocm.iter().flat_map(|ocm| ocm.csrs.all()).filter(move |csr| is_wanted(csr));
        let csrs = csrs.filter_map(|csr| view::of_csr(&csr));
        csrs.chain(
            self.ocm.iter().flat_map(|ocm| ocm.clusters.all()).filter_map(|cluster| view::of_aws_cluster(&cluster)),
        )
    }

    /// Brings the gauges of held requests up to date.
    pub fn measure(&self, now: Timestamp) {
        self.policies.measure();
        let ungranted =
            self.fleet.iter().flat_map(|fleet| fleet.ungranted()).map(|request| registration::view(&request));
        let held: Vec<_> =
            (ungranted.chain(self.ocm_requests(Csr::is_pending)).filter(|request| request.status.state == State::Held))
                .map(|request| (request.spec.protocol, request.metadata.created()))
                .collect();
        for protocol in [Protocol::Fleet, Protocol::Ocm] {
            let ages = held.iter().filter(|(of, _)| *of == protocol).map(|&(_, created)| clock::between(created, now));
            metrics::HELD
                .with_label_values(&[protocol.name()])
                .set(ages.clone().count().try_into().unwrap_or(i64::MAX));
            metrics::OLDEST_HELD
                .with_label_values(&[protocol.name()])
                .set(ages.max().unwrap_or_default().as_secs_f64());
        }
    }
}
