//! `hubgate uninstall`. It needs no running server, and can be run again if it is cut short.

use std::collections::BTreeSet;

use anyhow::Context;

use super::connection::Connection;
use super::output::say;
use crate::client::Client;
use crate::client::Scope;
use crate::credentials::issuers;
use crate::credentials::rotation::{ExportKind, live};
use crate::integrations;
use crate::integrations::config::Flags;
use crate::integrations::features::flags_of_all;
use crate::integrations::integration::Integration;
use crate::integrations::uninstall::Uninstall;
use crate::join::decision::invitee::Invitee;
use crate::join::guards::safeguard;
use crate::join::invitation::{self, Invitation};
use crate::join::record::cluster_record::ClusterRecord;
use crate::kinds::admission::{AdmissionPolicy, AdmissionPolicyBinding, ApiService, Mutating, Validating};
use crate::kinds::core::{Lease, Namespace, ServiceAccount};
use crate::kinds::rbac::{ClusterRole, ClusterRoleBinding, Role, RoleBinding};
use crate::kinds::workloads::{Crd, Deployment, DisruptionBudget, EndpointSlice, FlowSchema, NetworkPolicy, Service};
use crate::kinds::{Head, Key, Kind};
use crate::names::{APP_LABEL, NAME, NAMESPACE};

/// Remove hubgate from a hub, and leave working credentials alone
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hubgate uninstall --dry-run\n  hubgate uninstall --held delete")]
#[command(args = flags_of_all(|integration| integration.uninstall_flags))]
pub struct Args {
    /// Also delete policies, exports, cluster records, their CRDs, and the namespace with hubgate's keys
    #[arg(long)]
    purge: bool,
    /// Check everything, your rights included, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    /// Uninstalls every integration, as one that is off now may have been on.
    pub async fn run(self) -> anyhow::Result<()> {
        let hub = self.connection.open().await?.dry_run(self.dry_run);
        let is_purged = is_purged(&hub).await?;
        let uninstall = &Uninstall { hub, flags: self.flags, say };
        let mut warnings = Vec::new();
        for integration in integrations::ALL {
            warnings.extend((integration.prepare_uninstall)(uninstall).await?);
        }
        for export_kind in integrations::export_kinds() {
            warnings.extend(expiry_warning(&uninstall.hub, export_kind).await);
        }
        warnings.extend(issuers::access_warning(&uninstall.hub).await);
        // This comes before the webhooks go, so that a run which is cut short leaves nothing open.
        let mut revocations = close_doors(uninstall, is_purged).await?;
        stop_hubgate(uninstall).await?;
        if !self.dry_run {
            // More may have come in the meantime.
            revocations = close_doors(uninstall, is_purged).await?;
        }
        for integration in integrations::ALL {
            (integration.hand_back)(uninstall).await?;
        }
        remove_the_rest(uninstall).await?;
        if self.purge {
            remove::<Crd>(uninstall, installed()).await?;
            // The policy that keeps tenants from changing the records stays as long as those do.
            remove::<AdmissionPolicyBinding>(uninstall, installed()).await?;
            remove::<AdmissionPolicy>(uninstall, installed()).await?;
            remove::<Namespace>(uninstall, Scope::object(&Key::global(NAMESPACE))).await?;
        } else if !is_purged {
            say(format!(
                "Policies, exports, cluster records and namespace {NAMESPACE} stay for a later install; --purge removes them."
            ));
        }
        for warning in revocations.into_iter().chain(warnings) {
            say(warning);
        }
        Ok(())
    }
}

/// Whether an earlier run has removed the webhooks and purged the records. A hub of release 0.2.0 has no records
/// either, but it has the webhooks.
async fn is_purged(hub: &Client) -> anyhow::Result<bool> {
    let records = ClusterRecord::RESOURCE;
    let crd = hub.get::<Head<Crd>>(&Key::global(&format!("{}.{}", records.plural, records.group()))).await?;
    let webhooks = hub.get::<Head<Validating>>(&Key::global(NAME)).await?;
    Ok(crd.is_none_or(|crd| crd.metadata.is_deleting()) && webhooks.is_none())
}

/// Says when exported tokens run out. A failed read is only a warning, as the operator may not read Secrets.
async fn expiry_warning(hub: &Client, export_kind: ExportKind) -> Option<String> {
    let kind = export_kind.resource().kind;
    let expiries: Vec<_> = match live::delivered(hub, export_kind).await {
        Ok(secrets) => secrets.into_iter().filter_map(|exported| Some(exported.record?.expires)).collect(),
        Err(error) => {
            return Some(format!(
                "Nothing renews the tokens of {kind}s now. When they run out could not be read: {error}"
            ));
        }
    };
    let (first, last) = expiries.iter().min().zip(expiries.iter().max())?;
    Some(format!(
        "Nothing renews the {} tokens of {kind}s now. The first runs out at {first:.0}, the last at {last:.0}.",
        expiries.len()
    ))
}

/// Ends the invitations, and has the API server enforce the revocations. Returns what to tell the operator of those.
async fn close_doors(uninstall: &Uninstall, is_purged: bool) -> anyhow::Result<Vec<String>> {
    end_invitations(uninstall).await?;
    let mut revocations = Vec::new();
    for integration in integrations::ALL {
        let kept = keep_revocations(uninstall, integration, is_purged).await;
        revocations
            .extend(kept.with_context(|| format!("cannot keep the revocations of {} in force", integration.name))?);
    }
    Ok(revocations)
}

async fn keep_revocations(
    uninstall: &Uninstall,
    integration: &Integration,
    is_purged: bool,
) -> anyhow::Result<Vec<String>> {
    // After a purge, the admission policy knows more than is left on the hub, so it is not written again.
    if is_purged
        && let Some(protocol) = integration.protocol.map(|protocol| protocol.id())
        && uninstall.hub.get::<Head<AdmissionPolicy>>(&safeguard::key(protocol)).await?.is_some()
    {
        return Ok(vec![safeguard::sentence_on_policy(protocol)]);
    }
    (integration.keep_revocations)(uninstall).await
}

/// Removes what would block the hub while hubgate is gone, and then what lets hubgate write.
async fn stop_hubgate(uninstall: &Uninstall) -> anyhow::Result<()> {
    remove::<ApiService>(uninstall, installed()).await?;
    remove::<Validating>(uninstall, installed()).await?;
    remove::<Mutating>(uninstall, installed()).await?;
    remove::<Deployment>(uninstall, installed_in(NAMESPACE)).await?;
    remove::<ClusterRoleBinding>(uninstall, installed()).await
}

/// Ends every invitation. Without hubgate, nothing would hold its token to one name, or ever end it.
async fn end_invitations(uninstall: &Uninstall) -> anyhow::Result<()> {
    for stored in uninstall.hub.list_if_served::<Invitation>(&Scope::all()).await?.unwrap_or_default() {
        if !stored.has_ended() || stored.status.secret_name.is_some() {
            invitation::withdraw(&uninstall.hub, &Invitee::of(&stored.metadata), stored.spec.protocol).await?;
            uninstall.delete(&stored).await?;
        }
    }
    Ok(())
}

async fn remove_the_rest(uninstall: &Uninstall) -> anyhow::Result<()> {
    // Only where the install puts roles. Elsewhere, anyone with a namespace can put our label on something.
    let of_integrations = integrations::ALL.iter().flat_map(|integration| (integration.rights)().namespaced);
    for namespace in BTreeSet::from_iter(of_integrations.map(|(namespace, _)| namespace).chain([NAMESPACE])) {
        remove::<RoleBinding>(uninstall, installed_in(namespace)).await?;
        remove::<Role>(uninstall, installed_in(namespace)).await?;
    }
    remove::<ClusterRole>(uninstall, installed()).await?;
    remove::<Service>(uninstall, installed_in(NAMESPACE)).await?;
    remove::<EndpointSlice>(uninstall, installed_in(NAMESPACE)).await?;
    remove::<FlowSchema>(uninstall, installed()).await?;
    remove::<DisruptionBudget>(uninstall, installed_in(NAMESPACE)).await?;
    remove::<NetworkPolicy>(uninstall, installed_in(NAMESPACE)).await?;
    remove::<ServiceAccount>(uninstall, installed_in(NAMESPACE)).await?;
    remove::<Lease>(uninstall, Scope::object(&Key::new(NAMESPACE, NAME))).await
}

/// The installed objects of a cluster-scoped kind, which only an administrator can label.
fn installed() -> Scope {
    installed_in("")
}

fn installed_in(namespace: &str) -> Scope {
    Scope::namespace(namespace).labelled(format!("{APP_LABEL}={NAME}"))
}

async fn remove<K: Kind>(uninstall: &Uninstall, scope: Scope) -> anyhow::Result<()> {
    for object in uninstall.hub.list::<Head<K>>(&scope).await? {
        uninstall.delete(&object).await?;
    }
    Ok(())
}
