//! What is known of a certificate that was issued.

use serde::{Deserialize, Serialize};

use crate::kinds::Record;
use crate::kinds::certificates::Csr;
use crate::runtime::clock::Timestamp;

/// An [`Issued`]. Kubernetes deletes a CSR an hour after its approval, and the certificate with it.
pub const CERTIFICATE: &str = "hubgate.dev/certificate";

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
}
