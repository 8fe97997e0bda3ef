//! The steps of `revoke` and `retire` that are the same in every protocol.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};

use crate::client::access::Action;
use crate::client::{Client, Edit};
use crate::join::invitation::Invitation;
use crate::join::protocol::options::{Filters, Leak, WriteOptions};
use crate::join::protocol::{Found, JoinProtocol, Member, Messages, Protocols};
use crate::join::record::annotations::{
    Holder, RETIRED, REVOCATION_CHECK, REVOKED, REVOKED_BY, Reach, Record, Signature, revoked_at,
};
use crate::join::record::revocation_check::RevocationCheck;
use crate::kinds::{Key, Kind};
use crate::text::quoted;

/// How long to wait for the leader's check: longer than a change of leader takes.
const CHECKED_WITHIN: Duration = Duration::from_secs(30);
/// How long a check may show a problem before the command fails. The leader tries again meanwhile.
const PROBLEM_STANDS_AFTER: Duration = Duration::from_secs(5);
/// How long to wait for other controllers to remove their finalizers from a deleted cluster.
const DELETED_WITHIN: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Deletes a leaked token, and returns the clusters that may have joined with it since.
pub async fn withdraw_token(
    hub: &Client,
    protocols: &Protocols,
    filters: &Filters,
    leak: &Leak,
    options: &WriteOptions,
    messages: &mut Messages,
) -> anyhow::Result<Vec<Found<Member>>> {
    let mut is_known = false;
    let mut suspects = Vec::new();
    for protocol in protocols.iter() {
        if let Some(joined) = protocol.withdraw_token(hub, filters, leak, options, messages).await? {
            is_known = true;
            suspects.extend(joined);
        }
    }
    if !is_known {
        bail!("there is no token {}, and no cluster joined with one of that name", quoted(&leak.token));
    }
    if suspects.is_empty() {
        messages.push(format!("No cluster has joined with it since {:.0}.", leak.since));
    }
    Ok(suspects)
}

/// How far a command takes a cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Revoke,
    /// Revoke it, and then delete it.
    Retire,
}

/// A cluster that has the mark of a revocation.
pub struct Marked {
    pub member: Member,
    protocol: &'static dyn JoinProtocol,
    /// The signature of the cluster's earlier revocation, if that stands.
    earlier: Option<Signature>,
}

/// Whether the user may approve in every workspace.
pub async fn is_administrator(hub: &Client, protocols: &Protocols) -> anyhow::Result<bool> {
    let Some(protocol) = protocols.iter().find(|protocol| protocol.id().has_workspaces()) else { return Ok(false) };
    Ok(hub.may(&Action::on_resource(protocol.cluster_resource(), "approve", Key::default())).await?)
}

/// Marks a cluster as revoked, and the webhook adds the signature. One that is revoked already is only checked again,
/// unless an administrator revokes what a tenant has, and could lift.
pub async fn mark(
    hub: &Client,
    protocols: &Protocols,
    member: Member,
    end: End,
    options: &WriteOptions,
) -> anyhow::Result<Marked> {
    let protocol = protocols.get(member.protocol).context("its protocol is unknown")?;
    let stored = &member.metadata;
    let mut earlier = Signature::read(stored, REVOKED_BY).filter(|_| stored.annotation(REVOKED).is_some());
    if earlier.as_ref().is_some_and(|earlier| earlier.reach == Some(Reach::Workspace))
        && is_administrator(hub, protocols).await?
    {
        earlier = None;
    }
    let reason = options.reason.as_deref().unwrap_or(if end == End::Retire { "retired" } else { "revoked" });
    let mut edit = Edit::of(stored).annotation(REVOCATION_CHECK, None);
    if earlier.is_none() {
        edit = edit.annotation(REVOKED, Some(reason)).annotation(REVOKED_BY, None);
    }
    // A deletion that is under way is only finished.
    if end == End::Retire && !(stored.is_deleting() && stored.annotation(RETIRED).is_some()) {
        edit = edit.annotation(RETIRED, Some(reason));
    }
    protocol
        .edit_cluster(hub, stored, &protocol.complete_revocation(edit))
        .await
        .with_context(|| member.title.clone())?;
    Ok(Marked { member, protocol, earlier })
}

impl Marked {
    /// What to say once the cluster has come to its `end`.
    pub fn success(&self, end: End) -> String {
        match &self.earlier {
            _ if end == End::Retire => format!("retired {}", self.member.title),
            Some(Signature { by, at, .. }) => {
                format!(
                    "{} was already revoked by {by} at {at:.0}, and its record stays as it is",
                    self.member.metadata.name
                )
            }
            None => format!("revoked {}", self.member.title),
        }
    }

    /// What a dry run can tell of the revocation's effect on other clusters.
    pub fn foreseen_hold(&self) -> Option<String> {
        let token = Holder::of(&self.member.metadata).and_then(|holder| holder.token);
        let shared = token.filter(|_| !self.member.is_imported && self.earlier.is_none());
        shared.map(|name| format!("It may still have token {name}, so new requests with that would be held."))
    }

    /// What a dry run can tell of those `invitations` that are the cluster's.
    pub fn foreseen_ends(&self, invitations: &[Arc<Invitation>]) -> Vec<String> {
        let key = self.member.metadata.key();
        let own = invitations.iter().filter(|invitation| invitation.is_for(self.member.protocol, &key));
        own.map(|invitation| format!("Its invitation {} would end.", invitation.key())).collect()
    }

    /// Deletes the cluster, whose revocation must have been confirmed, and waits until it is gone.
    pub async fn delete(&self, hub: &Client, options: &WriteOptions) -> anyhow::Result<()> {
        let Member { metadata, title, .. } = &self.member;
        let deleted = self.protocol.delete_cluster(hub, metadata).await;
        deleted.with_context(|| format!("{title} is revoked, but cannot be deleted"))?;
        let key = metadata.key();
        let started = Instant::now();
        while !options.dry_run
            && let Some(left) = self.protocol.read_cluster(hub, &key).await?.filter(|left| left.uid == metadata.uid)
        {
            ensure!(
                started.elapsed() < DELETED_WITHIN,
                "{title} is revoked, but its deletion waits for {}; run this command again, with the right to patch its work if it has any",
                left.finalizers.join(" and ")
            );
            tokio::time::sleep(LOOK_EVERY.max(started.elapsed() / 10)).await;
        }
        Ok(())
    }

    /// Returns the leader's notes once the API server has said that the cluster has no rights.
    ///
    /// `last_heard` is when the leader last checked any of the command's clusters. The wait ends once no check has come
    /// for a while.
    pub async fn confirm(&self, hub: &Client, last_heard: &Cell<Instant>) -> anyhow::Result<Vec<String>> {
        let Member { metadata, title, .. } = &self.member;
        let key = metadata.key();
        let mut failing_since = None;
        loop {
            let stored = self.protocol.read_cluster(hub, &key).await?.filter(|stored| revoked_at(stored).is_some());
            let stored =
                stored.with_context(|| format!("{title} was deleted or admitted again before it was checked"))?;
            match RevocationCheck::of(&stored) {
                Some(RevocationCheck { problem: None, notes, .. }) => {
                    last_heard.set(Instant::now());
                    return Ok(notes);
                }
                Some(RevocationCheck { problem: Some(problem), .. }) => {
                    last_heard.set(Instant::now());
                    ensure!(
                        failing_since.get_or_insert_with(Instant::now).elapsed() < PROBLEM_STANDS_AFTER,
                        "{title} is marked as revoked, but that is not complete: {problem}. hubgate keeps trying; run this command again to check"
                    );
                }
                None => ensure!(
                    last_heard.get().elapsed() < CHECKED_WITHIN,
                    "{title} is marked as revoked, but hubgate has not confirmed that its rights are gone; `hubgate doctor` says whether it is running and not just observing. On a large hub it may still be at work, so run this command again"
                ),
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}

/// Revokes an invitation, and waits until its token is dead. The object stays, or a GitOps tool would make it again.
pub async fn revoke_invitation(hub: &Client, invitation: &Invitation, options: &WriteOptions) -> anyhow::Result<()> {
    let key = invitation.key();
    let mark = Edit::of(&invitation.metadata).annotation(REVOKED, Some(options.reason.as_deref().unwrap_or("revoked")));
    let mut stored =
        Some(hub.edit(invitation, &mark).await.with_context(|| format!("cannot revoke invitation {key}"))?);
    let started = Instant::now();
    while !options.dry_run && stored.is_some_and(|stored| !stored.has_ended() || stored.status.secret_name.is_some()) {
        ensure!(
            started.elapsed() < CHECKED_WITHIN,
            "invitation {key} is marked as revoked, but hubgate has not ended its token; `hubgate doctor` says whether it is running and not just observing"
        );
        tokio::time::sleep(LOOK_EVERY).await;
        stored = hub.get::<Invitation>(&key).await?.filter(|stored| stored.metadata.uid == invitation.metadata.uid);
    }
    Ok(())
}
