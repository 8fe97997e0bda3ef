//! `hubgate doctor`.

mod agents;
mod neighbours;
mod own;
mod verrazzano;

use anyhow::Context;
use clap::Parser;
use serde::Serialize;

use super::connection::Connection;
use super::output::{Format, print_data};
use super::say;
use crate::client::Client;
use crate::install::FLAGS;
use crate::kinds::Key;
use crate::kinds::admission::Validating;
use crate::names::NAME;
use crate::server::Features;

/// Check an install and its hub, and say how to mend what is wrong
#[derive(clap::Args)]
#[command(
    after_help = "It changes nothing, needs an administrator's rights, and exits 1 if it finds a problem.\n\nExample:\n  hubgate doctor -o json"
)]
pub struct Args {
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    connection: Connection,
}

/// What a check found wrong. Any other error means that it could not tell.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
struct Ailment {
    problem: String,
    remedy: String,
}

fn ailment<T>(problem: impl Into<String>, remedy: impl Into<String>) -> anyhow::Result<T> {
    Err(Ailment { problem: problem.into(), remedy: remedy.into() }.into())
}

/// What is in order, in a few words.
type Check = anyhow::Result<String>;

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    ok: bool,
    detail: String,
    remedy: String,
}

impl Finding {
    fn new(check: &'static str, result: Check) -> Self {
        let (ok, detail, remedy) = match result.map_err(anyhow::Error::downcast) {
            Ok(detail) => (true, detail, String::new()),
            Err(Ok(Ailment { problem, remedy })) => (false, problem, remedy),
            Err(Err(error)) => (false, format!("cannot tell: {error:#}"), "run it again as an administrator".into()),
        };
        Self { check, ok, detail, remedy }
    }
}

struct Patient {
    hub: Client,
    features: Features,
    webhooks: Validating,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        #[derive(Parser)]
        struct Installed {
            #[command(flatten)]
            features: Features,
        }
        let hub = self.connection.open().await?;
        let missing = "hubgate's webhooks are not installed; apply `hubgate manifests` with the flags of your install";
        let webhooks = hub.get::<Validating>(&Key::global(NAME)).await?.context(missing)?;
        let flags = webhooks.metadata.annotation(FLAGS).unwrap_or_default().split_whitespace();
        let features = Installed::try_parse_from([NAME].into_iter().chain(flags))
            .with_context(|| format!("annotation {FLAGS} is unreadable"))?
            .features;
        let patient = Patient { hub, features, webhooks };
        let findings = [
            Finding::new("webhooks", patient.webhooks_answer().await),
            Finding::new("api", patient.api_answers().await),
            Finding::new("certificate", patient.certificate_is_trusted().await),
            Finding::new("rbac", patient.has_its_rights().await),
            Finding::new("leader", patient.has_a_leader().await),
            Finding::new("policies", patient.policies_are_readable().await),
            Finding::new("mode", patient.mode_fits().await),
            Finding::new("fleet-version", patient.fleet_is_recent().await),
            Finding::new("fleet-accounts", patient.fleet_agents_have_accounts().await),
            Finding::new("ocm-auto-approval", patient.ocm_approves_nothing_itself().await),
            Finding::new("ocm-signer", patient.approved_csrs_are_signed().await),
            Finding::new("verrazzano-operator", patient.verrazzanos_operator_is_off().await),
            Finding::new("finalizers", patient.no_finalizer_is_orphaned().await),
        ];
        if !print_data(self.output, &findings)? {
            for Finding { check, ok, detail, remedy } in &findings {
                say(format!("{}  {check}: {detail}", if *ok { "ok  " } else { "FAIL" }));
                (!ok).then(|| say(format!("      remedy: {remedy}")));
            }
        }
        let failed = findings.iter().filter(|finding| !finding.ok).count();
        anyhow::ensure!(failed == 0, "{failed} of {} checks failed", findings.len());
        Ok(())
    }
}
