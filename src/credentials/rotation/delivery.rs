//! What a consumer's Secret is rendered from.

use crate::credentials::member::Address;
use crate::credentials::sources::Source;
use crate::kinds::Meta;
use crate::kinds::core::Secret;
use crate::names::KEY_PREFIX;
use crate::runtime::clock::Timestamp;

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
