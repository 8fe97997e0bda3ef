//! `hubgate rotate`.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};

use super::connection::Connection;
use super::output::say;
use crate::client::{Client, Edit, Scope};
use crate::credentials::rotation::is_consumers_namespace;
use crate::credentials::rotation::record::{ROTATE, TokenRecord, source_of};
use crate::integrations;
use crate::integrations::argocd::export::ArgoCdExport;
use crate::integrations::argocd::secret::{EXPORT, NAME};
use crate::join::membership::Standing;
use crate::join::options::Filters;
use crate::kinds::core::Secret;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind};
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
        let hub = self.connection.open().await?.dry_run(self.dry_run);
        let stored = self.find_secret(&hub).await?;
        let request = clock::now().to_string();
        let started = Instant::now();
        hub.edit(&stored, &Edit::of(&stored.metadata).annotation(ROTATE, Some(&request))).await?;
        let key = stored.key();
        if self.dry_run {
            say(format!("rotated the token in Secret {key} (dry run)"));
            return Ok(());
        }
        let record = self.wait_for_answer(&hub, &key, &request, started).await?;
        say(format!("rotated the token in Secret {key}; the new one expires at {:.0}", record.expires));
        Ok(())
    }

    async fn find_secret(&self, hub: &Client) -> anyhow::Result<Secret> {
        let name = self.cluster.as_str();
        let scope = Scope::namespace(self.namespace.as_deref().unwrap_or_default()).labelled(EXPORT);
        let named = hub.list_where(&scope, |stored| goes_by(stored, name)).await;
        let mut named = named.context("cannot list Argo CD's Secrets; --namespace narrows the search")?;
        // Anyone can put our label on a Secret in a namespace of their own.
        if self.namespace.is_none() {
            let exports = hub.list_if_served::<ArgoCdExport>(&Scope::all()).await;
            let exports = exports.context("cannot list ArgoCDExports; give Argo CD's namespace with --namespace")?;
            let exports = exports.unwrap_or_default();
            named.retain(|stored| is_consumers_namespace(&stored.metadata.namespace, &exports));
        }
        match &named[..] {
            [stored] => Ok(stored.clone()),
            [] => bail!("no cluster {} is exported to Argo CD{}", quoted(name), about_its_agent(hub, name).await),
            several => {
                let keys: Vec<_> = several.iter().map(|stored| stored.key().to_string()).collect();
                bail!("{name} can mean {}; name one Secret, with --namespace", keys.join(" or "))
            }
        }
    }

    /// Returns the record of the token that answers `request`.
    async fn wait_for_answer(
        &self,
        hub: &Client,
        secret: &Key,
        request: &str,
        started: Instant,
    ) -> anyhow::Result<TokenRecord> {
        loop {
            if let Some(record) = hub.get(secret).await?.as_ref().and_then(TokenRecord::of)
                && record.rotate.as_deref() == Some(request)
            {
                return Ok(record);
            }
            ensure!(
                started.elapsed() < self.timeout,
                "there is no new token yet, but the request stands; `kubectl get credentials -o wide` says why"
            );
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

/// What an operator needs to know who meant the credential of a joined cluster's agent.
async fn about_its_agent(hub: &Client, name: &str) -> String {
    // It only adds to an error, so a failure of its own is not worth reporting.
    let (clusters, _) = integrations::protocols().memberships(hub, &Filters::default()).await.unwrap_or_default();
    let Some(cluster) = clusters.iter().find(|cluster| cluster.goes_by(name)) else { return String::new() };
    match (cluster.protocol, cluster.key()) {
        (_, key) if cluster.standing != Standing::Joined => {
            format!(". It is {}; see `hubgate why {key}`", cluster.standing)
        }
        (Protocol::Fleet, key) => format!(
            ". Its Fleet agent never renews its own token. To replace that, run `hubgate invite {} -n {} --replace`, and on the member delete Secret fleet-agent and run the printed command",
            key.name, key.namespace
        ),
        (Protocol::Ocm, _) => ". Its OCM agent renews its own certificate before that expires".into(),
    }
}

/// Whether `name` is that of the Secret, of its cluster in Argo CD, or of the cluster's object on the hub.
fn goes_by(stored: &Secret, name: &str) -> bool {
    stored.name() == name
        || stored.text(NAME) == Some(name)
        || source_of(stored).is_some_and(|id| id.key.name == name || id.key.to_string() == name)
}
