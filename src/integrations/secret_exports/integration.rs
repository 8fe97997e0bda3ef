//! The row of the table for SecretExports.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::admission::{self, Admission};
use super::controller::SecretExports;
use super::export::{CRD, INTEGRATION, SecretExport};
use super::state::CONSUMER;
use crate::admission::hook::Hook;
use crate::client::Client;
use crate::credentials::{ledger, secret_rule, sources};
use crate::integrations::check::{Check, exports_are_well};
use crate::integrations::config::Config;
use crate::integrations::integration::{Crd, Integration};
use crate::integrations::rights::Rights;
use crate::integrations::uninstall::Uninstall;
use crate::integrations::wiring::{Controller, Wiring};
use crate::join::first_install;
use crate::kinds::Kind;
#[cfg(feature = "sandbox")]
use crate::kinds::projects::Project;
use crate::kinds::rbac::rule;
use crate::text::counted;

pub struct Row;

impl Integration for Row {
    fn name(&self) -> &'static str {
        INTEGRATION
    }

    fn about(&self) -> &'static str {
        "Copies a Secret into namespaces of many clusters"
    }

    fn delivers(&self) -> bool {
        true
    }

    fn rights(&self) -> Rights {
        let reading = vec![rule("hubgate.dev", "secretexports", "get list watch"), secret_rule("get list watch")];
        Rights {
            reading: [reading, sources::reading_rules()].concat(),
            writing: [
                vec![rule("hubgate.dev", "secretexports secretexports/status", "patch"), first_install::reading_rule()],
                sources::writing_rules(),
            ]
            .concat(),
            ..Rights::for_ledgers()
        }
    }

    fn hooks(&self) -> Vec<Hook> {
        vec![admission::hook()]
    }

    fn crds(&self) -> Vec<Crd> {
        vec![Crd { resource: SecretExport::RESOURCE, yaml: CRD }]
    }

    fn start(&self, _config: &Config, wiring: &mut Wiring) -> anyhow::Result<()> {
        let seal = wiring.joining.context.seal.clone();
        let guard = wiring.joining.context.enforcement.guard(admission::hook(), "hubgate.dev/secret-exports-enforced");
        let group = wiring.delivering()?;
        let exports = SecretExports::new(&group.context, &seal, guard.clone(), &mut group.caches);
        group.controllers.push(exports.clone());
        group.listings.push(Box::new(move |_, page| page.offer_all(exports.credentials())));
        let admission = Arc::new(Admission { hub: group.context.hub.clone(), seal, guard });
        wiring.webhooks.serve(&admission);
        Ok(())
    }

    fn checks<'a>(&self, hub: &'a Client, config: &'a Config) -> Vec<Check<'a>> {
        vec![Check::new(INTEGRATION, exports_are_well(hub, config, |export: &SecretExport| &export.status))]
    }

    fn leftovers<'a>(&self, hub: &'a Client) -> LocalBoxFuture<'a, anyhow::Result<Vec<String>>> {
        async move { Ok(ledger::leftover_copies(hub, CONSUMER).await?) }.boxed_local()
    }

    fn prepare_uninstall<'a>(&self, uninstall: &'a Uninstall) -> LocalBoxFuture<'a, anyhow::Result<Option<String>>> {
        let warning = async {
            // An operator who may not read these can still uninstall.
            let clusters = ledger::Stored::list(&uninstall.hub, CONSUMER).await.unwrap_or_default().len();
            Ok((clusters > 0).then(|| {
                format!("The copies of SecretExports stay in {}, and nothing updates them now. Only a running hubgate removes them, when their export is deleted.", counted(clusters, "cluster"))
            }))
        };
        warning.boxed_local()
    }

    #[cfg(feature = "sandbox")]
    fn projects(&self) -> &'static [Project] {
        sources::PROJECTS
    }
}

impl Controller for SecretExports {
    fn run(&self) -> BoxFuture<'_, ()> {
        SecretExports::run(self).boxed()
    }

    fn stand_by(&self) -> BoxFuture<'_, ()> {
        SecretExports::stand_by(self).boxed()
    }
}
