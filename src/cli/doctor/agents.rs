//! The checks of what agents were granted: a grant can stand while its credential does not work.

use super::{Check, Patient, ailment};
use crate::client::Scope;
use crate::integrations::fleet::{TO_REGISTER_AGAIN, registration};
use crate::integrations::ocm::agent_csrs;
use crate::integrations::ocm::credentials::{UNSIGNED_REMEDY, is_unsigned};
use crate::kinds::Kind;
use crate::kinds::certificates::Csr;
use crate::kinds::fleet::Registration;
use crate::runtime::clock;
use crate::server::Integration;

impl Patient {
    pub(super) async fn fleet_agents_have_accounts(&self) -> Check {
        if !self.features.has(Integration::Fleet) {
            return Ok("fleet is not enabled".into());
        }
        let mut lost = self.hub.list_if_served::<Registration>(&Scope::all()).await?.unwrap_or_default();
        lost.retain(registration::has_lost_its_account);
        let Some(first) = lost.first() else { return Ok("no agent has lost its ServiceAccount".into()) };
        let cluster = format!("{}/{}", first.metadata.namespace, registration::cluster_of(first));
        ailment(
            format!("agents whose ServiceAccount was deleted: {}, such as that of Cluster {cluster}", lost.len()),
            TO_REGISTER_AGAIN,
        )
    }

    pub(super) async fn approved_csrs_are_signed(&self) -> Check {
        if !self.features.has(Integration::Ocm) {
            return Ok("ocm is not enabled".into());
        }
        let now = clock::now();
        let unsigned = self.hub.list_where(&agent_csrs(), |csr: &Csr| is_unsigned(csr, now)).await?;
        let Some(first) = unsigned.first() else { return Ok("no approved CSR lacks its certificate".into()) };
        ailment(
            format!("approved CSRs with no certificate: {}, such as {}", unsigned.len(), first.name()),
            UNSIGNED_REMEDY,
        )
    }
}
