//! What OCM's hub controller would do, for a hub that has none.

mod renewal;
mod resources;

use std::sync::Arc;

use super::caches::OcmCaches;
use super::former_holders::reader::AccessReader;
use super::grant::GrantWriter;
use crate::join::Context;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::ManagedCluster;
use crate::runtime::cache::Cache;

pub struct Standalone {
    context: Context,
    csrs: Arc<Cache<Csr>>,
    clusters: Arc<Cache<ManagedCluster>>,
    access: AccessReader,
    grants: GrantWriter,
}

impl Standalone {
    pub fn new(context: &Context, caches: &OcmCaches) -> Self {
        Self {
            context: context.clone(),
            csrs: caches.csrs.clone(),
            clusters: caches.clusters.clone(),
            access: AccessReader::new(caches),
            grants: GrantWriter::new(context, caches),
        }
    }
}
