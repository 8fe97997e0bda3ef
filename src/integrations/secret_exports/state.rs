//! What the passes share: the hub's caches, and the copier.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::copy::ledger_key;
use super::export::{INTEGRATION, OBJECTION, SEAL, SecretExport, Via};
use super::parcels::Parcels;
use crate::client::{self, Scope};
use crate::credentials::Context;
use crate::credentials::copier::{Copier, Grace, is_copyable};
use crate::credentials::error::Result;
use crate::credentials::issuers::Issuers;
use crate::credentials::ledger::{Ledger, Ledgers, Stored};
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::rancher::RancherSpec;
use crate::credentials::sources::{Source, SourceId, Sources};
use crate::credentials::token::Consumer;
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind};
use crate::runtime::cache::{Cache, Caches};
use crate::runtime::clock::{self, Timestamp};
use crate::runtime::seal::Seal;

pub const CONSUMER: Consumer = Consumer { id: "secret-export", title: "SecretExport", needs_discovery: false };
/// Lets a watch tell of a change that a pass has just made or seen.
pub const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(300);

/// A token from Rancher. It is kept in memory alone. Has no `Debug`.
#[derive(Clone)]
pub struct Login {
    pub token: String,
    /// The Rancher that issued the token, which is sent to no other.
    pub rancher: Option<RancherSpec>,
    pub issued: Timestamp,
    pub due: Timestamp,
}

impl Login {
    pub fn is_due(&self) -> bool {
        self.due <= clock::now()
    }
}

pub struct SecretExportState {
    pub context: Context,
    pub exports: Arc<Cache<SecretExport>>,
    pub sources: Arc<Sources>,
    pub ledgers: Ledgers,
    pub issuers: Issuers,
    /// The copier, which knows a cluster by its [`SourceId`] as text.
    pub copier: Copier,
    pub parcels: Parcels,
    /// The clusters for which nothing has changed on the hub since they were connected, so that a probe will do.
    pub settled: Mutex<HashSet<SourceId>>,
    /// hubgate's own tokens for the clusters behind Rancher.
    pub logins: Mutex<HashMap<SourceId, Login>>,
    pub seal: Seal,
    /// A counter that grows whenever an exported Secret may have changed.
    revision: AtomicU64,
}

impl SecretExportState {
    pub fn new(context: &Context, seal: &Seal, caches: &mut Caches) -> Self {
        Self {
            context: context.clone(),
            exports: caches.watch(Scope::all(), []),
            sources: context.sources(caches),
            ledgers: Ledgers::new(context, CONSUMER, caches),
            issuers: Issuers::new(context, CONSUMER),
            copier: Copier::new(INTEGRATION, context),
            parcels: Parcels::new(context, caches),
            settled: Mutex::default(),
            logins: Mutex::default(),
            seal: seal.clone(),
            revision: AtomicU64::default(),
        }
    }

    /// The exports that select `source` and go that way, the oldest first.
    pub fn exports_of(&self, source: Option<&Source>, via: Via) -> Vec<Arc<SecretExport>> {
        let Some(source) = source.filter(|source| !source.is_leaving()) else { return Vec::new() };
        let mut exports = self.exports.all();
        exports.retain(|export| export.spec.via == via && self.selects(export, source));
        exports.sort_by_key(|export| export.metadata.created());
        exports
    }

    /// The cluster, once the caches of it and of the exports are known to be right. Nothing is deleted without this.
    pub async fn confirmed_source(&self, id: &SourceId) -> Result<Option<Source>, client::Error> {
        self.sources.confirmed(id, &self.exports).await
    }

    /// The clusters that `export` selects, including those that are leaving or self-registered.
    pub fn selected_by(&self, export: &SecretExport) -> Vec<Source> {
        let mut sources = self.sources.all_with_self_registered(export.spec.source.kind);
        sources.retain(|source| self.selects(export, source));
        sources
    }

    pub fn selects(&self, export: &SecretExport, source: &Source) -> bool {
        let has_delivered = || self.ledger(&source.id).is_some_and(|ledger| ledger.is_for(export.name()));
        export.spec.source.selects(source, || export.spec.via == Via::Direct && has_delivered())
    }

    pub fn check_admitted(&self, export: &SecretExport) -> Result<(), Problem> {
        if export.is_sealed(&self.seal) {
            return Ok(());
        }
        let objection = export.metadata.annotation(SEAL).and_then(|note| note.strip_prefix(OBJECTION));
        let objection = objection.map(|objection| format!(", and {objection}")).unwrap_or_default();
        let message = format!(
            "hubgate's webhooks were not in force for this spec{objection}, so its copies stay as they are; someone who may read its Secret must run `kubectl annotate secretexport {} {}=again --overwrite`",
            export.name(),
            SEAL
        );
        Err(Problem::failing(Reason::NotAdmitted, message))
    }

    pub fn secrets_changed(&self) {
        self.revision.fetch_add(1, Ordering::Relaxed);
    }

    /// The Secret to copy, or why there is none.
    pub async fn content(&self, export: &SecretExport) -> Result<Result<Arc<Secret>, Problem>, client::Error> {
        let key = export.secret();
        let revision = self.revision.load(Ordering::Relaxed);
        Ok(match self.copier.contents.get(&self.context.hub, &key, revision).await? {
            Some(secret) if !is_copyable(&secret) => Err(Problem::failing(
                Reason::AccountToken,
                format!("Secret {key} is the token of an account, and those are never copied"),
            )),
            Some(secret) if !secret.metadata.is_deleting() => Ok(secret),
            _ => {
                let grace = jiff::SignedDuration::try_from(self.context.settings.sweep_after).unwrap_or_default();
                Err(Problem::failing(
                    Reason::NoSecret,
                    format!("there is no Secret {key}; create it, as any copies outlive it by {grace:#} only"),
                ))
            }
        })
    }

    /// Whether the export of that name has a spec that cannot be trusted to mean what it says. It keeps its copies
    /// then, in a cluster that stays.
    pub fn holds_its_copies(&self, export: &str, source: Option<&Source>) -> bool {
        let is_staying = source.is_some_and(|source| !source.is_leaving());
        self.exports.get(&Key::global(export)).filter(|_| is_staying).is_some_and(|export| {
            let is_valid = export.spec.source.is_valid() && export.spec.namespaces.is_valid();
            !is_valid || self.check_admitted(&export).is_err()
        })
    }

    /// When to look again at a copy that `export` wants but had no Secret for. `None` if the copy is to go, as it is
    /// once its `grace` is over, or if the Secret is there and no longer `fits` it.
    pub async fn wait_for_secret(
        &self,
        export: &SecretExport,
        (grace, copy): (&Grace, &Key),
        fits: impl Fn(&Secret) -> bool,
    ) -> Result<Option<Duration>> {
        let secret = self.context.hub.get::<Secret>(&export.secret()).await?;
        Ok(match secret.filter(|secret| !secret.metadata.is_deleting()) {
            None => grace.left(copy),
            Some(secret) if is_copyable(&secret) && fits(&secret) => {
                self.secrets_changed();
                Some(LOOK_AGAIN_AFTER)
            }
            Some(_) => None,
        })
    }

    pub fn stored_ledger(&self, cluster: &SourceId) -> Option<Stored> {
        self.ledgers.get(&ledger_key(cluster))
    }

    pub fn ledger(&self, cluster: &SourceId) -> Option<Ledger> {
        Some(self.stored_ledger(cluster)?.ledger)
    }

    /// How long until the cluster's ledger is too old to have come with a restore that is still going on.
    pub fn sweep_wait(&self, cluster: &SourceId) -> Duration {
        let sweep_after = self.context.settings.sweep_after;
        self.stored_ledger(cluster).map_or(sweep_after, |stored| stored.sweep_wait(sweep_after))
    }

    pub async fn write_ledger(&self, cluster: &SourceId, ledger: &Ledger) -> Result<()> {
        Ok(self.ledgers.write(&ledger_key(cluster), ledger).await?)
    }
}
