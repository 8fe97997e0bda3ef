//! `hubgate rotate`.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};

use super::connection::Connection;
use super::say;
use crate::client::{Edit, Scope};
use crate::integrations::argocd::export::Export;
use crate::integrations::argocd::ownership::is_argocd_namespace;
use crate::integrations::argocd::secret::{self, EXPORT, ROTATE, TokenRecord};
use crate::kinds::Kind;
use crate::kinds::core::Secret;
use crate::runtime::clock::{self, parse_duration};
use crate::text::quoted;

/// Replace a cluster's Argo CD token now
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hubgate rotate prod-eu
  hubgate rotate team-a/prod-eu --namespace argocd")]
pub struct Args {
    /// Its name in Argo CD, its object's NAME or NAMESPACE/NAME, or its Secret's name
    cluster: String,
    /// Argo CD's namespace [default: those of all exports]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// How long to wait for the new token
    #[arg(long, default_value = "1m", value_parser = parse_duration, value_name = "DURATION")]
    timeout: Duration,
    /// Check everything, your rights included, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let (hub, name) = (self.connection.open().await?.dry_run(self.dry_run), self.cluster.as_str());
        let is_named = |stored: &Secret| {
            stored.name() == name
                || stored.text("name") == Some(name)
                || secret::source_of(stored).is_some_and(|id| id.key.name == name || id.key.to_string() == name)
        };
        let scope = Scope::namespace(self.namespace.as_deref().unwrap_or_default()).labelled(EXPORT);
        let mut named = hub
            .list_where(&scope, is_named)
            .await
            .context("cannot list Argo CD's Secrets; --namespace narrows the search")?;
        // Anyone can put our label on a Secret in a namespace of their own.
        if self.namespace.is_none() {
            let exports = hub.list_if_served::<Export>(&Scope::all()).await;
            let exports = exports.context("cannot list ArgoCDExports; give Argo CD's namespace with --namespace")?;
            named.retain(|stored| is_argocd_namespace(&stored.metadata.namespace, exports.iter().flatten()));
        }
        let stored = match &named[..] {
            [stored] => stored.clone(),
            [] => bail!("no cluster {} is exported to Argo CD; agents renew their own credentials", quoted(name)),
            several => bail!(
                "{name} can mean {}; name one Secret, with --namespace",
                several.iter().map(|stored| stored.key().to_string()).collect::<Vec<_>>().join(" or ")
            ),
        };
        let (asked, started) = (clock::now().to_string(), Instant::now());
        hub.edit(&stored, &Edit::of(&stored.metadata).annotation(ROTATE, Some(&asked))).await?;
        if self.dry_run {
            say(format!("rotated the token in Secret {} (dry run)", stored.key()));
            return Ok(());
        }
        loop {
            let record = hub.get(&stored.key()).await?.as_ref().and_then(TokenRecord::of);
            if let Some(record) = record.filter(|record| record.rotate.as_ref() == Some(&asked)) {
                say(format!(
                    "rotated the token in Secret {}; the new one expires at {:.0}",
                    stored.key(),
                    record.expires
                ));
                return Ok(());
            }
            ensure!(
                started.elapsed() < self.timeout,
                "there is no new token yet, but the request stands; `kubectl get credentials -o wide` says why"
            );
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}
