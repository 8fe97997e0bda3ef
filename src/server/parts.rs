//! The table of webhooks and loops, which wires up the enabled integrations.

use axum::Router;
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use http::StatusCode;

use super::{Features, Integration, Options, webhooks};
use crate::admission::failure::Failure;
use crate::api::Api;
use crate::client::{Client, Scope};
use crate::credentials::listing::Credential;
use crate::credentials::overview::Deliveries;
use crate::integrations::argocd::ownership::Sealer;
use crate::integrations::argocd::{self, ArgoCd};
use crate::integrations::azure::{self, Azure};
use crate::integrations::fleet::{self, Fleet};
use crate::integrations::ocm::Ocm;
use crate::integrations::project_secrets::ProjectSecrets;
use crate::integrations::project_secrets::copy::Mode;
use crate::join::overview::Joins;
use crate::join::policies::Policies;
use crate::kinds::azure::{AzureCluster, ControlPlane, Identity};
use crate::kinds::certificates::Csr;
use crate::kinds::core::Namespace;
use crate::kinds::fleet::{CLUSTER, CLUSTER_NAMESPACE, Cluster, Registration};
use crate::kinds::ocm::ManagedCluster;
use crate::runtime::cache::Caches;
use crate::runtime::clock;
use crate::runtime::events::Events;
use crate::runtime::leader::Leadership;
use crate::runtime::seal::Seal;
use crate::{credentials, join};

/// Everything that the enabled integrations consist of.
#[derive(Clone)]
pub struct Parts {
    deliveries: Option<Deliveries>,
    joins: Joins,
    writer: Client,
    pub events: Events,
}

impl Parts {
    pub fn new(options: &Options, hub: &Client, leadership: &Leadership, seal: &Seal, caches: &mut Caches) -> Self {
        let features = &options.features;
        let context = join::Context {
            hub: hub.clone(),
            writer: hub.fenced(leadership.clone()),
            events: Events::start(hub, leadership),
            policies: Policies::new(caches),
            namespaces: caches.watch_some(Scope::all(), [], trim_namespace),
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
        let deliveries = features.delivers().then(|| deliveries(options, &context));
        Self {
            deliveries,
            joins: Joins { policies: context.policies, fleet, ocm },
            writer: context.writer,
            events: context.events,
        }
    }

    pub fn router(&self, features: &Features, hub: &Client, caches: &mut Caches) -> Router {
        let mut hooks = webhooks::Table::new(features.observe);
        if let Some(fleet) = &self.joins.fleet {
            hooks = hooks.with::<Registration>(fleet).with::<Cluster>(fleet);
        }
        if let Some(ocm) = &self.joins.ocm {
            hooks = hooks.with::<Csr>(ocm).with::<ManagedCluster>(ocm);
        }
        if let Some(azure) = self.deliveries.as_ref().and_then(|deliveries| deliveries.azure.as_ref()) {
            hooks = hooks.with::<AzureCluster>(azure).with::<ControlPlane>(azure).with::<Identity>(azure);
        }
        let mut router = hooks.into_router();
        if features.has(Integration::Api) {
            let parts = self.clone();
            router = router.merge(Api::router(hub, caches, self.joins.clone(), Box::new(move || parts.credentials())));
        }
        router
            .fallback(async || Failure::new(StatusCode::NOT_FOUND, "the server could not find the requested resource"))
            .method_not_allowed_fallback(async || {
                Failure::new(StatusCode::METHOD_NOT_ALLOWED, "this resource does not have that verb")
            })
    }

    fn credentials(&self) -> Vec<Credential> {
        let now = clock::now();
        self.joins
            .credentials(now)
            .into_iter()
            .chain(self.deliveries.iter().flat_map(|deliveries| deliveries.credentials(now)))
            .collect()
    }

    /// Brings the gauges that are computed on demand up to date.
    pub fn measure(&self) {
        self.joins.measure(clock::now());
        self.deliveries.iter().for_each(|deliveries| deliveries.measure(clock::now()));
    }

    /// Each loop as it runs on the leader, and as it runs elsewhere.
    fn loops(&self) -> Vec<(BoxFuture<'_, ()>, BoxFuture<'_, ()>)> {
        let Joins { policies, fleet, ocm } = &self.joins;
        let mut loops = vec![(policies.run(&self.writer).boxed(), policies.queue.stand_by().boxed())];
        loops.extend(fleet.as_ref().map(|fleet| (fleet.run().boxed(), fleet.queue.stand_by().boxed())));
        loops.extend(ocm.as_ref().map(|ocm| (ocm.run().boxed(), ocm.queue.stand_by().boxed())));
        loops.extend(
            self.deliveries.as_ref().map(|deliveries| (deliveries.lead().boxed(), deliveries.stand_by().boxed())),
        );
        loops
    }

    pub async fn write_while_leading(&self, leadership: &Leadership) {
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

/// All integrations share one cache of namespaces. Any label may be selected on, but few annotations are read.
fn trim_namespace(namespace: &mut Namespace) -> bool {
    let read = [CLUSTER, CLUSTER_NAMESPACE, crate::integrations::project_secrets::copy::SYSTEM_NAMESPACE];
    let meta = &mut namespace.metadata;
    // What we read there is a name.
    meta.annotations.retain(|_, value| value.len() <= 253);
    meta.finalizers.clear();
    meta.owner_references.clear();
    meta.trim(|annotation| read.contains(&annotation));
    true
}

fn project_secrets_mode(options: &Options) -> Mode {
    match (options.features.is_standalone(Integration::ProjectSecrets), options.copy_unmarked_secrets) {
        (true, true) => Mode::StandaloneWithUnmarked,
        (true, false) => Mode::Standalone,
        (false, true) => {
            tracing::warn!("--copy-unmarked-secrets does nothing without --standalone project-secrets");
            Mode::BesideRancher
        }
        (false, false) => Mode::BesideRancher,
    }
}

fn deliveries(options: &Options, shared: &join::Context) -> Deliveries {
    let (features, mut caches) = (&options.features, Caches::new(&shared.hub));
    let mode = project_secrets_mode(options);
    let settings =
        credentials::Settings { sweep_after: options.sweep_after, project_secrets: mode, observe: features.observe };
    let context = credentials::Context::new(
        &shared.hub,
        &shared.writer,
        &shared.events,
        &shared.namespaces,
        settings,
        &mut caches,
    );
    let argocd = argocd::Settings {
        check_every: options.argocd_check_every,
        verrazzano_ingress_host: options.verrazzano_ingress_host.clone(),
    };
    let seal = shared.seal.clone();
    let sealer = Sealer::new(move |parts| seal.over(&parts));
    let azure = azure::Settings {
        watch_filter: options.watch_filter.clone().filter(|filter| !filter.is_empty()),
        subscription_id: options.azure_subscription_id.clone().or_else(|| std::env::var("AZURE_SUBSCRIPTION_ID").ok()),
        certificate_dir: options.azure_certificate_dir.clone(),
    };
    Deliveries {
        argocd: features.has(Integration::Argocd).then(|| ArgoCd::new(&context, argocd, sealer, &mut caches)),
        azure: features.has(Integration::Azure).then(|| Azure::new(&context, azure, &mut caches)),
        project_secrets: features
            .has(Integration::ProjectSecrets)
            .then(|| ProjectSecrets::new(&context, mode, &mut caches)),
        watches: caches.start().into(),
        context,
    }
}
