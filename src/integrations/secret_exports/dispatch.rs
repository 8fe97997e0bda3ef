//! One pass over the parcels of one cluster: send those that are due, withdraw the others, and report on each export.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::copy::{self, Claim};
use super::export::{SecretExport, Via};
use super::parcels::{Carrier, Parcel, Shipment, Step, Waybill, cluster_at, home_of, next_step, parcel_name};
use super::state::SecretExportState;
use super::status::credential_name;
use crate::credentials::copier::{CopyOutcome, Outcomes, problem_at};
use crate::credentials::error::Result;
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::sources::{Source, SourceId, SourceKind};
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind, Meta, fleet};
use crate::names::LABELS_CHECKED;
use crate::runtime::clock;

/// Returns how soon it wants to run again, if at all.
pub async fn reconcile(state: &SecretExportState, cluster: &SourceId) -> Result<Option<Duration>> {
    let home = home_of(cluster);
    match cluster.kind {
        SourceKind::Fleet => ClusterPass { state, carrier: &*state.parcels.fleet, cluster, home }.run().await,
        SourceKind::Ocm => ClusterPass { state, carrier: &state.parcels.ocm, cluster, home }.run().await,
        _ => Ok(None),
    }
}

struct ClusterPass<'a, C> {
    state: &'a SecretExportState,
    carrier: &'a C,
    cluster: &'a SourceId,
    /// The name of the cluster's namespace on the hub.
    home: String,
}

impl<C: Carrier> ClusterPass<'_, C> {
    async fn run(&self) -> Result<Option<Duration>> {
        let source = self.state.sources.get(self.cluster);
        let exports = self.state.exports_of(source.as_ref(), Via::Agent);
        let mut outcomes = Outcomes::new(&self.state.context.problems, "parcels", &self.home);
        for export in &exports {
            let problem = match self.address(export, source.as_ref()) {
                Ok(address) => self.supply_all(export, &exports, &address, &mut outcomes).await,
                Err(problem) => Some(problem),
            };
            outcomes.report(credential_name(export.name(), self.cluster), export.reference(), problem);
        }
        outcomes.forget_other_problems();
        for parcel in self.carrier.parcels_in(&self.home) {
            if !outcomes.is_kept(&parcel.metadata.name) && !parcel.metadata.is_deleting() {
                outcomes.note_pruning(self.prune(&parcel).await);
            }
        }
        outcomes.finish()
    }

    /// What all of the export's waybills for the cluster have in common, or why nothing may be sent.
    fn address(&self, export: &SecretExport, source: Option<&Source>) -> Result<Waybill, Problem> {
        // Until then nobody has looked at who else has rights in the cluster's namespace.
        let Some(agent) = source.and_then(|source| source.agent.as_ref()) else {
            return Err(Problem::waiting("the cluster has not joined, or is switched off"));
        };
        if agent.has_unchecked_labels && export.spec.source.selects_by_label() {
            let Key { namespace, name } = &self.cluster.key;
            let message = format!(
                "it may have chosen its own labels; if they are right, run `kubectl annotate clusters.{} -n {namespace} {name} {LABELS_CHECKED}=true`",
                fleet::GROUP
            );
            return Err(Problem::new(Health::Pending, Reason::UncheckedLabels, message));
        }
        let home = self.state.context.namespaces.get(&Key::global(&self.home));
        // Whoever has rights in a namespace that only has its name could read the Secret.
        let home = home
            .filter(|home| !home.metadata.is_deleting() && cluster_at(&home.metadata).as_ref() == Some(self.cluster))
            .ok_or_else(|| {
                Problem::waiting(format!("the hub has no namespace {} that is this cluster's", self.home))
            })?;
        Ok(Waybill {
            export: export.name().into(),
            name: export.copy_name().into(),
            holder: agent.holder.clone(),
            home_uid: home.metadata.uid.clone(),
            ..Waybill::default()
        })
    }

    /// Sends the export's parcels, and returns the first problem with them.
    async fn supply_all(
        &self,
        export: &SecretExport,
        exports: &[Arc<SecretExport>],
        address: &Waybill,
        outcomes: &mut Outcomes<'_>,
    ) -> Option<Problem> {
        // The export's own status tells of these two, and pruning decides what becomes of its parcels.
        self.state.check_admitted(export).ok()?;
        let source = match self.state.content(export).await {
            Ok(source) => source.ok()?,
            Err(error) => {
                outcomes.note_pruning(Err(error.into()));
                return None;
            }
        };
        let shipment = Shipment::new(export, &source, &self.state.context.settings);
        let mut first_problem = None;
        for namespace in BTreeSet::from_iter(&export.spec.namespaces.names) {
            let claims = copy::claims(exports, &Meta::named("", namespace));
            let claim = claims.iter().find(|claim| claim.export.name() == export.name());
            if let Some(Err(beaten)) = claim.map(Claim::check_won) {
                first_problem.get_or_insert(problem_at(&format!("namespace {namespace}"), &beaten.into()));
                continue;
            }
            let waybill =
                Waybill { namespace: namespace.clone(), version: Some(shipment.version.clone()), ..address.clone() };
            let key = Key::new(&self.home, &parcel_name(self.cluster, &waybill.copy(), shipment.type_()));
            let result = self.supply(&key, waybill, &shipment).await;
            let problem = result.as_ref().map_or_else(|error| Some(error.to_problem()), Clone::clone);
            first_problem = first_problem.or(problem);
            outcomes.note_copy(&key.name, result.map(|_| CopyOutcome::Kept));
        }
        first_problem
    }

    /// Takes the next step for one parcel, and returns what its agent has to complain of.
    async fn supply(&self, key: &Key, waybill: Waybill, shipment: &Shipment) -> Result<Option<Problem>> {
        self.state.parcels.grace.end(key);
        let stored = self.carrier.parcel(key);
        let stored = stored.as_ref();
        match next_step(stored, &waybill, C::MUST_ASK) {
            Step::Keep => {}
            Step::Ask => self.carrier.ask(key, &Waybill { version: None, ..waybill }, stored).await?,
            Step::Send => self.carrier.send(key, &waybill, shipment, stored).await?,
        }
        Ok(stored.and_then(|stored| stored.problem(C::Work::RESOURCE.kind)))
    }

    /// Withdraws a parcel that the caches show no use for, if the API server agrees. Returns how long it has to wait
    /// instead.
    async fn prune(&self, parcel: &Parcel) -> Result<Option<Duration>> {
        let SecretExportState { context, sources, exports, parcels, .. } = self.state;
        sources.confirm(self.cluster, exports).await?;
        let source = sources.get(self.cluster);
        let Parcel { metadata, waybill, .. } = parcel;
        if self.state.holds_its_copies(&waybill.export, source.as_ref()) {
            return Ok(None);
        }
        let exports = self.state.exports_of(source.as_ref(), Via::Agent);
        let claims = copy::claims(&exports, &Meta::named("", &waybill.namespace));
        if let Some(claim) = claims.iter().find(|claim| claim.export.copy_name() == waybill.name) {
            let is_held_up =
                self.address(claim.export, source.as_ref()).is_err() && self.state.content(claim.export).await?.is_ok();
            // Nothing can be sent in its place for now, and a change to that wakes us.
            if is_held_up || self.state.check_admitted(claim.export).is_err() {
                return Ok(None);
            }
            let key = Key::new(&self.home, &metadata.name);
            let fits = |secret: &Secret| parcel_name(self.cluster, &waybill.copy(), &secret.type_) == key.name;
            if let Some(wait) = self.state.wait_for_secret(claim.export, (&parcels.grace, &key), fits).await? {
                return Ok(Some(wait));
            }
        }
        // A restore may bring a parcel before its export or its cluster.
        let home = context.namespaces.get(&Key::global(&self.home));
        let is_restored = home.is_none_or(|home| home.metadata.uid != waybill.home_uid);
        let wait = clock::between(clock::now(), clock::after(metadata.created(), context.settings.sweep_after));
        if is_restored && !wait.is_zero() && source.is_none_or(|source| !source.is_revoked) {
            return Ok(Some(wait));
        }
        self.carrier.withdraw(parcel).await?;
        Ok(None)
    }
}
