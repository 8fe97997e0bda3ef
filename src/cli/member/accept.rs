//! `hubgate member accept`.

use anyhow::{Context, ensure};

use crate::cli::output::{note, say};
use crate::cli::selection::Selection;
use crate::cli::verbs::{ScopeFlags, WriteFlags};
use crate::join::commands::members::{order, record_of};
use crate::join::record::annotations::MEMBER_KEY;
use crate::join::record::member_key::FINGERPRINT_DIGITS;

/// Put another key in place of the one that a cluster's helper has enrolled
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Take the fingerprint from the helper's log on the member. Whoever has a copy of the agent's
credential can make a key wait, too.

Example:
  hubgate member accept store-17 --key 6c1f0e5a9b3d47c28e71f0a4d5b6c7e8 --reason 'new disk'")]
pub struct Args {
    /// The name of a Cluster or a ManagedCluster, or a Fleet clientID
    cluster: String,
    /// The fingerprint of the key
    #[arg(long, value_parser = fingerprint, value_name = "FINGERPRINT")]
    key: String,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    write: WriteFlags,
}

fn fingerprint(text: &str) -> Result<String, String> {
    let is_whole = text.len() == FINGERPRINT_DIGITS && text.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_whole.then(|| text.to_lowercase()).ok_or(format!("it must be {FINGERPRINT_DIGITS} hex digits"))
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let view = self.scope.view(self.write.open().await?).await?;
        let options = self.write.options();
        let cluster = Selection::one_cluster(&self.cluster, &view).await?;
        let record =
            record_of(&view.hub, &cluster).await?.with_context(|| format!("{} has no record", cluster.title))?;
        if let Some(member) = record.spec.member.filter(|member| member.key.fingerprint() == self.key) {
            ensure!(
                member.conflict.is_none(),
                "key {} is copied or outdated, and never counts again. A helper whose agent still works logs a new key; if yours does not, replace the cluster with `hubgate invite {} --replace`",
                self.key,
                cluster.metadata.name
            );
            say(format!("{} has key {} already", cluster.title, self.key));
            return Ok(());
        }
        // No error, as a thief can keep another key in that one place.
        if record.spec.waiting_key.is_none_or(|waiting| waiting.key.fingerprint() != self.key) {
            note(format!("warning: key {} is not the one that last asked for {}", self.key, cluster.title));
        }
        let key_and_reason =
            [Some(self.key.clone()), options.reason.clone()].into_iter().flatten().collect::<Vec<_>>().join(" ");
        order(&view.hub, &view.protocols, &cluster, MEMBER_KEY, &key_and_reason).await?;
        say(options.done(format!(
            "accepted key {} for {}; it counts once its helper asks again, usually within a minute",
            self.key, cluster.title
        )));
        Ok(())
    }
}
