//! Finds the Secret to write for a cluster, before anything is minted for it.

use std::sync::Arc;

use super::export::{Export, default_key, recipient_of_export, recipient_of_secret};
use super::record::source_of;
use super::rules::Claim;
use super::state::State;
use crate::client::{self, Client};
use crate::credentials::error::{Error, Result};
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::secret_writer::conflict;
use crate::credentials::sources::Source;
use crate::kinds::core::{Namespace, Secret};
use crate::kinds::{Head, Key, Kind, Meta, syntax};
use crate::text::quoted;

/// Where a cluster's Secret is, or is to be.
pub struct Place {
    pub key: Key,
    /// Whole, and read just now.
    pub stored: Option<Arc<Secret>>,
    /// What the consumer calls the cluster.
    pub cluster_name: String,
}

pub async fn find<E: Export>(state: &State<E>, export: &E, source: &Source, server: &str) -> Result<Place> {
    let hub = &state.context.hub;
    let claim = Claim { export, source, server, labelled: &state.inventory.labelled };
    let own = state.inventory.secrets_for(export, &source.id).into_iter().next();
    let chosen = state.rules.choose_secret(&claim, own)?;
    let key = match &chosen {
        Some(cached) => cached.key(),
        None => default_key(export, &source.id),
    };
    let stored = match chosen {
        Some(cached) => Some(read_whole(hub, &cached).await?),
        None => read_uncached(state, &claim, &key).await?,
    };
    // A write that is bound to fail should cost no token.
    if !syntax::is_dns_subdomain(&key.name) {
        return Err(Error::other(format!(
            "{} is no name for a Secret; choose another in the export",
            quoted(&key.name)
        )));
    }
    if stored.is_none() {
        tokio::try_join!(confirm_export(hub, export), require_namespace::<E>(hub, &key.namespace))?;
    }
    let cluster_name = match stored.as_ref().and_then(E::cluster_name_in) {
        Some(name) => name.into(),
        None => state.rules.name_cluster(&claim),
    };
    Ok(Place { key, stored: stored.map(Arc::new), cluster_name })
}

/// The news of a Secret's deletion can overtake that of its export's. A new Secret would then have nobody to remove it.
async fn confirm_export<E: Export>(hub: &Client, cached: &E) -> Result<()> {
    let version = |meta: &Meta| (meta.uid.clone(), meta.generation);
    match hub.get::<Head<E>>(&cached.key()).await? {
        Some(live) if version(&live.metadata) == version(cached.meta()) => Ok(()),
        _ => Err(has_just_changed(cached).into()),
    }
}

async fn require_namespace<E: Export>(hub: &Client, namespace: &str) -> Result<()> {
    if hub.get::<Namespace>(&Key::global(namespace)).await?.is_some() {
        return Ok(());
    }
    let message = format!("waiting for {}'s namespace {namespace}", E::CONSUMER.title);
    Err(Problem::new(Health::Pending, Reason::NoNamespace, message).into())
}

fn has_just_changed<K: Kind>(cached: &K) -> client::Error {
    client::Error::Api { code: 409, message: format!("{} {} has just changed", K::RESOURCE.kind, cached.key()) }
}

/// The caches hold only a part of each Secret, and nothing is minted on their word.
async fn read_whole(hub: &Client, cached: &Secret) -> Result<Secret, client::Error> {
    match hub.get::<Secret>(&cached.key()).await? {
        Some(live) if live.metadata.uid == cached.metadata.uid && source_of(&live) == source_of(cached) => Ok(live),
        _ => Err(has_just_changed(cached)),
    }
}

/// Reads whatever has the name that a new Secret would get.
async fn read_uncached<E: Export>(state: &State<E>, claim: &Claim<'_, E>, key: &Key) -> Result<Option<Secret>> {
    let Some(found) = state.context.hub.get::<Secret>(key).await? else { return Ok(None) };
    let may_write = match source_of(&found) {
        Some(id) => id == claim.source.id && recipient_of_secret::<E>(&found) == recipient_of_export(claim.export),
        None => state.rules.may_take_over(&found),
    };
    match source_of(&found) {
        _ if may_write => Ok(Some(found)),
        Some(other) => {
            let message =
                format!("Secret {key} has the name that it needs, and was written for {other} or by another export");
            Err(Problem::new(Health::Conflict, Reason::Conflict, message).into())
        }
        None => Err(conflict(&found).into()),
    }
}
