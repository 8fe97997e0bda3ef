//! `hubgate recover`.

use std::collections::BTreeSet;

use anyhow::Context;

use super::output::note;
use super::selection::Selection;
use super::verbs::{self, ScopeFlags, View, WriteFlags};
use crate::join::commands::members::{KeyedRecords, order};
use crate::join::member::agent::awaits_recover;
use crate::join::protocol::{Member, Messages};
use crate::join::record::annotations::RECOVER;
use crate::join::record::cluster_record::ClusterName;
use crate::text::counted;

/// How many of the clusters that lack work are named.
const NAMED: usize = 10;

/// Let the members of a restored hub get new credentials by their keys
#[derive(clap::Args)]
#[command(after_help = "With no cluster named, it is for all that were restored.

Examples:
  hubgate recover --dry-run
  hubgate recover --reason 'hub rebuilt on 3 May' --yes
  hubgate recover store-17 --without-work")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Also recover clusters for which the hub has no work; their agents uninstall what they run
    #[arg(long)]
    without_work: bool,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let view = self.scope.view(self.write.open().await?).await?;
        let options = self.write.options();
        let mut choice = self.selection.joined(&view).await?;
        let records = KeyedRecords::list(&view.hub, &view.filters).await?;

        let keyless = choice.members.extract_if(.., |cluster| records.of(cluster).is_none()).count();
        choice
            .members
            .retain(|cluster| records.of(cluster).is_some_and(|(record, _)| awaits_recover(&cluster.metadata, record)));
        let lacking = lacking_work(&view, &choice.members).await?;
        let lacks_work = |cluster: &Member| lacking.contains(&ClusterName::of(cluster.protocol, &cluster.metadata));
        note(format!("{} of {} lack their work.", lacking.len(), counted(choice.members.len(), "restored cluster")));
        self.tell_of(choice.members.iter().filter(|cluster| lacks_work(cluster)).collect());
        if keyless > 0 {
            note(format!("No helper can bring back {} with no key on record.", counted(keyless, "cluster")));
        }
        choice.members.retain(|cluster| self.without_work || !lacks_work(cluster));
        if !choice.members.is_empty() {
            note(
                "Keys and revocations are as the backup has them. Repeat what you revoked or replaced since, before you go on.",
            );
        }
        self.selection.confirm(&choice, "recover", false, &options)?;

        let targets = choice.members.into_iter().map(Ok).chain(choice.errors.into_iter().map(Err)).collect();
        let allow = async |cluster: Member, messages: &mut Messages| {
            order(&view.hub, &view.protocols, &cluster, RECOVER, options.reason.as_deref().unwrap_or_default()).await?;
            messages.push(options.done(format!("{} may recover", cluster.title)));
            Ok(())
        };
        verbs::act_on_all(targets, allow).await
    }

    fn tell_of(&self, lacking: Vec<&Member>) {
        if lacking.is_empty() {
            return;
        }
        lacking.iter().take(NAMED).for_each(|cluster| note(format!("  {}", cluster.title)));
        if lacking.len() > NAMED {
            note(format!("  and {} more", lacking.len() - NAMED));
        }
        note(if self.without_work {
            "Their agents will uninstall whatever they run."
        } else {
            "They are left out, as their agents would uninstall whatever they run. Restore their work, or give --without-work."
        });
    }
}

async fn lacking_work(
    View { hub, protocols, .. }: &View,
    clusters: &[Member],
) -> anyhow::Result<BTreeSet<ClusterName>> {
    let mut lacking = BTreeSet::new();
    for protocol in protocols.iter() {
        let own: Vec<_> = clusters.iter().filter(|cluster| cluster.protocol == protocol.id()).cloned().collect();
        if !own.is_empty() {
            let keys = protocol.without_work(hub, &own).await.context("cannot tell which clusters lack their work")?;
            lacking.extend(keys.into_iter().map(|key| ClusterName { protocol: protocol.id(), key }));
        }
    }
    Ok(lacking)
}
