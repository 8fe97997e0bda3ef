//! One kind of export as a command sees it: by live reads, with its user's own rights, and with no controller.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::marker::PhantomData;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::accounts::{self, ledger_key, recipient_of_account};
use super::export::{Export, export_named_by, recipient_of_export, recipient_of_secret};
use super::inventory::trim_secret;
use super::ownership::is_sealed;
use super::record::{TokenRecord, is_moved, source_of};
use crate::client::{Client, Error, ErrorKind, Scope};
use crate::credentials::error::Result;
use crate::credentials::issuers::Issuers;
use crate::credentials::ledger::{Ledger, Standing, Stored};
use crate::credentials::rancher::RancherSpec;
use crate::credentials::sources::{self, Source, SourceId};
use crate::credentials::token::Consumer;
use crate::kinds::core::{ConfigMap, Secret};
use crate::kinds::{Key, Kind, Resource};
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

/// An account that no export keeps up, with what the hub has of it: its Secret, its ledger or both.
pub struct Leftover {
    /// Of the Secret that has its token, or was to have it.
    pub secret: Key,
    pub export: String,
    pub cluster: SourceId,
    /// `None` if that Secret is gone.
    pub exported: Option<Exported>,
    /// The stored one, or else what the Secret's record says. `None` if that is unreadable.
    pub ledger: Option<Ledger>,
    pub stored_ledger: Option<Arc<ConfigMap>>,
}

impl Leftover {
    pub fn cluster_name(&self) -> &str {
        self.exported.as_ref().map_or(&self.cluster.key.name, |exported| &exported.cluster_name)
    }

    pub fn record(&self) -> Option<&TokenRecord> {
        self.exported.as_ref()?.record.as_ref()
    }

    /// Whether its cluster lives on under another hub, which the account now serves.
    pub fn has_moved(&self) -> bool {
        self.exported.as_ref().is_some_and(|exported| exported.has_moved)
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

    /// The Secrets that no export keeps up, in `namespace` or else everywhere.
    fn unwanted_secrets<'a>(&self, hub: &'a Client, namespace: &'a str) -> Reading<'a, Vec<Exported>>;

    /// Those, and the accounts that have no Secret and no export.
    fn leftovers<'a>(&self, hub: &'a Client, namespace: &'a str) -> Reading<'a, Vec<Leftover>>;

    /// Whether hubgate wrote it, in this very place.
    fn is_sealed(&self, exported: &Exported, seal: &Seal) -> bool;

    /// Revokes the tokens of a ledger's account, and removes the account and its rights.
    fn withdraw<'a>(
        &self,
        issuers: &'a Issuers,
        cluster: &'a SourceId,
        ledger: &'a Ledger,
    ) -> LocalBoxFuture<'a, Result<()>>;

    /// Deletes all that the hub has of it.
    fn delete<'a>(&self, hub: &'a Client, leftover: &'a Leftover) -> LocalBoxFuture<'a, Result<()>>;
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

    fn unwanted_secrets<'a>(&self, hub: &'a Client, namespace: &'a str) -> Reading<'a, Vec<Exported>> {
        let reading = async {
            let mut secrets = secrets::<E>(hub, namespace).await?;
            let wishes = Wishes::<E>::read(hub).await?;
            secrets.retain(|exported| !wishes.include(&recipient_of_secret::<E>(&exported.secret), &exported.cluster));
            Ok(secrets)
        };
        reading.boxed_local()
    }

    fn leftovers<'a>(&self, hub: &'a Client, namespace: &'a str) -> Reading<'a, Vec<Leftover>> {
        leftovers::<E>(hub, namespace).boxed_local()
    }

    fn is_sealed(&self, exported: &Exported, seal: &Seal) -> bool {
        is_sealed::<E>(&exported.secret, seal)
    }

    fn withdraw<'a>(
        &self,
        issuers: &'a Issuers,
        cluster: &'a SourceId,
        ledger: &'a Ledger,
    ) -> LocalBoxFuture<'a, Result<()>> {
        accounts::withdraw::<E>(issuers, cluster, ledger).boxed_local()
    }

    fn delete<'a>(&self, hub: &'a Client, leftover: &'a Leftover) -> LocalBoxFuture<'a, Result<()>> {
        let deleting = async {
            E::remove_companion(hub, &leftover.secret).await?;
            if let Some(exported) = &leftover.exported {
                hub.delete(&exported.secret).await?;
            }
            let Some(ledger) = &leftover.stored_ledger else { return Ok(()) };
            match hub.delete(&**ledger).await {
                // hubgate deletes the ledger of a deleted Secret itself.
                Err(error) if error.kind() == ErrorKind::Forbidden && leftover.exported.is_some() => Ok(()),
                deleted => Ok(deleted?),
            }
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

async fn leftovers<E: Export>(hub: &Client, namespace: &str) -> Result<Vec<Leftover>, Error> {
    // In this order, what a new export has only just written is not taken for a leftover.
    let ledgers = Stored::list(hub, E::CONSUMER).await?;
    let secrets = secrets::<E>(hub, namespace).await?;
    let wishes = Wishes::<E>::read(hub).await?;

    let mut ledgers: BTreeMap<_, _> = ledgers.into_iter().map(|stored| (stored.map.key(), stored)).collect();
    let mut found = Vec::new();
    for exported in secrets {
        let recipient = recipient_of_secret::<E>(&exported.secret);
        let stored = ledgers.remove(&ledger_key::<E>(&recipient, &exported.cluster));
        if !wishes.include(&recipient, &exported.cluster) {
            found.push(Leftover {
                secret: exported.secret.key(),
                export: exported.export.clone(),
                cluster: exported.cluster.clone(),
                stored_ledger: stored.as_ref().map(|stored| stored.map.clone()),
                ledger: stored.map(|stored| stored.ledger).or_else(|| accounts::ledger_of::<E>(&exported.secret, None)),
                exported: Some(exported),
            });
        }
    }
    for Stored { map, cluster, ledger } in ledgers.into_values() {
        let Some(account) = ledger.account.clone().filter(|_| ledger.standing != Standing::Paused) else { continue };
        let secret = Key::parse(&account.secret);
        let is_in_scope = namespace.is_empty() || secret.namespace == namespace;
        if is_in_scope && !wishes.include(&recipient_of_account::<E>(&account), &cluster) {
            let export = account.export;
            found.push(Leftover {
                secret,
                export,
                cluster,
                exported: None,
                ledger: Some(ledger),
                stored_ledger: Some(map),
            });
        }
    }
    Ok(found)
}

/// Which recipients the stored exports want which clusters for.
struct Wishes<E> {
    exports: Vec<E>,
    clusters: HashMap<SourceId, Source>,
}

impl<E: Export> Wishes<E> {
    async fn read(hub: &Client) -> Result<Self, Error> {
        let exports = stored::<E>(hub).await?;
        let mut clusters = HashMap::new();
        for kind in exports.iter().map(|export| export.common_spec().source.kind).collect::<BTreeSet<_>>() {
            clusters.extend(sources::list(hub, kind).await?.into_iter().map(|source| (source.id.clone(), source)));
        }
        Ok(Self { exports, clusters })
    }

    fn include(&self, recipient: &str, cluster: &SourceId) -> bool {
        let Some(cluster) = self.clusters.get(cluster).filter(|cluster| !cluster.is_leaving()) else { return false };
        let mut its_exports = self.exports.iter().filter(|export| recipient_of_export(*export) == recipient);
        // Nobody can tell what an invalid selector was meant to pick.
        its_exports.any(|export| {
            let source = export.common_spec().source;
            !source.is_valid() || source.selects(cluster, || true)
        })
    }
}
