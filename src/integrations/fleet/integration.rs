//! The Fleet integration: where the install, the server and the commands find its parts.

use futures::FutureExt;

use super::commands::{FleetProtocol, doctor, uninstall};
use super::settings::{InstallFlags, ServeFlags, Settings};
use super::{install, names, server};
use crate::client::Client;
use crate::integrations::check::{Check, Probe};
use crate::integrations::config::{Config, Flags};
use crate::integrations::integration::Integration;
use crate::integrations::wiring::Wiring;
use crate::kinds::Meta;
use crate::kinds::fleet::{CLUSTER, CLUSTER_NAMESPACE, Registration};
#[cfg(feature = "sandbox")]
use crate::kinds::projects::Project;

pub const INTEGRATION: Integration = Integration {
    name: "fleet",
    about: "Rancher Fleet's ClusterRegistrations",
    is_enabled_by_default: true,
    can_stand_alone: true,
    protocol: Some(&FleetProtocol),
    install_flags: Flags::declare::<InstallFlags>,
    check_install_flags: |config| config.flags.read::<InstallFlags>()?.check(),
    rights: install::rights,
    hooks: install::hooks,
    serve_flags: Flags::declare::<ServeFlags>,
    namespace_annotations: &[CLUSTER, CLUSTER_NAMESPACE],
    start,
    upstream: |config| doctor::upstream(config).map(Some),
    // A registration must have a clientID.
    probe: |hub| {
        Some(Probe::new(hub, Registration { metadata: Meta::named("default", "hubgate-doctor"), ..Default::default() }))
    },
    checks,
    uninstall_flags: Flags::declare::<uninstall::UninstallFlags>,
    prepare_uninstall: |uninstall| async { uninstall::demand_a_choice(uninstall).await.map(|()| None) }.boxed_local(),
    keep_revocations: |uninstall| uninstall::keep_revocations(uninstall).boxed_local(),
    hand_back: |uninstall| uninstall::hand_back(uninstall).boxed_local(),
    #[cfg(feature = "sandbox")]
    projects: || vec![Project::Fleet],
    #[cfg(feature = "sandbox")]
    seed_sandbox: super::sandbox::seed,
    #[cfg(feature = "sandbox")]
    sandbox_hints: super::sandbox::hints,
    ..Integration::NONE
};

fn start(config: &Config, wiring: &mut Wiring) -> anyhow::Result<()> {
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

fn checks<'a>(hub: &'a Client, config: &'a Config) -> Vec<Check<'a>> {
    vec![
        Check::new("fleet-version", doctor::fleet_is_recent(hub, config)),
        Check::new("fleet-accounts", doctor::agents_have_accounts(hub, config)),
    ]
}
