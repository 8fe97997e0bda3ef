//! The row of the table for CredentialExports.

use clap::Arg;

use super::export::CRD;
use super::flags::ServeFlags;
use crate::client::Client;
use crate::credentials::rotation::formats::CredentialExport;
use crate::credentials::rotation::{Controller, ExportKind};
use crate::credentials::{secret_rule, sources};
use crate::integrations::check::{Check, exports_are_well};
use crate::integrations::config::{Config, Flags};
use crate::integrations::integration::{Crd, Integration};
use crate::integrations::rights::Rights;
use crate::integrations::wiring::Wiring;
use crate::kinds::Kind;
use crate::kinds::consumers::{ClusterProfile, MultiKueueCluster};
#[cfg(feature = "sandbox")]
use crate::kinds::projects::Project;
use crate::kinds::rbac::rule;

pub struct Row;

impl Integration for Row {
    fn name(&self) -> &'static str {
        "exports"
    }

    fn about(&self) -> &'static str {
        "Gives Flux, Kueue, Istio and others tokens for clusters, and rotates them"
    }

    fn delivers(&self) -> bool {
        true
    }

    fn export_kind(&self) -> Option<ExportKind> {
        Some(ExportKind::Formatted)
    }

    fn serve_flags(&self) -> Vec<Arg> {
        Flags::declare::<ServeFlags>()
    }

    fn rights(&self) -> Rights {
        let reading = vec![rule("hubgate.dev", "credentialexports", "get list watch"), secret_rule("get list watch")];
        let writing = vec![
            rule("hubgate.dev", "credentialexports/status", "patch"),
            secret_rule("create update patch delete"),
            rule(MultiKueueCluster::RESOURCE.group(), "multikueueclusters", "get create update delete"),
            // Where owner references are enforced, only who may delete an object may change its owner.
            rule(ClusterProfile::RESOURCE.group(), "clusterprofiles", "get create update patch delete"),
            rule(ClusterProfile::RESOURCE.group(), "clusterprofiles/status", "patch"),
        ];
        Rights {
            reading: [reading, sources::reading_rules()].concat(),
            writing: [writing, sources::writing_rules()].concat(),
            ..Rights::for_ledgers()
        }
    }

    fn crds(&self) -> Vec<Crd> {
        vec![Crd { resource: CredentialExport::RESOURCE, yaml: CRD }]
    }

    fn start(&self, config: &Config, wiring: &mut Wiring) -> anyhow::Result<()> {
        let flags: ServeFlags = config.flags.read()?;
        let seal = wiring.joining.context.seal.clone();
        let group = wiring.delivering()?;
        let exports =
            Controller::new(ExportKind::Formatted, &group.context, flags.exports_check_every, &seal, &mut group.caches);
        group.controllers.push(exports.clone());
        group.listings.push(Box::new(move |now, page| page.offer_all(exports.credentials(now))));
        Ok(())
    }

    fn checks<'a>(&self, hub: &'a Client, config: &'a Config) -> Vec<Check<'a>> {
        vec![Check::new(
            "credential-exports",
            exports_are_well(hub, config, |export: &CredentialExport| &export.status),
        )]
    }

    #[cfg(feature = "sandbox")]
    fn projects(&self) -> &'static [Project] {
        static ALL: std::sync::LazyLock<Vec<Project>> =
            std::sync::LazyLock::new(|| [sources::PROJECTS, &[Project::Kueue, Project::ClusterInventory]].concat());
        &ALL
    }
}
