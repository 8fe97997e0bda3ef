//! `hubgate accept` for an OCM cluster: approves its agent's CSR, and switches it on.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};

use super::Args;
use crate::cli::output::shell_word;
use crate::cli::verbs::targets::OcmTarget;
use crate::cli::verbs::{self, Lines};
use crate::client::{Client, Edit};
use crate::integrations::ocm::choice::{self, Candidate, Choice, Exclusion};
use crate::integrations::ocm::restarts::{self, AGENT_STOPS_AT, Replaced};
use crate::integrations::ocm::{accepting, conclude, identity, view};
use crate::join::records::{self, Holder, Stamp};
use crate::join::verdict::Reason;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{self, ManagedCluster};
use crate::kinds::{Key, Kind};
use crate::runtime::clock;

/// Longer than the writer takes to tell a restart from a rival.
const SETTLE_WITHIN: Duration = Duration::from_secs(40);
/// This machine's clock may be so far ahead of the hub's.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

/// What `--wait` waits out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct NotYet(String);

/// The cluster's CSRs, once those that a restart left behind are gone and a rival's has had time to come back.
async fn settled_csrs(hub: &Client, target: &OcmTarget) -> anyhow::Result<Vec<Csr>> {
    let started = Instant::now();
    // A time that the hub's clock is known to have reached, and when we learnt of it.
    let mut reached = (clock::now().checked_sub(CLOCK_SKEW)?, started);
    loop {
        let hub_time = clock::after(reached.0, reached.1.elapsed());
        let csrs = target.csrs(hub).await?;
        if restarts::unsettled_until(&csrs).is_none_or(|until| until <= hub_time) {
            return Ok(csrs);
        }
        let latest = restarts::latest_time(&csrs);
        if latest > hub_time {
            reached = (latest, Instant::now());
        }
        ensure!(
            started.elapsed() < SETTLE_WITHIN,
            "the CSRs of cluster {} keep changing; pick one with --key",
            target.cluster
        );
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

/// An `accept --force` that fails must not leave the name open.
async fn revoke_again(hub: &Client, cluster: &ManagedCluster, lines: &mut Lines) -> anyhow::Result<()> {
    let why = cluster.metadata.annotation(records::REVOKED);
    hub.edit(cluster, &Edit::of(&cluster.metadata).annotation(records::REVOKED, why).spec(&accepting(false))).await?;
    lines.push(format!("revoked managed cluster {} again, as it could not be admitted", cluster.name()));
    Ok(())
}

impl Args {
    pub(super) async fn await_ocm(&self, hub: &Client, target: &OcmTarget, lines: &mut Lines) -> anyhow::Result<()> {
        if let Some(why) =
            target.requests().iter().find_map(|request| self.needs_a_name(target.is_bulk, request, false))
        {
            lines.push(why);
            return Ok(());
        }
        let deadline = Instant::now() + Duration::from_secs(self.timeout.into());
        let lifted = OnceLock::new();
        loop {
            match verbs::despite_conflicts(lines, async |lines| self.accept_ocm(hub, target, &lifted, lines).await)
                .await
            {
                Ok(()) => return Ok(()),
                Err(error) if self.wait && error.is::<NotYet>() && lifted.get().is_none() => {
                    ensure!(Instant::now() < deadline, "timed out after {} s: {error}", self.timeout);
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
                Err(error) => {
                    if let Some(cluster) = lifted.get() {
                        revoke_again(hub, cluster, lines).await?;
                    }
                    return Err(error);
                }
            }
        }
    }

    /// Puts the cluster, as it was, into `lifted` once its revocation has been lifted.
    async fn accept_ocm(
        &self,
        hub: &Client,
        target: &OcmTarget,
        lifted: &OnceLock<ManagedCluster>,
        lines: &mut Lines,
    ) -> anyhow::Result<()> {
        let name = &target.cluster;
        let missing = || {
            NotYet(format!(
                "there is no ManagedCluster {name}, and no Fleet request by that name; an agent that was revoked or deleted does not ask again by itself"
            ))
        };
        let cluster = hub.get::<ManagedCluster>(&Key::global(name)).await?.ok_or_else(missing)?;
        let mut picks = self.picking.picks(self.skip_approve_check);
        let is_one_key = picks.key.is_some() || target.csr.is_some();
        let csrs = if is_one_key { target.csrs(hub).await? } else { settled_csrs(hub, target).await? };
        if target.csr.is_some() && !picks.is_narrowed() {
            picks.requesters = csrs
                .iter()
                .filter_map(crate::integrations::ocm::vetting::describe)
                .map(|agent| agent.common_name)
                .collect();
        }
        let mut choice = choice::choose(&cluster, &csrs, &picks);
        self.show(&cluster, &choice, lines);
        if csrs.len() + 2 >= AGENT_STOPS_AT {
            lines.push(format!(
                "warning: cluster {name} has {} CSRs, and its agent stops asking at {AGENT_STOPS_AT}; delete those that are not in use",
                csrs.len()
            ));
        }
        ensure!(!choice.is_contested, "more than one key claims cluster {name}; nothing was changed");
        choice.candidates.retain(|candidate| target.means(candidate.csr));
        if choice.candidates.is_empty() {
            let has_joined = Holder::of(&cluster.metadata).is_some() || cluster.condition(ocm::JOINED).is_some();
            if csrs.iter().any(|csr| identity::grpc_cluster_of(csr).is_some() && (csr.is_pending() || !has_joined)) {
                bail!("cluster {name} has no CSR for hubgate to approve: {}", view::grpc_advice(name));
            }
            let arn = cluster.metadata.annotation(ocm::AWS_ARN);
            if picks.is_narrowed() || csrs.iter().any(|csr| csr.is_pending()) || !(has_joined || arn.is_some()) {
                return Err(NotYet(format!("no CSR to approve for cluster {name}")).into());
            }
            lines.extend(arn.map(|arn| format!("Cluster {name} sends no CSR; it claims the AWS identity {arn}")));
        }
        if records::revoked_at(&cluster.metadata).is_some() {
            ensure!(
                self.force,
                "cluster {name} was revoked. A certificate cannot be revoked and its rights follow the name, so the old one would work again too. Join under a new name, or use --force"
            );
            hub.edit(&cluster, &Edit::of(&cluster.metadata).annotation(records::REVOKED, None)).await?;
            lifted.get_or_init(|| cluster.clone());
            lines.push(self.writing.done(format!("lifted the revocation of managed cluster {name}")));
            // The hub would refuse to try the rest, as it still sees the revocation.
            if self.writing.dry_run {
                return Ok(());
            }
        }
        self.admit(hub, &cluster, &choice, lines).await
    }

    async fn admit(
        &self,
        hub: &Client,
        cluster: &ManagedCluster,
        choice: &Choice<'_>,
        lines: &mut Lines,
    ) -> anyhow::Result<()> {
        let (name, reason) = (cluster.name(), self.writing.reason.as_deref());
        for Candidate { csr, .. } in &choice.candidates {
            if csr.is_pending() {
                conclude(hub, csr, "Approved", "HubgateAccept", reason.unwrap_or_default()).await?;
                lines.push(self.writing.done(format!("CSR {} approved", csr.name())));
            } else {
                lines.push(format!("CSR {} already approved", csr.name()));
            }
        }
        if cluster.spec.hub_accepts_client {
            lines.push(format!("hubAcceptsClient already set for managed cluster {name}"));
            return Ok(());
        }
        // With a CSR the reason is on record already, and hubgate may have switched the cluster on by now.
        let reason = reason.filter(|_| !choice.candidates.iter().any(|candidate| candidate.csr.is_pending()));
        hub.edit(cluster, &Edit::of(&cluster.metadata).annotation(records::REASON, reason).spec(&accepting(true)))
            .await?;
        lines.push(self.writing.done(format!("set hubAcceptsClient to true for managed cluster {name}")));
        Ok(())
    }

    fn show(&self, cluster: &ManagedCluster, choice: &Choice, lines: &mut Lines) {
        for (csr, exclusion) in &choice.excluded {
            lines.push(match exclusion {
                Exclusion::Denied => format!("CSR {} already denied", csr.name()),
                Exclusion::Malformed(ruling) => {
                    format!("CSR {} skipped: {}: {}", csr.name(), ruling.reason.code(), ruling.message)
                }
                Exclusion::NotPicked => format!("CSR {} skipped: it is not the one that was picked", csr.name()),
                Exclusion::UnknownCaller => {
                    format!(
                        "CSR {} skipped: {} is not a bootstrap identity; --skip-approve-check considers it",
                        csr.name(),
                        csr.spec.username
                    )
                }
            });
        }
        if let Some(holder) = Holder::of(&cluster.metadata).filter(|_| choice.is_contested) {
            lines.push(format!(
                "Cluster {} is held since {:.0} by key {}",
                cluster.name(),
                holder.at,
                holder.key.unwrap_or_default()
            ));
        }
        for (position, Candidate { csr, agent }) in choice.candidates.iter().enumerate() {
            let is_newest = position > 0 && position + 1 == choice.candidates.len();
            let remark = match (csr.is_pending(), is_newest) {
                (false, _) => " (approved)",
                (true, true) => " (the newest)",
                (true, false) => "",
            };
            lines.push(format!("CSR {}{remark}", csr.name()));
            lines.extend([
                format!("  subject:   {}", agent.subject()),
                format!("  requester: {}", csr.spec.username),
                format!("  key:       {}", agent.key),
            ]);
            if let Some(Replaced { count, .. }) = Replaced::on(csr) {
                lines.push(format!(
                    "  replaced:  {count} earlier of this requester. A restart does that, and so can anyone with its token"
                ));
            }
            if Stamp::of(&csr.metadata).is_some_and(|stamp| stamp.reason == Reason::NamespaceTaken) {
                lines.push(format!(
                    "  warning:   namespace {} is not this cluster's, and its agent gets rights there",
                    cluster.name()
                ));
            }
            if choice.is_contested {
                let skip = if self.skip_approve_check { " --skip-approve-check" } else { "" };
                lines.push(format!(
                    "  to pick it: hubgate accept -c {} --requesters {} --key {}{skip}",
                    cluster.name(),
                    shell_word(&agent.common_name),
                    agent.key
                ));
            }
        }
    }
}
