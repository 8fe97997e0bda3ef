//! The OCM integration: where the install, the server and the commands find its parts.

use std::sync::Arc;

use futures::FutureExt;

use super::api::RunningOcm;
use super::caches::OcmCaches;
use super::commands::{doctor, uninstall};
use super::controller::{Mode, OcmController};
use super::former_holders::reader::AccessReader;
use super::grant::head_start::HeadStart;
use super::install;
use super::invitations::OcmHost;
use super::members::OcmAgents;
use super::protocol::OcmProtocol;
use super::standalone::Standalone;
use super::webhooks::binding::BindingWebhook;
use super::webhooks::cluster::ClusterWebhook;
use super::webhooks::csr::CsrWebhook;
use crate::client::Client;
use crate::integrations::check::{Check, Probe};
use crate::integrations::config::Config;
use crate::integrations::integration::Integration;
use crate::integrations::wiring::Wiring;
use crate::kinds::Meta;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::ManagedCluster;
#[cfg(feature = "sandbox")]
use crate::kinds::projects::Project;
use crate::kinds::protocol::Protocol;
use crate::kinds::rbac::{ClusterRoleBinding, RoleBinding};

pub const INTEGRATION: Integration = Integration {
    name: "ocm",
    about: "Open Cluster Management's CSRs and ManagedClusters",
    is_enabled_by_default: true,
    can_stand_alone: true,
    protocol: Some(&OcmProtocol),
    rights: install::rights,
    hooks: install::hooks,
    start,
    upstream: |_| Ok(Some(doctor::upstream())),
    // Probes with a ManagedCluster named `work`, which the webhook refuses as a reserved name.
    probe: |hub| Some(Probe::new(hub, ManagedCluster { metadata: Meta::named("", "work"), ..Default::default() })),
    checks,
    keep_revocations: |uninstall| uninstall::keep_revocations(&uninstall.hub).boxed_local(),
    #[cfg(feature = "sandbox")]
    projects: || vec![Project::Ocm],
    #[cfg(feature = "sandbox")]
    seed_sandbox: super::sandbox::seed,
    #[cfg(feature = "sandbox")]
    sandbox_hints: |hub, _| super::sandbox::hints(hub),
    ..Integration::NONE
};

fn start(config: &Config, wiring: &mut Wiring) -> anyhow::Result<()> {
    let group = &mut wiring.joining;
    let context = &group.context;
    let caches = OcmCaches::watch(&mut group.caches, &context.history);
    context.history.follow(Protocol::Ocm, &caches.clusters);
    context.policies.count_in(&caches.clusters);
    let mode = if config.standalone {
        Mode::Standalone(Standalone::new(context, &caches))
    } else {
        Mode::BesideOcm(HeadStart::new(context, &caches, &mut group.caches))
    };
    let controller = OcmController::new(context, &caches, mode, wiring.sweep_after);
    if !config.observe {
        controller.listen();
    }
    let bindings = Arc::new(BindingWebhook { access: AccessReader::new(&caches) });
    wiring.webhooks.serve::<Csr>(&Arc::new(CsrWebhook::new(context, &caches)));
    wiring.webhooks.serve::<ManagedCluster>(&Arc::new(ClusterWebhook::new(context, &caches)));
    wiring.webhooks.serve::<RoleBinding>(&bindings);
    wiring.webhooks.serve::<ClusterRoleBinding>(&bindings);
    let running = Arc::new(RunningOcm::new(context, &caches));
    wiring.joins.add(running.clone());
    context.invitations.add_host(Arc::new(OcmHost::new(context, &caches)));
    wiring.agent_hosts.push(Arc::new(OcmAgents { context: context.clone(), caches: caches.clone() }));
    group.controllers.push(Arc::new(controller));
    group.listings.push(Box::new(move |now, page| running.list_credentials(now, page)));
    Ok(())
}

fn checks<'a>(hub: &'a Client, config: &'a Config) -> Vec<Check<'a>> {
    vec![
        Check::new("ocm-auto-approval", doctor::ocm_approves_nothing_itself(hub, config)),
        Check::new("ocm-signer", doctor::approved_csrs_are_signed(hub, config)),
    ]
}
