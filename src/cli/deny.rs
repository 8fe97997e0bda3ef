//! `hubgate deny`.

use anyhow::{bail, ensure};

use super::verbs::inbox::{Filters, Inbox};
use super::verbs::targets::{FleetRequest, Names, OcmTarget, Target};
use super::verbs::{self, Lines, Picking, Writing};
use crate::client::{Client, Edit};
use crate::integrations::fleet::registration::Answer;
use crate::integrations::ocm::{conclude, identity, vetting};
use crate::join::records::REVOKED;
use crate::join::request::State;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{AWS_ARN, ManagedCluster};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind};

/// Turn held requests down
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hubgate deny store-17 --reason 'not one of ours'
  hubgate deny -c edge-1 --key 3f9a61c07be2d458
  hubgate deny --all --token leaked")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    #[command(flatten)]
    picking: Picking,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    filters: Filters,
}

impl Args {
    pub async fn run(mut self) -> anyhow::Result<()> {
        if self.picking.picks(true).is_narrowed() {
            ensure!(self.filters.wants(Protocol::Ocm), "--requesters and --key are for OCM clusters");
            self.filters.protocol = Some(Protocol::Ocm);
        }
        let hub = self.writing.open().await?;
        let targets = self.names.resolve(&Inbox::read(&hub, &self.filters).await?, &self.filters, false);

        verbs::for_each(&targets, async |target, lines| match target {
            Target::Fleet(requests) => self.deny_fleet(&hub, requests, lines).await,
            Target::Ocm(target) => {
                verbs::despite_conflicts(lines, async |lines| self.deny_ocm(&hub, target, lines).await).await
            }
            Target::Unclear(why) => bail!("{why}"),
        })
        .await
    }

    async fn deny_fleet(&self, hub: &Client, requests: &[FleetRequest], lines: &mut Lines) -> anyhow::Result<()> {
        for request in requests {
            match request.view.status.state {
                State::Held | State::Refused => {
                    request.answer(hub, Answer::Deny, self.writing.reason.as_deref()).await?;
                    lines.push(self.writing.done(format!("{} denied", request.describe())));
                }
                State::Denied => lines.push(format!("{} is already denied", request.describe())),
                _ => {}
            }
        }
        match requests.last() {
            Some(request) if lines.is_empty() => {
                bail!(
                    "{} is {}, not held; `hubgate revoke` ends a cluster's rights",
                    request.describe(),
                    request.view.status.state
                )
            }
            _ => Ok(()),
        }
    }

    async fn deny_ocm(&self, hub: &Client, target: &OcmTarget, lines: &mut Lines) -> anyhow::Result<()> {
        let (picks, reason) = (self.picking.picks(true), self.writing.reason.as_deref());
        let is_picked = |csr: &&Csr| {
            identity::is_first_time(csr)
                && target.means(csr)
                && vetting::describe(csr).map_or(!picks.is_narrowed(), |agent| picks.covers(&agent))
        };
        let csrs = target.csrs(hub).await?;
        for csr in csrs.iter().filter(is_picked) {
            if csr.is_pending() {
                conclude(hub, csr, "Denied", "HubgateDeny", reason.unwrap_or_default()).await?;
                lines.push(self.writing.done(format!("CSR {} denied", csr.name())));
            } else if csr.rejection().is_some() {
                lines.push(format!("CSR {} already denied", csr.name()));
            }
        }
        // A cluster with an AWS identity has no CSR to carry the denial.
        let waits_without_csr = |cluster: &ManagedCluster| {
            cluster.metadata.annotation(AWS_ARN).is_some() && !cluster.spec.hub_accepts_client
        };
        if lines.is_empty()
            && !picks.is_narrowed()
            && let Some(cluster) = hub.get(&Key::global(&target.cluster)).await?.filter(waits_without_csr)
        {
            hub.edit(&cluster, &Edit::of(&cluster.metadata).annotation(REVOKED, Some(reason.unwrap_or("denied"))))
                .await?;
            lines.push(self.writing.done(format!("managed cluster {} denied", cluster.name())));
        }
        if let Some(relayed) = csrs.iter().find(|csr| csr.is_pending() && identity::grpc_cluster_of(csr).is_some()) {
            let name = relayed.name();
            ensure!(!lines.is_empty(), "CSR {name} came through gRPC; `kubectl certificate deny {name}` turns it down");
        }
        ensure!(
            !lines.is_empty(),
            "no request of cluster {} is waiting; `hubgate revoke` ends a cluster's rights",
            target.cluster
        );
        Ok(())
    }
}
