//! `hubgate requests`.

use std::collections::HashMap;
use std::time::Duration;

use super::connection::Connection;
use super::layout::{Layout, Rendered, Table};
use super::output::{ListFormat, has_reader, note_left_out, print_json, print_yaml};
use super::verbs::FilterFlags;
use crate::api::rows::{List, Row};
use crate::integrations;
use crate::join::commands::inboxes::Inboxes;
use crate::join::protocol::lister::{Lister, LiveRequests};
use crate::join::protocol::options::Filters;
use crate::join::view::request::{JoinRequest, RequestState};
use crate::runtime::clock::{self, Timestamp};

/// The pause after a change, which folds a burst of them into one instalment of the table.
const PAUSE: Duration = Duration::from_millis(100);

const LAYOUT: Layout<JoinRequest> = Layout {
    columns: JoinRequest::COLUMNS,
    fields: &[
        ("name", |row| row.metadata.name.clone()),
        ("protocol", |row| row.spec.protocol.name().into()),
        ("workspace", |row| row.spec.workspace.clone()),
        ("cluster", |row| row.spec.cluster.clone()),
        ("clientID", |row| row.spec.client_id.clone()),
        ("created", |row| clock::text_of(row.metadata.creation_timestamp)),
        ("state", |row| row.status.state.to_string()),
        ("reason", |row| row.status.reason.to_string()),
        ("requester", |row| row.spec.requester.clone()),
        ("token", |row| row.spec.token.clone()),
        ("invitation", |row| row.spec.invitation.clone()),
        ("policy", |row| row.status.policy.clone()),
        ("keyFingerprint", |row| row.spec.key_fingerprint.clone()),
        ("decidedBy", |row| row.status.decided_by.clone()),
        ("decidedAt", |row| clock::text_of(row.status.decided_at)),
        ("note", |row| row.status.note.clone()),
        ("message", |row| row.status.message.clone()),
    ],
    if_empty: "No requests.",
};

/// List Fleet's and OCM's join requests
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hubgate requests --state Held -o wide
  hubgate requests --state WouldHold,WouldRefuse     what --observe has found
  hubgate requests --watch")]
pub struct Args {
    /// Keep printing requests as they arrive and change
    #[arg(short, long)]
    watch: bool,
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<ListFormat>,
    /// Only requests in one of these states
    #[arg(long, value_delimiter = ',', ignore_case = true, value_name = "STATE,...")]
    state: Vec<RequestState>,
    #[command(flatten)]
    filters: FilterFlags,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        anyhow::ensure!(!self.watch || self.output != Some(ListFormat::Csv), "--watch cannot print CSV; use -o json");
        let hub = self.connection.open().await?;
        let filters = self.filters.filters(&hub).await?;
        let protocols = integrations::protocols().passing(&filters);
        if self.watch {
            let inboxes = Inboxes::read(&hub, &protocols, &filters).await?;
            note_left_out(&inboxes.forbidden);
            let (live, _watches) = inboxes.watch(&hub).await;
            return self.follow(&live, &filters).await;
        }
        let (mut lister, mut rows) = (Lister::new(&hub), Vec::new());
        let mut keep = |request: JoinRequest| {
            if self.keeps(&request, &filters) {
                rows.push((age_order(&request), self.render(&request)));
            }
        };
        for protocol in protocols.iter() {
            protocol.visit_requests(&mut lister, &filters, &mut keep).await?;
        }
        let forbidden = lister.finish()?;
        note_left_out(&forbidden);
        rows.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        let rows: Vec<_> = rows.into_iter().map(|(_, row)| row).collect::<Result<_, _>>()?;
        LAYOUT.given(&forbidden).print_rendered(self.output, &rows, &List::of::<JoinRequest>(&rows, Default::default()))
    }

    fn keeps(&self, request: &JoinRequest, filters: &Filters) -> bool {
        filters.keeps(request) && (self.state.is_empty() || self.state.contains(&request.status.state))
    }

    fn render(&self, request: &JoinRequest) -> anyhow::Result<Rendered> {
        LAYOUT.render(self.output, request, &request.typed())
    }

    /// Prints each request, and prints it again whenever its status changes.
    async fn follow(&self, live: &LiveRequests, filters: &Filters) -> anyhow::Result<()> {
        let mut table = Table::default();
        let mut shown = HashMap::new();
        while has_reader() {
            let mut rows = live.requests();
            rows.retain(|request| self.keeps(request, filters));
            rows.sort_by_cached_key(age_order);
            let current = rows.iter().map(|row| (row.metadata.uid.clone(), row.status.clone())).collect();
            rows.retain(|row| shown.get(&row.metadata.uid) != Some(&row.status));
            shown = current;
            match self.output {
                Some(ListFormat::Json) => rows.iter().try_for_each(|row| print_json(&row.typed()))?,
                Some(ListFormat::Yaml) => rows.iter().try_for_each(|row| print_yaml(&row.typed()))?,
                other => {
                    let rendered: Vec<_> = rows.iter().map(|row| self.render(row)).collect::<Result<_, _>>()?;
                    table.print_rows(&LAYOUT, other, &rendered);
                }
            }
            live.changed().await;
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }
}

/// Sorts the oldest first.
fn age_order(request: &JoinRequest) -> (Timestamp, String) {
    (request.metadata.created(), request.metadata.name.clone())
}
