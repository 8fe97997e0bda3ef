//! The integration of SecretExports: its rights and checks, and how it starts.

use futures::FutureExt;

use super::admission;
use super::controller::SecretExports;
use super::export::{self, CRD, SecretExport, Via};
use super::parcels;
use super::state::CONSUMER;
use super::status::{parcel_problem_names, problem_names};
use crate::credentials::export_summary::{ExportSummary, Payload};
use crate::credentials::{ledger, secret_rule, sources};
use crate::integrations::check::{Check, exports_are_well};
use crate::integrations::config::Config;
use crate::integrations::integration::{Crd, Integration};
use crate::integrations::rights::Rights;
use crate::integrations::uninstall::Uninstall;
use crate::integrations::wiring::Wiring;
use crate::join::guards::first_install;
use crate::kinds::Kind;
use crate::kinds::rbac::rule;
use crate::text::counted;

pub const INTEGRATION: Integration = Integration {
    name: export::INTEGRATION,
    about: "Copies a Secret into namespaces of many clusters",
    delivers: true,
    rights,
    hooks: || vec![admission::hook()],
    crds: &[Crd { resource: SecretExport::RESOURCE, yaml: CRD }],
    start,
    checks: |hub, config| {
        vec![Check::new(export::INTEGRATION, exports_are_well(hub, config, |export: &SecretExport| &export.status))]
    },
    list_exports: |lister| lister.list_optional(summary).boxed_local(),
    leftovers: |hub| async move { Ok(ledger::leftover_copies(hub, CONSUMER).await?) }.boxed_local(),
    prepare_uninstall: |uninstall| warn_of_copies(uninstall).boxed_local(),
    #[cfg(feature = "sandbox")]
    projects: || sources::PROJECTS.to_vec(),
    ..Integration::NONE
};

fn summary(export: &SecretExport) -> ExportSummary {
    let is_via_agent = export.spec.via == Via::Agent;
    let problem_names = if is_via_agent { parcel_problem_names } else { problem_names };
    let payload = Payload::Copies { problem_names, secret: export.secret(), is_via_agent };
    ExportSummary::new(export, &export.spec.source, &export.status, payload)
}

fn rights() -> Rights {
    let reading = vec![rule("hubgate.dev", "secretexports", "get list watch"), secret_rule("get list watch")];
    Rights {
        reading: [reading, sources::reading_rules(), parcels::reading_rules()].concat(),
        writing: [
            vec![rule("hubgate.dev", "secretexports secretexports/status", "patch"), first_install::reading_rule()],
            sources::writing_rules(),
            parcels::writing_rules(),
        ]
        .concat(),
        ..Rights::for_ledgers()
    }
}

fn start(_config: &Config, wiring: &mut Wiring) -> anyhow::Result<()> {
    let seal = wiring.joining.context.seal.clone();
    let guard = wiring.joining.context.enforcement.guard(admission::hook(), "hubgate.dev/secret-exports-enforced");
    let group = wiring.delivering()?;
    let exports = SecretExports::new(&group.context, &seal, guard, &mut group.caches);
    group.controllers.push(exports.clone());
    let listed = exports.clone();
    group.listings.push(Box::new(move |_, page| page.offer_all(listed.credentials())));
    wiring.webhooks.serve(&exports);
    Ok(())
}

async fn warn_of_copies(uninstall: &Uninstall) -> anyhow::Result<Option<String>> {
    // An operator who may not read these can still uninstall.
    let clusters = ledger::Stored::list(&uninstall.hub, CONSUMER).await.unwrap_or_default().len();
    let clusters = clusters + parcels::count_clusters(&uninstall.hub).await;
    Ok((clusters > 0).then(|| {
        format!("The copies of SecretExports stay in {}, and nothing updates them now. Only a running hubgate removes them, when their export is deleted.", counted(clusters, "cluster"))
    }))
}
