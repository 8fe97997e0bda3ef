//! The enabled integrations, together.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};

use super::Context;
use crate::credentials::listing::Credential;
use crate::integrations::argocd::ArgoCd;
use crate::integrations::azure::Azure;
use crate::integrations::project_secrets::ProjectSecrets;
use crate::runtime::cache::Watches;
use crate::runtime::clock::Timestamp;
use crate::runtime::metrics;

#[derive(Clone)]
pub struct Deliveries {
    pub context: Context,
    pub argocd: Option<Arc<ArgoCd>>,
    pub azure: Option<Arc<Azure>>,
    pub project_secrets: Option<Arc<ProjectSecrets>>,
    /// Apart from the server's own: a broken conversion webhook of another project must not keep clusters from joining.
    pub watches: Arc<Watches>,
}

impl Deliveries {
    pub fn credentials(&self, now: Timestamp) -> Vec<Credential> {
        let problems = self.context.ledger.published();
        let argocd = self.argocd.iter().flat_map(|argocd| argocd.credentials(&problems, now));
        let azure = self.azure.iter().flat_map(|azure| azure.credentials(&problems));
        argocd
            .chain(azure)
            .chain(self.project_secrets.iter().flat_map(|secrets| secrets.credentials(&problems)))
            .collect()
    }

    /// Brings the gauges of delivered credentials up to date.
    pub fn measure(&self, now: Timestamp) {
        let credentials = self.credentials(now);
        metrics::DELIVERED.reset();
        metrics::DELIVERED_EXPIRY.reset();
        for Credential { metadata, spec, status } in credentials {
            metrics::DELIVERED.with_label_values(&[spec.kind, &status.health.to_string()]).inc();
            if let Some(expires) = status.expires {
                metrics::DELIVERED_EXPIRY.with_label_values(&[spec.kind, &metadata.name]).set(expires.as_second());
            }
        }
    }

    pub async fn lead(&self) {
        self.watches.loaded().await;
        let mut loops: Vec<BoxFuture<()>> = vec![self.context.ledger.publish(&self.context.writer).boxed()];
        loops.extend(self.argocd.as_ref().map(|argocd| argocd.lead().boxed()));
        loops.extend(self.azure.as_ref().map(|azure| azure.lead().boxed()));
        loops.extend(self.project_secrets.as_ref().map(|secrets| secrets.lead().boxed()));
        join_all(loops).await;
    }

    pub async fn stand_by(&self) {
        let mut loops: Vec<BoxFuture<()>> = Vec::new();
        loops.extend(self.argocd.as_ref().map(|argocd| argocd.queue.stand_by().boxed()));
        loops.extend(self.azure.as_ref().map(|azure| azure.queue.stand_by().boxed()));
        loops.extend(self.project_secrets.as_ref().map(|secrets| secrets.queue.stand_by().boxed()));
        join_all(loops).await;
    }
}
