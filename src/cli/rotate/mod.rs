//! `hubgate rotate`.

mod agents;
mod exports;
mod seal_key;

use std::time::Duration;

use anyhow::anyhow;
use clap::ArgGroup;

use super::selection::Selection;
use super::verbs::{self, WriteFlags};
use crate::join::protocol::options::Filters;
use crate::kinds::protocol::Protocol;
use crate::runtime::clock::parse_duration;
use exports::{ExportedTokens, Search};

/// Replace agents' credentials, the token that an export delivers for a cluster, or hubgate's seal key
#[derive(clap::Args)]
#[command(group = ArgGroup::new("what").required(true).multiple(true))]
#[command(
    after_help = "One name means the token that an export delivers for that cluster, and its agent's credential if there is none.
It can also be the cluster's name in Argo CD, or its Secret's name. Anything else means agents' credentials.

Examples:
  hubgate rotate store-17 --agent --reason 'it was in a support bundle'
  hubgate rotate -l region=north --yes
  hubgate rotate team-a/prod-eu --export flux
  hubgate rotate prod-eu --all
  hubgate rotate --seal-key"
)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// The agent's credential, even if an export has a token for the cluster
    #[arg(long, conflicts_with_all = ["export", "all"])]
    agent: bool,
    /// hubgate's own key for seals, and no cluster's credential
    #[arg(long, group = "what", conflicts_with_all = ["clusters", "from", "selector", "silent_for", "agent", "export", "all", "namespace", "protocol"])]
    seal_key: bool,
    /// Only the token of this export
    #[arg(long, value_name = "NAME")]
    export: Option<String>,
    /// The tokens of every export, if the cluster has several
    #[arg(long)]
    all: bool,
    /// The namespace of an export's Secret, or an agent's Fleet workspace [default: any]
    #[arg(short, long, visible_alias = "workspace", value_name = "NAME")]
    namespace: Option<String>,
    /// Only agents of this protocol
    #[arg(long, conflicts_with_all = ["export", "all"])]
    protocol: Option<Protocol>,
    /// How long to wait for the new credential [default: 1m for an export, 5m for one agent or the seal key, and 0s for several]
    #[arg(long, value_parser = parse_duration, value_name = "DURATION")]
    timeout: Option<Duration>,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let hub = self.write.open().await?;
        let options = self.write.options();
        if self.seal_key {
            return seal_key::rotate(&hub, self.timeout.unwrap_or(Duration::from_secs(300)), &options).await;
        }
        let is_for_exports = self.export.is_some() || self.all;
        let name = self.selection.single_name().filter(|_| !self.agent && self.protocol.is_none());
        anyhow::ensure!(name.is_some() || !is_for_exports, "--export and --all take one cluster's name");
        let mut no_export = None;
        if let Some(cluster) = name {
            let tokens = ExportedTokens {
                cluster,
                namespace: self.namespace.as_deref(),
                export: self.export.as_deref(),
                all: self.all,
                timeout: self.timeout.unwrap_or(Duration::from_secs(60)),
                options: &options,
            };
            match tokens.search(&hub).await? {
                Search::Found(secrets) => return tokens.rotate_all(&hub, &secrets).await,
                Search::Nothing(why) if is_for_exports => return Err(why),
                Search::Nothing(why) => no_export = Some(why),
            }
        }
        let rotated = async {
            let workspace = verbs::workspace_for(&hub, self.protocol, self.namespace.as_deref()).await?;
            let filters = Filters { protocol: self.protocol, workspace, ..Default::default() };
            agents::choose(verbs::View::new(hub.clone(), filters), &self.selection).await
        };
        let chosen = match no_export {
            Some(why) => {
                let chosen = rotated.await.and_then(agents::Chosen::unless_it_failed);
                chosen.map_err(|error| anyhow!("{error:#}\nNor is there an exported token to rotate: {why:#}"))?
            }
            None => rotated.await?,
        };
        chosen.rotate(&self.selection, self.timeout, &options).await
    }
}
