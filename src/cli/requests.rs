//! `hubgate requests`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::connection::Connection;
use super::note;
use super::output::{Format, Table, print_data};
use super::verbs::inbox::{Filters, Inbox};
use crate::api::{Item, List};
use crate::client::{Client, Scope};
use crate::integrations::ocm::agent_csrs;
use crate::join::request::{JoinRequest, State};
use crate::kinds::Kind;
use crate::runtime::cache::{Cache, Caches};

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
    filters: Filters,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let hub = self.connection.open().await?;
        let inbox = Inbox::read(&hub, &self.filters).await?;
        inbox.forbidden.iter().for_each(|why| note(format!("Left out: {why}")));
        if self.watch {
            return self.follow(&hub, &inbox).await;
        }
        let rows = self.rows(&inbox);
        match print_data(self.output, &List::of(&rows))? {
            false if rows.is_empty() => note("No requests."),
            false => Table::default().print_rows(&rows, self.output.is_some()),
            true => {}
        }
        Ok(())
    }

    fn rows(&self, inbox: &Inbox) -> Vec<JoinRequest> {
        let is_wanted = |request: &JoinRequest| {
            self.filters.keeps(request) && (self.state.is_empty() || self.state.contains(&request.status.state))
        };
        let mut rows: Vec<_> = inbox.requests().filter(is_wanted).collect();
        rows.sort_by(|a, b| (a.metadata.created(), &a.metadata.name).cmp(&(b.metadata.created(), &b.metadata.name)));
        rows
    }

    /// Watches the kinds that `readable` has.
    async fn follow(&self, hub: &Client, readable: &Inbox) -> anyhow::Result<()> {
        fn watch<K: Kind>(caches: &mut Caches, scope: Scope, changed: &Arc<Notify>) -> Arc<Cache<K>> {
            let (cache, changed) = (caches.watch::<K>(scope, []), changed.clone());
            cache.on_change(move |_| changed.notify_one());
            cache
        }
        let (mut caches, changed) = (Caches::new(hub), Arc::default());
        let registrations =
            readable.registrations.as_ref().map(|_| watch(&mut caches, self.filters.workspaces(), &changed));
        let csrs = readable.csrs.as_ref().map(|_| watch(&mut caches, agent_csrs(), &changed));
        let clusters = readable.clusters.as_ref().map(|_| watch(&mut caches, Scope::all(), &changed));
        let watches = caches.start();
        watches.loaded().await;
        let (mut table, mut shown) = (Table::default(), HashMap::new());
        while super::output::has_reader() {
            let inbox = Inbox {
                registrations: registrations.as_deref().map(Cache::all),
                csrs: csrs.as_deref().map(Cache::all),
                clusters: clusters.as_deref().map(Cache::all),
                forbidden: Vec::new(),
            };
            let mut rows = self.rows(&inbox);
            let current = rows.iter().map(|row| (row.metadata.uid.clone(), row.status.clone())).collect();
            rows.retain(|row| shown.get(&row.metadata.uid) != Some(&row.status));
            shown = current;
            if matches!(self.output, None | Some(Format::Wide)) {
                table.print_rows(&rows, self.output.is_some());
            }
            rows.iter().try_for_each(|row| print_data(self.output, &Item::of(row)).map(drop))?;
            changed.notified().await;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }
}
