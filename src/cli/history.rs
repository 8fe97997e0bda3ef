//! `hubgate history`.

use anyhow::{Context, ensure};
use serde::Serialize;

use super::connection::Connection;
use super::layout::Layout;
use super::output::ListFormat;
use super::verbs::{self, ScopeFlags};
use crate::api::rows::{narrow, wide};
use crate::integrations;
use crate::join::policy::glob;
use crate::join::record::cluster_record::{ClusterName, ClusterRecord, Details, Event, EventType};
use crate::kinds::protocol::Protocol;
use crate::runtime::clock::{self, Timestamp};
use crate::text::quoted;

/// List what has happened to clusters, deleted ones too, with who did it and why
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hubgate history store-17
  hubgate history --event Revoked,Retired --since 90d
  hubgate history --since 2027-01-01 --until 2027-04-01 -o csv > first-quarter.csv")]
pub struct Args {
    /// Only clusters that have had one of these names or Fleet clientIDs; takes * globs
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Only from this time on: an RFC 3339 time, the start of a date in UTC, or a duration ago
    #[arg(long, value_name = "TIME", value_parser = verbs::moment)]
    since: Option<Timestamp>,
    /// Only before this time, in the same forms
    #[arg(long, value_name = "TIME", value_parser = verbs::moment)]
    until: Option<Timestamp>,
    /// Only these events
    #[arg(long = "event", value_delimiter = ',', ignore_case = true, value_name = "EVENT,...")]
    events: Vec<EventType>,
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<ListFormat>,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        ensure!(self.since.zip(self.until).is_none_or(|(since, until)| since < until), "--until is not after --since");
        let hub = self.connection.open().await?;
        let filters = self.scope.filters(&hub).await?;
        let protocols = integrations::protocols().passing(&filters);
        let listed = hub.list_if_served::<ClusterRecord>(&filters.workspaces()).await;
        let records =
            listed.context("cannot list the records; with rights in one workspace only, name it with --workspace")?;
        let mut records = records.context("this hub has no ClusterRecords; install or upgrade hubgate")?;
        records.retain(|record| protocols.get(record.spec.protocol).is_some());
        for name in &self.names {
            ensure!(records.iter().any(|record| goes_by(record, name)), "no record goes by {}", quoted(name));
        }
        records.retain(|record| self.names.is_empty() || self.names.iter().any(|name| goes_by(record, name)));
        let mut rows = Vec::new();
        for record in records {
            let Some(name) = record.cluster_name() else { continue };
            let events = record.spec.events.into_iter().filter(|event| self.keeps(event));
            rows.extend(events.map(|event| EventRow::new(&name, event)));
        }
        rows.sort_by_key(|row| row.time);
        LAYOUT.print(self.output, &rows)
    }

    fn keeps(&self, event: &Event) -> bool {
        self.since.is_none_or(|since| event.at >= since)
            && self.until.is_none_or(|until| event.at < until)
            && (self.events.is_empty() || self.events.contains(&event.type_))
    }
}

fn goes_by(record: &ClusterRecord, pattern: &str) -> bool {
    let Some(ClusterName { key, .. }) = record.cluster_name() else { return false };
    let of_events = record.spec.events.iter().filter_map(|event| Some(&event.details.as_ref()?.client_id));
    let mut client_ids = of_events.chain(record.spec.revocation.iter().map(|revocation| &revocation.client_id));
    glob(pattern, &key.name)
        || glob(pattern, &key.to_string())
        || client_ids.any(|id| !id.is_empty() && glob(pattern, id))
}

/// One line of `hubgate history`. A text is empty where nothing is on record.
#[derive(Serialize)]
struct EventRow {
    time: Timestamp,
    cluster: String,
    protocol: Protocol,
    workspace: String,
    #[serde(rename = "clientID")]
    client_id: String,
    event: EventType,
    by: String,
    reason: String,
    note: String,
    through: String,
    policy: String,
}

impl EventRow {
    fn new(name: &ClusterName, event: Event) -> Self {
        let Details { by, reason, note, through, policy, client_id } = *event.details.unwrap_or_default();
        Self {
            time: event.at,
            cluster: name.key.name.clone(),
            protocol: name.protocol,
            workspace: name.key.namespace.clone(),
            client_id,
            event: event.type_,
            by,
            reason,
            note,
            through,
            policy,
        }
    }
}

const LAYOUT: Layout<EventRow> = Layout {
    columns: &[
        narrow("Time", |row, _| format!("{:.0}", row.time)),
        narrow("Cluster", |row, _| row.cluster.clone()),
        narrow("Client ID", |row, _| row.client_id.clone()),
        narrow("Event", |row, _| row.event.to_string()),
        narrow("By", |row, _| row.by.clone()),
        narrow("Why", |row, _| if row.note.is_empty() { row.reason.clone() } else { row.note.clone() }),
        wide("Protocol", |row, _| row.protocol.name().into()),
        wide("Workspace", |row, _| row.workspace.clone()),
        wide("Through", |row, _| row.through.clone()),
        wide("Policy", |row, _| row.policy.clone()),
    ],
    fields: &[
        ("time", |row| clock::text_of(Some(row.time))),
        ("cluster", |row| row.cluster.clone()),
        ("protocol", |row| row.protocol.name().into()),
        ("workspace", |row| row.workspace.clone()),
        ("clientID", |row| row.client_id.clone()),
        ("event", |row| row.event.to_string()),
        ("by", |row| row.by.clone()),
        ("reason", |row| row.reason.clone()),
        ("note", |row| row.note.clone()),
        ("through", |row| row.through.clone()),
        ("policy", |row| row.policy.clone()),
    ],
    if_empty: "No events.",
};
