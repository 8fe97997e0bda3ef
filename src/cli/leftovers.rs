//! `hubgate leftovers`.

use anyhow::{Context, bail, ensure};
use futures::{StreamExt, stream};
use serde::Serialize;

use super::connection::Connection;
use super::output::{Layout, ListFormat, note, say};
use crate::api::rows::{narrow, relative, wide};
use crate::client::Client;
use crate::credentials::issuers::Issuers;
use crate::credentials::rancher::{RancherSpec, SecretRef};
use crate::credentials::rotation::survey::{Exported, Survey};
use crate::credentials::sources::verrazzano;
use crate::integrations;
use crate::join::policy::glob;
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind};
use crate::names::{NAME, NAMESPACE, SEAL_KEY};
use crate::runtime::clock::Timestamp;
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
        for survey in integrations::surveys() {
            let kind = survey.resource().kind;
            let mut leftovers = survey
                .leftovers(&hub, self.namespace.as_deref().unwrap_or_default())
                .await
                .with_context(|| format!("cannot find what {kind}s have left"))?;
            leftovers.retain(|leftover| self.picks(leftover));
            if self.namespace.is_none() {
                leftovers = sealed_among(leftovers, survey, &hub).await?;
            }
            rows.extend(leftovers.iter().map(|leftover| Row::new(kind, leftover)));
            if self.remove && !leftovers.is_empty() {
                failures += self.remove_all(&hub, survey, &leftovers).await?;
            }
        }
        if !self.remove || rows.is_empty() {
            LAYOUT.print(self.output, &rows, &rows)?;
        }
        for integration in integrations::ALL {
            integration.leftovers(&hub).await?.iter().for_each(note);
        }
        ensure!(
            failures == 0,
            "{failures} of {} are not removed; try again, or give up on their tokens with --force",
            rows.len()
        );
        Ok(())
    }

    fn picks(&self, leftover: &Exported) -> bool {
        let names = [&leftover.cluster_name, &leftover.cluster.key.name, &leftover.cluster.key.to_string()];
        let is_named = self.clusters.iter().any(|pattern| names.iter().any(|name| glob(pattern, name)));
        (self.clusters.is_empty() || is_named) && self.export.as_ref().is_none_or(|export| *export == leftover.export)
    }

    /// Returns how many failed. One member that is down holds up no other.
    async fn remove_all(&self, hub: &Client, survey: &dyn Survey, leftovers: &[Exported]) -> anyhow::Result<usize> {
        let ranchers = [Vec::from_iter(self.rancher()), survey.exports(hub).await?.ranchers].concat();
        let issuers = Issuers::of_user(hub, survey.consumer(), &self.verrazzano_ingress_host);
        let removal =
            Removal { hub, survey, issuers: &issuers, ranchers: &ranchers, force: self.force, dry_run: self.dry_run };
        let removal = &removal;
        let mut results = stream::iter(leftovers)
            .map(|leftover| async move { (leftover, removal.remove(leftover).await) })
            .buffered(AT_ONCE);
        let mut failures = 0;
        while let Some((leftover, result)) = results.next().await {
            match result {
                Ok(done) => say(done),
                Err(error) => {
                    note(format!("Secret {} stays: {error:#}", leftover.secret.key()));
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
async fn sealed_among(labelled: Vec<Exported>, survey: &dyn Survey, hub: &Client) -> anyhow::Result<Vec<Exported>> {
    let seal = Seal::default();
    let own = hub.get::<Secret>(&Key::new(NAMESPACE, NAME)).await?.unwrap_or_default();
    if let Some(key) = own.data.get(SEAL_KEY) {
        seal.set_key(&key.0);
    }
    let (sealed, others): (Vec<_>, Vec<_>) = labelled.into_iter().partition(|found| survey.is_sealed(found, &seal));
    if let Some(first) = others.first() {
        note(format!(
            "Left out, as they lack a valid seal and may be copies: {} such as Secret {}. --namespace includes those in one namespace.",
            others.len(),
            first.secret.key()
        ));
    }
    Ok(sealed)
}

struct Removal<'a> {
    hub: &'a Client,
    survey: &'a dyn Survey,
    issuers: &'a Issuers,
    ranchers: &'a [RancherSpec],
    force: bool,
    dry_run: bool,
}

impl Removal<'_> {
    /// The Secret goes last, as it is the hub's only trace of the account. Returns what was done.
    async fn remove(&self, leftover: &Exported) -> anyhow::Result<String> {
        let (secret, cluster) = (leftover.secret.key(), &leftover.cluster_name);
        if self.dry_run {
            return Ok(format!("would revoke its tokens on {cluster} and delete Secret {secret}"));
        }
        let done = match self.withdraw(leftover).await {
            Ok(()) if leftover.has_moved => {
                format!("deleted Secret {secret}; the account on {cluster} now serves another hub")
            }
            Ok(()) => format!("revoked its tokens on {cluster} and deleted Secret {secret}"),
            Err(error) if self.force => format!("deleted Secret {secret}, whose token works until it expires: {error}"),
            Err(error) => return Err(error),
        };
        self.survey.delete(self.hub, leftover).await?;
        Ok(done)
    }

    async fn withdraw(&self, leftover: &Exported) -> anyhow::Result<()> {
        let rancher = self.ranchers.iter().find(|rancher| leftover.came_from(rancher));
        if rancher.is_none() && leftover.needs_rancher() {
            bail!("no export says where its Rancher is; give --rancher-url and --rancher-credentials");
        }
        let withdrawn = self.survey.withdraw(self.issuers, leftover, rancher).await;
        withdrawn.map_err(|error| {
            anyhow::anyhow!("cannot revoke its token on {}: {}", leftover.cluster_name, error.describe())
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    secret: String,
    cluster: String,
    source: String,
    kind: &'static str,
    export: String,
    expires: Option<Timestamp>,
}

impl Row {
    fn new(kind: &'static str, leftover: &Exported) -> Self {
        Self {
            secret: leftover.secret.key().to_string(),
            cluster: leftover.cluster_name.clone(),
            source: leftover.cluster.to_string(),
            kind,
            export: leftover.export.clone(),
            expires: leftover.record.as_ref().map(|record| record.expires),
        }
    }
}

const LAYOUT: Layout<Row> = Layout {
    columns: &[
        narrow("Secret", |row, _| row.secret.clone()),
        narrow("Cluster", |row, _| row.cluster.clone()),
        narrow("Left By", |row, _| format!("{}/{}", row.kind, row.export)),
        narrow("Token Expires", |row, now| relative(row.expires, now)),
        wide("Source", |row, _| row.source.clone()),
    ],
    fields: &[
        ("secret", |row| row.secret.clone()),
        ("cluster", |row| row.cluster.clone()),
        ("source", |row| row.source.clone()),
        ("kind", |row| row.kind.into()),
        ("export", |row| row.export.clone()),
        ("expires", |row| row.expires.map(|at| format!("{at:.0}")).unwrap_or_default()),
    ],
    if_empty: "No Secret is left over.",
};
