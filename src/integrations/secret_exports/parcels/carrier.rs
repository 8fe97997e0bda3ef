//! What Fleet's and OCM's parcels have in common: their marks, their cache, and how they are written.

use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::parcel::{NAME_PREFIX, Parcel, Report, Shipment, Waybill};
use crate::client::{Client, Edit, Error, Scope};
use crate::credentials::trim;
use crate::integrations::secret_exports::copy::EXPORT;
use crate::kinds::{Head, Key, Kind, Meta, Record, Resource};
use crate::names::PARCEL;
use crate::runtime::cache::{Cache, Caches};

/// A kind of work that an agent fetches.
pub trait Work: Kind {
    type Spec: Serialize + Clone;

    fn new(metadata: Meta, spec: Self::Spec) -> Self;
    fn report(&self) -> Report;
}

/// Writes the parcels of one protocol.
pub trait Carrier {
    type Work: Work;
    /// Whether the agent would write over anyone's Secret, so that it must first say whose the name is.
    const MUST_ASK: bool;

    fn works(&self) -> &Works<Self::Work>;

    /// Whether the hub has all else that the agent needs for the parcel.
    fn is_complete(&self, _parcel: &Meta, _waybill: &Waybill) -> bool {
        true
    }

    /// Writes the parcel at `key` with no data, so that the agent says whose the name is.
    async fn ask(&self, key: &Key, waybill: &Waybill, stored: Option<&Parcel>) -> Result<(), Error>;

    /// Writes the parcel at `key`.
    async fn send(
        &self,
        key: &Key,
        waybill: &Waybill,
        shipment: &Shipment,
        stored: Option<&Parcel>,
    ) -> Result<(), Error>;

    /// Deletes the parcel, and so has the agent delete the copy.
    async fn withdraw(&self, stored: &Parcel) -> Result<(), Error> {
        self.works().delete(stored).await
    }

    fn parcel(&self, key: &Key) -> Option<Parcel> {
        self.works().cache.get(key).map(|cached| self.as_parcel(&cached))
    }

    fn parcels_in(&self, home: &str) -> Vec<Parcel> {
        self.works().cache.in_namespace(home).iter().map(|cached| self.as_parcel(cached)).collect()
    }

    fn as_parcel(&self, cached: &Cached<Self::Work>) -> Parcel {
        let waybill = Waybill::read(&cached.metadata, PARCEL).unwrap_or_default();
        let is_complete = self.is_complete(&cached.metadata, &waybill);
        Parcel { metadata: cached.metadata.clone(), waybill, report: cached.report, is_complete }
    }
}

/// What a cache keeps of a work: never its data, and nothing of a size that its agent can choose.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "W", bound = "W: Work")]
pub struct Cached<W> {
    pub metadata: Meta,
    #[serde(skip)]
    pub report: Report,
    #[serde(skip)]
    of: PhantomData<W>,
}

impl<W: Work> From<W> for Cached<W> {
    fn from(mut work: W) -> Self {
        let report = work.report();
        let mut metadata = std::mem::take(work.meta_mut());
        trim::meta(&mut metadata, &[], &[PARCEL]);
        Self { metadata, report, of: PhantomData }
    }
}

impl<W: Work> Kind for Cached<W> {
    const RESOURCE: Resource = W::RESOURCE;

    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut Meta {
        &mut self.metadata
    }
}

/// The works of one kind that are parcels.
pub struct Works<W: Work> {
    pub cache: Arc<Cache<Cached<W>>>,
    pub writer: Client,
}

impl<W: Work> Works<W> {
    pub fn new(writer: &Client, caches: &mut Caches) -> Self {
        let is_parcel = |work: &mut Cached<W>| work.name().starts_with(NAME_PREFIX);
        Self { cache: caches.watch_some(Scope::all().labelled(PARCEL), [], is_parcel), writer: writer.clone() }
    }

    /// Creates or changes the work at `key`, and returns its metadata.
    pub async fn write(
        &self,
        key: &Key,
        waybill: &Waybill,
        spec: W::Spec,
        stored: Option<&Parcel>,
    ) -> Result<Meta, Error> {
        let labels = [(PARCEL, "true"), (EXPORT, waybill.export.as_str())];
        let named = Meta::named(&key.namespace, &key.name).annotated(PARCEL, &waybill.text());
        let metadata = labels.iter().fold(named, |meta, (key, value)| meta.labelled(key, value));
        let wanted = W::new(metadata, spec.clone());
        let stored = match stored {
            Some(stored) => stored.metadata.clone(),
            None => match self.writer.create(&wanted).await {
                Err(error) if error.is_conflict() => self.unlabelled(key).await?.ok_or(error)?,
                created => return Ok(self.cache.wrote(created?.into()).metadata.clone()),
            },
        };
        let edit = Edit::of(&stored).annotation(PARCEL, Some(&waybill.text())).spec(&spec);
        let edit = labels.iter().fold(edit, |edit, (key, value)| edit.label(key, Some(value)));
        Ok(self.cache.wrote(self.writer.edit(&wanted, &edit).await?.into()).metadata.clone())
    }

    /// A parcel that has lost its label, which OCM lets an agent remove. `None` if the cache is only behind.
    async fn unlabelled(&self, key: &Key) -> Result<Option<Meta>, Error> {
        let stored = self.writer.get::<Head<W>>(key).await?.map(|stored| stored.metadata);
        match stored.filter(|stored| stored.label(PARCEL).is_none()) {
            Some(stored) if stored.annotation(PARCEL).is_none() => {
                Err(Error::Foreign { kind: W::RESOURCE.kind, key: key.clone() })
            }
            ours => Ok(ours),
        }
    }

    pub async fn delete(&self, stored: &Parcel) -> Result<(), Error> {
        let cached = Cached::<W> { metadata: stored.metadata.clone(), report: stored.report, of: PhantomData };
        self.writer.delete(&cached).await
    }
}
