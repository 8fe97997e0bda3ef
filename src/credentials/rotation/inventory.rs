//! The cached exports, clusters and Secrets, and which belong together.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::export::{Export, recipient_of_export, recipient_of_secret};
use super::ownership::{self, SEAL};
use super::record::{MOVED, TOKEN, TokenRecord};
use crate::client::{Error, Scope};
use crate::credentials::context::Context;
use crate::credentials::ledger::Ledgers;
use crate::credentials::secret_writer::SOURCE;
use crate::credentials::sources::{Source, SourceId, Sources};
use crate::credentials::trim;
use crate::kinds::Record;
use crate::kinds::core::Secret;
use crate::runtime::cache::{Cache, Caches, Index, State};
use crate::runtime::seal::Seal;

const BY_SOURCE: Index<Secret> =
    Index { name: "source", value: |secret| secret.metadata.annotation(SOURCE).map(Into::into) };

/// Keeps enough to find, show and prune a Secret. Its token is not kept, and it is read live before it is written.
pub fn trim_secret<E: Export>(secret: &mut Secret) -> bool {
    // The one part of a record that can rightly be long.
    if let Some(mut record) = TokenRecord::of(secret) {
        record.rights.namespaces.clear();
        secret.metadata.annotations.insert(TOKEN.into(), record.text());
    }
    let annotations = [&[SOURCE, TOKEN, MOVED, SEAL], E::CACHED_ANNOTATIONS].concat();
    trim::meta(&mut secret.metadata, &[E::LABEL], &annotations);
    secret.data.retain(|key, value| E::CACHED_DATA.contains(&key.as_str()) && value.0.len() <= trim::MAX_TEXT_BYTES);
    secret.type_ = String::new();
    true
}

pub struct Inventory<E: Export> {
    pub exports: Arc<Cache<E>>,
    pub sources: Arc<Sources>,
    /// The Secrets with our label. Not all of them are ours.
    pub labelled: Arc<Cache<Secret>>,
    pub ledgers: Ledgers,
    pub seal: Seal,
}

impl<E: Export> Inventory<E> {
    pub fn new(context: &Context, seal: Seal, mut indexes: Vec<Index<Secret>>, caches: &mut Caches) -> Self {
        indexes.push(BY_SOURCE);
        let exports = caches.watch(Scope::all(), []);
        let labelled = caches.watch_some(Scope::all().labelled(E::LABEL), indexes, trim_secret::<E>);
        let ledgers = Ledgers::new(context, E::CONSUMER, caches);
        Self { exports, sources: context.sources(caches), labelled, ledgers, seal }
    }

    /// Whether the hub has the CRDs of the exports and of this cluster. Without one, nothing seems to be wanted.
    pub fn is_served(&self, cluster: &SourceId) -> bool {
        self.exports.state() == State::Synced && self.sources.is_served(cluster.kind)
    }

    /// The cluster, once the caches of it and of the exports are known to be right. Nothing is deleted without this.
    pub async fn confirmed_source(&self, cluster: &SourceId) -> Result<Option<Source>, Error> {
        self.sources.confirmed(cluster, &self.exports).await
    }

    pub fn is_ours(&self, labelled: &Secret) -> bool {
        ownership::is_ours(labelled, &self.exports, &self.seal)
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

    /// Those for the recipient of `export`, in order of name. There is one at most, unless someone has made a copy.
    pub fn secrets_for(&self, export: &E, cluster: &SourceId) -> Vec<Arc<Secret>> {
        let namespace = export.common_spec().namespace;
        let recipient = recipient_of_export(export);
        let mut secrets = self.labelled.find(&BY_SOURCE, &cluster.to_string());
        secrets
            .retain(|stored| stored.metadata.namespace == namespace && recipient_of_secret::<E>(stored) == recipient);
        secrets
    }

    /// Some of them may be on their way out.
    pub fn selected_by(&self, export: &E) -> Vec<Source> {
        let mut sources = self.sources.all(export.common_spec().source.kind);
        sources.retain(|source| self.selects(export, source));
        sources
    }

    fn selects(&self, export: &E, source: &Source) -> bool {
        let has_delivered = || self.secrets_for(export, &source.id).iter().any(|stored| self.is_ours(stored));
        export.common_spec().source.selects(source, has_delivered)
    }

    /// For each recipient, the oldest export that selects the cluster.
    pub fn exports_of(&self, source: &Source) -> BTreeMap<String, Arc<E>> {
        let mut winners = BTreeMap::new();
        if source.is_leaving() {
            return winners;
        }
        let mut exports = self.exports.all();
        exports.retain(|export| self.selects(export, source));
        exports.sort_by_key(|export| export.meta().created());
        for export in exports {
            winners.entry(recipient_of_export(&*export)).or_insert(export);
        }
        winners
    }

    /// Whether `export` delivers `source`, which it does unless an older one has the same recipient.
    pub fn is_won_by(&self, source: &Source, export: &E) -> bool {
        let winners = self.exports_of(source);
        winners.get(&recipient_of_export(export)).is_some_and(|winner| winner.name() == export.name())
    }
}
