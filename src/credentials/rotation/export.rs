//! What a consumer of rotated tokens implements: its kind of export, and the format of its Secret.

use super::record::TokenRecord;
use super::spec::CommonSpec;
use crate::client::Client;
use crate::credentials::error::Result;
use crate::credentials::member::Address;
use crate::credentials::sources::{Source, SourceId};
use crate::credentials::status::{ExportStatus, Readiness};
use crate::credentials::token::Consumer;
use crate::hash::fingerprint;
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind, Meta};
use crate::names::KEY_PREFIX;
use crate::runtime::clock::Timestamp;

/// A cluster-scoped kind with a status subresource. The methods with a default are seldom needed, and all but
/// the last two are pure.
pub trait Export: Kind {
    const CONSUMER: Consumer;
    /// The kind of its rows in `kubectl get credentials`.
    const CREDENTIAL_KIND: &'static str;
    /// The label that names the export on its Secrets. Each kind of export needs its own.
    const LABEL: &'static str;
    /// The reason of its Ready condition when all is well.
    const SUCCESS: Readiness = Readiness::Delivered;
    /// The data key whose stored value [`Self::render`] starts from. If someone edits it meanwhile, it is asked again.
    const MERGED_KEY: Option<&'static str> = None;
    /// What the cache keeps of a Secret, beside our own records. Never name a key that holds the token.
    const CACHED_DATA: &'static [&'static str] = &[];
    const CACHED_ANNOTATIONS: &'static [&'static str] = &[];

    fn common_spec(&self) -> CommonSpec<'_>;

    fn status(&self) -> &ExportStatus;

    /// The name of a cluster's new Secret. `mark` is a hash that no other cluster or recipient has.
    fn secret_name(&self, cluster: &SourceId, mark: &str) -> String;

    /// Fails if the consumer would refuse to connect there. It is asked before anything is made on the member.
    fn check_address(&self, _address: &Address) -> Result<()> {
        Ok(())
    }

    /// The type, data, labels and annotations of the Secret. Its name and our records are added to it.
    fn render(&self, delivery: &Delivery) -> Result<Secret>;

    /// Finds the token that [`Self::render`] put in.
    fn token_in(&self, stored: &Secret) -> Option<String>;

    /// Who gets the tokens of the export `name`, whose Secrets go into `namespace`. A recipient has one Secret and
    /// one account for each cluster: of two exports with the same recipient, the older one is served.
    fn recipient(namespace: &str, name: &str) -> String {
        format!("{namespace}.{name}")
    }

    /// What a stored Secret calls its cluster. That name is kept for good.
    fn cluster_name_in(_stored: &Secret) -> Option<&str> {
        None
    }

    /// False if a stored Secret has lost something that only a new token brings back.
    fn is_intact(_stored: &Secret, _record: &TokenRecord) -> bool {
        true
    }

    /// Writes what the consumer needs beside the Secret, which has been `stored` by now.
    fn write_companion(
        &self,
        _writer: &Client,
        _stored: &Meta,
        _delivery: &Delivery,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Runs before the Secret is deleted, when its export may be gone.
    fn remove_companion(_writer: &Client, _secret: &Key) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }
}

/// All that goes into one Secret. Has no `Debug`.
pub struct Delivery<'a> {
    pub source: &'a Source,
    pub cluster_name: &'a str,
    pub address: &'a Address,
    pub token: &'a str,
    pub issued: Timestamp,
    pub expires: Timestamp,
    /// The whole Secret as it is now, if there is one.
    pub stored: Option<&'a Secret>,
}

impl Delivery<'_> {
    /// Metadata with those of the cluster's labels whose keys are among `keys`.
    pub fn with_labels(&self, keys: &[String]) -> Meta {
        let mut labels = self.source.meta.labels.clone();
        // A member may set its own labels, and must not get its Secret taken for another of ours by one.
        labels.retain(|key, _| keys.contains(&key.to_string()) && !key.starts_with(KEY_PREFIX));
        // A consumer such as Argo CD steers work by these, so the cluster's own word counts no more than in a selector.
        let asserted = &self.source.asserted;
        let was_copied =
            |key: &str, value: &str| self.stored.is_some_and(|stored| stored.metadata.label(key) == Some(value));
        labels.retain(|key, value| !asserted.has(key, value) || (asserted.keeps_deliveries && was_copied(key, value)));
        Meta { labels, ..Meta::default() }
    }
}

pub fn recipient_of_export<E: Export>(export: &E) -> String {
    E::recipient(export.common_spec().namespace, export.name())
}

pub fn recipient_of_secret<E: Export>(stored: &Secret) -> String {
    E::recipient(&stored.metadata.namespace, export_named_by::<E>(stored))
}

pub fn export_named_by<E: Export>(stored: &Secret) -> &str {
    stored.metadata.label(E::LABEL).unwrap_or_default()
}

/// The value of the mark on all that serves this recipient's Secret for this cluster.
pub fn mark(recipient: &str, cluster: &SourceId) -> String {
    fingerprint(format!("{recipient} {cluster}"))
}

/// Where `export` puts a new Secret for `cluster`.
pub fn default_key<E: Export>(export: &E, cluster: &SourceId) -> Key {
    let mark = mark(&recipient_of_export(export), cluster);
    Key::new(export.common_spec().namespace, &export.secret_name(cluster, &mark))
}

pub fn credential_name<E: Export>(recipient: &str, cluster: &SourceId) -> String {
    format!("{}.{recipient}.{}", E::CONSUMER.id, cluster.to_string().replace('/', "."))
}
