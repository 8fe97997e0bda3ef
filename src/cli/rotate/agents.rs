//! Orders new credentials for agents. The hub paces the rotations, and each member's helper carries its own out.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use futures::StreamExt;

use crate::cli::output::note;
use crate::cli::selection::Selection;
use crate::cli::verbs::{self, View};
use crate::client::{Client, ErrorKind};
use crate::install::installed_features;
use crate::join::commands::choice::Choice;
use crate::join::commands::members::{KeyedRecords, order};
use crate::join::protocol::options::WriteOptions;
use crate::join::protocol::{Member, Messages, Protocols};
use crate::join::record::annotations::{ROTATE, Record, Signature};
use crate::text::counted;

/// A helper asks once a minute, and a restarted Fleet agent takes up to one more to check in.
const WAIT_FOR_ONE: Duration = Duration::from_secs(300);
const FOLLOW: &str = "`kubectl get credentials -l hubgate.dev/kind=MemberKey -o wide`";

pub struct Chosen {
    view: View,
    choice: Choice,
}

/// Finds the agents that are meant. One that nothing could give a new credential is an error.
pub async fn choose(view: View, selection: &Selection) -> anyhow::Result<Chosen> {
    let mut choice = selection.joined(&view).await?;
    if choice.members.is_empty() {
        return Ok(Chosen { view, choice });
    }
    match installed_features(&view.hub).await {
        Ok(features) if !features.serves_members() => bail!(
            "the hub does not have members in --enable. Without that, an OCM agent renews its own certificate before it expires, and a Fleet agent needs `hubgate invite NAME --replace` and someone on the member"
        ),
        // An approver may not look, and finds out by the missing keys.
        Err(error) if ErrorKind::of(&error) != ErrorKind::Forbidden => return Err(error),
        _ => {}
    }
    let records = KeyedRecords::list(&view.hub, &view.filters).await?;
    for cluster in std::mem::take(&mut choice.members) {
        match records.of(&cluster).map(|(_, key)| key.conflict) {
            Some(Some(_)) => {
                choice.errors.push(anyhow!("the key of {} gets nothing new; {FOLLOW} says why", cluster.title))
            }
            None if !cluster.is_imported => {
                choice.errors.push(anyhow!("{} has no helper; `hubgate member manifests` brings one", cluster.title));
            }
            _ => choice.members.push(cluster),
        }
    }
    Ok(Chosen { view, choice })
}

impl Chosen {
    pub fn unless_it_failed(mut self) -> anyhow::Result<Self> {
        self.choice.errors.pop().map_or(Ok(self), Err)
    }

    pub async fn rotate(
        self,
        selection: &Selection,
        timeout: Option<Duration>,
        options: &WriteOptions,
    ) -> anyhow::Result<()> {
        let Self { view: View { hub, protocols, .. }, choice } = self;
        if selection.is_for_many() {
            selection.confirm(&choice, "rotate", false, options)?;
        }
        let timeout = timeout.or(selection.single_name().map(|_| WAIT_FOR_ONE)).unwrap_or_default();
        let waits = !timeout.is_zero() && !options.dry_run;
        let reason = options.reason.as_deref().unwrap_or_default();
        // All are ordered before any is waited for.
        let ask = async |cluster: Member| order(&hub, &protocols, &cluster, ROTATE, reason).await.map(|()| cluster);
        let ordered: Vec<_> = futures::stream::iter(choice.members).map(ask).buffered(verbs::AT_ONCE).collect().await;
        let count = ordered.iter().flatten().count();
        if count > 0 && !options.dry_run {
            note(format!("Ordered {}. {FOLLOW} shows what is left.", counted(count, "rotation")));
        }
        let deadline = tokio::time::Instant::now().checked_add(timeout).context("--timeout is too long")?;
        let finish = async |cluster: Member, messages: &mut Messages| {
            let title = &cluster.title;
            if !waits {
                messages.push(options.done(format!("ordered a new credential for the agent of {title}")));
                return Ok(());
            }
            let Ok(ended) = tokio::time::timeout_at(deadline, await_rotation(&hub, &protocols, &cluster)).await else {
                bail!("the rotation of {title} is not finished, but the order stands; {FOLLOW} says why");
            };
            messages
                .push(format!("rotated the agent's credential of {title}; {}", ended.with_context(|| title.clone())?));
            Ok(())
        };
        verbs::act_on_all(ordered.into_iter().chain(choice.errors.into_iter().map(Err)).collect(), finish).await
    }
}

async fn await_rotation(hub: &Client, protocols: &Protocols, cluster: &Member) -> anyhow::Result<String> {
    let protocol = protocols.get(cluster.protocol).context("its protocol is unknown")?;
    let stored = protocol.read_cluster(hub, &cluster.metadata.key()).await?;
    let order = stored.and_then(|stored| Signature::read(&stored, ROTATE));
    let order = order.context("the order was not signed; check that hubgate's webhooks are installed")?;
    protocol.await_rotation(hub, cluster, order.at).await
}
