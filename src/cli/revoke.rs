//! `hubgate revoke`.

use clap::ArgGroup;

use super::ending;
use super::output::say_all;
use super::selection::Selection;
use super::verbs::{self, ScopeFlags, View, WriteFlags};
use crate::join::commands::choice::Choice;
use crate::join::commands::revocation::{self, End};
use crate::join::protocol::Messages;
use crate::join::protocol::options::Leak;
use crate::runtime::clock::{self, Timestamp};

/// End a cluster's rights, and keep it from simply joining again
#[derive(clap::Args)]
#[command(group = ArgGroup::new("what").required(true).multiple(true))]
#[command(after_help = "Examples:
  hubgate revoke store-17 --reason 'stolen on 3 May'
  hubgate revoke -l region=north --reason 'sold' --dry-run
  hubgate revoke --invitations --from shops.csv --reason 'the files were mislaid'
  hubgate revoke --token stores --since 36h")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Revoke only invitations, and leave the clusters that have joined alone
    #[arg(long, conflicts_with = "silent_for")]
    invitations: bool,
    /// Delete this leaked Fleet token, and revoke the clusters that joined with it
    #[arg(long, value_name = "NAME", group = "what", requires = "since")]
    #[arg(conflicts_with_all = ["clusters", "from", "selector", "silent_for", "invitations", "protocol"])]
    token: Option<String>,
    /// When the token leaked: an RFC 3339 time, a date in UTC, or a duration ago
    #[arg(long, value_name = "TIME", requires = "token", value_parser = past_moment)]
    since: Option<Timestamp>,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    write: WriteFlags,
}

fn past_moment(text: &str) -> Result<Timestamp, &'static str> {
    Some(verbs::moment(text)?).filter(|&moment| moment <= clock::now()).ok_or("it is in the future")
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let view = self.scope.view(self.write.open().await?).await?;
        let options = self.write.options();
        let mut choice = Choice::default();
        if let Some((token, since)) = self.token.zip(self.since) {
            choice.withdraws_token = true;
            let mut messages = Messages::new();
            let leak = Leak { token, since };
            let View { hub, protocols, filters } = &view;
            let suspects = revocation::withdraw_token(hub, protocols, filters, &leak, &options, &mut messages).await;
            // The token may be gone even if a later step has failed.
            say_all(&messages);
            for suspect in suspects? {
                match suspect {
                    Ok(member) => choice.members.push(member),
                    Err(error) => choice.errors.push(error),
                }
            }
        } else {
            choice = self.selection.choose(&view, self.invitations, End::Revoke, &options).await?;
        }
        ending::carry_out(&view, choice, End::Revoke, &options).await
    }
}
