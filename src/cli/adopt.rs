//! `hubgate adopt`.

use std::sync::Arc;

use anyhow::{Context, ensure};
use serde::Serialize;

use super::layout::Layout;
use super::output::{ListFormat, note, note_left_out};
use super::policy::stored_policies;
use super::verbs::{self, ScopeFlags, WriteFlags};
use crate::api::rows::{narrow, wide};
use crate::client::{Client, Edit};
use crate::integrations;
use crate::join::commands::comparison::HubSnapshot;
use crate::join::decision::verdict::{Reason, Verdict};
use crate::join::policy::Policy;
use crate::join::protocol::Protocols;
use crate::join::protocol::options::WriteOptions;
use crate::join::record::annotations::{HOLDER, Holder, Record};
use crate::join::view::membership::Membership;
use crate::kinds::Meta;
use crate::kinds::protocol::Protocol;
use crate::kinds::syntax;
use crate::runtime::clock;
use crate::text::{counted, quoted};

/// Record holders for clusters that joined without hubgate; no agent is disturbed
#[derive(clap::Args)]
#[command(after_help = "It shows what the policies make of each cluster. One that they would not admit stays joined.

Examples:
  hubgate adopt --dry-run
  hubgate adopt 'store-*' --token stores")]
pub struct Args {
    /// Only clusters with one of these names or Fleet clientIDs; takes * globs
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The Fleet token that they joined with, for those of which the hub cannot tell
    #[arg(long, value_name = "NAME", value_parser = token_name)]
    token: Option<String>,
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<ListFormat>,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    write: WriteFlags,
}

fn token_name(text: &str) -> Result<String, &'static str> {
    if syntax::is_dns_subdomain(text) { Ok(text.into()) } else { Err("it must be one token's name") }
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let hub = self.write.open().await?;
        let options = self.write.options();
        let filters = self.scope.filters(&hub).await?;
        let protocols = integrations::protocols().passing(&filters);
        let (clusters, forbidden) = protocols.memberships(&hub, &filters).await?;
        // A holder must not rest on half of the evidence.
        note_left_out(&forbidden);
        ensure!(forbidden.is_empty(), "nothing was adopted; narrow it with --protocol or --workspace");
        for name in &self.names {
            ensure!(clusters.iter().any(|cluster| cluster.goes_by(name)), "no cluster matches {}", quoted(name));
        }

        let policies = stored_policies(&hub).await?;
        let snapshot = HubSnapshot { protocols: &protocols, clusters: &clusters, now: clock::now() };
        let picked = clusters.iter().filter(|cluster| cluster.is_picked_by(&self.names));
        let adoptions: Vec<_> = picked.filter_map(|cluster| self.adoption(cluster, &snapshot, &policies)).collect();
        LAYOUT.print(self.output, &adoptions)?;
        if adoptions.is_empty() {
            return Ok(());
        }
        let summary = summary(&adoptions, &options);
        let targets = adoptions.into_iter().map(Ok).collect();
        verbs::act_on_all(targets, async |adoption: Adoption, _| adoption.record(&hub, &protocols).await).await?;
        for line in summary {
            note(line);
        }
        Ok(())
    }

    /// The adoption of `cluster`. `None` if it has not joined, or if its holder would stay as it is.
    fn adoption(&self, cluster: &Membership, snapshot: &HubSnapshot, policies: &[Arc<Policy>]) -> Option<Adoption> {
        let mut holder = cluster.presumed_holder.clone()?;
        if holder.token.is_none() && holder.requester.is_empty() && cluster.protocol.has_workspaces() {
            holder.token = self.token.clone().or_else(|| cluster.holder.as_ref()?.token.clone());
        }
        let answer = snapshot.judge_join(&Membership { holder: Some(holder.clone()), ..cluster.clone() }, policies)?;
        let reason = answer.reason?;
        holder.policy = answer.policy.filter(|policy| !policy.is_empty());
        if cluster.holder.as_ref().is_some_and(|stored| stored.token == holder.token && stored.policy == holder.policy)
        {
            return None;
        }
        holder.note = self.write.options().reason;
        Some(Adoption {
            cluster: cluster.metadata.name.clone(),
            protocol: cluster.protocol,
            workspace: cluster.metadata.namespace.clone(),
            client_id: cluster.client_id.clone(),
            token: holder.token.clone().unwrap_or_default(),
            verdict: reason.verdict(),
            reason,
            policy: holder.policy.clone().unwrap_or_default(),
            message: answer.message,
            metadata: cluster.metadata.clone(),
            holder,
        })
    }
}

/// One cluster, and what the policies would make of its first request today.
#[derive(Serialize)]
struct Adoption {
    cluster: String,
    protocol: Protocol,
    workspace: String,
    #[serde(rename = "clientID")]
    client_id: String,
    token: String,
    verdict: Verdict,
    reason: Reason,
    policy: String,
    message: String,
    #[serde(skip)]
    metadata: Meta,
    #[serde(skip)]
    holder: Holder,
}

impl Adoption {
    async fn record(&self, hub: &Client, protocols: &Protocols) -> anyhow::Result<()> {
        let protocol = protocols.get(self.protocol).context("its protocol is not in this build")?;
        let edit = Edit::of(&self.metadata).annotation(HOLDER, Some(&self.holder.text()));
        protocol
            .edit_cluster(hub, &self.metadata, &edit)
            .await
            .with_context(|| format!("cannot adopt {}", self.cluster))
    }
}

fn summary(adoptions: &[Adoption], options: &WriteOptions) -> Vec<String> {
    let mut lines = vec![options.done(format!("adopted {}", counted(adoptions.len(), "cluster")))];
    let unwelcome = adoptions.iter().filter(|adoption| adoption.verdict != Verdict::Grant).count();
    if unwelcome > 0 {
        lines.push(format!(
            "The policies would not admit {unwelcome} by themselves; only `hubgate revoke` puts a cluster out."
        ));
    }
    let lacks_token =
        |it: &&Adoption| it.protocol.has_workspaces() && it.token.is_empty() && it.holder.requester.is_empty();
    let unknown = adoptions.iter().filter(lacks_token).count();
    if unknown > 0 {
        lines
            .push(format!("The token of {unknown} is not known, so `revoke --token` misses them; --token says which."));
    }
    lines
}

const LAYOUT: Layout<Adoption> = Layout {
    columns: &[
        narrow("Cluster", |row, _| row.cluster.clone()),
        narrow("Protocol", |row, _| row.protocol.name().into()),
        narrow("Client ID", |row, _| row.client_id.clone()),
        narrow("Token", |row, _| row.token.clone()),
        narrow("Verdict", |row, _| row.verdict.to_string()),
        narrow("Reason", |row, _| row.reason.code().into()),
        narrow("Policy", |row, _| row.policy.clone()),
        wide("Workspace", |row, _| row.workspace.clone()),
        wide("Message", |row, _| row.message.clone()),
    ],
    fields: &[
        ("cluster", |row| row.cluster.clone()),
        ("protocol", |row| row.protocol.name().into()),
        ("workspace", |row| row.workspace.clone()),
        ("clientID", |row| row.client_id.clone()),
        ("token", |row| row.token.clone()),
        ("verdict", |row| row.verdict.to_string()),
        ("reason", |row| row.reason.code().into()),
        ("policy", |row| row.policy.clone()),
        ("message", |row| row.message.clone()),
    ],
    if_empty: "No joined cluster lacks a holder, or would get another.",
};
