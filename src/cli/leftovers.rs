//! `hubgate leftovers`.

use anyhow::{Context, anyhow, bail, ensure};
use futures::{StreamExt, stream};
use serde::Serialize;

use super::connection::Connection;
use super::layout::Layout;
use super::output::{ListFormat, note, say};
use crate::api::rows::{narrow, relative, wide};
use crate::client::Client;
use crate::credentials::issuers::Issuers;
use crate::credentials::ledger::Ledger;
use crate::credentials::rancher::{RancherSpec, SecretRef};
use crate::credentials::rotation::ExportKind;
use crate::credentials::rotation::live::{self, Leftover};
use crate::credentials::sources::{Route, verrazzano};
use crate::integrations;
use crate::join::policy::glob;
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind};
use crate::names::{NAME, NAMESPACE};
use crate::runtime::clock::{self, Timestamp};
use crate::runtime::seal::Seal;

/// Most of a removal is waiting for a member.
const AT_ONCE: usize = 32;

/// List the Secrets and accounts that no export keeps up any more, or remove them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hubgate leftovers
  hubgate leftovers --export flux --remove")]
pub struct Args {
    /// Only those of these clusters; takes * globs
    #[arg(value_name = "CLUSTER")]
    clusters: Vec<String>,
    /// Only those that an export of this name wrote
    #[arg(long, value_name = "NAME")]
    export: Option<String>,
    /// Only those in this namespace, where a Secret then needs no seal of hubgate's
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    #[arg(short, long, value_name = "FORMAT", conflicts_with = "remove")]
    output: Option<ListFormat>,
    /// Revoke their tokens, remove their accounts from the members, and delete their Secrets
    #[arg(long)]
    remove: bool,
    /// Delete a Secret even if its token cannot be revoked, as when the member is gone for good
    #[arg(long, requires = "remove")]
    force: bool,
    /// Say what would be removed, and change nothing
    #[arg(long, requires = "remove")]
    dry_run: bool,
    /// Rancher's address, if no export gives it any more
    #[arg(long, value_name = "URL", requires = "rancher_credentials")]
    rancher_url: Option<String>,
    /// The Secret with the credentials for that Rancher
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "rancher_url")]
    rancher_credentials: Option<String>,
    /// Where Verrazzano's Rancher is dialled
    #[arg(long, default_value = verrazzano::INGRESS_HOST, value_name = "HOST[:PORT]")]
    verrazzano_ingress_host: String,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let hub = self.connection.open().await?;
        let mut rows = Vec::new();
        let mut failures = 0;
        for export_kind in integrations::export_kinds() {
            let kind = export_kind.resource().kind;
            let mut leftovers = live::leftovers(&hub, export_kind, self.namespace.as_deref().unwrap_or_default())
                .await
                .with_context(|| format!("cannot find what {kind}s have left"))?;
            leftovers.retain(|leftover| self.selects(leftover));
            if self.namespace.is_none() {
                leftovers = sealed_among(leftovers, export_kind, &hub).await?;
            }
            rows.extend(leftovers.iter().map(|leftover| Row::new(kind, leftover)));
            if self.remove && !leftovers.is_empty() {
                failures += self.remove_all(&hub, export_kind, &leftovers).await?;
            }
        }
        if !self.remove || rows.is_empty() {
            LAYOUT.print(self.output, &rows)?;
        }
        for integration in integrations::ALL {
            (integration.leftovers)(&hub).await?.iter().for_each(note);
        }
        ensure!(
            failures == 0,
            "{failures} of {} are not removed; try again, or give up on their tokens with --force",
            rows.len()
        );
        Ok(())
    }

    fn selects(&self, leftover: &Leftover) -> bool {
        let names = [leftover.cluster_name(), &leftover.cluster.key.name, &leftover.cluster.key.to_string()];
        let is_named = self.clusters.iter().any(|pattern| names.iter().any(|name| glob(pattern, name)));
        (self.clusters.is_empty() || is_named) && self.export.as_ref().is_none_or(|export| *export == leftover.export)
    }

    /// Returns how many failed. One member that is down holds up no other.
    async fn remove_all(&self, hub: &Client, export_kind: ExportKind, leftovers: &[Leftover]) -> anyhow::Result<usize> {
        let ranchers = [Vec::from_iter(self.rancher()), live::ranchers(hub, export_kind).await?].concat();
        let issuers = Issuers::of_user(hub, export_kind.consumer(), &self.verrazzano_ingress_host);
        let removal = &Removal { hub, export_kind, issuers: &issuers, ranchers: &ranchers, args: self };
        let mut results = stream::iter(leftovers)
            .map(|leftover| async move { (leftover, removal.remove(leftover).await) })
            .buffered(AT_ONCE);
        let mut failures = 0;
        while let Some((leftover, result)) = results.next().await {
            match result {
                Ok(done) => say(done),
                Err(error) => {
                    note(format!("{} stays: {error:#}", trace_of(leftover)));
                    failures += 1;
                }
            }
        }
        issuers.log_out().await;
        Ok(failures)
    }

    fn rancher(&self) -> Option<RancherSpec> {
        let Key { namespace, name } = Key::parse(self.rancher_credentials.as_ref()?);
        Some(RancherSpec { url: self.rancher_url.clone()?, credentials_secret_ref: SecretRef { namespace, name } })
    }
}

/// Anyone can forge or copy our labels in a namespace of their own.
async fn sealed_among(labelled: Vec<Leftover>, export_kind: ExportKind, hub: &Client) -> anyhow::Result<Vec<Leftover>> {
    let seal = Seal::default();
    let own = hub.get::<Secret>(&Key::new(NAMESPACE, NAME)).await?.unwrap_or_default();
    seal.set_keys(&own);
    // Only hubgate writes ledgers.
    let is_ours = |found: &Leftover| {
        found.exported.as_ref().is_none_or(|exported| live::is_sealed(export_kind, &exported.secret, &seal))
    };
    let (sealed, others): (Vec<_>, Vec<_>) = labelled.into_iter().partition(is_ours);
    if let Some(first) = others.first() {
        note(format!(
            "Left out, as they lack a valid seal and may be copies: {} such as Secret {}. --namespace includes those in one namespace.",
            others.len(),
            first.secret
        ));
    }
    Ok(sealed)
}

struct Removal<'a> {
    hub: &'a Client,
    export_kind: ExportKind,
    issuers: &'a Issuers,
    ranchers: &'a [RancherSpec],
    args: &'a Args,
}

/// What the hub has of a leftover, as messages name it.
fn trace_of(leftover: &Leftover) -> String {
    match (&leftover.exported, &leftover.stored_ledger) {
        (None, Some(ledger)) => format!("ledger {}", ledger.name()),
        _ => format!("Secret {}", leftover.secret),
    }
}

impl Removal<'_> {
    /// What the hub has goes last, as the account could not be found again without it. Returns what was done.
    async fn remove(&self, leftover: &Leftover) -> anyhow::Result<String> {
        let (trace, cluster) = (trace_of(leftover), leftover.cluster_name());
        if self.args.dry_run {
            return Ok(format!("would revoke its tokens on {cluster} and delete {trace}"));
        }
        let done = if leftover.has_moved() {
            format!("deleted {trace}; the account on {cluster} now serves another hub")
        } else {
            match self.withdraw(leftover).await {
                Ok(()) => format!("revoked its tokens on {cluster} and deleted {trace}"),
                Err(error) if self.args.force => {
                    format!(
                        "deleted {trace}, whose token works until it expires, and whose account and rights stay: {error}"
                    )
                }
                Err(error) => return Err(error),
            }
        };
        live::delete(self.hub, self.export_kind, leftover).await?;
        Ok(done)
    }

    async fn withdraw(&self, leftover: &Leftover) -> anyhow::Result<()> {
        let cannot = |why: &str| anyhow!("cannot revoke its token on {}: {why}", leftover.cluster_name());
        let ledger = leftover.ledger.clone().ok_or_else(|| cannot("its record of the token is unreadable"))?;
        let ledger = Ledger { rancher: self.rancher_of(leftover, &ledger), ..ledger };
        if ledger.rancher.is_none() && matches!(ledger.route, Route::Rancher { .. }) {
            bail!("no export says where its Rancher is; give --rancher-url and --rancher-credentials");
        }
        let withdrawn = live::withdraw(self.export_kind, self.issuers, &leftover.cluster, &ledger).await;
        withdrawn.map_err(|error| cannot(&error.describe()))
    }

    /// The flags and the exports come before the ledger, whose credentials may be gone.
    fn rancher_of(&self, leftover: &Leftover, ledger: &Ledger) -> Option<RancherSpec> {
        let recorded = ledger.rancher.as_ref().map(|rancher| format!("{}/", rancher.url));
        let address = recorded.or_else(|| Some(leftover.record()?.server.clone()))?;
        let is_there = |rancher: &&RancherSpec| address.starts_with(&format!("{}/", rancher.url.trim_end_matches('/')));
        self.ranchers.iter().find(is_there).or(ledger.rancher.as_ref()).cloned()
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    /// Empty if only the ledger is left.
    secret: String,
    ledger: String,
    cluster: String,
    source: String,
    kind: &'static str,
    export: String,
    expires: Option<Timestamp>,
}

impl Row {
    fn new(kind: &'static str, leftover: &Leftover) -> Self {
        Self {
            secret: if leftover.exported.is_some() { leftover.secret.to_string() } else { String::new() },
            ledger: leftover.stored_ledger.as_ref().map(|ledger| ledger.name().into()).unwrap_or_default(),
            cluster: leftover.cluster_name().into(),
            source: leftover.cluster.to_string(),
            kind,
            export: leftover.export.clone(),
            expires: leftover.record().map(|record| record.expires),
        }
    }
}

const LAYOUT: Layout<Row> = Layout {
    columns: &[
        narrow("Secret", |row, _| if row.secret.is_empty() { "<none>".into() } else { row.secret.clone() }),
        narrow("Cluster", |row, _| row.cluster.clone()),
        narrow("Left By", |row, _| format!("{}/{}", row.kind, row.export)),
        narrow("Token Expires", |row, now| row.expires.map_or("<unknown>".into(), |at| relative(Some(at), now))),
        wide("Source", |row, _| row.source.clone()),
        wide("Ledger", |row, _| row.ledger.clone()),
    ],
    fields: &[
        ("secret", |row| row.secret.clone()),
        ("cluster", |row| row.cluster.clone()),
        ("source", |row| row.source.clone()),
        ("kind", |row| row.kind.into()),
        ("export", |row| row.export.clone()),
        ("expires", |row| clock::text_of(row.expires)),
        ("ledger", |row| row.ledger.clone()),
    ],
    if_empty: "No Secret or account is left over.",
};
