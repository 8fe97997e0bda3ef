//! `hubgate retire`.

use clap::ArgGroup;

use super::ending;
use super::selection::Selection;
use super::verbs::{ScopeFlags, WriteFlags};
use crate::join::commands::revocation::End;

/// Revoke a cluster, end its invitations and exports, and delete it; its record stays
#[derive(clap::Args)]
#[command(group = ArgGroup::new("what").required(true).multiple(true))]
#[command(after_help = "Examples:
  hubgate retire store-17 --reason 'closed on 3 May'
  hubgate retire --silent-for 90d --dry-run
  hubgate retire --from closed.csv --yes")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let view = self.scope.view(self.write.open().await?).await?;
        let options = self.write.options();
        let choice = self.selection.choose(&view, false, End::Retire, &options).await?;
        ending::carry_out(&view, choice, End::Retire, &options).await
    }
}
