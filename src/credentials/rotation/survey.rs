//! One kind of export as a command sees it: by live reads, with its user's own rights, and with no controller.

use std::collections::{BTreeSet, HashMap};
use std::marker::PhantomData;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::export::{Export, export_named_by, recipient_of_export, recipient_of_secret};
use super::inventory::trim_secret;
use super::ownership::is_sealed;
use super::prune::{is_moved, withdraw};
use super::record::{TokenRecord, source_of};
use crate::client::{Client, Error, Scope};
use crate::credentials::error::Result;
use crate::credentials::issuers::Issuers;
use crate::credentials::rancher::RancherSpec;
use crate::credentials::sources::{self, Route, Source, SourceId};
use crate::credentials::token::Consumer;
use crate::kinds::core::Secret;
use crate::kinds::{Kind, Resource};
use crate::runtime::seal::Seal;

/// A Secret with the label of a kind of export. Anyone who can write a Secret somewhere can make such a one.
pub struct Exported {
    /// Without its token.
    pub secret: Secret,
    pub export: String,
    pub cluster: SourceId,
    /// What its consumer calls the cluster.
    pub cluster_name: String,
    pub record: Option<TokenRecord>,
    /// Its cluster lives on under another hub.
    pub has_moved: bool,
}

impl Exported {
    /// Whether its token can be revoked only with an export's `spec.rancher`.
    pub fn needs_rancher(&self) -> bool {
        !self.has_moved && self.record.as_ref().is_some_and(|record| matches!(record.route, Route::Rancher { .. }))
    }

    pub fn came_from(&self, rancher: &RancherSpec) -> bool {
        let prefix = format!("{}/", rancher.url.trim_end_matches('/'));
        self.record.as_ref().is_some_and(|record| record.server.starts_with(&prefix))
    }
}

/// What the stored exports of one kind say.
#[derive(Default)]
pub struct Exports {
    /// Where they put their Secrets.
    pub namespaces: BTreeSet<String>,
    pub ranchers: Vec<RancherSpec>,
}

type Reading<'a, T> = LocalBoxFuture<'a, Result<T, Error>>;

pub trait Survey: Sync {
    fn resource(&self) -> Resource;

    fn consumer(&self) -> Consumer;

    fn exports<'a>(&self, hub: &'a Client) -> Reading<'a, Exports>;

    /// In every namespace if `namespace` is empty.
    fn secrets<'a>(&self, hub: &'a Client, namespace: &'a str) -> Reading<'a, Vec<Exported>>;

    /// Those in the namespaces that exports write to, where a label is believed.
    fn delivered<'a>(&'a self, hub: &'a Client) -> Reading<'a, Vec<Exported>> {
        let reading = async {
            let mut found = Vec::new();
            for namespace in self.exports(hub).await?.namespaces {
                found.extend(self.secrets(hub, &namespace).await?);
            }
            Ok(found)
        };
        reading.boxed_local()
    }

    /// Those that no export keeps up, in `namespace` or else everywhere.
    fn leftovers<'a>(&self, hub: &'a Client, namespace: &'a str) -> Reading<'a, Vec<Exported>>;

    /// Whether hubgate wrote it, in this very place.
    fn is_sealed(&self, exported: &Exported, seal: &Seal) -> bool;

    /// Revokes its tokens, and removes their account and rights. It believes the Secret's record.
    fn withdraw<'a>(
        &self,
        issuers: &'a Issuers,
        leftover: &'a Exported,
        rancher: Option<&'a RancherSpec>,
    ) -> LocalBoxFuture<'a, Result<()>>;

    /// Deletes the Secret, and what its consumer had beside it.
    fn delete<'a>(&self, hub: &'a Client, leftover: &'a Exported) -> LocalBoxFuture<'a, Result<()>>;
}

pub struct SurveyOf<E>(pub PhantomData<fn() -> E>);

impl<E: Export> Survey for SurveyOf<E> {
    fn resource(&self) -> Resource {
        E::RESOURCE
    }

    fn consumer(&self) -> Consumer {
        E::CONSUMER
    }

    fn exports<'a>(&self, hub: &'a Client) -> Reading<'a, Exports> {
        let reading = async {
            let mut found = Exports::default();
            for export in stored::<E>(hub).await? {
                found.namespaces.insert(export.common_spec().namespace.into());
                found.ranchers.extend(export.common_spec().rancher.cloned());
            }
            Ok(found)
        };
        reading.boxed_local()
    }

    fn secrets<'a>(&self, hub: &'a Client, namespace: &'a str) -> Reading<'a, Vec<Exported>> {
        secrets::<E>(hub, namespace).boxed_local()
    }

    fn leftovers<'a>(&self, hub: &'a Client, namespace: &'a str) -> Reading<'a, Vec<Exported>> {
        leftovers::<E>(hub, namespace).boxed_local()
    }

    fn is_sealed(&self, exported: &Exported, seal: &Seal) -> bool {
        is_sealed::<E>(&exported.secret, seal)
    }

    fn withdraw<'a>(
        &self,
        issuers: &'a Issuers,
        leftover: &'a Exported,
        rancher: Option<&'a RancherSpec>,
    ) -> LocalBoxFuture<'a, Result<()>> {
        let withdrawing = async move {
            // The account of a cluster that has moved now serves the other hub.
            if leftover.has_moved {
                return Ok(());
            }
            withdraw::<E>(issuers, &leftover.cluster, &leftover.secret, rancher).await
        };
        withdrawing.boxed_local()
    }

    fn delete<'a>(&self, hub: &'a Client, leftover: &'a Exported) -> LocalBoxFuture<'a, Result<()>> {
        let deleting = async {
            E::remove_companion(hub, &leftover.secret.key()).await?;
            Ok(hub.delete(&leftover.secret).await?)
        };
        deleting.boxed_local()
    }
}

async fn stored<E: Export>(hub: &Client) -> Result<Vec<E>, Error> {
    Ok(hub.list_if_served(&Scope::all()).await?.unwrap_or_default())
}

async fn secrets<E: Export>(hub: &Client, namespace: &str) -> Result<Vec<Exported>, Error> {
    let exported = |mut secret: Secret| {
        trim_secret::<E>(&mut secret);
        let cluster = source_of(&secret)?;
        Some(Exported {
            export: export_named_by::<E>(&secret).into(),
            cluster_name: E::cluster_name_in(&secret).unwrap_or(&cluster.key.name).into(),
            record: TokenRecord::of(&secret),
            has_moved: is_moved(&secret),
            cluster,
            secret,
        })
    };
    Ok(hub.list(&Scope::namespace(namespace).labelled(E::LABEL)).await?.into_iter().filter_map(exported).collect())
}

async fn leftovers<E: Export>(hub: &Client, namespace: &str) -> Result<Vec<Exported>, Error> {
    // In this order, a Secret that a new export has only just written is not taken for a leftover.
    let mut secrets = secrets::<E>(hub, namespace).await?;
    let exports = stored::<E>(hub).await?;
    let mut clusters = HashMap::new();
    for kind in exports.iter().map(|export| export.common_spec().source.kind).collect::<BTreeSet<_>>() {
        clusters.extend(sources::list(hub, kind).await?.into_iter().map(|source| (source.id.clone(), source)));
    }
    secrets.retain(|exported| !is_wanted(exported, clusters.get(&exported.cluster), &exports));
    Ok(secrets)
}

fn is_wanted<E: Export>(exported: &Exported, cluster: Option<&Source>, exports: &[E]) -> bool {
    let Some(cluster) = cluster.filter(|cluster| !cluster.is_leaving()) else { return false };
    let recipient = recipient_of_secret::<E>(&exported.secret);
    exports
        .iter()
        .any(|export| recipient_of_export(export) == recipient && export.common_spec().source.selects(cluster, || true))
}
