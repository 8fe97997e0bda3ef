//! `hubgate uninstall`. It needs no running server, and can be run again if it is cut short.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

use super::connection::Connection;
use super::say;
use crate::client::{Client, Edit, Scope};
use crate::install::APP_LABEL;
use crate::integrations::argocd::export::Export;
use crate::integrations::argocd::ownership::is_argocd_namespace;
use crate::integrations::argocd::secret::{EXPORT, TokenRecord};
use crate::integrations::fleet::install::CREDENTIALS_ROLE;
use crate::integrations::fleet::{carries_a_grant, namespaces, registration};
use crate::join::records::GRANT;
use crate::join::request::State;
use crate::kinds::admission::{ApiService, Mutating, Validating};
use crate::kinds::core::{Lease, Namespace, Secret, ServiceAccount};
use crate::kinds::fleet::{MANAGEMENT, Registration};
use crate::kinds::rbac::{self, ClusterRole, ClusterRoleBinding, Role, RoleBinding};
use crate::kinds::workloads::{Crd, Deployment, DisruptionBudget, NetworkPolicy, Service};
use crate::kinds::{Head, Key, Kind};
use crate::names::{NAME, NAMESPACE, USERNAME};

/// Remove hubgate from a hub, and leave working credentials alone
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hubgate uninstall --dry-run\n  hubgate uninstall --held delete")]
pub struct Args {
    /// What becomes of held Fleet requests; needed if there are any
    #[arg(long, value_name = "WHAT")]
    held: Option<Held>,
    /// Also delete policies, exports, their CRDs, and the namespace with hubgate's keys
    #[arg(long)]
    purge: bool,
    /// Check everything, your rights included, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Held {
    /// Hand them to Fleet, which grants them without hubgate's checks
    Release,
    /// Delete them; their agents ask again within 31 minutes
    Delete,
}

/// The registrations that are waiting for hubgate: those that it would grant, and the others.
async fn pending(hub: &Client) -> anyhow::Result<(Vec<Registration>, Vec<Registration>)> {
    let ours = hub.list_if_served(&Scope::all().labelled(format!("{MANAGEMENT}={NAME}"))).await?;
    Ok(ours
        .into_iter()
        .flatten()
        .filter(registration::is_pending)
        .partition(|request| registration::view(request).status.state == State::Pending))
}

fn installed_in(namespace: &str) -> Scope {
    Scope::namespace(namespace).labelled(format!("{APP_LABEL}={NAME}"))
}

/// It can be in any namespace, so it is known by what it grants and to whom.
fn is_our_credentials_binding(binding: &RoleBinding) -> bool {
    binding.role_ref.name == CREDENTIALS_ROLE && binding.subjects.contains(&rbac::user(USERNAME))
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let hub = self.connection.open().await?.dry_run(self.dry_run);
        let (_, held) = pending(&hub).await?;
        for request in held.iter().map(registration::view) {
            say(format!(
                "held: {} for cluster {} ({})",
                request.metadata.name, request.spec.cluster, request.status.reason
            ));
        }
        ensure!(
            held.is_empty() || self.held.is_some(),
            "{} requests are held, and Fleet would grant them all; pass --held release or --held delete. Nothing was changed",
            held.len()
        );
        // Read now, as --purge deletes them.
        let exports = hub.list_if_served::<Export>(&Scope::all()).await?.unwrap_or_default();
        // What would block the hub while hubgate is gone goes first, and then whatever lets hubgate write.
        self.remove::<ApiService>(&hub).await?;
        self.remove::<Validating>(&hub).await?;
        self.remove::<Mutating>(&hub).await?;
        self.remove_in::<Deployment>(&hub, installed_in(NAMESPACE)).await?;
        self.remove::<ClusterRoleBinding>(&hub).await?;
        self.hand_back(&hub).await?;
        for namespace in hub.list_where(&Scope::all(), namespaces::awaits_hand_over).await? {
            namespaces::hand_over(&hub, &namespace).await?;
            self.done(format!("handed namespace {} to Fleet", namespace.name()));
        }
        let credentials = Scope::object(&Key::global(CREDENTIALS_ROLE));
        for binding in hub.list_where(&credentials, is_our_credentials_binding).await? {
            self.delete(&hub, &binding).await?;
        }
        // Elsewhere, anyone with a namespace can put our label on something.
        for namespace in [NAMESPACE, "kube-system"] {
            self.remove_in::<RoleBinding>(&hub, installed_in(namespace)).await?;
            self.remove_in::<Role>(&hub, installed_in(namespace)).await?;
        }
        self.remove::<ClusterRole>(&hub).await?;
        self.remove_in::<Service>(&hub, installed_in(NAMESPACE)).await?;
        self.remove_in::<DisruptionBudget>(&hub, installed_in(NAMESPACE)).await?;
        self.remove_in::<NetworkPolicy>(&hub, installed_in(NAMESPACE)).await?;
        self.remove_in::<ServiceAccount>(&hub, installed_in(NAMESPACE)).await?;
        self.remove_in::<Lease>(&hub, Scope::object(&Key::new(NAMESPACE, NAME))).await?;
        if self.purge {
            self.remove::<Crd>(&hub).await?;
            self.remove_in::<Namespace>(&hub, Scope::object(&Key::global(NAMESPACE))).await?;
        } else {
            say(format!("Policies, exports and namespace {NAMESPACE} stay for a later install; --purge removes them."));
        }
        let exported = hub.list::<Head<Secret>>(&Scope::all().labelled(EXPORT)).await?;
        let expiries: Vec<_> = exported
            .iter()
            .filter(|secret| is_argocd_namespace(&secret.metadata.namespace, &exports))
            .filter_map(|secret| TokenRecord::on(&secret.metadata))
            .map(|record| record.expires)
            .collect();
        if let Some((first, last)) = expiries.iter().min().zip(expiries.iter().max()) {
            say(format!(
                "Nothing renews Argo CD's {} cluster tokens now. The first runs out at {first:.0}, the last at {last:.0}.",
                expiries.len()
            ));
        }
        Ok(())
    }

    fn done(&self, line: String) {
        say(if self.dry_run { line + " (dry run)" } else { line });
    }

    /// For a cluster-scoped kind, which only an administrator can label.
    async fn remove<K: Kind>(&self, hub: &Client) -> anyhow::Result<()> {
        self.remove_in::<K>(hub, installed_in("")).await
    }

    async fn remove_in<K: Kind>(&self, hub: &Client, scope: Scope) -> anyhow::Result<()> {
        for object in hub.list::<Head<K>>(&scope).await? {
            self.delete(hub, &object).await?;
        }
        Ok(())
    }

    async fn delete<K: Kind>(&self, hub: &Client, object: &K) -> anyhow::Result<()> {
        let what = format!("{} {}", K::RESOURCE.kind, object.key());
        hub.delete(object).await.with_context(|| format!("cannot delete {what}"))?;
        self.done(format!("deleted {what}"));
        Ok(())
    }

    /// Reads them again, as more may have come. One that was held only since is deleted, unless told otherwise.
    async fn hand_back(&self, hub: &Client) -> anyhow::Result<()> {
        let (mut released, mut held) = pending(hub).await?;
        if self.held == Some(Held::Release) {
            released.append(&mut held);
        }
        for request in held {
            if carries_a_grant(hub, &request).await? {
                say(format!("kept ClusterRegistration {}, which an agent's rights depend on", request.key()));
            } else {
                hub.delete(&request).await?;
                self.done(format!("deleted ClusterRegistration {}", request.key()));
            }
        }
        for request in released {
            let (edit, started) =
                (Edit::of(&request.metadata).label(MANAGEMENT, None).annotation(GRANT, None), Instant::now());
            // In a dry run the webhook that guards the label is still there. Otherwise an API server needs a moment to notice.
            while !self.dry_run
                && let Err(error) = hub.edit(&request, &edit).await
                && !error.is_not_found()
            {
                ensure!(started.elapsed() < Duration::from_secs(30), "cannot hand back {}: {error}", request.key());
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            self.done(format!("handed ClusterRegistration {} back to Fleet", request.key()));
        }
        Ok(())
    }
}
