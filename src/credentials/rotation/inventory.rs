//! The cached exports, clusters and Secrets, and which belong together.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::argocd::{secret as argocd_secret, uniqueness};
use super::export::{Export, ExportCache};
use super::formats::{ISTIO_CLUSTER, conflicts};
use super::kind::ExportKind;
use super::ownership::{SEAL, is_sealed};
use super::record::{MOVED, TOKEN, TokenRecord};
use crate::client::{Error, Scope};
use crate::credentials::context::Context;
use crate::credentials::ledger::Ledgers;
use crate::credentials::secret_writer::SOURCE;
use crate::credentials::sources::{Source, SourceId, Sources};
use crate::credentials::trim;
use crate::kinds::core::Secret;
use crate::kinds::{Record, verrazzano};
use crate::runtime::cache::{Cache, CacheState, Caches, Index};
use crate::runtime::seal::Seal;

const BY_SOURCE: Index<Secret> =
    Index { name: "source", value: |secret| secret.metadata.annotation(SOURCE).map(Into::into) };

/// Keeps enough to find, show and prune a Secret. Its token is not kept, and it is read live before it is written.
pub fn trim_secret(kind: ExportKind, secret: &mut Secret) -> bool {
    // The one part of a record that can rightly be long.
    if let Some(mut record) = TokenRecord::of(secret) {
        record.rights.namespaces.clear();
        secret.metadata.annotations.insert(TOKEN.into(), record.text());
    }
    // No key that holds the token may be among these.
    let (annotation, data_keys): (&str, &[&str]) = match kind {
        ExportKind::ArgoCd => (verrazzano::CREATED, &[argocd_secret::NAME, argocd_secret::SERVER]),
        ExportKind::Formatted => (ISTIO_CLUSTER, &[]),
    };
    trim::meta(&mut secret.metadata, &[kind.label()], &[SOURCE, TOKEN, MOVED, SEAL, annotation]);
    secret.data.retain(|key, value| data_keys.contains(&key.as_str()) && value.0.len() <= trim::MAX_TEXT_BYTES);
    secret.type_ = String::new();
    true
}

pub struct Inventory {
    pub kind: ExportKind,
    pub exports: ExportCache,
    pub sources: Arc<Sources>,
    /// The Secrets with our label. Not all of them are ours.
    pub labelled: Arc<Cache<Secret>>,
    /// Every cluster Secret that Argo CD reads. Only the controller of ArgoCDExports watches them.
    pub registered: Option<Arc<Cache<Secret>>>,
    pub ledgers: Ledgers,
    pub seal: Seal,
}

impl Inventory {
    pub fn new(kind: ExportKind, context: &Context, seal: Seal, caches: &mut Caches) -> Self {
        let trim = move |secret: &mut Secret| trim_secret(kind, secret);
        let (registered, mut indexes) = match kind {
            ExportKind::ArgoCd => {
                let of_clusters = Scope::all().labelled(format!("{}=cluster", argocd_secret::SECRET_TYPE));
                (Some(caches.watch_some(of_clusters, uniqueness::INDEXES, trim)), uniqueness::INDEXES.into())
            }
            ExportKind::Formatted => (None, vec![conflicts::BY_MESH_ID]),
        };
        indexes.push(BY_SOURCE);
        let exports = ExportCache::new(kind, caches);
        let labelled = caches.watch_some(Scope::all().labelled(kind.label()), indexes, trim);
        let ledgers = Ledgers::new(context, kind.consumer(), caches);
        Self { kind, exports, sources: context.sources(caches), labelled, registered, ledgers, seal }
    }

    /// Whether the hub has the CRDs of the exports and of this cluster. Without one, nothing seems to be wanted.
    pub fn is_served(&self, cluster: &SourceId) -> bool {
        let exports = match &self.exports {
            ExportCache::ArgoCd(exports) => exports.state(),
            ExportCache::Formatted(exports) => exports.state(),
        };
        exports == CacheState::Synced && self.sources.is_served(cluster.kind)
    }

    /// The cluster, once the caches of it and of the exports are known to be right. Nothing is deleted without this.
    pub async fn confirmed_source(&self, cluster: &SourceId) -> Result<Option<Source>, Error> {
        match &self.exports {
            ExportCache::ArgoCd(exports) => self.sources.confirmed(cluster, exports).await,
            ExportCache::Formatted(exports) => self.sources.confirmed(cluster, exports).await,
        }
    }

    /// Whether a Secret with our label is ours. In an export's namespace the label is believed, as whoever can write
    /// Secrets there controls that consumer and its tokens anyway. Elsewhere it takes a seal.
    pub fn is_ours(&self, labelled: &Secret) -> bool {
        let writes_there = |export: &Export| export.common_spec().namespace == labelled.metadata.namespace;
        // The label chooses whose credentials act on the Secret's record, so one consumer must not name another's export.
        let is_at_home = match self.exports.get(self.kind.export_named_by(labelled)) {
            Some(named) => writes_there(&named),
            None => self.exports.all().iter().any(writes_there),
        };
        is_at_home || is_sealed(self.kind, labelled, &self.seal)
    }

    pub fn our_secrets(&self) -> Vec<Arc<Secret>> {
        let mut secrets = self.labelled.all();
        secrets.retain(|stored| self.is_ours(stored));
        secrets
    }

    /// Our Secrets for `cluster`, whoever their recipient is.
    pub fn secrets_of(&self, cluster: &SourceId) -> Vec<Arc<Secret>> {
        let mut secrets = self.labelled.find(&BY_SOURCE, &cluster.to_string());
        secrets.retain(|stored| self.is_ours(stored));
        secrets
    }

    /// The cluster's Secrets for the recipient of `export`, in order of name. There is one at most, unless someone has
    /// made a copy.
    pub fn secrets_for(&self, export: &Export, cluster: &SourceId) -> Vec<Arc<Secret>> {
        let namespace = export.common_spec().namespace;
        let recipient = export.recipient();
        let mut secrets = self.labelled.find(&BY_SOURCE, &cluster.to_string());
        secrets.retain(|stored| {
            stored.metadata.namespace == namespace && self.kind.recipient_of_secret(stored) == recipient
        });
        secrets
    }

    /// The clusters that `export` selects, including those that are leaving.
    pub fn selected_by(&self, export: &Export) -> Vec<Source> {
        let mut sources = self.sources.all(export.common_spec().source.kind);
        sources.retain(|source| self.selects(export, source));
        sources
    }

    pub fn selects(&self, export: &Export, source: &Source) -> bool {
        let has_delivered = || self.secrets_for(export, &source.id).iter().any(|stored| self.is_ours(stored));
        export.common_spec().source.selects(source, has_delivered)
    }

    /// For each recipient, the oldest export that selects the cluster.
    pub fn exports_of(&self, source: &Source) -> BTreeMap<String, Export> {
        let mut winners = BTreeMap::new();
        if source.is_leaving() {
            return winners;
        }
        let mut exports = self.exports.all();
        exports.retain(|export| self.selects(export, source));
        exports.sort_by_key(|export| export.meta().created());
        for export in exports {
            winners.entry(export.recipient()).or_insert(export);
        }
        winners
    }

    /// Whether `export` delivers `source`, which it does unless an older one has the same recipient.
    pub fn is_won_by(&self, source: &Source, export: &Export) -> bool {
        let winners = self.exports_of(source);
        winners.get(&export.recipient()).is_some_and(|winner| winner.name() == export.name())
    }
}
