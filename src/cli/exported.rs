//! Reads the clusters that exports pick, for `why`, `clusters` and `revoke`.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::client::Client;
use crate::credentials::export_summary::{ExportSummary, ExportedCluster};
use crate::credentials::sources::{self, AssertedLabels, SourceKind};
use crate::integrations;
use crate::join::protocol::Member;
use crate::join::protocol::lister::Lister;
use crate::join::protocol::options::Filters;

/// Lists only the kinds of cluster that an export names. `lister` notes what the user may not list.
pub async fn visit(
    hub: &Client,
    lister: &mut Lister,
    filters: &Filters,
    visit: &mut dyn FnMut(ExportedCluster),
) -> anyhow::Result<()> {
    let exports = list_exports(lister).await?;
    lister.sum_up_forbidden("what exports pick, as you may not list them on the whole hub");
    let kinds: BTreeSet<_> = exports.iter().map(|export| export.selection.kind).collect();
    let mut visit_picked = |source| ExportedCluster::of(source, &exports).into_iter().for_each(&mut *visit);
    for kind in kinds.into_iter().filter(|&kind| can_pass(kind, filters)) {
        lister.unless_forbidden(sources::visit(hub, kind, &filters.workspaces(), &mut visit_picked).await)?;
    }
    Ok(())
}

async fn list_exports(lister: &mut Lister) -> anyhow::Result<Vec<Arc<ExportSummary>>> {
    let mut exports = Vec::new();
    for integration in integrations::ALL {
        exports.extend((integration.list_exports)(lister).await?.into_iter().map(Arc::new));
    }
    Ok(exports)
}

/// A sentence on each Secret that has gone through the agent of one of the `revoked` clusters, which cannot remove it.
pub async fn copies_left_on(hub: &Client, revoked: &[Member]) -> Vec<String> {
    if revoked.is_empty() {
        return Vec::new();
    }
    // The revocation stands, whether or not the exports can be read.
    let exports = list_exports(&mut Lister::new(hub)).await.unwrap_or_default();
    let warn = |export: &Arc<ExportSummary>| {
        let (secret, selection) = (export.sent_through_agents()?, &export.selection);
        let picks = |Member { protocol, metadata, .. }: &Member| {
            selection.kind.protocol() == Some(*protocol)
                && selection.selects_labels(metadata, &AssertedLabels::of(metadata), || false)
        };
        let name = &export.name;
        revoked.iter().any(picks).then(|| {
            format!("A revoked cluster keeps what SecretExport {name} has sent it, so change Secret {secret}.")
        })
    };
    exports.iter().filter_map(warn).collect()
}

/// Whether a cluster of this kind can pass `filters`.
fn can_pass(kind: SourceKind, filters: &Filters) -> bool {
    let fits_protocol = match kind.protocol() {
        Some(protocol) => filters.protocol.is_none_or(|wanted| wanted == protocol),
        None => filters.protocol.is_none() && filters.token.is_none() && filters.policy.is_none(),
    };
    fits_protocol && (filters.workspace.is_none() || kind.has_namespaces())
}
