//! The indexes of OCM's caches.

use super::identity;
use crate::kinds::certificates::Csr;
use crate::runtime::cache::Index;

pub(super) const BY_CLUSTER: Index<Csr> =
    Index { name: "cluster", value: |csr| identity::cluster_of(csr).map(Into::into) };
