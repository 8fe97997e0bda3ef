//! Derives each Azure cluster's Secret for Azure Service Operator from its identity, as CAPZ's controller would.

mod admission;
mod cached;
mod flags;
pub mod install;
pub mod integration;
mod secret;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;

use crate::client::Scope;
use crate::credentials::Context;
use crate::kinds::azure::{AzureCluster, ControlPlane, Identity, Owner};
use crate::kinds::cluster_api::Cluster;
use crate::runtime::cache::{Cache, Caches, Index};
use crate::runtime::queue::Queue;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub watch_filter: Option<String>,
    /// For owners that name none.
    pub subscription_id: Option<String>,
    /// The one folder that a `certPath` may lead into.
    pub certificate_dir: Option<PathBuf>,
}

fn by_identity<K: Owner>() -> Index<K> {
    Index { name: "identity", value: |owner| Some(owner.identity()?.to_string()) }
}

fn by_cluster<K: Owner>() -> Index<K> {
    Index { name: "cluster", value: |owner| Some(owner.cluster()?.to_string()) }
}

fn by_namespace<K: Owner>() -> Index<K> {
    Index { name: "namespace", value: |owner| Some(owner.meta().namespace.clone()) }
}

const BY_SECRET: Index<Identity> = Index { name: "secret", value: |identity| Some(identity.secret()?.to_string()) };

pub struct Azure {
    context: Context,
    settings: Settings,
    azure_clusters: Arc<Cache<AzureCluster>>,
    control_planes: Arc<Cache<ControlPlane>>,
    identities: Arc<Cache<Identity>>,
    clusters: Arc<Cache<Cluster>>,
    pub queue: Queue<writer::Job>,
}

impl Azure {
    pub fn new(context: &Context, settings: Settings, caches: &mut Caches) -> Arc<Self> {
        let azure = Arc::new(Self {
            context: context.clone(),
            settings,
            azure_clusters: caches.watch_some(
                Scope::all(),
                [by_identity(), by_cluster(), by_namespace()],
                cached::azure_cluster,
            ),
            control_planes: caches.watch_some(
                Scope::all(),
                [by_identity(), by_cluster(), by_namespace()],
                cached::control_plane,
            ),
            identities: caches.watch_some(Scope::all(), [BY_SECRET], cached::identity),
            clusters: caches.watch_some(Scope::all(), [], cached::cluster),
            queue: Queue::new("azure"),
        });
        if !context.settings.observe {
            azure.listen();
        }
        azure
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::credentials::tests::{context, stored};

    #[tokio::test]
    async fn an_observer_queues_nothing() {
        for observe in [false, true] {
            let (context, mut caches) = context(observe);
            let azure = Azure::new(&context, Settings::default(), &mut caches);
            azure.azure_clusters.wrote(AzureCluster { metadata: stored(), ..Default::default() });
            assert_eq!(azure.queue.is_empty(), observe);
        }
    }
}
