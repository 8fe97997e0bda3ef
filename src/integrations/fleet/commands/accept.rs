//! `accept` and `deny` for a Fleet cluster. Both annotate a registration, and the controller does the rest.

use std::fmt;
use std::sync::Arc;

use anyhow::{bail, ensure};
use futures::FutureExt;

use crate::client::{Client, Edit, Scope};
use crate::integrations::fleet::agent::ABANDONED_AFTER;
use crate::integrations::fleet::registration::{self, Answer};
use crate::integrations::fleet::renewal;
use crate::join::decision::verdict::Reason;
use crate::join::history::reading;
use crate::join::protocol::lister::Lister;
use crate::join::protocol::options::{AcceptOptions, DenyOptions, WriteOptions};
use crate::join::protocol::{CommandFuture, Messages, Target};
use crate::join::record::annotations::{self, DECIDED, DECISION, Holder, REASON};
use crate::join::record::cluster_record::ClusterRecord;
use crate::join::view::request::{JoinRequest, RequestState};
use crate::kinds::Key;
use crate::kinds::fleet::{Cluster, Registration};
use crate::runtime::clock;
use crate::text::quoted;

pub(super) struct FleetRequest {
    pub stored: Arc<Registration>,
    pub view: JoinRequest,
    /// Whether the request was picked by a glob or `--all`, and not by name.
    pub is_bulk: bool,
}

impl fmt::Display for FleetRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let JoinRequest { metadata, spec, .. } = &self.view;
        write!(f, "{} (clientID {}, from {})", metadata.name, quoted(&spec.client_id), quoted(&spec.requester))
    }
}

impl FleetRequest {
    fn state(&self) -> RequestState {
        self.view.status.state
    }

    /// Explains to an operator why this request cannot be accepted or denied.
    fn why_not_waiting(&self) -> &str {
        match self.state() {
            RequestState::Granted | RequestState::Pending | RequestState::Restored => {
                "`hubgate revoke` ends a cluster's rights"
            }
            RequestState::WouldGrant | RequestState::WouldHold | RequestState::WouldRefuse => {
                "it came while hubgate only observed, so Fleet decides it"
            }
            RequestState::Unmanaged => "hubgate did not see it arrive, so Fleet or another controller decides it",
            RequestState::Held | RequestState::Denied | RequestState::Refused => &self.view.status.message,
        }
    }

    fn why_skipped(&self, options: &AcceptOptions, has_joined: bool) -> Option<String> {
        if self.is_bulk { options.why_glob_skips(&self.view, has_joined) } else { None }
    }

    async fn answer(&self, hub: &Client, answer: Answer, options: &WriteOptions) -> anyhow::Result<()> {
        // The webhook puts its signature in place of this, even if the answer is the same as before.
        const UNSIGNED: Option<&str> = Some("unsigned");
        let request = &*self.stored;
        let edit = |answer, reason, signature| {
            let answered = Edit::of(&request.metadata).annotation(DECISION, answer).annotation(REASON, reason);
            answered.annotation(DECIDED, signature)
        };
        let stored = hub.edit(request, &edit(Some(answer.text()), options.reason.as_deref(), UNSIGNED)).await?;
        if stored.metadata.annotation(DECIDED) == UNSIGNED {
            let before = |key| request.metadata.annotation(key);
            hub.edit(request, &edit(before(DECISION), before(REASON), before(DECIDED))).await?;
            bail!("hubgate's webhooks did not sign the decision, so it would not count; run `hubgate doctor`");
        }
        Ok(())
    }

    async fn accept(&self, hub: &Client, options: &AcceptOptions, messages: &mut Messages) -> anyhow::Result<()> {
        let JoinRequest { metadata, spec, status } = &self.view;
        if matches!(status.reason.known(), Some(Reason::ManagedElsewhere | Reason::PossiblyRefused)) {
            bail!("{self} cannot be accepted: {}", status.message);
        }
        let key = Key::new(&spec.workspace, &spec.cluster);
        let cluster = hub.get::<Cluster>(&key).await?;
        let is_deleting = status.reason == Reason::ClusterDeleting;
        let is_marked = cluster.as_ref().is_some_and(|cluster| annotations::revoked_at(&cluster.metadata).is_some());
        // These reasons come before a revocation, and so may hide that of a deleted Cluster.
        let hides_revocation = is_deleting || status.reason == Reason::Denied;
        let is_revoked = is_marked
            || status.reason == Reason::Revoked
            || (hides_revocation && is_closed(hub, &key, &spec.client_id).await?);
        let has_joined =
            cluster.is_some_and(|cluster| Holder::of(&cluster.metadata).is_some() || cluster.last_seen().is_some());
        if let Some(why) = self.why_skipped(options, has_joined) {
            messages.push(why);
            return Ok(());
        }
        ensure!(
            options.force || !is_revoked,
            "Cluster {key} was revoked, and this may be the same device again; --force admits it"
        );
        self.answer(hub, Answer::Accept, &options.write).await?;
        let replacing = if has_joined && !is_revoked && !is_deleting { ", in place of its present agent" } else { "" };
        messages.push(options.write.done(format!("{self} accepted as Cluster {key}{replacing}")));
        if is_deleting {
            messages.push("  It is granted only once the old Cluster and its namespace have finished deleting.".into());
        }
        if clock::between(metadata.created(), clock::now()) >= ABANDONED_AFTER {
            let next = if status.reason == Reason::Unsealed { "is judged afresh" } else { "is granted instead" };
            messages.push(format!("  Its agent has stopped waiting for this request. Its next one {next}."));
        }
        Ok(())
    }
}

/// The requests for one clientID in one workspace.
pub(super) struct FleetTarget {
    /// Oldest first.
    requests: Vec<FleetRequest>,
}

impl Target for FleetTarget {
    fn accept<'a>(
        &'a self,
        hub: &'a Client,
        options: &'a AcceptOptions,
        messages: &'a mut Messages,
    ) -> CommandFuture<'a> {
        self.accept_newest(hub, options, messages).boxed_local()
    }

    fn deny<'a>(&'a self, hub: &'a Client, options: &'a DenyOptions, messages: &'a mut Messages) -> CommandFuture<'a> {
        self.deny_all(hub, options, messages).boxed_local()
    }
}

impl FleetTarget {
    pub fn new(mut requests: Vec<FleetRequest>) -> Self {
        requests.sort_by_cached_key(|request| registration::age_order(&request.stored));
        Self { requests }
    }

    async fn accept_newest(
        &self,
        hub: &Client,
        options: &AcceptOptions,
        messages: &mut Messages,
    ) -> anyhow::Result<()> {
        if self.requests.iter().all(|request| request.why_skipped(options, false).is_some()) {
            messages.extend(self.requests.last().and_then(|newest| newest.why_skipped(options, false)));
            return Ok(());
        }
        let held = self.in_state(&[RequestState::Held]);
        let admitted = self.in_state(&[RequestState::Granted, RequestState::Pending, RequestState::Restored]);
        // A denial is reversed only where nothing else can be meant.
        let waiting =
            if held.is_empty() && admitted.is_empty() { self.in_state(&[RequestState::Denied]) } else { held };
        let Some(newest) = waiting.last() else { return self.explain_none_waiting(&admitted, messages) };
        if waiting.iter().any(|request| request.view.spec.requester != newest.view.spec.requester) {
            let cluster = &newest.view.spec.cluster;
            messages.push(format!("Several callers ask to be {cluster}. To pick one:"));
            for request in &waiting {
                messages.push(format!("  {request}"));
                messages.push(format!("    hubgate accept {}", request.view.metadata.name));
            }
            bail!("rival requests for {cluster}; nothing was changed");
        }
        newest.accept(hub, options, messages).await
    }

    /// The requests in one of `states`, without those whose token was deleted, as their agents cannot fetch a
    /// credential.
    fn in_state(&self, states: &[RequestState]) -> Vec<&FleetRequest> {
        let in_state = self.requests.iter().filter(|request| states.contains(&request.state()));
        in_state.filter(|request| request.view.status.reason != Reason::TokenDeleted).collect()
    }

    /// Says why there is nothing to accept. It fails unless the cluster is admitted already, and no newer request asks
    /// to replace it.
    fn explain_none_waiting(&self, admitted: &[&FleetRequest], messages: &mut Messages) -> anyhow::Result<()> {
        let Some(newest) = self.requests.last() else { return Ok(()) };
        if newest.state() == RequestState::Denied {
            let name = &newest.view.metadata.name;
            bail!("{newest} was denied; to let it replace the agent that has joined: hubgate accept {name}");
        }
        for request in admitted {
            let is_unwritten = request.state() == RequestState::Pending;
            let rest =
                if is_unwritten { ", and waits for the leader; if that lasts, run `hubgate doctor`" } else { "" };
            messages.push(format!("{request} is already granted{rest}"));
        }
        if admitted.is_empty() || matches!(newest.state(), RequestState::Held | RequestState::Refused) {
            bail!("{newest} is {} and cannot be accepted: {}", newest.state(), newest.why_not_waiting());
        }
        Ok(())
    }

    async fn deny_all(&self, hub: &Client, options: &DenyOptions, messages: &mut Messages) -> anyhow::Result<()> {
        let to_deny = self.to_deny();
        if to_deny.is_empty()
            && let Some(newest) = self.requests.last()
        {
            bail!("{newest} is {}, not held; {}", newest.state(), newest.why_not_waiting());
        }
        for request in to_deny {
            if request.state() == RequestState::Denied {
                messages.push(format!("{request} is already denied"));
            } else {
                request.answer(hub, Answer::Deny, &options.write).await?;
                messages.push(options.write.done(format!("{request} denied")));
            }
        }
        Ok(())
    }

    /// The requests that a denial is meant for.
    fn to_deny(&self) -> Vec<&FleetRequest> {
        let is_any_held = self.requests.iter().any(|request| request.state() == RequestState::Held);
        let is_meant = |request: &&FleetRequest| match request.state() {
            RequestState::Held | RequestState::Refused | RequestState::Denied => true,
            // Beside a held rival, this is the agent that the operator wants. A renewal is no operator's to decide.
            RequestState::Pending => !is_any_held && !renewal::is_renewal(&request.stored),
            _ => false,
        };
        self.requests.iter().filter(is_meant).collect()
    }
}

/// Whether a record holds a revocation of this name or clientID. An operator who may not read records cannot tell, and
/// goes by the request's reason alone.
async fn is_closed(hub: &Client, cluster: &Key, client_id: &str) -> anyhow::Result<bool> {
    let scope = reading::revoked_in(Scope::namespace(&cluster.namespace));
    let records = Lister::new(hub).list::<ClusterRecord>(&scope).await?.objects().unwrap_or_default();
    let mut retired = records.iter().filter_map(|record| reading::retired(record));
    Ok(retired.any(|former| former.is_at(cluster) || former.client_id == client_id))
}
