//! `hubgate accept`.

use std::time::{Duration, Instant};

use anyhow::{bail, ensure};

use super::output::shell_word;
use super::verbs::inbox::{Filters, Inbox};
use super::verbs::targets::{FleetRequest, Names, OcmTarget, Target};
use super::verbs::{self, Lines, Picking, Writing};
use crate::hub::{Edit, Hub};
use crate::join::Protocol;
use crate::join::fleet::registration::Answer;
use crate::join::ocm::choice::{self, Candidate, Choice, Exclusion};
use crate::join::ocm::{accepting, conclude};
use crate::join::records::{self, Holder, Stamp};
use crate::join::request::{JoinRequest, State};
use crate::join::verdict::Reason;
use crate::kinds::fleet::Cluster;
use crate::kinds::ocm::{self, ManagedCluster};
use crate::kinds::{Key, Kind};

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

/// What `--wait` waits out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct NotYet(String);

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

    async fn accept_fleet(&self, hub: &Hub, requests: &[FleetRequest], lines: &mut Lines) -> anyhow::Result<()> {
        if let Some(why) = requests
            .iter()
            .map(|request| self.needs_a_name(request.is_bulk, &request.view, false))
            .collect::<Option<Vec<_>>>()
            .and_then(|mut all| all.pop())
        {
            lines.push(why);
            return Ok(());
        }
        let in_state = |states: &[State]| -> Vec<_> {
            let is_alive = |request: &&FleetRequest| request.view.status.reason != Reason::TokenDeleted.code();
            requests.iter().filter(|request| states.contains(&request.view.status.state)).filter(is_alive).collect()
        };
        let (held, admitted) = (in_state(&[State::Held]), in_state(&[State::Granted, State::Pending, State::Restored]));
        // A denial is reversed only where nothing else can be meant.
        let waiting = if held.is_empty() && admitted.is_empty() { in_state(&[State::Denied]) } else { held };
        let Some(newest) = waiting.last() else {
            if let Some(denied) = requests.last().filter(|request| request.view.status.state == State::Denied) {
                bail!(
                    "{} was denied; to let it replace the agent that has joined: hubgate accept {}",
                    denied.describe(),
                    denied.view.metadata.name
                );
            }
            lines.extend(admitted.iter().map(|request| format!("{} is already granted", request.describe())));
            return match requests
                .last()
                .filter(|_| admitted.is_empty())
                .map(|request| (request.describe(), &request.view.status))
            {
                Some((request, status)) => {
                    bail!("{request} is {} and cannot be accepted: {}", status.state, status.message)
                }
                None => Ok(()),
            };
        };
        let cluster = &newest.view.spec.cluster;
        if waiting.iter().any(|request| request.view.spec.requester != newest.view.spec.requester) {
            lines.push(format!("Several callers ask to be {cluster}. To pick one:"));
            lines.extend(waiting.iter().flat_map(|request| {
                [format!("  {}", request.describe()), format!("    hubgate accept {}", request.view.metadata.name)]
            }));
            bail!("rival requests for {cluster}; nothing was changed");
        }
        let key = Key::new(&newest.view.spec.workspace, cluster);
        let stored = hub.get::<Cluster>(&key).await?;
        let is_revoked = stored.as_ref().is_some_and(|stored| records::revoked_at(&stored.metadata).is_some());
        let has_joined =
            stored.is_some_and(|stored| Holder::of(&stored.metadata).is_some() || stored.last_seen().is_some());
        if let Some(why) = self.needs_a_name(newest.is_bulk, &newest.view, has_joined) {
            lines.push(why);
            return Ok(());
        }
        ensure!(
            self.force || !is_revoked,
            "Cluster {key} was revoked, and this may be the same device again; --force admits it"
        );
        let replacing = if has_joined { ", in place of its present agent" } else { "" };
        newest.answer(hub, Answer::Accept, self.writing.reason.as_deref()).await?;
        lines.push(self.writing.done(format!("{} accepted as Cluster {key}{replacing}", newest.describe())));
        Ok(())
    }

    /// A glob must not sweep up a request that would displace an agent, or that is held for a cause of its own.
    fn needs_a_name(&self, is_bulk: bool, request: &JoinRequest, has_joined: bool) -> Option<String> {
        use Reason::{AwaitingApproval, PolicyExpired, PolicyFaulty, PolicyFull, PolicyHold};
        let (name, reason) = (&request.metadata.name, &request.status.reason);
        let is_routine = !has_joined
            && [AwaitingApproval, PolicyHold, PolicyExpired, PolicyFaulty, PolicyFull]
                .iter()
                .any(|routine| routine.code() == reason);
        (is_bulk && !is_routine && self.filters.held_for.is_none()).then(|| {
            format!(
                "{name} skipped: it is for cluster {} and held as {reason}; name it, or add --held-for {reason}",
                request.spec.cluster
            )
        })
    }

    async fn await_ocm(&self, hub: &Hub, target: &OcmTarget, lines: &mut Lines) -> anyhow::Result<()> {
        if let Some(why) =
            target.requests().iter().find_map(|request| self.needs_a_name(target.is_bulk, request, false))
        {
            lines.push(why);
            return Ok(());
        }
        let deadline = Instant::now() + Duration::from_secs(self.timeout.into());
        loop {
            match verbs::despite_conflicts(lines, async |lines| self.accept_ocm(hub, target, lines).await).await {
                Err(error) if self.wait && error.is::<NotYet>() => {
                    ensure!(Instant::now() < deadline, "timed out after {} s: {error}", self.timeout);
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
                result => return result,
            }
        }
    }

    async fn accept_ocm(&self, hub: &Hub, target: &OcmTarget, lines: &mut Lines) -> anyhow::Result<()> {
        let name = &target.cluster;
        let missing = || NotYet(format!("there is no ManagedCluster {name}, and no request by that name"));
        let cluster = hub.get::<ManagedCluster>(&Key::global(name)).await?.ok_or_else(missing)?;
        let (csrs, mut picks) = (target.csrs(hub).await?, self.picking.picks(self.skip_approve_check));
        if target.csr.is_some() && !picks.is_narrowed() {
            picks.requesters =
                csrs.iter().filter_map(crate::join::ocm::vetting::describe).map(|agent| agent.common_name).collect();
        }
        let mut choice = choice::choose(&cluster, &csrs, &picks);
        self.show(&cluster, &choice, lines);
        ensure!(!choice.is_contested, "more than one key claims cluster {name}; nothing was changed");
        choice.candidates.retain(|candidate| target.means(candidate.csr));
        if choice.candidates.is_empty() {
            let has_joined = Holder::of(&cluster.metadata).is_some() || cluster.condition(ocm::JOINED).is_some();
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
        hub: &Hub,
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
        for Candidate { csr, agent } in &choice.candidates {
            lines.push(format!("CSR {}{}", csr.name(), if csr.is_pending() { "" } else { " (approved)" }));
            lines.extend([
                format!("  subject:   {}", agent.subject()),
                format!("  requester: {}", csr.spec.username),
                format!("  key:       {}", agent.key),
            ]);
            if Stamp::of(&csr.metadata).is_some_and(|stamp| stamp.reason == Reason::NamespaceTaken.code()) {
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
