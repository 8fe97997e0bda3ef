//! `hubgate accept`.

mod fleet;
mod ocm;

use anyhow::{bail, ensure};

use super::verbs::inbox::{Filters, Inbox};
use super::verbs::targets::{Names, Target};
use super::verbs::{self, Picking, Writing};
use crate::join::request::JoinRequest;
use crate::join::verdict::Reason;
use crate::kinds::protocol::Protocol;

/// Admit held clusters; takes the flags of `clusteradm accept`
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hubgate accept -c edge-1 --wait
  hubgate accept store-17 --reason 'new box, ticket 4711'
  hubgate accept 'store-*' --token stores --dry-run
  hubgate accept --all --policy quarantine")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    #[command(flatten)]
    picking: Picking,
    /// OCM: also consider callers that are not a standard bootstrap identity; a malformed CSR is never approved
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", hide_default_value = true, value_name = "BOOL")]
    skip_approve_check: std::primitive::bool,
    /// OCM: wait for the cluster and its CSR to arrive
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", hide_default_value = true, value_name = "BOOL")]
    wait: std::primitive::bool,
    /// How long --wait waits for each cluster
    #[arg(long, default_value = "300", value_name = "SECONDS")]
    timeout: u32,
    /// Admit a cluster that was revoked
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    filters: Filters,
}

impl Args {
    pub async fn run(mut self) -> anyhow::Result<()> {
        if self.picking.picks(false).is_narrowed() {
            ensure!(self.filters.wants(Protocol::Ocm), "--requesters and --key are for OCM clusters");
            self.filters.protocol = Some(Protocol::Ocm);
        }
        let hub = self.writing.open().await?;
        let targets = self.names.resolve(&Inbox::read(&hub, &self.filters).await?, &self.filters, self.wait);

        verbs::for_each(&targets, async |target, lines| match target {
            Target::Fleet(requests) => self.accept_fleet(&hub, requests, lines).await,
            Target::Ocm(target) => self.await_ocm(&hub, target, lines).await,
            Target::Unclear(why) => bail!("{why}"),
        })
        .await
    }

    /// A glob must not sweep up a request that would displace an agent, or that is held for a cause of its own.
    fn needs_a_name(&self, is_bulk: bool, request: &JoinRequest, has_joined: bool) -> Option<String> {
        use Reason::{AwaitingApproval, PolicyExpired, PolicyFaulty, PolicyFull, PolicyHold};
        let (name, reason) = (&request.metadata.name, &request.status.reason);
        let is_routine = !has_joined
            && [AwaitingApproval, PolicyHold, PolicyExpired, PolicyFaulty, PolicyFull]
                .iter()
                .any(|routine| reason == routine);
        (is_bulk && !is_routine && self.filters.held_for.is_none()).then(|| {
            format!(
                "{name} skipped: it is for cluster {} and held as {reason}; name it, or add --held-for {reason}",
                request.spec.cluster
            )
        })
    }
}
