//! What is known of a certificate that was issued.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::identity;
use crate::kinds::Record;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::ManagedCluster;
use crate::runtime::clock::{self, Timestamp};

/// The annotation that holds a cluster's newest [`Issued`]. Kubernetes deletes a CSR an hour after its approval, and
/// the certificate with it.
pub const CERTIFICATE: &str = "hubgate.dev/certificate";
/// How long an approved CSR may lack its certificate. A signer that works takes only a moment.
const SIGNED_WITHIN: Duration = Duration::from_secs(60);
pub const UNSIGNED_REMEDY: &str = "see that the hub's signer issues client certificates; an EKS hub's does not, so join there with OCM's awsirsa or grpc driver";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Issued {
    pub issued: Timestamp,
    pub expires: Timestamp,
    /// The common name.
    pub subject: String,
}

impl Record for Issued {}

impl Issued {
    pub fn for_csr(csr: &Csr) -> Option<Self> {
        let block = pem::parse(&csr.status.certificate.as_ref()?.0).ok()?;
        let (_, certificate) = x509_parser::parse_x509_certificate(block.contents()).ok()?;
        let validity = certificate.validity();
        Some(Self {
            issued: Timestamp::from_second(validity.not_before.timestamp()).ok()?,
            expires: Timestamp::from_second(validity.not_after.timestamp()).ok()?,
            subject: certificate.subject().iter_common_name().next()?.as_str().ok()?.into(),
        })
    }

    /// The newest certificate among the cluster's `csrs` and the one that is noted on it.
    pub fn newest(cluster: &ManagedCluster, csrs: &[Arc<Csr>]) -> Option<Self> {
        csrs.iter().filter_map(|csr| Self::for_csr(csr)).chain(Self::read(&cluster.metadata, CERTIFICATE)).max()
    }
}

/// Whether an agent's CSR was approved, and the hub's signer has failed on it or is overdue.
pub fn is_unsigned(csr: &Csr, now: Timestamp) -> bool {
    let Some(approved) = csr.condition("Approved") else { return false };
    let since = approved.last_transition_time.as_ref().and_then(|time| time.parse().ok());
    let is_overdue = clock::between(since.unwrap_or(csr.metadata.created()), now) >= SIGNED_WITHIN;
    identity::cluster_of(csr).is_some() && csr.status.certificate.is_none() && (is_overdue || csr.rejection().is_some())
}
