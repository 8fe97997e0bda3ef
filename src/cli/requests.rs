//! `hubgate requests`.

use std::collections::HashMap;
use std::time::Duration;

use super::connection::Connection;
use super::output::{Format, Table, has_reader, note, print_data};
use super::verbs::FilterFlags;
use crate::api::{Item, List};
use crate::integrations;
use crate::join::inboxes::{Inboxes, LiveRequests};
use crate::join::request::{JoinRequest, State};

/// Folds a burst of changes into one instalment of the table.
const PAUSE: Duration = Duration::from_millis(100);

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
    output: Option<Format>,
    /// Only requests in one of these states
    #[arg(long, value_delimiter = ',', ignore_case = true, value_name = "STATE,...")]
    state: Vec<State>,
    #[command(flatten)]
    filters: FilterFlags,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let hub = self.connection.open().await?;
        let filters = self.filters.filters();
        let inboxes = Inboxes::read(&hub, &integrations::protocols().passing(&filters), &filters).await?;
        for why in &inboxes.forbidden {
            note(format!("Left out: {why}"));
        }
        if self.watch {
            return self.follow(&inboxes.watch(&hub).await).await;
        }
        let rows = self.rows(inboxes.requests());
        match Format::for_programs(self.output) {
            Some(format) => print_data(format, &List::of(&rows))?,
            None if rows.is_empty() => note("No requests."),
            None => Table::default().print_rows(&rows, self.is_wide()),
        }
        Ok(())
    }

    fn is_wide(&self) -> bool {
        self.output == Some(Format::Wide)
    }

    /// Those that were asked for, oldest first.
    fn rows(&self, mut requests: Vec<JoinRequest>) -> Vec<JoinRequest> {
        let filters = self.filters.filters();
        requests.retain(|request| filters.keeps(request));
        requests.retain(|request| self.state.is_empty() || self.state.contains(&request.status.state));
        requests
            .sort_by(|a, b| (a.metadata.created(), &a.metadata.name).cmp(&(b.metadata.created(), &b.metadata.name)));
        requests
    }

    /// Prints each request, and prints it again whenever its status changes.
    async fn follow(&self, live: &LiveRequests) -> anyhow::Result<()> {
        let mut table = Table::default();
        let mut shown = HashMap::new();
        while has_reader() {
            let mut rows = self.rows(live.requests());
            let current = rows.iter().map(|row| (row.metadata.uid.clone(), row.status.clone())).collect();
            rows.retain(|row| shown.get(&row.metadata.uid) != Some(&row.status));
            shown = current;
            match Format::for_programs(self.output) {
                Some(format) => {
                    for row in &rows {
                        print_data(format, &Item::of(row))?;
                    }
                }
                None => table.print_rows(&rows, self.is_wide()),
            }
            live.changed().await;
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }
}
