//! The row of the table for project secrets.

use clap::Arg;
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::controller::ProjectSecrets;
use super::copy::{Mode, SYSTEM_NAMESPACE};
use super::flags::ServeFlags;
use super::install;
use super::state::CONSUMER;
use crate::client::Client;
use crate::credentials::ledger;
use crate::integrations::config::{Config, Flags};
use crate::integrations::integration::Integration;
use crate::integrations::rights::Rights;
use crate::integrations::upstream::{AnyKind, Upstream};
use crate::integrations::wiring::{Controller, Wiring};
use crate::kinds::core::Secret;
#[cfg(feature = "sandbox")]
use crate::kinds::projects::Project;
use crate::kinds::{Key, rancher};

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

pub struct Row;

impl Integration for Row {
    fn name(&self) -> &'static str {
        "project-secrets"
    }

    fn about(&self) -> &'static str {
        "Copies a Rancher project's Secrets into its namespaces"
    }

    fn can_stand_alone(&self) -> bool {
        true
    }

    fn delivers(&self) -> bool {
        true
    }

    fn serve_flags(&self) -> Vec<Arg> {
        Flags::declare::<ServeFlags>()
    }

    fn rights(&self) -> Rights {
        install::rights()
    }

    fn namespace_annotations(&self) -> &'static [&'static str] {
        &[SYSTEM_NAMESPACE]
    }

    fn start(&self, config: &Config, wiring: &mut Wiring) -> anyhow::Result<()> {
        let group = wiring.delivering()?;
        let secrets = ProjectSecrets::new(&group.context, mode(config)?, &mut group.caches);
        group.controllers.push(secrets.clone());
        group.listings.push(Box::new(move |_, page| page.offer_all(secrets.credentials())));
        Ok(())
    }

    fn upstream(&self, _config: &Config) -> anyhow::Result<Option<Upstream>> {
        Ok(Some(Upstream {
            deployment: Key::new("cattle-system", "rancher"),
            installed_kind: AnyKind::of::<rancher::Project>(),
            is_needed: false,
            finalized: AnyKind::of::<Secret>(),
            is_its_finalizer: |name| name.starts_with(RANCHERS_FINALIZER),
            removed_when_standalone: false,
        }))
    }

    fn leftovers<'a>(&self, hub: &'a Client) -> LocalBoxFuture<'a, anyhow::Result<Vec<String>>> {
        async move { Ok(ledger::leftover_copies(hub, CONSUMER).await?) }.boxed_local()
    }

    #[cfg(feature = "sandbox")]
    fn projects(&self) -> &'static [Project] {
        &[Project::Rancher, Project::RancherClusters]
    }
}

impl Controller for ProjectSecrets {
    fn run(&self) -> BoxFuture<'_, ()> {
        ProjectSecrets::run(self).boxed()
    }

    fn stand_by(&self) -> BoxFuture<'_, ()> {
        ProjectSecrets::stand_by(self).boxed()
    }
}
