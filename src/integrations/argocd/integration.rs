//! Argo CD's row of the table.

use clap::Arg;
use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::export::ArgoCdExport;
use super::flags::ServeFlags;
use super::{checks, controller, install, uninstall};
use crate::client::Client;
use crate::credentials::rotation::Settings;
use crate::integrations::check::Check;
use crate::integrations::config::{Config, Flags};
use crate::integrations::integration::{Crd, Integration};
use crate::integrations::rights::Rights;
use crate::integrations::uninstall::Uninstall;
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
        vec![Crd { resource: ArgoCdExport::RESOURCE, yaml: include_str!("crd.yaml") }]
    }

    fn start(&self, config: &Config, wiring: &mut Wiring) -> anyhow::Result<()> {
        let flags: ServeFlags = config.flags.read()?;
        let settings =
            Settings { check_every: flags.argocd_check_every, verrazzano_ingress_host: flags.verrazzano_ingress_host };
        let seal = wiring.joining.context.seal.clone();
        let group = wiring.delivering()?;
        let argocd = controller::new(&group.context, settings, &seal, &mut group.caches);
        group.controllers.push(argocd.clone());
        group.listings.push(Box::new(move |now| argocd.credentials(now)));
        Ok(())
    }

    fn checks<'a>(&self, hub: &'a Client, config: &'a Config) -> Vec<Check<'a>> {
        vec![Check::new("verrazzano-operator", checks::verrazzanos_operator_is_off(hub, config))]
    }

    fn prepare_uninstall<'a>(&self, uninstall: &'a Uninstall) -> LocalBoxFuture<'a, anyhow::Result<Option<String>>> {
        uninstall::warning(&uninstall.hub).map(Ok).boxed_local()
    }

    #[cfg(feature = "sandbox")]
    fn projects(&self) -> &'static [Project] {
        crate::credentials::sources::PROJECTS
    }
}
