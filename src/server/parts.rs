//! Starts the integrations that are enabled, and runs what they plug in.

use std::sync::Arc;

use anyhow::Context as _;
use axum::Router;
use axum::extract::Request;
use futures::future::join_all;
use http::StatusCode;
use tower::ServiceExt;

use super::options::Options;
use crate::admission::failure::Failure;
use crate::admission::routes::Routes;
use crate::api::{Api, Authenticator};
use crate::client::{Client, Scope};
use crate::credentials::listing::Credential;
use crate::integrations::member_port::MemberPort;
use crate::integrations::rotation_webhook::RotationWebhook;
use crate::integrations::wiring::{Group, Listing, Wiring};
use crate::join::guards::enforcement::Enforcement;
use crate::join::guards::namespace_marks::NamespaceMarks;
use crate::join::guards::safeguard;
use crate::join::history::History;
use crate::join::invitation::{self, Invitation, Invitations};
use crate::join::policy::policies::Policies;
use crate::join::record::refusals::Recorder;
use crate::join::review::running::Joins;
use crate::kinds::Head;
use crate::kinds::core::{Namespace, Secret};
use crate::runtime::cache::{Caches, Silence, Watches};
use crate::runtime::controller::Controller;
use crate::runtime::events::Events;
use crate::runtime::leader::Leadership;
use crate::runtime::page::Page;
use crate::runtime::seal::Seal;
use crate::runtime::{clock, metrics};
use crate::{credentials, integrations, join};

/// A group of integrations that have all plugged in their parts.
pub struct Started<Context> {
    pub context: Context,
    pub watches: Watches,
    controllers: Vec<Arc<dyn Controller>>,
    listings: Vec<Listing>,
}

impl<Context> Started<Context> {
    fn new(group: Group<Context>) -> Self {
        let Group { context, caches, controllers, listings } = group;
        Self { context, watches: caches.start(), controllers, listings }
    }

    fn list_credentials(&self, page: &mut Page<Credential>) {
        let now = clock::now();
        for listing in &self.listings {
            listing(now, page);
        }
    }

    async fn run(&self) {
        join_all(self.controllers.iter().map(|controller| controller.run())).await;
    }

    async fn stand_by(&self) {
        join_all(self.controllers.iter().map(|controller| controller.stand_by())).await;
    }
}

/// Everything that the enabled integrations consist of.
pub struct Parts {
    joins: Joins,
    /// The server is ready once the watches of this group have loaded.
    pub joining: Started<join::Context>,
    delivering: Option<Started<credentials::Context>>,
}

impl Parts {
    pub fn start(
        options: &Options,
        hub: &Client,
        leadership: &Leadership,
        seal: &Seal,
        caches: Caches,
    ) -> anyhow::Result<(Arc<Self>, Router, Option<MemberPort>)> {
        let features = &options.features;
        let mut wiring = wiring(options, hub, leadership, seal, caches)?;
        for integration in features.enabled() {
            let started = (integration.start)(&features.config(integration), &mut wiring);
            started.with_context(|| format!("cannot start the integration {}", integration.name))?;
        }
        let authenticator = features.serves_api().then(|| Authenticator::new(&mut wiring.joining.caches));
        let delivering = wiring.delivering.map(Started::new);
        let parts = Arc::new(Self { joins: wiring.joins, joining: Started::new(wiring.joining), delivering });
        let mut router = wiring.webhooks.into_router();
        if let Some(authenticator) = authenticator {
            let listed = parts.clone();
            let credentials = Box::new(move |page: &mut Page<Credential>| listed.list_credentials(page));
            router = router.merge(Api::router(hub, authenticator, parts.joins.clone(), credentials, wiring.api_routes));
        }
        Ok((parts, with_fallbacks(router), wiring.member_port))
    }

    fn all_watches(&self) -> impl Iterator<Item = &Watches> {
        self.delivering.iter().map(|delivering| &delivering.watches).chain([&self.joining.watches])
    }

    /// The silence of the hub's watch that has been quiet longest.
    pub fn silence(&self) -> Silence {
        self.all_watches().map(Watches::silence).max().unwrap_or_default()
    }

    pub fn invalidate_caches(&self) {
        self.all_watches().for_each(Watches::invalidate);
    }

    fn list_credentials(&self, page: &mut Page<Credential>) {
        self.joining.list_credentials(page);
        page.offer_all(self.joining.context.invitations.credentials());
        if let Some(delivering) = &self.delivering {
            delivering.list_credentials(page);
        }
    }

    /// Brings the gauges that are computed on demand up to date.
    pub fn measure(&self) {
        metrics::WATCH_SILENCE.set(self.silence().duration.as_secs().try_into().unwrap_or(i64::MAX));
        let context = &self.joining.context;
        self.joins.measure(&context.invitations, &context.namespaces, clock::now());
        self.joining.controllers.iter().for_each(|controller| controller.measure());
        for protocol in self.joins.protocols.iter() {
            context.invitations.measure(protocol.id());
        }
        if let Some(delivering) = &self.delivering {
            let mut delivered = Page::whole();
            delivering.list_credentials(&mut delivered);
            measure_delivered(delivered.finish().0);
        }
    }

    async fn run(&self) {
        self.joining.watches.loaded().await;
        let context = &self.joining.context;
        let deliver = async {
            let Some(delivering) = &self.delivering else { return };
            delivering.watches.loaded().await;
            tokio::join!(delivering.context.problems.run(&context.writer), delivering.run());
        };
        tokio::join!(
            self.remove_safeguards(),
            context.enforcement.run(&context.writer),
            context.policies.run(&context.writer),
            context.history.run(&context.writer),
            context.invitations.run(&context.writer),
            self.joining.run(),
            deliver
        );
    }

    /// Removes what an uninstall has left in place of the running protocols' webhooks.
    async fn remove_safeguards(&self) {
        let context = &self.joining.context;
        let running = context.invitations.hosted_protocols();
        let removals = integrations::ALL.iter().filter_map(|integration| {
            let protocol = integration.protocol.map(|protocol| protocol.id()).filter(|id| running.contains(id))?;
            Some(safeguard::remove_when_replaced(
                &context.writer,
                &context.enforcement,
                protocol,
                (integration.hooks)(),
            ))
        });
        join_all(removals).await;
    }

    async fn stand_by(&self) {
        let delivering = join_all(self.delivering.iter().map(Started::stand_by));
        let context = &self.joining.context;
        tokio::join!(
            context.enforcement.queue.stand_by(),
            context.policies.queue.stand_by(),
            context.history.queue.stand_by(),
            context.invitations.queue.stand_by(),
            self.joining.stand_by(),
            delivering
        );
    }

    /// Seals again with the current key whatever has a seal of the former. Returns how many objects that were.
    pub async fn reseal(&self) -> anyhow::Result<usize> {
        let context = &self.joining.context;
        let mut count = context.invitations.reseal(&context.writer).await?;
        let delivering = self.delivering.iter().flat_map(|delivering| &delivering.controllers);
        for controller in self.joining.controllers.iter().chain(delivering) {
            count += controller.reseal().await?;
        }
        Ok(count)
    }

    /// Runs the controllers whenever this replica leads, and what `also` makes beside them.
    pub async fn run_while_leading<F: Future<Output = ()>>(&self, leadership: &Leadership, also: impl Fn() -> F) {
        loop {
            // Standing by is polled first: it takes back the passes that the end of the last term cut short.
            tokio::select! {
                biased;
                () = self.stand_by() => {}
                () = leadership.acquired() => {}
            }
            tokio::select! {
                () = self.run() => {}
                () = also() => {}
                () = leadership.lost() => {}
            }
        }
    }
}

fn wiring(
    options: &Options,
    hub: &Client,
    leadership: &Leadership,
    seal: &Seal,
    mut caches: Caches,
) -> anyhow::Result<Wiring> {
    let features = &options.features;
    let events = Events::start(hub, leadership);
    let enforcement = Enforcement::new(&mut caches);
    let namespace_marks = Arc::new(NamespaceMarks::new(hub, &enforcement));
    let policies = Policies::new(&mut caches);
    let namespaces = caches.watch_some(Scope::all(), [], trim_namespace);
    let history = History::new(&mut caches, &namespaces, options.history_ttl, options.sweep_after, features.observe);
    let setup = invitation::Setup {
        hub,
        events: &events,
        seal,
        enforcement: &enforcement,
        policies: &policies,
        history: &history,
        observe: features.observe,
        sweep_after: options.sweep_after,
    };
    let invitations = Invitations::new(&setup, &mut caches);
    if !features.observe {
        invitations.listen();
    }
    let mut webhooks = Routes::new(features.observe);
    webhooks.serve::<Invitation>(&invitations);
    webhooks.serve::<Namespace>(&namespace_marks);
    webhooks.serve::<Head<Secret>>(&Arc::new(RotationWebhook));
    let leadership = leadership.clone();
    let context = join::Context {
        hub: hub.clone(),
        writer: hub.fenced(move || leadership.is_held()),
        events,
        enforcement,
        invitations,
        namespace_marks,
        refusals: Recorder::start(hub),
        policies,
        history,
        namespaces,
        seal: seal.clone(),
        observe: features.observe,
        silent_after: options.silent_after,
        renews_agents: features.serves_members(),
    };
    Ok(Wiring {
        webhooks,
        joins: Joins::new(context.policies.clone(), integrations::protocols()),
        agent_hosts: Vec::new(),
        api_routes: Router::new(),
        member_port: None,
        delivering: if features.delivers() { Some(delivering(options, &context)?) } else { None },
        joining: Group::new(context, caches),
        sweep_after: options.sweep_after,
    })
}

fn delivering(options: &Options, shared: &join::Context) -> anyhow::Result<Group<credentials::Context>> {
    let mut caches = Caches::new(&shared.hub);
    let settings = credentials::Settings {
        sweep_after: options.sweep_after,
        observe: shared.observe,
        uncopied_keys: options.uncopied_keys.clone(),
        verrazzano_ingress_host: options.verrazzano_ingress_host.clone(),
    };
    let context = credentials::Context::new(
        &shared.hub,
        &shared.writer,
        &shared.events,
        &shared.namespaces,
        settings,
        &mut caches,
    );
    Ok(Group::new(context, caches))
}

/// Trims a namespace for the cache that all integrations share. Every label stays, but few annotations do.
fn trim_namespace(namespace: &mut Namespace) -> bool {
    let meta = &mut namespace.metadata;
    // Every annotation that is read holds a name.
    meta.annotations.retain(|_, value| value.len() <= 253);
    meta.finalizers.clear();
    meta.owner_references.clear();
    meta.trim(|key| integrations::ALL.iter().any(|integration| integration.namespace_annotations.contains(&key)));
    true
}

fn with_fallbacks(router: Router) -> Router {
    let router = router
        .fallback(async || Failure::new(StatusCode::NOT_FOUND, "the server could not find the requested resource"))
        .method_not_allowed_fallback(async || {
            Failure::new(StatusCode::METHOD_NOT_ALLOWED, "this resource does not have that verb")
        });
    // A layer of the router itself would run only after the route is chosen.
    Router::new().fallback_service(router.map_request(without_trailing_slash))
}

/// Drops a slash from the end of the path, which Kubernetes ignores too.
fn without_trailing_slash(mut request: Request) -> Request {
    let uri = request.uri();
    if let Some(path) = uri.path().strip_suffix('/')
        && let Ok(trimmed) = format!("{path}?{}", uri.query().unwrap_or_default()).parse()
    {
        *request.uri_mut() = trimmed;
    }
    request
}

fn measure_delivered(credentials: Vec<Credential>) {
    metrics::DELIVERED.reset();
    metrics::DELIVERED_EXPIRY.reset();
    metrics::DELIVERED_OVERDUE.reset();
    let now = clock::now();
    for Credential { metadata, spec, status } in credentials {
        metrics::DELIVERED.with_label_values(&[spec.kind, &status.health.to_string()]).inc();
        if status.next_rotation.is_some_and(|due| due < now) {
            metrics::DELIVERED_OVERDUE.with_label_values(&[spec.kind, &metadata.name]).set(1);
        }
        if let Some(expires) = status.expires {
            metrics::DELIVERED_EXPIRY.with_label_values(&[spec.kind, &metadata.name]).set(expires.as_second());
        }
    }
}
