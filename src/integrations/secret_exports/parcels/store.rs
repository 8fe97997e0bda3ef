//! The stored parcels of all clusters, and which changes to them queue a cluster.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::carrier::{Cached, Carrier, Work, Works};
use super::fleet::{FleetCarrier, has_values};
use super::ocm::OcmCarrier;
use super::parcel::Parcel;
use crate::client::{Client, Scope};
use crate::credentials::copier::Grace;
use crate::credentials::sources::{SourceId, SourceKind};
use crate::credentials::{Context, secret_rule};
use crate::integrations::secret_exports::export::SecretExport;
use crate::kinds::core::Namespace;
use crate::kinds::fleet_bundles::BundleDeployment;
use crate::kinds::ocm_works::ManifestWork;
use crate::kinds::rbac::{PolicyRule, rule};
use crate::kinds::{Head, Key, Kind, Meta, fleet, fleet_names, ocm};
use crate::names::PARCEL;
use crate::runtime::cache::{Cache, Caches};
use crate::runtime::queue::{self, Concurrency, Queue};

pub const CONCURRENCY: Concurrency = Concurrency { total: 64, per_lane: 48 };
/// How long a change to a parcel waits for its pass. An agent makes such changes, and so can cause only so many writes.
const CHANGES_GATHER_FOR: Duration = Duration::from_millis(500);

/// Makes the parcels of one cluster right.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ParcelJob(pub SourceId);

impl queue::Work for ParcelJob {
    fn lane(&self) -> &str {
        self.0.kind.name()
    }
}

pub struct Parcels {
    pub queue: Arc<Queue<ParcelJob>>,
    pub fleet: Arc<FleetCarrier>,
    pub ocm: OcmCarrier,
    /// By the key of the parcel.
    pub grace: Arc<Grace>,
    context: Context,
}

/// The name of the cluster's own namespace on the hub. It is never taken from a status, which the agent can write.
pub fn home_of(cluster: &SourceId) -> String {
    match cluster.kind {
        SourceKind::Fleet => fleet_names::cluster_namespace(&cluster.key.namespace, &cluster.key.name),
        _ => cluster.key.name.clone(),
    }
}

/// The cluster whose own namespace this is.
pub fn cluster_at(namespace: &Meta) -> Option<SourceId> {
    if namespace.label(ocm::CLUSTER_NAME) == Some(&namespace.name) {
        return Some(SourceId { kind: SourceKind::Ocm, key: Key::global(&namespace.name) });
    }
    Some(SourceId { kind: SourceKind::Fleet, key: fleet_names::cluster_of(namespace)? })
}

/// The cluster of `kind` whose agent reads the parcels in `home`.
fn reader_of(home: &str, kind: SourceKind, namespaces: &Cache<Namespace>) -> Option<SourceId> {
    let key = match kind {
        SourceKind::Fleet => fleet_names::cluster_of(&namespaces.get(&Key::global(home))?.metadata)?,
        _ => Key::global(home),
    };
    Some(SourceId { kind, key })
}

impl Parcels {
    pub fn new(context: &Context, caches: &mut Caches) -> Self {
        Self {
            queue: Queue::new("parcels").into(),
            fleet: FleetCarrier::new(context, caches).into(),
            ocm: OcmCarrier(Works::new(&context.writer, caches)),
            grace: Grace::new(context.settings.sweep_after).into(),
            context: context.clone(),
        }
    }

    pub fn size(&self) -> usize {
        self.fleet.works().cache.size() + self.ocm.works().cache.size()
    }

    pub fn of(&self, cluster: &SourceId) -> Vec<Parcel> {
        match cluster.kind {
            SourceKind::Fleet => self.fleet.parcels_in(&home_of(cluster)),
            SourceKind::Ocm => self.ocm.parcels_in(&home_of(cluster)),
            _ => Vec::new(),
        }
    }

    /// How many copies the export asks for in a cluster, if its agent has reported them all: at `version`, or at any.
    pub fn arrived(&self, export: &SecretExport, cluster: &SourceId, version: Option<&str>) -> Option<usize> {
        let mut parcels = self.of(cluster);
        parcels.retain(|parcel| parcel.waybill.export == export.name() && parcel.has_arrived(version));
        let namespaces: HashSet<_> = export.spec.namespaces.names.iter().collect();
        let has_copy = |namespace: &&String| parcels.iter().any(|parcel| parcel.waybill.namespace == **namespace);
        namespaces.iter().all(has_copy).then_some(namespaces.len())
    }

    /// From now on, changes to what parcels consist of queue their clusters.
    pub fn listen(&self) {
        self.listen_to(self.fleet.works(), SourceKind::Fleet);
        self.listen_to(self.ocm.works(), SourceKind::Ocm);
        let wake = self.waker(SourceKind::Fleet);
        self.context.secrets.on_change(move |change| {
            if let Some(values) = change.both().find(|secret| has_values(&secret.metadata)) {
                wake(&values.metadata.namespace);
            }
        });
        let (wake, deployments) = (self.waker(SourceKind::Fleet), self.fleet.works().cache.clone());
        self.fleet.content.on_change(move |change| {
            if change.gone().is_some() {
                deployments.all().iter().for_each(|parcel| wake(&parcel.metadata.namespace));
            }
        });
    }

    /// Queues each cluster that has a parcel.
    pub fn wake_all(&self) {
        let (wake_fleet, wake_ocm) = (self.waker(SourceKind::Fleet), self.waker(SourceKind::Ocm));
        self.fleet.works().cache.all().iter().for_each(|parcel| wake_fleet(&parcel.metadata.namespace));
        self.ocm.works().cache.all().iter().for_each(|parcel| wake_ocm(&parcel.metadata.namespace));
    }

    fn listen_to<W: Work>(&self, works: &Works<W>, kind: SourceKind) {
        let (wake, grace) = (self.waker(kind), self.grace.clone());
        works.cache.on_change(move |change| {
            if let Some(gone) = change.gone() {
                grace.end(&gone.key());
            }
            let meaning = |parcel: &Cached<W>| {
                (parcel.report, parcel.metadata.is_deleting(), parcel.metadata.annotation(PARCEL).map(str::to_owned))
            };
            if let Some(parcel) = change.both().next().filter(|_| change.gone().is_some() || change.alters(meaning)) {
                wake(&parcel.metadata.namespace);
            }
        });
    }

    /// A function that queues the cluster of `kind` that has a namespace on the hub.
    fn waker(&self, kind: SourceKind) -> impl Fn(&str) + Send + Sync + use<> {
        let (queue, namespaces) = (self.queue.clone(), self.context.namespaces.clone());
        move |home| {
            if let Some(cluster) = reader_of(home, kind, &namespaces) {
                queue.add_after(ParcelJob(cluster), CHANGES_GATHER_FOR);
            }
        }
    }
}

/// How many clusters have a parcel, as far as a command may list them.
pub async fn count_clusters(hub: &Client) -> usize {
    let scope = Scope::all().labelled(PARCEL);
    let of_fleet = hub.list::<Head<BundleDeployment>>(&scope).await.unwrap_or_default();
    let of_ocm = hub.list::<Head<ManifestWork>>(&scope).await.unwrap_or_default();
    let parcels = of_fleet.iter().map(Kind::meta).chain(of_ocm.iter().map(Kind::meta));
    parcels.map(|parcel| &parcel.namespace).collect::<HashSet<_>>().len()
}

pub fn reading_rules() -> Vec<PolicyRule> {
    vec![
        rule(fleet::GROUP, "bundledeployments contents", "get list watch"),
        rule(ManifestWork::RESOURCE.group(), "manifestworks", "list watch"),
    ]
}

pub fn writing_rules() -> Vec<PolicyRule> {
    vec![
        rule(fleet::GROUP, "bundledeployments", "create patch delete"),
        rule(fleet::GROUP, "contents", "create"),
        rule(ManifestWork::RESOURCE.group(), "manifestworks", "patch"),
        // Where owner references are enforced, only who may delete an object may give it an owner.
        secret_rule("create update delete"),
    ]
}
