//! `hubgate invite`.
//!
//! `roster` reads a list of clusters, `plan` says what each needs, `inviter` does that, `rehearsal` tries the command,
//! `batch` goes through a list, and `report` prints for programs.

mod batch;
mod inviter;
mod plan;
mod rehearsal;
mod report;
mod roster;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};

use super::documents;
use super::output::{note, note_left_out, print};
use super::verbs::{self, WriteFlags};
use crate::client::{Client, Scope, kubeconfig};
use crate::integrations;
use crate::join::commands::explanation::new_identity_advice;
use crate::join::invitation::{Conflict, Invitation, InvitationSpec, Reader};
use crate::join::policy::Fault;
use crate::join::protocol::lister::Lister;
use crate::join::protocol::options::{Filters, HubAddress, JoinCommandOptions};
use crate::join::protocol::{JoinProtocol, Protocols};
use crate::join::record::annotations::REASON;
use crate::join::view::membership::Membership;
use crate::kinds::Kind;
use crate::kinds::protocol::Protocol;
use crate::runtime::clock::Span;
use batch::Batch;
use inviter::Inviter;
use plan::InviteStep;
use report::{DataFormat, Report};
use roster::{ColumnFlags, Roster};

/// Invite a cluster to join once, under one name, and print the command to run on it
#[derive(clap::Args)]
#[command(
    after_help = "Run again, it prints the same invitation's command, or replaces an invitation that has expired.

Examples:
  hubgate invite store-17 --label region=north --ttl 30d
  hubgate invite store-17 --replace --reason 'its disk died'
  hubgate invite edge-1 --protocol ocm --server https://hub.example.com:6443
  hubgate invite --from shops.csv --output-dir invitations
  hubgate invite --from roll-out.csv --cluster-column 'Store No' --label-columns Region --dry-run -o yaml"
)]
#[command(group = clap::ArgGroup::new("results").multiple(true))]
pub struct Args {
    /// The name that the cluster will have
    #[arg(required_unless_present = "from")]
    name: Option<String>,
    /// A CSV with a column cluster, optionally clientID and ttl, and one for each label; - is standard input
    #[arg(long, value_name = "FILE", requires = "results", conflicts_with_all = ["name", "client_id"])]
    from: Option<PathBuf>,
    /// Where --from writes each cluster's command, as NAME.sh with mode 0600
    #[arg(long, value_name = "DIR", group = "results", requires = "from", conflicts_with = "name")]
    output_dir: Option<PathBuf>,
    #[command(flatten)]
    columns: ColumnFlags,
    /// Print the command with its parts, for a program; with --dry-run, print the manifest
    #[arg(short, long, value_name = "FORMAT", group = "results")]
    output: Option<DataFormat>,
    /// Whose agent will join [default: fleet, or ocm on a hub without Fleet]
    #[arg(long)]
    protocol: Option<Protocol>,
    /// The Fleet workspace, or where an OCM invitation is kept [default: fleet-default, or hubgate-system]
    #[arg(short = 'n', long, visible_alias = "namespace", value_name = "NAME")]
    workspace: Option<String>,
    /// Fleet: the clientID [default: that of the Cluster with this name, or a random one]
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// A label that the cluster gets; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = verbs::label)]
    labels: Vec<(String, String)>,
    /// How long it lasts from its creation, at most 365d [default: 72h]
    #[arg(long, value_name = "DURATION")]
    ttl: Option<Span>,
    /// Let it take the place of a joined cluster of this name
    #[arg(long)]
    replace: bool,
    /// Who else may read its Secret: user:NAME, group:NAME or serviceaccount:[NAMESPACE/]NAME; may be repeated
    #[arg(long = "reader", value_name = "KIND:NAME")]
    readers: Vec<Reader>,
    /// The hub's address as the member reaches it [default: Fleet's setting, or your kubeconfig's]
    #[arg(long, value_name = "URL", value_parser = https_url)]
    server: Option<String>,
    /// The CA of that address, as PEM [default: likewise]
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Fleet: the agent's chart as Helm on the member finds it [default: Fleet's own, at the hub's version]
    #[arg(long, value_name = "CHART")]
    chart: Option<String>,
    /// Print the command without trying its address, CA and token from this machine
    #[arg(long)]
    no_check: bool,
    #[command(flatten)]
    write: WriteFlags,
}

fn https_url(text: &str) -> Result<String, &'static str> {
    match text.parse::<http::Uri>() {
        Ok(url) if url.scheme_str() == Some("https") => Ok(text.trim_end_matches('/').into()),
        _ => Err("it must be like https://hub.example.com:6443"),
    }
}

impl Args {
    pub async fn run(mut self) -> anyhow::Result<()> {
        let list = self.from.as_deref().map(documents::read_bytes).transpose()?;
        let hub = self.write.open().await?;
        self.workspace = verbs::workspace_for(&hub, self.protocol, self.workspace.as_deref()).await?;
        let command_options = self.command_options(&hub)?;
        let served = self.first_served(&hub).await?;
        let wanted = self.wanted(served.0)?;
        let scope =
            if list.is_some() { Scope::namespace(&wanted.metadata.namespace) } else { Scope::object(&wanted.key()) };
        let inviter = Inviter::new(hub, served, &scope, command_options, self.write.options()).await?;
        inviter.is_rehearsal_due.set(!self.no_check);
        let Some((list, source)) = list.zip(self.from.as_deref()) else {
            return invite_one(&inviter, &wanted, self.output).await;
        };
        let roster = Roster::read(&list, &self.columns, &wanted);
        let roster = roster.with_context(|| format!("cannot use {}", source.display()))?;
        let folder = self.output_dir.as_deref();
        Batch { inviter: &inviter, source, folder, format: self.output, issued: Default::default() }.run(roster).await
    }

    fn namespace<'a>(&'a self, protocol: &dyn JoinProtocol) -> &'a str {
        self.workspace.as_deref().unwrap_or(protocol.invitation_namespace())
    }

    /// The first protocol that the flags allow and the hub has, with its clusters.
    async fn first_served(&self, hub: &Client) -> anyhow::Result<(&'static dyn JoinProtocol, Vec<Membership>)> {
        for protocol in
            integrations::protocols().passing(&Filters { protocol: self.protocol, ..Default::default() }).iter()
        {
            let filters = Filters { workspace: Some(self.namespace(protocol).into()), ..Default::default() };
            let mut lister = Lister::new(hub);
            let its_own = Protocols::from_iter([protocol]);
            let mut clusters = its_own.list_memberships(&mut lister, &filters).await?;
            if let Some(forbidden) = lister.finish_if_served() {
                note_left_out(&forbidden);
                // The webhook warns of a revocation too, so it does no harm if the records may not be listed.
                let workspace = filters.workspace.filter(|_| protocol.id().has_workspaces());
                clusters.extend(
                    its_own.retired(&mut Lister::new(hub), &Filters { workspace, ..Default::default() }).await?,
                );
                return Ok((protocol, clusters));
            }
        }
        bail!("this server has none of the CRDs that were asked for; is it the hub?")
    }

    /// The invitation that the flags describe. With `--from`, each row fills in its name.
    fn wanted(&self, protocol: &dyn JoinProtocol) -> anyhow::Result<Invitation> {
        let spec = InvitationSpec {
            protocol: protocol.id(),
            client_id: self.client_id.clone().unwrap_or_default(),
            labels: self.labels.iter().cloned().collect(),
            ttl: self.ttl.clone(),
            replace: self.replace,
            readers: self.readers.clone(),
        };
        let mut wanted = Invitation::new(self.namespace(protocol), self.name.as_deref().unwrap_or_default(), spec);
        if let Some(reason) = self.write.options().reason {
            wanted.metadata = wanted.metadata.annotated(REASON, &reason);
        }
        let mut faults = wanted.faults().into_iter().chain(protocol.invitation_faults(&wanted));
        match faults.find(|fault| self.name.is_some() || !fault.field.is_empty()) {
            Some(fault) => bail!(in_terms_of_flags(&fault)),
            None => Ok(wanted),
        }
    }

    fn command_options(&self, hub: &Client) -> anyhow::Result<JoinCommandOptions> {
        let authority = self.ca_file.as_deref().map(read_authority).transpose()?;
        let own = HubAddress {
            server: Some(kubeconfig::server_of(hub.config())),
            authority: kubeconfig::authority_of(hub.config()),
        };
        Ok(JoinCommandOptions {
            given: HubAddress { server: self.server.clone(), authority },
            own,
            chart: self.chart.clone(),
        })
    }
}

/// Reads only the certificates in a PEM file, which may hold a key too.
fn read_authority(path: &Path) -> anyhow::Result<String> {
    let unusable = || format!("cannot use {}", path.display());
    let blocks = pem::parse_many(std::fs::read(path).with_context(unusable)?).with_context(unusable)?;
    let certificates: Vec<_> =
        blocks.iter().filter(|block| block.tag() == "CERTIFICATE").map(pem::Pem::contents).collect();
    ensure!(!certificates.is_empty(), "{} has no PEM certificate", path.display());
    Ok(kubeconfig::certificates_as_pem(&certificates))
}

fn in_terms_of_flags(Fault { field, problem }: &Fault) -> String {
    match field.as_str() {
        "" => problem.clone(),
        "clientID" => format!("--client-id: {problem}"),
        "readers" => format!("--reader: {problem}"),
        "ttl" => format!("--ttl: {problem}"),
        _ => format!("--label: {problem}"),
    }
}

/// Invites one cluster. Standard output gets the command alone, so that it can be piped or saved.
async fn invite_one(inviter: &Inviter, wanted: &Invitation, format: Option<DataFormat>) -> anyhow::Result<()> {
    let key = wanted.key();
    let situation = inviter.situation(wanted);
    let step = match plan::step(wanted, &situation) {
        Ok(InviteStep::Skip(_)) => {
            bail!("cannot invite {key}: it has joined; --replace lets a new agent take its place")
        }
        Ok(step) => step,
        Err(fault) => bail!("cannot invite {key}: {}", fault.problem),
    };
    let issued = inviter.issue(wanted, step, Duration::ZERO).await.with_context(|| format!("cannot invite {key}"))?;
    if let Some(conflict) = situation.conflict.filter(|conflict| *conflict != Conflict::Joined) {
        note(format!("warning: {conflict}"));
    }
    if wanted.spec.replace && !inviter.has_cluster(wanted.name()) {
        note("warning: there is no cluster of this name to replace");
    }
    if wanted.spec.replace && wanted.spec.protocol == Protocol::Ocm {
        note(new_identity_advice());
    }
    let Some(issued) = issued else {
        note(inviter.options.done(format!("invited {key}")));
        return format.map_or(Ok(()), |format| format.print_manifests([wanted.clone()]));
    };
    let opening = if step == InviteStep::Keep { format!("{key} is invited already") } else { format!("Invited {key}") };
    let until = format!("{opening}, until {:.0}", issued.invitation.expires());
    if let Some(format) = format {
        note(format!("{until}. Keep this secret:"));
        return format.print(&Report::of(&issued));
    }
    note(format!("{until}. Run this on the member, and keep it secret:"));
    print(&issued.command.text);
    Ok(())
}
