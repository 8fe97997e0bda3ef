//! `metadata.managedFields`, in which the API server notes by its own clock when each client last changed an object.
//! An agent dates its heartbeats by its own clock, which may be far off.

use jiff::Timestamp;
use serde::Deserialize;

use super::defaults::nullable;
use super::meta::Meta;

/// Metadata with its `managedFields`. `Fields` is as much of an entry's `fieldsV1` as the reader cares about.
#[derive(Default, Deserialize)]
#[serde(bound = "Fields: Default + Deserialize<'de>")]
pub struct TrackedMeta<Fields> {
    #[serde(flatten)]
    pub meta: Meta,
    #[serde(default, rename = "managedFields", deserialize_with = "nullable")]
    entries: Vec<Entry<Fields>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "Fields: Default + Deserialize<'de>")]
pub struct Entry<Fields> {
    time: Option<Timestamp>,
    pub subresource: String,
    /// The fields that this client was the last to change.
    #[serde(rename = "fieldsV1", deserialize_with = "nullable")]
    pub fields: Fields,
}

impl<Fields> TrackedMeta<Fields> {
    /// The latest change, to the second, by a client whose entry `counts`.
    pub fn last_change(&self, counts: impl Fn(&Entry<Fields>) -> bool) -> Option<Timestamp> {
        self.entries.iter().filter(|entry| counts(entry)).filter_map(|entry| entry.time).max()
    }
}
