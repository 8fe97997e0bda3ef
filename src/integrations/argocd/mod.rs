//! Registers clusters in Argo CD with short-lived tokens, and rotates them.

mod account;
mod cached;
mod checks;
pub mod export;
mod failures;
mod flags;
pub mod install;
pub mod integration;
mod issuer;
mod overwrites;
pub mod ownership;
mod rancher;
mod registration;
mod report;
pub mod secret;
pub mod source;
mod uninstall;
mod verrazzano;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::client::Scope;
use crate::credentials::Context;
use crate::kinds::Key;
use crate::kinds::core::Secret;
use crate::runtime::cache::{Cache, Caches, Index};
use crate::runtime::queue::Queue;
use export::Export;
use ownership::Sealer;
use source::{SourceId, Sources};

#[derive(Clone, Debug)]
pub struct Settings {
    /// How often a token that is not due is tried.
    pub check_every: Duration,
    pub verrazzano_ingress_host: String,
}

const BY_SOURCE: Index<Secret> =
    Index { name: "source", value: |secret| secret.metadata.annotation(crate::credentials::SOURCE).map(Into::into) };
const BY_SERVER: Index<Secret> = Index { name: "server", value: |secret| secret::server_of(secret).map(Into::into) };
const BY_NAME: Index<Secret> = Index { name: "name", value: |secret| secret.text("name").map(Into::into) };

pub struct ArgoCd {
    context: Context,
    settings: Settings,
    exports: Arc<Cache<Export>>,
    sources: Sources,
    sealer: Sealer,
    /// The Secrets with our label, even if `argocd cluster rm` has taken Argo CD's off. Not all of them are ours.
    labelled: Arc<Cache<Secret>>,
    /// Every cluster Secret that Argo CD reads.
    registered: Arc<Cache<Secret>>,
    pub queue: Queue<writer::Job>,
    sessions: rancher::Sessions,
    made_bindings: rancher::MadeBindings,
    /// By Secret, for the tokens that were minted in this term as leader.
    published: Mutex<HashMap<Key, overwrites::Published>>,
    /// The clusters whose deletion this replica saw, and whether each was paused then.
    departed: Mutex<HashMap<SourceId, bool>>,
    /// The servers and names that a first write is under way for, each with its Argo CD's namespace.
    reserved: Mutex<HashMap<(String, String), SourceId>>,
}

impl ArgoCd {
    pub fn new(context: &Context, settings: Settings, sealer: Sealer, caches: &mut Caches) -> Arc<Self> {
        let argocd = Arc::new(Self {
            context: context.clone(),
            settings,
            exports: caches.watch(Scope::all(), []),
            sources: Sources::new(caches),
            sealer,
            labelled: caches.watch_some(
                Scope::all().labelled(secret::EXPORT),
                [BY_SOURCE, BY_SERVER, BY_NAME],
                cached::secret,
            ),
            registered: caches.watch_some(
                Scope::all().labelled(format!("{}=cluster", secret::SECRET_TYPE)),
                [BY_SERVER, BY_NAME],
                cached::secret,
            ),
            queue: Queue::new("argocd").with_room_for_stalled(writer::ROOM_FOR_STALLED),
            sessions: Default::default(),
            made_bindings: Default::default(),
            published: Mutex::default(),
            departed: Mutex::default(),
            reserved: Mutex::default(),
        });
        if !context.settings.observe {
            argocd.listen();
        }
        argocd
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
            let settings = Settings { check_every: Duration::ZERO, verrazzano_ingress_host: String::new() };
            let argocd = ArgoCd::new(&context, settings, Sealer::new(|_| None), &mut caches);
            argocd
                .sources
                .verrazzano
                .wrote(crate::kinds::verrazzano::ManagedCluster { metadata: stored(), ..Default::default() });
            assert_eq!(argocd.queue.is_empty(), observe);
        }
    }
}
