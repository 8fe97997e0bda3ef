//! What a grant gives an agent, and the writes that record it on the CSR and the ManagedCluster.

pub mod claim;
pub mod edits;
pub mod head_start;
pub mod objects;
pub mod rights;

use std::sync::Arc;

use self::claim::{accept_once, is_ours_to_accept};
use self::edits::conclude;
use super::caches::OcmCaches;
use crate::client::{Edit, Error};
use crate::join::Context;
use crate::join::record::annotations::{self, Record, Signature, Stamp};
use crate::join::record::audit::Entry;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::ManagedCluster;

/// Makes the leader's writes to CSRs and ManagedClusters, and tells the caches of each.
pub struct GrantWriter {
    context: Context,
    caches: OcmCaches,
}

impl GrantWriter {
    pub fn new(context: &Context, caches: &OcmCaches) -> Self {
        Self { context: context.clone(), caches: caches.clone() }
    }

    pub async fn edit_cluster(&self, cluster: &ManagedCluster, edit: Edit) -> Result<Arc<ManagedCluster>, Error> {
        Ok(self.caches.clusters.wrote(self.context.writer.edit(cluster, &edit).await?))
    }

    pub async fn approve(&self, csr: &Csr, stamp: &Stamp, author: Option<&Signature>) -> Result<(), Error> {
        let mut stamped = csr.clone();
        stamped.metadata.annotations.insert(annotations::GRANT.into(), stamp.text());
        self.caches
            .csrs
            .wrote(conclude(&self.context.writer, &stamped, "Approved", "HubgateApprove", &stamp.message).await?);
        self.report(csr, stamp, author);
        Ok(())
    }

    pub async fn accept_if_ours(&self, cluster: &ManagedCluster) -> Result<(), Error> {
        if is_ours_to_accept(cluster) {
            self.edit_cluster(cluster, accept_once(cluster, Edit::if_unchanged(&cluster.metadata), None)).await?;
        }
        Ok(())
    }

    pub fn report(&self, csr: &Csr, stamp: &Stamp, signature: Option<&Signature>) {
        self.context.report(csr, &Entry::of_controller(csr, stamp, signature));
    }
}
