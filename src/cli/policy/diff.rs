//! `hubgate policy diff`.

use std::sync::Arc;

use anyhow::{Context, ensure};

use super::files::{self, FileFlags};
use crate::api::rows::{narrow, wide};
use crate::cli::connection::Connection;
use crate::cli::layout::Layout;
use crate::cli::output::{ListFormat, note, note_left_out};
use crate::cli::verbs::ScopeFlags;
use crate::client::{Client, Scope};
use crate::integrations;
use crate::join::commands::comparison::{Difference, HubSnapshot};
use crate::join::commands::inboxes::Inboxes;
use crate::join::policy::Policy;
use crate::kinds::Kind;
use crate::runtime::clock;

/// Show which joined clusters and waiting requests drafts would treat otherwise than the stored policies
#[derive(clap::Args)]
#[command(after_help = "The drafts stand in for all stored policies. Nothing is changed.

Example:
  hubgate policy diff -f policies/")]
pub struct Args {
    #[command(flatten)]
    files: FileFlags,
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<ListFormat>,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let documents = self.files.read()?;
        let drafts = files::check(&documents, "nothing was compared")?.policies;
        ensure!(!drafts.is_empty(), "the files hold no JoinPolicy");

        let hub = self.connection.open().await?;
        let filters = self.scope.filters(&hub).await?;
        let protocols = integrations::protocols().passing(&filters);
        let stored = stored_policies(&hub).await?;
        let (clusters, forbidden) = protocols.memberships(&hub, &filters).await?;
        let inboxes = Inboxes::read(&hub, &protocols, &filters).await?;
        note_left_out(&forbidden);
        note_left_out(&inboxes.forbidden);
        for policy in stored.iter().filter(|policy| !drafts.iter().any(|draft| draft.name() == policy.name())) {
            note(format!(
                "JoinPolicy {} is stored and is not among the drafts, so it counts as deleted.",
                policy.name()
            ));
        }

        let snapshot = HubSnapshot { protocols: &protocols, clusters: &clusters, now: clock::now() };
        let mut differences = snapshot.compare(&inboxes.requests(), &stored, &drafts);
        let keeps_its_verdict = |difference: &Difference| difference.stored.verdict == difference.draft.verdict;
        differences.sort_by_key(keeps_its_verdict);
        LAYOUT.print(self.output, &differences)?;
        let lesser = differences.iter().filter(|difference| keeps_its_verdict(difference)).count();
        if !differences.is_empty() {
            note(format!(
                "{} would get another verdict, and {lesser} only another policy, reason or labels.",
                differences.len() - lesser
            ));
        }
        Ok(())
    }
}

pub async fn stored_policies(hub: &Client) -> anyhow::Result<Vec<Arc<Policy>>> {
    let stored = hub.list_if_served::<Policy>(&Scope::all()).await?;
    let stored =
        stored.context("this hub has no JoinPolicies CRD; install hubgate first, with --observe if it is in use")?;
    Ok(stored.into_iter().map(Arc::new).collect())
}

/// The labels that only the stored policies give, and then those that only the drafts give.
fn label_changes(difference: &Difference) -> String {
    let Some((stored, draft)) = difference.stored.labels.as_ref().zip(difference.draft.labels.as_ref()) else {
        return String::new();
    };
    let mut changes = Vec::new();
    for (sign, these, others) in [('-', stored, draft), ('+', draft, stored)] {
        let own = these.iter().filter(|(key, value)| others.get(*key) != Some(value));
        changes.extend(own.map(|(key, value)| format!("{sign}{key}={value}")));
    }
    changes.join(" ")
}

const LAYOUT: Layout<Difference> = Layout {
    columns: &[
        narrow("Cluster", |row, _| row.cluster.clone()),
        narrow("Client ID", |row, _| row.client_id.clone()),
        narrow("Question", |row, _| row.question.name().into()),
        narrow("Stored", |row, _| row.stored.in_short()),
        narrow("Draft", |row, _| row.draft.in_short()),
        narrow("Labels", |row, _| label_changes(row)),
        wide("Protocol", |row, _| row.protocol.name().into()),
        wide("Workspace", |row, _| row.workspace.clone()),
        wide("Message", |row, _| row.draft.message.clone()),
    ],
    fields: &[
        ("cluster", |row| row.cluster.clone()),
        ("protocol", |row| row.protocol.name().into()),
        ("workspace", |row| row.workspace.clone()),
        ("clientID", |row| row.client_id.clone()),
        ("question", |row| row.question.name().into()),
        ("stored", |row| row.stored.in_short()),
        ("draft", |row| row.draft.in_short()),
        ("labels", label_changes),
        ("message", |row| row.draft.message.clone()),
    ],
    if_empty: "The drafts treat every joined cluster and waiting request as the stored policies do.",
};
