//! The cache of one kind's exports, which gives each out as an [`Export`].

use std::sync::Arc;

use super::argocd::ArgoCdExport;
use super::export::Export;
use super::formats::CredentialExport;
use super::kind::ExportKind;
use crate::client::{Client, Edit, Error, Scope};
use crate::kinds::{Key, Kind};
use crate::runtime::cache::{Cache, Caches, Read};

pub enum ExportCache {
    ArgoCd(Arc<Cache<ArgoCdExport>>),
    Formatted(Arc<Cache<CredentialExport>>),
}

impl ExportCache {
    pub fn new(kind: ExportKind, caches: &mut Caches) -> Self {
        match kind {
            ExportKind::ArgoCd => Self::ArgoCd(caches.watch(Scope::all(), [])),
            ExportKind::Formatted => Self::Formatted(caches.watch(Scope::all(), [])),
        }
    }

    pub fn get(&self, name: &str) -> Option<Export> {
        match self {
            Self::ArgoCd(cache) => cache.get(&Key::global(name)).map(Export::ArgoCd),
            Self::Formatted(cache) => cache.get(&Key::global(name)).map(Export::Formatted),
        }
    }

    pub async fn read_live(&self, name: &str) -> Result<Option<Export>, Error> {
        Ok(match self {
            Self::ArgoCd(cache) => cache.read(&Key::global(name), Read::Live).await?.map(Export::ArgoCd),
            Self::Formatted(cache) => cache.read(&Key::global(name), Read::Live).await?.map(Export::Formatted),
        })
    }

    /// Edits the export of this name, if there is one, and caches the result.
    pub async fn edit(&self, writer: &Client, name: &str, edit: &Edit) -> Result<(), Error> {
        match self {
            Self::ArgoCd(cache) => edit_in(cache, writer, name, edit).await,
            Self::Formatted(cache) => edit_in(cache, writer, name, edit).await,
        }
    }

    pub fn all(&self) -> Vec<Export> {
        match self {
            Self::ArgoCd(cache) => cache.all().into_iter().map(Export::ArgoCd).collect(),
            Self::Formatted(cache) => cache.all().into_iter().map(Export::Formatted).collect(),
        }
    }
}

async fn edit_in<K: Kind>(cache: &Cache<K>, writer: &Client, name: &str, edit: &Edit) -> Result<(), Error> {
    if let Some(export) = cache.get(&Key::global(name)) {
        cache.wrote(writer.edit(&*export, edit).await?);
    }
    Ok(())
}
