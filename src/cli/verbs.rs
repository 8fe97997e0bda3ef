//! What the commands on requests and clusters share: their flags, and acting on many clusters at once.

use anyhow::Context;
use futures::StreamExt;

use super::connection::Connection;
use super::output::{note, progress_bar, say_all};
use crate::client::Client;
use crate::integrations;
use crate::join::commands::inboxes::Inboxes;
use crate::join::decision::verdict::Reason;
use crate::join::protocol::lister::blind_spot;
use crate::join::protocol::options::{CsrFilter, Filters, WriteOptions};
use crate::join::protocol::{Found, Messages, Protocols, Target};
use crate::join::view::request::{MIN_KEY_DIGITS, RequestState};
use crate::kinds::protocol::Protocol;
use crate::runtime::clock::{self, Timestamp};
use crate::text::counted;

pub const AT_ONCE: usize = 8;

#[derive(clap::Args)]
#[group(id = "what", required = true, multiple = true)]
pub struct NameFlags {
    /// A cluster's name, a Fleet clientID, or a request's name; * globs pick among held requests
    #[arg(value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    names: Vec<String>,
    /// The same, separated by commas
    #[arg(short, long, visible_alias = "cluster", value_delimiter = ',', value_name = "NAME,...", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    clusters: Vec<String>,
    /// Every held request that passes the filters
    #[arg(long, conflicts_with_all = ["names", "clusters"])]
    all: bool,
}

impl NameFlags {
    /// The clusters that the names mean. If there are none, it tells the operator why.
    pub fn resolve(&self, inboxes: &Inboxes, may_arrive: bool) -> Vec<Found<Box<dyn Target>>> {
        let names = self.names.iter().chain(&self.clusters).map(String::as_str).collect();
        let targets = inboxes.resolve(if self.all { None } else { Some(names) }, may_arrive);
        if targets.is_empty() {
            match inboxes.requests().iter().filter(|request| request.status.state == RequestState::Held).count() {
                0 => note(format!("No request is held{}.", blind_spot(&inboxes.forbidden))),
                held => note(format!("The filters leave out all that is held: {}.", counted(held, "request"))),
            }
        }
        targets
    }
}

#[derive(clap::Args)]
pub struct ScopeFlags {
    /// Only this protocol
    #[arg(long)]
    protocol: Option<Protocol>,
    /// Only this Fleet workspace
    #[arg(short = 'n', long, visible_alias = "namespace", value_name = "NAME")]
    workspace: Option<String>,
}

/// A hub, and the part of it that a command is about.
pub struct View {
    pub hub: Client,
    pub filters: Filters,
    /// Those that can pass the filters.
    pub protocols: Protocols,
}

impl View {
    pub fn new(hub: Client, filters: Filters) -> Self {
        Self { hub, protocols: integrations::protocols().passing(&filters), filters }
    }
}

impl ScopeFlags {
    pub async fn view(&self, hub: Client) -> anyhow::Result<View> {
        let filters = self.filters(&hub).await?;
        Ok(View::new(hub, filters))
    }

    pub async fn filters(&self, hub: &Client) -> anyhow::Result<Filters> {
        let workspace = workspace_for(hub, self.protocol, self.workspace.as_deref()).await?;
        Ok(Filters { protocol: self.protocol, workspace, ..Default::default() })
    }
}

/// The workspace that was `given`, or else a tenant's own.
pub async fn workspace_for(
    hub: &Client,
    protocol: Option<Protocol>,
    given: Option<&str>,
) -> anyhow::Result<Option<String>> {
    if given.is_some() || protocol.is_some_and(|protocol| !protocol.has_workspaces()) {
        return Ok(given.map(Into::into));
    }
    let own = integrations::protocols().tenants_workspace(hub).await?;
    if let Some(workspace) = &own {
        note(format!("In workspace {workspace} only, as you may not list the others."));
    }
    Ok(own)
}

/// Parses an RFC 3339 time, a date in UTC, or a duration ago.
pub fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || clock::now().checked_sub(clock::parse_duration(text).ok()?).ok();
    clock::parse_moment(text).ok().or_else(ago).ok_or("it must be like 2027-05-03T14:00:00Z, 2027-05-03 or 36h")
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterFlags {
    #[command(flatten)]
    scope: ScopeFlags,
    /// Only what this Fleet token sent; takes * globs
    #[arg(long, value_name = "NAME")]
    token: Option<String>,
    /// Only what this JoinPolicy matched
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// Only requests with this reason code, such as ClusterTaken
    #[arg(long, value_name = "REASON", value_parser = reason)]
    held_for: Option<Reason>,
}

fn reason(code: &str) -> Result<Reason, &'static str> {
    Reason::from_code(code).ok_or("there is no such reason code; `hubgate requests` shows each request's")
}

impl FilterFlags {
    pub async fn filters(&self, hub: &Client) -> anyhow::Result<Filters> {
        Ok(Filters {
            token: self.token.clone(),
            policy: self.policy.clone(),
            held_for: self.held_for,
            ..self.scope.filters(hub).await?
        })
    }
}

#[derive(clap::Args)]
pub struct WriteFlags {
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Check everything, your rights included, and change nothing
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", hide_default_value = true, value_name = "BOOL")]
    dry_run: std::primitive::bool,
    #[command(flatten)]
    connection: Connection,
}

impl WriteFlags {
    pub async fn open(&self) -> anyhow::Result<Client> {
        Ok(self.connection.open().await?.dry_run(self.dry_run))
    }

    pub fn options(&self) -> WriteOptions {
        WriteOptions { reason: self.reason.clone(), dry_run: self.dry_run }
    }
}

/// Tells an OCM cluster's CSRs apart.
#[derive(clap::Args)]
pub struct CsrFilterFlags {
    /// OCM: only the CSRs with one of these subject common names
    #[arg(long, value_delimiter = ',', value_name = "CN,...")]
    requesters: Vec<String>,
    /// OCM: only the CSRs whose key has this fingerprint, or its first 16 digits
    #[arg(long, value_parser = fingerprint, value_name = "FINGERPRINT")]
    key: Option<String>,
}

impl CsrFilterFlags {
    pub fn csr_filter(&self, any_caller: bool) -> CsrFilter {
        CsrFilter { requesters: self.requesters.clone(), key: self.key.clone(), any_caller }
    }
}

fn fingerprint(text: &str) -> Result<String, String> {
    let digits = text.to_lowercase().trim_start_matches("sha256:").to_owned();
    if digits.len() < MIN_KEY_DIGITS || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Err(format!("it must be at least {MIN_KEY_DIGITS} hex digits"));
    }
    Ok(digits)
}

pub fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("it must be KEY=VALUE")
}

/// The protocols whose requests can pass both `filters` and `csr_filter`.
pub fn protocols_for(filters: &Filters, csr_filter: &CsrFilter) -> anyhow::Result<Protocols> {
    let passing = integrations::protocols().passing(filters);
    if !csr_filter.is_narrowed() {
        return Ok(passing);
    }
    let ocm = passing.get(Protocol::Ocm).context("--requesters and --key are for OCM clusters")?;
    Ok(Protocols::from_iter([ocm]))
}

/// Acts on every target, and prints its messages. One failure stops no other, and fails the command at the end.
pub async fn act_on_all<T>(
    targets: Vec<Found<T>>,
    act: impl AsyncFn(T, &mut Messages) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let total = targets.len();
    let progress = progress_bar(total)?;
    let turn = async |target: Found<T>| {
        let mut messages = Messages::new();
        let result = match target {
            Ok(target) => act(target, &mut messages).await,
            Err(error) => Err(error),
        };
        (messages, result)
    };
    let mut turns = futures::stream::iter(targets).map(turn).buffer_unordered(AT_ONCE);
    let mut errors = Vec::new();
    while let Some((messages, result)) = turns.next().await {
        progress.suspend(|| say_all(&messages));
        progress.inc(1);
        if let Err(error) = result {
            errors.push(error);
        }
    }
    progress.finish_and_clear();
    if errors.is_empty() {
        return Ok(());
    }
    if total == 1 {
        return Err(errors.remove(0));
    }
    for error in &errors {
        note(format!("{error:#}"));
    }
    anyhow::bail!("{} of {total} failed", errors.len())
}
