//! Fleet's row of the table.

use clap::Arg;
use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::commands::{FleetProtocol, doctor, uninstall};
use super::settings::{InstallFlags, ServeFlags, Settings};
use super::{install, names, server};
use crate::admission::hook::Hook;
use crate::client::Client;
use crate::integrations::check::{Check, Probe};
use crate::integrations::config::{Config, Flags};
use crate::integrations::integration::Integration;
use crate::integrations::rights::Rights;
#[cfg(feature = "sandbox")]
use crate::integrations::sandbox::SandboxHub;
use crate::integrations::uninstall::Uninstall;
use crate::integrations::upstream::Upstream;
use crate::integrations::wiring::Wiring;
use crate::join::protocol::JoinProtocol;
use crate::kinds::Meta;
use crate::kinds::fleet::{CLUSTER, CLUSTER_NAMESPACE, Registration};
#[cfg(feature = "sandbox")]
use crate::kinds::projects::Project;

pub struct Row;

impl Integration for Row {
    fn name(&self) -> &'static str {
        "fleet"
    }

    fn about(&self) -> &'static str {
        "Rancher Fleet's ClusterRegistrations"
    }

    fn is_enabled_by_default(&self) -> bool {
        true
    }

    fn can_stand_alone(&self) -> bool {
        true
    }

    fn protocol(&self) -> Option<&'static dyn JoinProtocol> {
        Some(&FleetProtocol)
    }

    fn install_flags(&self) -> Vec<Arg> {
        Flags::declare::<InstallFlags>()
    }

    fn serve_flags(&self) -> Vec<Arg> {
        Flags::declare::<ServeFlags>()
    }

    fn check_install_flags(&self, config: &Config) -> anyhow::Result<()> {
        config.flags.read::<InstallFlags>()?.check()
    }

    fn rights(&self) -> Rights {
        install::rights()
    }

    fn hooks(&self) -> Vec<Hook> {
        install::hooks()
    }

    fn namespace_annotations(&self) -> &'static [&'static str] {
        &[CLUSTER, CLUSTER_NAMESPACE]
    }

    fn start(&self, config: &Config, wiring: &mut Wiring) -> anyhow::Result<()> {
        let flags: ServeFlags = config.flags.read()?;
        let system_namespace = config.flags.read::<InstallFlags>()?.fleet_namespace;
        let settings = Settings {
            standalone: config.standalone,
            credential_namespace: names::credential_namespace(&system_namespace),
            system_namespace,
            max_held: flags.max_held.get(),
            held_ttl: flags.held_ttl,
            credential_ttl: flags.credential_ttl,
            sweep_after: wiring.sweep_after,
        };
        server::start(settings.into(), wiring);
        Ok(())
    }

    fn upstream(&self, config: &Config) -> anyhow::Result<Option<Upstream>> {
        doctor::upstream(config).map(Some)
    }

    /// A registration must have a clientID.
    fn probe<'a>(&self, hub: &'a Client) -> Option<Probe<'a>> {
        Some(Probe::new(hub, Registration { metadata: Meta::named("default", "hubgate-doctor"), ..Default::default() }))
    }

    fn checks<'a>(&self, hub: &'a Client, config: &'a Config) -> Vec<Check<'a>> {
        vec![
            Check::new("fleet-version", doctor::fleet_is_recent(hub, config)),
            Check::new("fleet-accounts", doctor::agents_have_accounts(hub, config)),
        ]
    }

    fn uninstall_flags(&self) -> Vec<Arg> {
        Flags::declare::<uninstall::UninstallFlags>()
    }

    fn prepare_uninstall<'a>(&self, uninstall: &'a Uninstall) -> LocalBoxFuture<'a, anyhow::Result<Option<String>>> {
        async { uninstall::demand_a_choice(uninstall).await.map(|()| None) }.boxed_local()
    }

    fn keep_revocations<'a>(&self, uninstall: &'a Uninstall) -> LocalBoxFuture<'a, anyhow::Result<Vec<String>>> {
        uninstall::keep_revocations(uninstall).boxed_local()
    }

    fn hand_back<'a>(&self, uninstall: &'a Uninstall) -> LocalBoxFuture<'a, anyhow::Result<()>> {
        uninstall::hand_back(uninstall).boxed_local()
    }

    #[cfg(feature = "sandbox")]
    fn projects(&self) -> &'static [Project] {
        &[Project::Fleet]
    }

    #[cfg(feature = "sandbox")]
    fn seed_sandbox(&self, hub: &dyn SandboxHub) -> anyhow::Result<()> {
        super::sandbox::seed(hub)
    }

    #[cfg(feature = "sandbox")]
    fn sandbox_hints(&self, hub: &dyn SandboxHub, config: &Config) -> anyhow::Result<Vec<String>> {
        super::sandbox::hints(hub, config)
    }
}
