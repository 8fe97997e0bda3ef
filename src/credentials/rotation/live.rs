//! One kind of export as a command sees it: by live reads, with its user's own rights, and with no controller.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::accounts;
pub use super::accounts::withdraw;
use super::export::Export;
use super::inventory::trim_secret;
use super::kind::ExportKind;
pub use super::ownership::is_sealed;
use super::record::{TokenRecord, is_moved, source_of};
use crate::client::{Client, Error, ErrorKind, Scope};
use crate::credentials::error::Result;
use crate::credentials::ledger::{Ledger, Standing, Stored};
use crate::credentials::rancher::RancherSpec;
use crate::credentials::sources::{self, Source, SourceId};
use crate::kinds::core::{ConfigMap, Secret};
use crate::kinds::{Key, Kind};

/// A Secret with the label of a kind of export. Anyone who can write a Secret somewhere can make such a one.
pub struct Exported {
    /// The Secret, without its token.
    pub secret: Secret,
    pub export: String,
    pub cluster: SourceId,
    /// What its consumer calls the cluster.
    pub cluster_name: String,
    pub record: Option<TokenRecord>,
}

/// An account that no export keeps up, with what the hub has of it: its Secret, its ledger or both.
pub struct Leftover {
    /// The key of the Secret that has the account's token, or was to have it.
    pub secret: Key,
    pub export: String,
    pub cluster: SourceId,
    /// The Secret itself, or `None` if it is gone.
    pub exported: Option<Exported>,
    /// The stored ledger, or else what the Secret's record says. `None` if that is unreadable.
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
        self.exported.as_ref().is_some_and(|exported| is_moved(&exported.secret))
    }
}

/// The Ranchers that the exports name.
pub async fn ranchers(hub: &Client, kind: ExportKind) -> Result<Vec<RancherSpec>, Error> {
    Ok(Export::list(hub, kind).await?.iter().filter_map(|export| export.common_spec().rancher.cloned()).collect())
}

/// The Secrets in the namespaces that exports write to, where a label is believed.
pub async fn delivered(hub: &Client, kind: ExportKind) -> Result<Vec<Exported>, Error> {
    let exports = Export::list(hub, kind).await?;
    let namespaces: BTreeSet<_> = exports.iter().map(|export| export.common_spec().namespace).collect();
    let mut found = Vec::new();
    for namespace in namespaces {
        found.extend(secrets(hub, kind, namespace).await?);
    }
    Ok(found)
}

/// The Secrets that no export keeps up, in `namespace` or else everywhere.
pub async fn unwanted_secrets(hub: &Client, kind: ExportKind, namespace: &str) -> Result<Vec<Exported>, Error> {
    let mut secrets = secrets(hub, kind, namespace).await?;
    let wishes = Wishes::read(hub, kind).await?;
    secrets.retain(|exported| !wishes.include(&kind.recipient_of_secret(&exported.secret), &exported.cluster));
    Ok(secrets)
}

/// Deletes all that the hub has of a leftover.
pub async fn delete(hub: &Client, kind: ExportKind, leftover: &Leftover) -> Result<()> {
    kind.remove_companion(hub, &leftover.secret).await?;
    if let Some(exported) = &leftover.exported {
        hub.delete(&exported.secret).await?;
    }
    let Some(ledger) = &leftover.stored_ledger else { return Ok(()) };
    match hub.delete(&**ledger).await {
        // hubgate deletes the ledger of a deleted Secret itself.
        Err(error) if error.kind() == ErrorKind::Forbidden && leftover.exported.is_some() => Ok(()),
        deleted => Ok(deleted?),
    }
}

/// The Secrets with the label of this kind of export, in every namespace if `namespace` is empty.
pub async fn secrets(hub: &Client, kind: ExportKind, namespace: &str) -> Result<Vec<Exported>, Error> {
    let exported = |mut secret: Secret| {
        trim_secret(kind, &mut secret);
        let cluster = source_of(&secret)?;
        Some(Exported {
            export: kind.export_named_by(&secret).into(),
            cluster_name: kind.cluster_name_in(&secret).unwrap_or(&cluster.key.name).into(),
            record: TokenRecord::of(&secret),
            cluster,
            secret,
        })
    };
    Ok(hub.list(&Scope::namespace(namespace).labelled(kind.label())).await?.into_iter().filter_map(exported).collect())
}

/// The Secrets that no export keeps up, and the accounts that have neither a Secret nor an export.
pub async fn leftovers(hub: &Client, kind: ExportKind, namespace: &str) -> Result<Vec<Leftover>, Error> {
    // In this order, what a new export has only just written is not taken for a leftover.
    let ledgers = Stored::list(hub, kind.consumer()).await?;
    let secrets = secrets(hub, kind, namespace).await?;
    let wishes = Wishes::read(hub, kind).await?;

    let mut ledgers: BTreeMap<_, _> = ledgers.into_iter().map(|stored| (stored.map.key(), stored)).collect();
    let mut found = Vec::new();
    for exported in secrets {
        let recipient = kind.recipient_of_secret(&exported.secret);
        let stored = ledgers.remove(&kind.ledger_key(&recipient, &exported.cluster));
        if !wishes.include(&recipient, &exported.cluster) {
            found.push(Leftover {
                secret: exported.secret.key(),
                export: exported.export.clone(),
                cluster: exported.cluster.clone(),
                stored_ledger: stored.as_ref().map(|stored| stored.map.clone()),
                ledger: stored
                    .map(|stored| stored.ledger)
                    .or_else(|| accounts::ledger_of(kind, &exported.secret, None)),
                exported: Some(exported),
            });
        }
    }
    for Stored { map, cluster, ledger } in ledgers.into_values() {
        let Some(account) = ledger.account.clone().filter(|_| ledger.standing != Standing::Paused) else { continue };
        let secret = Key::parse(&account.secret);
        let is_in_scope = namespace.is_empty() || secret.namespace == namespace;
        if is_in_scope && !wishes.include(&kind.recipient_of_account(&account), &cluster) {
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
struct Wishes {
    exports: Vec<Export>,
    clusters: HashMap<SourceId, Source>,
}

impl Wishes {
    async fn read(hub: &Client, kind: ExportKind) -> Result<Self, Error> {
        let exports = Export::list(hub, kind).await?;
        let mut clusters = HashMap::new();
        for kind in exports.iter().map(|export| export.common_spec().source.kind).collect::<BTreeSet<_>>() {
            let mut keep = |source: Source| {
                if !source.is_self_registered() {
                    clusters.insert(source.id.clone(), source);
                }
            };
            sources::visit(hub, kind, &Scope::all(), &mut keep).await?;
        }
        Ok(Self { exports, clusters })
    }

    fn include(&self, recipient: &str, cluster: &SourceId) -> bool {
        let Some(cluster) = self.clusters.get(cluster).filter(|cluster| !cluster.is_leaving()) else { return false };
        let mut its_exports = self.exports.iter().filter(|export| export.recipient() == recipient);
        // Nobody can tell what an invalid selector was meant to pick.
        its_exports.any(|export| {
            let source = export.common_spec().source;
            !source.is_valid() || source.selects(cluster, || true)
        })
    }
}
