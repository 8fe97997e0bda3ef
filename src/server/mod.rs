//! The server: the table of webhooks and loops, and their life from start to drain.

pub mod certificates;
mod connections;
mod health;
mod identity;
mod options;
mod tls;
mod webhooks;

use std::sync::Arc;

use anyhow::Context as _;
use axum::Router;
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use http::StatusCode;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::api::Api;
use crate::hub::cache::Caches;
use crate::hub::events::Events;
use crate::hub::leader::{Candidate, Leadership};
use crate::hub::review::Failure;
use crate::hub::{Hub, Scope, clock};
use crate::join;
use crate::join::fleet::{self, Fleet};
use crate::join::ocm::Ocm;
use crate::join::overview::Joins;
use crate::join::policies::Policies;
use crate::join::seal::Seal;
use crate::kinds::certificates::Csr;
use crate::kinds::fleet::{Cluster, Registration};
use crate::kinds::ocm::ManagedCluster;
pub use identity::API_SERVICE;
pub use options::{Features, Integration, Options};

/// Everything that the enabled integrations consist of.
struct Parts {
    joins: Joins,
    writer: Hub,
}

impl Parts {
    fn new(options: &Options, hub: &Hub, leadership: &Leadership, seal: &Seal, caches: &mut Caches) -> Self {
        let features = &options.features;
        let context = join::Context {
            hub: hub.clone(),
            writer: hub.fenced(leadership.clone()),
            events: Events::start(hub, leadership),
            policies: Policies::new(hub, caches),
            namespaces: caches.watch(Scope::all(), []),
            seal: seal.clone(),
            observe: features.observe,
            silent_after: options.silent_after,
        };
        let settings = fleet::Settings {
            standalone: features.is_standalone(Integration::Fleet),
            system_namespace: features.fleet_namespace.clone(),
            max_held: options.max_held.get(),
            held_ttl: options.held_ttl,
            credential_ttl: options.credential_ttl,
            sweep_after: options.sweep_after,
        };
        let fleet = features.has(Integration::Fleet).then(|| Fleet::new(context.clone(), settings, caches));
        let ocm = features
            .has(Integration::Ocm)
            .then(|| Ocm::new(context.clone(), features.is_standalone(Integration::Ocm), caches));
        Self { joins: Joins { policies: context.policies, fleet, ocm }, writer: context.writer }
    }

    fn router(&self, features: &Features, hub: &Hub, caches: &mut Caches) -> Router {
        let mut hooks = webhooks::Table::new(features.observe);
        if let Some(fleet) = &self.joins.fleet {
            hooks = hooks.with::<Registration>(fleet).with::<Cluster>(fleet);
        }
        if let Some(ocm) = &self.joins.ocm {
            hooks = hooks.with::<Csr>(ocm).with::<ManagedCluster>(ocm);
        }
        let mut router = hooks.into_router();
        if features.has(Integration::Api) {
            let joins = self.joins.clone();
            router = router.merge(Api::router(
                hub,
                caches,
                self.joins.clone(),
                Box::new(move || joins.credentials(clock::now())),
            ));
        }
        router
            .fallback(async || Failure::new(StatusCode::NOT_FOUND, "the server could not find the requested resource"))
            .method_not_allowed_fallback(async || {
                Failure::new(StatusCode::METHOD_NOT_ALLOWED, "this resource does not have that verb")
            })
    }

    /// Each loop as it runs on the leader, and as it runs elsewhere.
    fn loops(&self) -> Vec<(BoxFuture<'_, ()>, BoxFuture<'_, ()>)> {
        let Joins { policies, fleet, ocm } = &self.joins;
        let mut loops = vec![(policies.report_status(&self.writer).boxed(), policies.queue.stand_by().boxed())];
        loops.extend(fleet.as_ref().map(|fleet| (fleet.lead().boxed(), fleet.queue.stand_by().boxed())));
        loops.extend(ocm.as_ref().map(|ocm| (ocm.lead().boxed(), ocm.queue.stand_by().boxed())));
        loops
    }

    async fn write_while_leading(&self, leadership: &Leadership) {
        loop {
            let (leading, standing_by): (Vec<_>, Vec<_>) = self.loops().into_iter().unzip();
            // Standing by is polled first: it takes back the passes that the end of the last term cut short.
            tokio::select! {
                biased;
                _ = join_all(standing_by) => {}
                () = leadership.acquired() => {}
            }
            tokio::select! {
                _ = join_all(leading) => {}
                () = leadership.lost() => {}
            }
        }
    }
}

/// Serves until `stop` is cancelled, then hands over the Lease and drains.
pub async fn run(options: Options, hub: Hub, stop: CancellationToken) -> anyhow::Result<()> {
    let bind = async |address| TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"));
    let (secure, plain) = (bind(options.listen).await?, bind(options.metrics_listen).await?);
    let (leadership, seal, mut caches) = (Leadership::default(), Seal::default(), Caches::new(&hub));
    let identity = Arc::new(identity::Identity::new(&options, &hub, &seal, &mut caches));
    let parts = Parts::new(&options, &hub, &leadership, &seal, &mut caches);
    let router = parts.router(&options.features, &hub, &mut caches);
    let (caches, acceptor) = (Arc::new(caches.start()), tls::acceptor(identity.certificate.clone())?);
    let joins = parts.joins.clone();
    let health = health::router(caches.clone(), identity.clone(), stop.clone(), move || joins.measure(clock::now()));
    tokio::spawn(connections::serve(plain, None, health, CancellationToken::new()));
    let keeper = identity.clone();
    tokio::spawn(async move { keeper.keep().await });
    if stop.run_until_cancelled(async { tokio::join!(caches.loaded(), identity.established()) }).await.is_none() {
        return Ok(());
    }
    tracing::info!(listen = %options.listen, flags = options.features.flags().join(" "), version = env!("CARGO_PKG_VERSION"), "serving");
    let serving = tokio::spawn(connections::serve(secure, Some(acceptor), router, stop.clone()));
    if !options.features.observe {
        let mut candidate = Candidate::new(&hub, &leadership);
        stop.run_until_cancelled(async { tokio::join!(candidate.campaign(), parts.write_while_leading(&leadership)) })
            .await;
        if let Err(error) = candidate.resign().await {
            tracing::warn!(%error, "cannot hand over the Lease; it will run out instead");
        }
    }
    serving.await?;
    tracing::info!("stopped");
    Ok(())
}
