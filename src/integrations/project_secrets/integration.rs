//! The integration of project secrets: its flag and rights, and how it starts.

use futures::FutureExt;

use super::controller::ProjectSecrets;
use super::copy::{Mode, SYSTEM_NAMESPACE};
use super::state::CONSUMER;
use crate::credentials::{ledger, secret_rule};
use crate::integrations::config::{Config, Flags};
use crate::integrations::integration::Integration;
use crate::integrations::rights::Rights;
use crate::integrations::upstream::{AnyKind, Upstream};
use crate::integrations::wiring::Wiring;
use crate::kinds::core::Secret;
#[cfg(feature = "sandbox")]
use crate::kinds::projects::Project;
use crate::kinds::rancher::{self, ProvisioningCluster};
use crate::kinds::rbac::rule;
use crate::kinds::{Key, Kind};

const RANCHERS_FINALIZER: &str = "clusterscoped.controller.cattle.io/secretsController_";

fn mode(config: &Config) -> anyhow::Result<Mode> {
    let flags: ServeFlags = config.flags.read()?;
    Ok(match (config.standalone, flags.copy_unmarked_secrets) {
        (true, true) => Mode::StandaloneWithUnmarked,
        (true, false) => Mode::Standalone,
        (false, true) => {
            tracing::warn!("--copy-unmarked-secrets does nothing without --standalone project-secrets");
            Mode::BesideRancher
        }
        (false, false) => Mode::BesideRancher,
    })
}

#[derive(clap::Args)]
struct ServeFlags {
    /// With --standalone project-secrets, also copy the Secrets of a project's backing namespace that have no label
    #[arg(long, env = "HUBGATE_COPY_UNMARKED_SECRETS", value_parser = clap::builder::BoolishValueParser::new())]
    copy_unmarked_secrets: bool,
}

pub const INTEGRATION: Integration = Integration {
    name: "project-secrets",
    about: "Copies a Rancher project's Secrets into its namespaces",
    can_stand_alone: true,
    delivers: true,
    rights,
    serve_flags: Flags::declare::<ServeFlags>,
    namespace_annotations: &[SYSTEM_NAMESPACE],
    start,
    upstream: |_| Ok(Some(upstream())),
    leftovers: |hub| async move { Ok(ledger::leftover_copies(hub, CONSUMER).await?) }.boxed_local(),
    #[cfg(feature = "sandbox")]
    projects: || vec![Project::Rancher, Project::RancherClusters],
    ..Integration::NONE
};

fn rights() -> Rights {
    Rights {
        reading: vec![
            rule(rancher::GROUP, "projects", "get list watch"),
            rule(ProvisioningCluster::RESOURCE.group(), "clusters", "list watch"),
            secret_rule("get list watch"),
        ],
        writing: vec![secret_rule("create update delete")],
        ..Rights::for_ledgers()
    }
}

fn start(config: &Config, wiring: &mut Wiring) -> anyhow::Result<()> {
    let group = wiring.delivering()?;
    let secrets = ProjectSecrets::new(&group.context, mode(config)?, &mut group.caches);
    group.controllers.push(secrets.clone());
    group.listings.push(Box::new(move |_, page| page.offer_all(secrets.credentials())));
    Ok(())
}

fn upstream() -> Upstream {
    Upstream {
        deployment: Key::new("cattle-system", "rancher"),
        installed_kind: AnyKind::of::<rancher::Project>(),
        is_needed: false,
        finalized: AnyKind::of::<Secret>(),
        is_its_finalizer: |name| name.starts_with(RANCHERS_FINALIZER),
        removed_when_standalone: false,
    }
}
