//! The Azure integration: its flags, webhooks and rights, and how it starts.

use std::path::PathBuf;

use super::controller::Azure;
use super::state::Settings;
use crate::admission::hook::{Hook, Phase};
use crate::credentials::secret_rule;
use crate::integrations::config::{Config, Flags};
use crate::integrations::integration::Integration;
use crate::integrations::rights::Rights;
use crate::integrations::wiring::Wiring;
use crate::kinds::azure::{AzureCluster, ControlPlane, GROUP, Identity};
use crate::kinds::cluster_api;
#[cfg(feature = "sandbox")]
use crate::kinds::projects::Project;
use crate::kinds::rbac::rule;

#[derive(clap::Args)]
struct ServeFlags {
    /// Serve only the Azure clusters whose label cluster.x-k8s.io/watch-filter has this value
    #[arg(long, env = "HUBGATE_WATCH_FILTER", value_name = "VALUE")]
    watch_filter: Option<String>,
    /// For Azure clusters that name no subscription [default: AZURE_SUBSCRIPTION_ID, as for CAPZ]
    #[arg(long, env = "HUBGATE_AZURE_SUBSCRIPTION_ID", value_name = "ID")]
    azure_subscription_id: Option<String>,
    /// The one folder that an Azure identity's certPath may lead into
    #[arg(long, env = "HUBGATE_AZURE_CERTIFICATE_DIR", value_name = "DIR")]
    azure_certificate_dir: Option<PathBuf>,
}

pub const INTEGRATION: Integration = Integration {
    name: "azure",
    about: "Derives Azure Service Operator's Secrets from Cluster API's identities",
    can_stand_alone: true,
    delivers: true,
    rights,
    hooks,
    serve_flags: Flags::declare::<ServeFlags>,
    start,
    #[cfg(feature = "sandbox")]
    projects: || vec![Project::ClusterApi, Project::Azure],
    ..Integration::NONE
};

fn hooks() -> Vec<Hook> {
    let has_identity = "object.?spec.?identityRef.hasValue()";
    let changes_identity = "object.?spec.?identityRef != oldObject.?spec.?identityRef";
    let hooks = [
        Hook::new::<AzureCluster>(has_identity, changes_identity),
        Hook::new::<ControlPlane>(has_identity, changes_identity),
        Hook::new::<Identity>("true", "object.?spec != oldObject.?spec"),
    ];
    hooks.into_iter().map(|hook| Hook { phases: &[Phase::Validate], ..hook }).collect()
}

fn rights() -> Rights {
    Rights {
        reading: vec![
            rule(GROUP, "azureclusters azuremanagedcontrolplanes azureclusteridentities", "get list watch"),
            rule(cluster_api::GROUP, "clusters", "get list watch"),
            secret_rule("get list watch"),
        ],
        writing: vec![secret_rule("create update delete")],
        ..Rights::default()
    }
}

fn start(config: &Config, wiring: &mut Wiring) -> anyhow::Result<()> {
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
