//! `hubgate why`.

use std::collections::HashMap;

use anyhow::ensure;

use super::connection::Connection;
use super::exported;
use super::output::{Format, note_left_out, print_json, print_yaml, say};
use super::verbs::ScopeFlags;
use crate::client::{Client, Error, ErrorKind, Scope};
use crate::credentials::export_summary::{ExportedCluster, Payload};
use crate::credentials::problem_store;
use crate::credentials::rotation::live;
use crate::integrations;
use crate::join::commands::explanation::exports::{Deliveries, explain_exports};
use crate::join::commands::explanation::key::explain_key;
use crate::join::commands::explanation::{Evidence, Explanation, explain};
use crate::join::protocol::lister::Lister;
use crate::join::protocol::options::Filters;
use crate::join::record::cluster_record::ClusterName;
use crate::join::record::refusals;
use crate::join::view::membership::{Membership, Standing};
use crate::runtime::clock;
use crate::text::quoted;

/// Say why a cluster is or is not in, and which command would change that
#[derive(clap::Args)]
#[command(after_help = "It exits 1 if nothing on the hub goes by NAME.\n\nExample:\n  hubgate why store-17")]
pub struct Args {
    /// The name of a cluster, a request or an invitation, or a Fleet clientID
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let hub = self.connection.open().await?;
        let filters = self.scope.filters(&hub).await?;
        let mut of_exports = Lister::new(&hub);
        let mut picked = Vec::new();
        exported::visit(&hub, &mut of_exports, &filters, &mut |cluster| picked.push(cluster)).await?;
        let (evidence, mut forbidden) = gather(&hub, &filters, of_exports).await?;
        let mut explanations = explain(&self.name, &evidence);
        explanations.retain(|explanation| explanation.passes(&filters));
        for explanation in &mut explanations {
            add_key(&hub, explanation, &evidence.clusters).await?;
        }
        for cluster in &picked {
            let is_explained = explanations.iter().any(|explanation| explanation.is_about(&cluster.source.id));
            if is_explained || cluster.names().contains(&self.name) {
                let deliveries = read_deliveries(&hub, cluster, &mut forbidden).await?;
                explain_exports(&mut explanations, cluster, &deliveries, clock::now());
            }
        }
        forbidden.sort();
        forbidden.dedup();
        note_left_out(&forbidden);
        ensure!(
            !explanations.is_empty() || forbidden.is_empty(),
            "nothing that you may list goes by {}. Ask someone who may list the rest, or read its agent's log",
            quoted(&self.name)
        );
        ensure!(
            !explanations.is_empty(),
            "no cluster, request, invitation or recent refusal goes by {}. If the name is right and its agent runs, that agent's log says why the hub has not heard it",
            quoted(&self.name)
        );
        match self.output {
            Some(Format::Json) => return print_json(&explanations),
            Some(Format::Yaml) => return print_yaml(&explanations),
            Some(Format::Wide) | None => {}
        }
        for (position, explanation) in explanations.iter().enumerate() {
            if position > 0 {
                say("");
            }
            print(explanation);
        }
        Ok(())
    }
}

/// Reads as much of joining as the user may, and returns what that leaves out too.
async fn gather(hub: &Client, filters: &Filters, of_exports: Lister) -> anyhow::Result<(Evidence, Vec<String>)> {
    let protocols = integrations::protocols().passing(filters);
    let mut lister = Lister::new(hub);
    let mut clusters = protocols.list_memberships(&mut lister, filters).await?;
    let mut requests = Vec::new();
    for protocol in protocols.iter() {
        requests.extend(protocol.read_inbox(&mut lister, filters).await?.requests());
    }
    let mut forbidden = lister.finish_with(of_exports)?;
    let mut lister = Lister::new(hub);
    clusters.extend(protocols.retired(&mut lister, filters).await?);
    let invitations = lister.unless_forbidden(hub.list_if_served(&filters.workspaces()).await)?;
    // No name goes by a policy, which only refines the remedy.
    let policies = Lister::new(hub).unless_forbidden(hub.list_if_served(&Scope::all()).await)?;
    let refusals = match (refusals::read(hub, None).await, &filters.workspace) {
        (Err(error), Some(workspace)) if error.kind() == ErrorKind::Forbidden => {
            refusals::read(hub, Some(workspace)).await
        }
        (of_the_hub, _) => of_the_hub,
    };
    let refusals = lister.unless_forbidden(refusals)?;
    forbidden.extend_from_slice(lister.forbidden());
    let evidence = Evidence {
        clusters,
        requests,
        invitations: invitations.flatten().unwrap_or_default(),
        refusals: refusals.unwrap_or_default(),
        policies: policies.flatten().unwrap_or_default(),
    };
    Ok((evidence, forbidden))
}

/// Adds what the record says of the member's key, if the cluster is in and the user may read that.
async fn add_key(hub: &Client, explanation: &mut Explanation, clusters: &[Membership]) -> Result<(), Error> {
    let is_meant = |cluster: &&Membership| {
        (cluster.protocol.name(), cluster.key()) == (explanation.protocol, explanation.key())
            && matches!(cluster.standing, Standing::Admitted | Standing::Joined)
    };
    let Some(cluster) = clusters.iter().find(is_meant) else { return Ok(()) };
    let read = hub.get(&ClusterName::of(cluster.protocol, &cluster.metadata).record_key()).await;
    if let Some(record) = Lister::new(hub).unless_forbidden(read)?.flatten() {
        explain_key(explanation, cluster, &record, clock::now());
    }
    Ok(())
}

/// Reads what the cluster's exports have delivered, and adds to `forbidden` what the user may not read.
async fn read_deliveries(
    hub: &Client,
    cluster: &ExportedCluster,
    forbidden: &mut Vec<String>,
) -> Result<Deliveries, Error> {
    let mut lister = Lister::new(hub);
    let problems = lister.unless_forbidden(problem_store::read(hub).await)?;
    let mut secrets = HashMap::new();
    for export in &cluster.exports {
        if let Payload::Token { kind, namespace } = &export.payload
            && let Some(listed) = lister.unless_forbidden(live::secrets(hub, *kind, namespace).await)?
        {
            secrets.insert(export.full_name(), listed);
        }
    }
    forbidden.extend_from_slice(lister.forbidden());
    Ok(Deliveries { secrets, problems })
}

fn print(explanation: &Explanation) {
    let mut known_as = explanation.protocol.to_owned();
    if !explanation.client_id.is_empty() {
        known_as += &format!(", clientID {}", quoted(&explanation.client_id));
    }
    let verdict = match explanation.is_in {
        Some(true) => "is in",
        Some(false) => "is not in",
        None => "does not join through hubgate",
    };
    say(format!("{} ({known_as}) {verdict}.", explanation.key()));
    for finding in &explanation.findings {
        say(format!("  {finding}"));
    }
    if let Some(remedy) = &explanation.remedy {
        say(format!("{}:", remedy.purpose));
        say(format!("  {}", remedy.command));
    }
}
