//! Azure's row of the table.

use clap::Arg;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::controller::Azure;
use super::flags::ServeFlags;
use super::install;
use super::state::Settings;
use crate::admission::hook::Hook;
use crate::integrations::config::{Config, Flags};
use crate::integrations::integration::Integration;
use crate::integrations::rights::Rights;
use crate::integrations::wiring::{Controller, Wiring};
use crate::kinds::azure::{AzureCluster, ControlPlane, Identity};
#[cfg(feature = "sandbox")]
use crate::kinds::projects::Project;

pub struct Row;

impl Integration for Row {
    fn name(&self) -> &'static str {
        "azure"
    }

    fn about(&self) -> &'static str {
        "Derives Azure Service Operator's Secrets from Cluster API's identities"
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

    fn hooks(&self) -> Vec<Hook> {
        install::hooks()
    }

    fn start(&self, config: &Config, wiring: &mut Wiring) -> anyhow::Result<()> {
        let flags: ServeFlags = config.flags.read()?;
        let settings = Settings {
            watch_filter: flags.watch_filter.filter(|filter| !filter.is_empty()),
            subscription_id: flags.azure_subscription_id.or_else(|| std::env::var("AZURE_SUBSCRIPTION_ID").ok()),
            certificate_dir: flags.azure_certificate_dir,
        };
        let group = wiring.delivering()?;
        let azure = Azure::new(&group.context, settings, &mut group.caches);
        let listed = azure.clone();
        group.controllers.push(azure.clone());
        group.listings.push(Box::new(move |_, page| page.offer_all(listed.credentials())));
        wiring.webhooks.serve::<AzureCluster>(&azure);
        wiring.webhooks.serve::<ControlPlane>(&azure);
        wiring.webhooks.serve::<Identity>(&azure);
        Ok(())
    }

    #[cfg(feature = "sandbox")]
    fn projects(&self) -> &'static [Project] {
        &[Project::ClusterApi, Project::Azure]
    }
}

impl Controller for Azure {
    fn run(&self) -> BoxFuture<'_, ()> {
        Azure::run(self).boxed()
    }

    fn stand_by(&self) -> BoxFuture<'_, ()> {
        Azure::stand_by(self).boxed()
    }
}
