//! Argo CD's row of the table.

use clap::Arg;

use super::export::CRD;
use super::flags::ServeFlags;
use super::{checks, install};
use crate::client::Client;
use crate::credentials::rotation::argocd::ArgoCdExport;
use crate::credentials::rotation::{Controller, ExportKind};
use crate::integrations::check::{Check, exports_are_well};
use crate::integrations::config::{Config, Flags};
use crate::integrations::integration::{Crd, Integration};
use crate::integrations::rights::Rights;
use crate::integrations::wiring::Wiring;
use crate::kinds::Kind;
#[cfg(feature = "sandbox")]
use crate::kinds::projects::Project;

pub struct Row;

impl Integration for Row {
    fn name(&self) -> &'static str {
        "argocd"
    }

    fn about(&self) -> &'static str {
        "Registers clusters in Argo CD, with tokens that rotate"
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

    fn crds(&self) -> Vec<Crd> {
        vec![Crd { resource: ArgoCdExport::RESOURCE, yaml: CRD }]
    }

    fn start(&self, config: &Config, wiring: &mut Wiring) -> anyhow::Result<()> {
        let flags: ServeFlags = config.flags.read()?;
        let seal = wiring.joining.context.seal.clone();
        let group = wiring.delivering()?;
        let argocd =
            Controller::new(ExportKind::ArgoCd, &group.context, flags.argocd_check_every, &seal, &mut group.caches);
        group.controllers.push(argocd.clone());
        group.listings.push(Box::new(move |now, page| page.offer_all(argocd.credentials(now))));
        Ok(())
    }

    fn checks<'a>(&self, hub: &'a Client, config: &'a Config) -> Vec<Check<'a>> {
        vec![
            Check::new("argocd-exports", exports_are_well(hub, config, |export: &ArgoCdExport| &export.status)),
            Check::new("verrazzano-operator", checks::verrazzanos_operator_is_off(hub, config)),
        ]
    }

    fn export_kind(&self) -> Option<ExportKind> {
        Some(ExportKind::ArgoCd)
    }

    #[cfg(feature = "sandbox")]
    fn projects(&self) -> &'static [Project] {
        crate::credentials::sources::PROJECTS
    }
}
