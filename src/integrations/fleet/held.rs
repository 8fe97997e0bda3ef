//! Keeps held requests few: a newer one replaces them, they expire, and each caller has a limit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::indexes::{BY_CLIENT_ID, HELD_BY_CALLER, identity_of, within};
use super::job::Job;
use super::registration::{self, Answer, age_order};
use super::revoke::carries_a_grant;
use super::state::{Fleet, HeldCount};
use crate::client::{Edit, Scope};
use crate::join::records::{self, Record};
use crate::kinds::Kind;
use crate::kinds::fleet::Registration;
use crate::runtime::cache::Read;
use crate::runtime::clock;

/// A flood would otherwise cost one list of its workspace for each refused request.
const HELD_COUNT_LASTS: Duration = Duration::from_secs(2);
const DELETE_AGAIN_AFTER: Duration = Duration::from_secs(30);

impl Fleet {
    /// A caller's newest request replaces its held ones and inherits the decision on them: asking again escapes no denial.
    ///
    /// Takes the pending requests of one identity and returns those that are left, both oldest first.
    pub(super) async fn replace_held(&self, pending: Vec<Arc<Registration>>) -> anyhow::Result<Vec<Arc<Registration>>> {
        if pending.len() < 2 {
            return Ok(pending);
        }
        let mut kept = Vec::new();
        let mut by_caller = BTreeMap::<_, Vec<_>>::new();
        for request in pending {
            let Some(request) = self.registrations.read(&request.key(), Read::Cached).await? else { continue };
            match registration::proven_stamp(&self.context.seal, &request) {
                Some(stamp) => by_caller.entry(stamp.requester).or_default().push(request),
                None => kept.push(request),
            }
        }
        for mut requests in by_caller.into_values() {
            let Some(newest) = requests.pop() else { continue };
            // A seal from before a break in enforcement still passes a denial on, but it inherits nothing.
            if self.trusted_stamp(&newest).is_none() {
                kept.extend(requests);
                kept.push(newest);
                continue;
            }
            let (held, being_granted): (Vec<_>, Vec<_>) =
                requests.into_iter().partition(|request| registration::held_caller(request).is_some());
            kept.extend(being_granted);
            kept.push(self.inherit_decision(newest, &held).await?);
            for request in held {
                // One that cannot go must not keep its successor waiting.
                if let Err(error) = self.context.writer.delete_unchanged(&*request).await {
                    tracing::warn!(registration = %request.key(), %error, "cannot delete a request that was replaced");
                    self.queue.add_after(Job::of(&request), DELETE_AGAIN_AFTER);
                }
            }
        }
        kept.sort_by_cached_key(|request| age_order(request));
        Ok(kept)
    }

    /// Copies the latest operator's decision on `older` to `newest`, unless that has one of its own.
    async fn inherit_decision(
        &self,
        newest: Arc<Registration>,
        older: &[Arc<Registration>],
    ) -> anyhow::Result<Arc<Registration>> {
        let decisions = older.iter().filter_map(|request| self.trusted_decision(request));
        let Some(latest) = decisions.max_by_key(|decision| decision.signature.at) else { return Ok(newest) };
        if self.trusted_decision(&newest).is_some() {
            return Ok(newest);
        }
        let signature = latest.sealed_for(&self.context.seal, &newest);
        let edit = Edit::if_unchanged(&newest.metadata)
            .annotation(records::DECISION, Some(latest.answer.text()))
            .annotation(records::REASON, latest.signature.note.as_deref())
            .annotation(records::DECIDED, Some(&signature.text()));
        Ok(self.registrations.wrote(self.context.writer.edit(&*newest, &edit).await?))
    }

    /// Whether the latest decision on this caller's held requests for the same cluster is a denial.
    pub(super) fn inherits_a_denial(&self, request: &Registration, username: &str) -> bool {
        let mut earlier = self.registrations.find(&BY_CLIENT_ID, &identity_of(request));
        earlier.retain(|earlier| is_held_for(earlier, username));
        let decisions = earlier.iter().filter_map(|earlier| self.trusted_decision(earlier));
        decisions.max_by_key(|decision| decision.signature.at).is_some_and(|latest| latest.answer == Answer::Deny)
    }

    /// Deletes a request that has waited too long, or says how long it has left.
    pub(super) async fn expire_held(&self, request: &Registration) -> anyhow::Result<Option<Duration>> {
        let left = clock::between(clock::now(), clock::after(request.metadata.created(), self.settings.held_ttl));
        if !left.is_zero() {
            return Ok(Some(left));
        }
        if !carries_a_grant(&self.context.hub, request).await? {
            self.context.writer.delete_unchanged(request).await?;
        }
        Ok(None)
    }

    /// The limit, if this caller has reached it.
    pub(super) async fn at_held_limit(
        &self,
        request: &Registration,
        username: &str,
        read: Read,
    ) -> anyhow::Result<Option<usize>> {
        let workspace = &request.metadata.namespace;
        let limit = self.settings.max_held;
        if self.registrations.count(&HELD_BY_CALLER, &within(workspace, username)) < limit {
            return Ok(None);
        }
        // An agent that asks again replaces its own held request, so it adds nothing.
        let same_identity = self.registrations.find(&BY_CLIENT_ID, &identity_of(request));
        if same_identity.iter().any(|other| is_held_for(other, username)) {
            return Ok(None);
        }
        if read == Read::Live && self.count_held_live(workspace, username).await? < limit {
            return Ok(None);
        }
        Ok(Some(limit))
    }

    /// Only a count that is at the limit is used again.
    async fn count_held_live(&self, workspace: &str, username: &str) -> anyhow::Result<usize> {
        let caller = within(workspace, username);
        let mut counts = self.held_counts.lock().await;
        counts.retain(|_, count| count.counted_at.elapsed() < HELD_COUNT_LASTS && count.held >= self.settings.max_held);
        if let Some(count) = counts.get(&caller) {
            return Ok(count.held);
        }
        let mut held = 0;
        // Keeps none of them: a flood can be large.
        let count = |stored: &Registration| {
            held += usize::from(is_held_for(stored, username));
            false
        };
        self.context.hub.list_where(&Scope::namespace(workspace), count).await?;
        counts.insert(caller, HeldCount { counted_at: Instant::now(), held });
        Ok(held)
    }
}

fn is_held_for(request: &Registration, username: &str) -> bool {
    registration::held_caller(request).as_deref() == Some(username)
}
