//! OCM's row of the table.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::api::RunningOcm;
use super::caches::OcmCaches;
use super::commands::{doctor, uninstall};
use super::controller::OcmController;
use super::former_holders::reader::AccessReader;
use super::install;
use super::invitations::OcmHost;
use super::protocol::OcmProtocol;
use super::webhooks::binding::BindingWebhook;
use super::webhooks::cluster::ClusterWebhook;
use super::webhooks::csr::CsrWebhook;
use crate::admission::hook::Hook;
use crate::client::Client;
use crate::integrations::check::{Check, Probe};
use crate::integrations::config::Config;
use crate::integrations::integration::Integration;
use crate::integrations::rights::Rights;
#[cfg(feature = "sandbox")]
use crate::integrations::sandbox::SandboxHub;
use crate::integrations::uninstall::Uninstall;
use crate::integrations::upstream::Upstream;
use crate::integrations::wiring::Wiring;
use crate::join::protocol::JoinProtocol;
use crate::kinds::Meta;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::ManagedCluster;
#[cfg(feature = "sandbox")]
use crate::kinds::projects::Project;
use crate::kinds::rbac::{ClusterRoleBinding, RoleBinding};

pub struct Row;

impl Integration for Row {
    fn name(&self) -> &'static str {
        "ocm"
    }

    fn about(&self) -> &'static str {
        "Open Cluster Management's CSRs and ManagedClusters"
    }

    fn is_enabled_by_default(&self) -> bool {
        true
    }

    fn can_stand_alone(&self) -> bool {
        true
    }

    fn protocol(&self) -> Option<&'static dyn JoinProtocol> {
        Some(&OcmProtocol)
    }

    fn rights(&self) -> Rights {
        install::rights()
    }

    fn hooks(&self) -> Vec<Hook> {
        install::hooks()
    }

    fn start(&self, config: &Config, wiring: &mut Wiring) -> anyhow::Result<()> {
        let group = &mut wiring.joining;
        let context = &group.context;
        let caches = OcmCaches::watch(&mut group.caches);
        context.policies.count_in(&caches.clusters);
        let controller = OcmController::new(context, &caches, config.standalone, wiring.sweep_after);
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
        group.controllers.push(Arc::new(controller));
        group.listings.push(Box::new(move |now, page| running.list_credentials(now, page)));
        Ok(())
    }

    fn upstream(&self, _config: &Config) -> anyhow::Result<Option<Upstream>> {
        Ok(Some(doctor::upstream()))
    }

    /// Probes with a ManagedCluster named `work`, which the webhook refuses as a reserved name.
    fn probe<'a>(&self, hub: &'a Client) -> Option<Probe<'a>> {
        Some(Probe::new(hub, ManagedCluster { metadata: Meta::named("", "work"), ..Default::default() }))
    }

    fn checks<'a>(&self, hub: &'a Client, config: &'a Config) -> Vec<Check<'a>> {
        vec![
            Check::new("ocm-auto-approval", doctor::ocm_approves_nothing_itself(hub, config)),
            Check::new("ocm-signer", doctor::approved_csrs_are_signed(hub, config)),
        ]
    }

    fn keep_revocations<'a>(&self, uninstall: &'a Uninstall) -> LocalBoxFuture<'a, anyhow::Result<Vec<String>>> {
        uninstall::keep_revocations(&uninstall.hub).boxed_local()
    }

    #[cfg(feature = "sandbox")]
    fn projects(&self) -> &'static [Project] {
        &[Project::Ocm]
    }

    #[cfg(feature = "sandbox")]
    fn seed_sandbox(&self, hub: &dyn SandboxHub) -> anyhow::Result<()> {
        super::sandbox::seed(hub)
    }

    #[cfg(feature = "sandbox")]
    fn sandbox_hints(&self, hub: &dyn SandboxHub, _config: &Config) -> anyhow::Result<Vec<String>> {
        super::sandbox::hints(hub)
    }
}
