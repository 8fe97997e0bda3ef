//! `hubgate clusters`.

use std::collections::HashMap;

use serde::Serialize;

use super::connection::Connection;
use super::exported;
use super::layout::{Layout, Rendered};
use super::output::{ListFormat, note_left_out};
use super::verbs::ScopeFlags;
use crate::api::rows::{narrow, relative, wide};
use crate::api::selector::LabelSelector;
use crate::credentials::export_summary::ExportedCluster;
use crate::integrations;
use crate::join::decision::invitee::sender_in_short;
use crate::join::decision::verdict::ReasonCode;
use crate::join::policy::glob;
use crate::join::protocol::lister::Lister;
use crate::join::protocol::options::Filters;
use crate::join::record::annotations::revocation_of;
use crate::join::view::membership::{Membership, Standing};
use crate::kinds::Map;
use crate::runtime::clock::{self, Timestamp};

/// List clusters, with who admitted each and when it last checked in
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hubgate clusters 'store-*' -o wide
  hubgate clusters --token stores
  hubgate clusters -l region=west
  hubgate clusters -o csv > clusters.csv")]
pub struct Args {
    /// Only clusters with one of these names or Fleet clientIDs; takes * globs
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<ListFormat>,
    /// Only clusters in one of these states
    #[arg(long, value_delimiter = ',', ignore_case = true, value_name = "STATE,...")]
    state: Vec<Standing>,
    /// Only those with these labels, as in kubectl
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = LabelSelector::parse)]
    selector: Option<LabelSelector>,
    #[command(flatten)]
    scope: ScopeFlags,
    /// Only those that joined with this Fleet token; takes * globs
    #[arg(long, value_name = "NAME")]
    token: Option<String>,
    /// Only those that joined under this JoinPolicy
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let hub = self.connection.open().await?;
        let filters =
            Filters { token: self.token.clone(), policy: self.policy.clone(), ..self.scope.filters(&hub).await? };
        let protocols = integrations::protocols().passing(&filters);
        let (mut of_protocols, mut of_exports) = (Lister::new(&hub), Lister::new(&hub));
        let (mut joining, mut others) = (HashMap::new(), Vec::new());
        let mut note_exports = |cluster: ExportedCluster| match cluster.source.id.kind.protocol() {
            Some(protocol) => drop(joining.insert((protocol, cluster.source.id.key.clone()), cluster.export_names())),
            None if self.names.is_empty() || self.names.iter().any(|pattern| goes_by(&cluster, pattern)) => {
                others.extend(self.render(&ClusterRow::from(&cluster)));
            }
            None => {}
        };
        exported::visit(&hub, &mut of_exports, &filters, &mut note_exports).await?;

        let mut rows = Vec::new();
        let mut add_row = |cluster: Membership| {
            let exports = joining.remove(&(cluster.protocol, cluster.key())).unwrap_or_default();
            if cluster.is_picked_by(&self.names) {
                rows.extend(self.render(&ClusterRow { exports, ..ClusterRow::from(cluster) }));
            }
        };
        for protocol in protocols.iter() {
            protocol.visit_memberships(&mut of_protocols, &filters, &mut add_row).await?;
        }
        let mut forbidden = of_protocols.finish_with(of_exports)?;
        if self.state.contains(&Standing::Retired) {
            let mut lister = Lister::new(&hub);
            protocols.retired(&mut lister, &filters).await?.into_iter().for_each(add_row);
            forbidden.extend_from_slice(lister.forbidden());
        }
        note_left_out(&forbidden);
        // The clusters that only exports know come last.
        let rows: Vec<_> = rows.into_iter().chain(others).collect::<Result<_, _>>()?;
        LAYOUT.given(&forbidden).print_rendered(self.output, &rows, &rows)
    }

    /// `None` if the flags leave the row out.
    fn render(&self, row: &ClusterRow) -> Option<anyhow::Result<Rendered>> {
        self.keeps(row).then(|| LAYOUT.render(self.output, row, row))
    }

    fn keeps(&self, row: &ClusterRow) -> bool {
        self.token.as_ref().is_none_or(|token| !row.token.is_empty() && glob(token, &row.token))
            && self.policy.as_ref().is_none_or(|policy| *policy == row.policy)
            && self.selector.as_ref().is_none_or(|selector| selector.matches(&row.labels))
            && (self.state.is_empty() || self.state.contains(&row.state))
    }
}

fn goes_by(cluster: &ExportedCluster, pattern: &str) -> bool {
    cluster.names().iter().any(|name| glob(pattern, name))
}

/// One line of `hubgate clusters`. A text is empty where nothing is on record.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct ClusterRow {
    cluster: String,
    /// The name of its join protocol, or else of its kind.
    protocol: &'static str,
    workspace: String,
    #[serde(rename = "clientID")]
    client_id: String,
    state: Standing,
    admitted_at: Option<Timestamp>,
    reason: ReasonCode,
    /// The operator who accepted, invited or adopted the cluster.
    admitted_by: String,
    note: String,
    requester: String,
    token: String,
    invitation: String,
    policy: String,
    last_check_in: Option<Timestamp>,
    revoked_at: Option<Timestamp>,
    revoked_by: String,
    revoked_for: String,
    labels: Map,
    /// The exports that pick the cluster, each as `KIND/NAME`.
    exports: Vec<String>,
}

impl From<Membership> for ClusterRow {
    fn from(cluster: Membership) -> Self {
        let admitted_at = cluster.holder.as_ref().map(|holder| holder.at);
        let holder = cluster.holder.unwrap_or_default();
        let revocation = revocation_of(&cluster.metadata).unwrap_or_default();
        Self {
            revoked_at: Some(revocation.at).filter(|_| !revocation.by.is_empty()),
            revoked_by: revocation.by,
            revoked_for: revocation.note.unwrap_or_default(),
            labels: cluster.metadata.label_map(),
            cluster: cluster.metadata.name,
            protocol: cluster.protocol.name(),
            workspace: cluster.metadata.namespace,
            client_id: cluster.client_id,
            state: cluster.standing,
            admitted_at,
            reason: holder.reason,
            admitted_by: holder.decided_by.or(holder.invited_by).unwrap_or_default(),
            note: holder.note.unwrap_or_default(),
            requester: holder.requester,
            token: holder.token.unwrap_or_default(),
            invitation: holder.invitation.unwrap_or_default(),
            policy: holder.policy.unwrap_or_default(),
            last_check_in: cluster.last_check_in,
            exports: Vec::new(),
        }
    }
}

impl From<&ExportedCluster> for ClusterRow {
    fn from(cluster: &ExportedCluster) -> Self {
        let source = &cluster.source;
        Self {
            cluster: source.id.key.name.clone(),
            protocol: source.id.kind.name(),
            workspace: source.id.key.namespace.clone(),
            state: if source.is_leaving() { Standing::Deleting } else { Standing::Exported },
            labels: source.meta.label_map(),
            exports: cluster.export_names(),
            ..Self::default()
        }
    }
}

impl ClusterRow {
    fn sender(&self) -> String {
        sender_in_short(&self.requester, Some(self.token.as_str()).filter(|token| !token.is_empty()))
    }

    fn label_list(&self) -> String {
        self.labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
    }
}

const LAYOUT: Layout<ClusterRow> = Layout {
    columns: &[
        narrow("Cluster", |row, _| row.cluster.clone()),
        narrow("Protocol", |row, _| row.protocol.into()),
        narrow("Client ID", |row, _| row.client_id.clone()),
        narrow("State", |row, _| row.state.to_string()),
        narrow("Admitted", |row, now| relative(row.admitted_at, now)),
        narrow("Admitted By", |row, _| row.admitted_by.clone()),
        narrow("Through", |row, _| row.sender()),
        narrow("Policy", |row, _| row.policy.clone()),
        narrow("Last Check-In", |row, now| relative(row.last_check_in, now)),
        narrow("Revoked By", |row, _| row.revoked_by.clone()),
        wide("Workspace", |row, _| row.workspace.clone()),
        wide("Reason", |row, _| row.reason.to_string()),
        wide("Note", |row, _| row.note.clone()),
        wide("Exports", |row, _| row.exports.join(",")),
    ],
    fields: &[
        ("cluster", |row| row.cluster.clone()),
        ("protocol", |row| row.protocol.into()),
        ("workspace", |row| row.workspace.clone()),
        ("clientID", |row| row.client_id.clone()),
        ("state", |row| row.state.to_string()),
        ("admittedAt", |row| clock::text_of(row.admitted_at)),
        ("reason", |row| row.reason.to_string()),
        ("admittedBy", |row| row.admitted_by.clone()),
        ("note", |row| row.note.clone()),
        ("requester", |row| row.requester.clone()),
        ("token", |row| row.token.clone()),
        ("invitation", |row| row.invitation.clone()),
        ("policy", |row| row.policy.clone()),
        ("lastCheckIn", |row| clock::text_of(row.last_check_in)),
        ("labels", ClusterRow::label_list),
        ("revokedAt", |row| clock::text_of(row.revoked_at)),
        ("revokedBy", |row| row.revoked_by.clone()),
        ("revokedFor", |row| row.revoked_for.clone()),
        ("exports", |row| row.exports.join(",")),
    ],
    if_empty: "No clusters.",
};
