//! The writes that decide on a CSR or a ManagedCluster, whether the controller makes them or an operator's command.

use crate::client::{Client, Error};
use crate::join::record::annotations::{self, Record, Stamp};
use crate::kinds::certificates::Csr;
use crate::kinds::core::Condition;
use crate::kinds::ocm::ManagedClusterSpec;
use crate::kinds::{Head, Kind};
use crate::runtime::clock;

/// Adds an `Approved` or `Denied` condition, unless the CSR has changed since it was read.
pub async fn conclude(hub: &Client, csr: &Csr, type_: &str, reason: &str, message: &str) -> Result<Csr, Error> {
    let mut csr = csr.clone();
    if csr.metadata.is_clipped {
        let gone = || Error::Api { code: 404, message: format!("CSR {} is gone", csr.name()) };
        let mut whole = hub.get::<Head<Csr>>(&csr.key()).await?.ok_or_else(gone)?.metadata;
        whole.resource_version = csr.metadata.resource_version.clone();
        if let Some(stamp) = Stamp::of(&csr.metadata) {
            whole.annotations.insert(annotations::GRANT.into(), stamp.text());
        }
        csr.metadata = whole;
    }
    csr.status.conditions.push(Condition::new(type_, true, reason, message, clock::now()));
    hub.replace_subresource(&csr, "approval").await
}

pub fn accepting(accepts: bool) -> ManagedClusterSpec {
    ManagedClusterSpec { hub_accepts_client: accepts, ..Default::default() }
}
