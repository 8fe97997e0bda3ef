//! The indexes of OCM's caches.

use super::identity;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::CLUSTER_NAME;
use crate::runtime::cache::Index;

pub const BY_CLUSTER: Index<Csr> = Index { name: "cluster", value: |csr| identity::cluster_of(csr).map(Into::into) };
/// The same with those of add-ons, and those that come through gRPC.
pub const BY_LABEL: Index<Csr> = Index { name: "label", value: |csr| csr.metadata.label(CLUSTER_NAME).map(Into::into) };
