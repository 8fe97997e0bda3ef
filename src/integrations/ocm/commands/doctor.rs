//! What `doctor` checks of OCM.

use crate::client::{Client, Scope};
use crate::integrations::check::{Outcome, problem};
use crate::integrations::config::Config;
use crate::integrations::ocm::certificate::{UNSIGNED_REMEDY, is_unsigned};
use crate::integrations::ocm::identity::{IMPORT_CONTROLLER, agent_csrs};
use crate::integrations::upstream::{self, AnyKind, Upstream};
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{FINALIZERS, ManagedCluster};
use crate::kinds::workloads::Deployment;
use crate::kinds::{Head, Key, Kind};
use crate::runtime::clock;

const AUTO_ACCEPTED: &str = "open-cluster-management.io/automatically-accepted-on";

pub fn upstream() -> Upstream {
    Upstream {
        deployment: Key::new("open-cluster-management-hub", "cluster-manager-registration-controller"),
        installed_kind: AnyKind::of::<ManagedCluster>(),
        is_needed: true,
        finalized: AnyKind::of::<ManagedCluster>(),
        is_its_finalizer: |name| FINALIZERS.contains(&name),
        removed_when_standalone: true,
    }
}

fn approves_by_itself(controller: &Deployment) -> bool {
    let mut flags = controller.containers().flat_map(|container| container.args.iter().flatten());
    flags.any(|flag| flag.contains("ManagedClusterAutoApproval=true"))
}

pub async fn ocm_approves_nothing_itself(hub: &Client, config: &Config) -> Outcome {
    let clusters = if config.enabled { hub.list_if_served::<Head<ManagedCluster>>(&Scope::all()).await? } else { None };
    let Some(clusters) = clusters else { return Ok("OCM is not live".into()) };
    // The annotation stays when the feature is switched off, so it counts only if the controller cannot be asked.
    let is_on = match upstream::running(hub, &upstream().deployment).await? {
        Some(controller) => approves_by_itself(&controller),
        None if config.standalone => false,
        None => clusters.iter().any(|cluster| cluster.metadata.annotation(AUTO_ACCEPTED).is_some()),
    };
    if is_on {
        return problem(
            "OCM accepts clusters itself, whatever hubgate decides",
            "switch off feature gate ManagedClusterAutoApproval in the ClusterManager",
        );
    }
    let is_import_controller = |deployment: &Head<Deployment>| deployment.name().starts_with(IMPORT_CONTROLLER);
    Ok(match hub.list_where(&Scope::all(), is_import_controller).await?.first() {
        Some(controller) => format!(
            "OCM's is off, but ACM's import controller {} approves an imported cluster's first CSR unless a JoinPolicy matches it",
            controller.key()
        ),
        None => "it is off".into(),
    })
}

pub async fn approved_csrs_are_signed(hub: &Client, config: &Config) -> Outcome {
    if !config.enabled {
        return Ok("ocm is not enabled".into());
    }
    let now = clock::now();
    let unsigned = hub.list_where(&agent_csrs(), |csr: &Csr| is_unsigned(csr, now)).await?;
    let Some(first) = unsigned.first() else { return Ok("no approved CSR lacks its certificate".into()) };
    problem(format!("approved CSRs with no certificate: {}, such as {}", unsigned.len(), first.name()), UNSIGNED_REMEDY)
}
