//! `hubgate accept` for a Fleet cluster: marks its newest held registration.

use anyhow::{bail, ensure};

use super::Args;
use crate::cli::verbs::Lines;
use crate::cli::verbs::targets::FleetRequest;
use crate::client::Client;
use crate::integrations::fleet::ABANDONED_AFTER;
use crate::integrations::fleet::registration::Answer;
use crate::join::records::{self, Holder};
use crate::join::request::State;
use crate::join::verdict::Reason;
use crate::kinds::Key;
use crate::kinds::fleet::Cluster;
use crate::runtime::clock;

impl Args {
    pub(super) async fn accept_fleet(
        &self,
        hub: &Client,
        requests: &[FleetRequest],
        lines: &mut Lines,
    ) -> anyhow::Result<()> {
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
            let is_alive = |request: &&FleetRequest| request.view.status.reason != Reason::TokenDeleted;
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
                .filter(|newest| admitted.is_empty() || newest.view.status.state == State::Held)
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
        let status = &newest.view.status;
        ensure!(
            [Reason::ManagedElsewhere, Reason::PossiblyRefused].iter().all(|reason| status.reason != *reason),
            "{} cannot be accepted: {}",
            newest.describe(),
            status.message
        );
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
        let replacing = if has_joined && !is_revoked { ", in place of its present agent" } else { "" };
        newest.answer(hub, Answer::Accept, self.writing.reason.as_deref()).await?;
        lines.push(self.writing.done(format!("{} accepted as Cluster {key}{replacing}", newest.describe())));
        if clock::between(newest.view.metadata.created(), clock::now()) >= ABANDONED_AFTER {
            let is_unsealed = status.reason == Reason::Unsealed;
            let next = if is_unsealed { "is judged afresh" } else { "is granted instead" };
            lines.push(format!("  Its agent has stopped waiting for this request. Its next one {next}."));
        }
        Ok(())
    }
}
