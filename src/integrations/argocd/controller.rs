//! The rotation controller for ArgoCDExports, with Argo CD's own rules.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::export::ArgoCdExport;
use super::uniqueness::{INDEXES, Uniqueness};
use super::verrazzano;
use crate::client::Client;
use crate::credentials::Context;
use crate::credentials::error::Result;
use crate::credentials::problem::Problem;
use crate::credentials::rotation::{Claim, Controller, Rules};
use crate::credentials::sources::{SourceId, SourceKind, Sources};
use crate::kinds::core::Secret;
use crate::runtime::cache::{Caches, Index};
use crate::runtime::seal::Seal;

pub fn new(
    context: &Context,
    check_every: Duration,
    seal: &Seal,
    caches: &mut Caches,
) -> Arc<Controller<ArgoCdExport>> {
    let rules = ArgoCdRules {
        uniqueness: Uniqueness::new(caches),
        sources: context.sources(caches),
        writer: context.writer.clone(),
    };
    Controller::new(context, check_every, seal, rules, caches)
}

struct ArgoCdRules {
    uniqueness: Uniqueness,
    sources: Arc<Sources>,
    writer: Client,
}

impl Rules<ArgoCdExport> for ArgoCdRules {
    fn indexes(&self) -> Vec<Index<Secret>> {
        INDEXES.into()
    }

    fn choose_secret(
        &self,
        claim: &Claim<ArgoCdExport>,
        own: Option<Arc<Secret>>,
    ) -> Result<Option<Arc<Secret>>, Problem> {
        self.uniqueness.claim_server(claim, own)
    }

    fn may_take_over(&self, stored: &Secret) -> bool {
        verrazzano::has_written(stored)
    }

    fn name_cluster(&self, claim: &Claim<ArgoCdExport>) -> String {
        self.uniqueness.claim_name(claim)
    }

    fn wrote(&self, secret: &Secret) {
        self.uniqueness.registered.wrote(secret.clone());
    }

    fn report<'a>(&'a self, cluster: &'a SourceId, problem: Option<&'a Problem>) -> BoxFuture<'a, Result<()>> {
        let reporting = async move {
            if cluster.kind == SourceKind::Verrazzano {
                verrazzano::write_status(&self.writer, &self.sources.verrazzano, &cluster.key, problem).await?;
            }
            Ok(())
        };
        reporting.boxed()
    }

    fn release(&self, cluster: &SourceId) {
        self.uniqueness.release(cluster);
    }

    fn release_all(&self) {
        self.uniqueness.release_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::credentials::context::tests::{context, stored};
    use crate::kinds::verrazzano::ManagedCluster;

    #[tokio::test]
    async fn an_observer_queues_nothing() {
        for observe in [false, true] {
            let (context, mut caches) = context(observe);
            let argocd = new(&context, Duration::ZERO, &Seal::default(), &mut caches);
            context.sources(&mut caches).verrazzano.wrote(ManagedCluster { metadata: stored(), ..Default::default() });
            assert_eq!(argocd.is_idle(), observe);
        }
    }
}
