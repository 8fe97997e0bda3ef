//! Tells whether a caller has as many requests held as `--max-held` allows.

use std::time::Duration;

use tokio::time::Instant;

use super::{HeldCount, Judge};
use crate::client::Scope;
use crate::integrations::fleet::caches::indexes::{BY_CLIENT_ID, HELD_BY_CALLER, identity_of, within};
use crate::integrations::fleet::registration;
use crate::kinds::fleet::Registration;
use crate::runtime::cache::Read;

/// How long a live count of held requests is reused. A flood would otherwise cost one list of its workspace for each
/// refused request.
const HELD_COUNT_LASTS: Duration = Duration::from_secs(2);

impl Judge {
    /// The value of `--max-held`, if this caller has that many requests held.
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
        if same_identity.iter().any(|other| registration::is_held_for(other, username)) {
            return Ok(None);
        }
        if read == Read::Live && self.count_held_live(workspace, username).await? < limit {
            return Ok(None);
        }
        Ok(Some(limit))
    }

    /// Counts a caller's held requests on the API server. A recent count is reused only if it is at the limit.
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
            held += usize::from(registration::is_held_for(stored, username));
            false
        };
        self.context.hub.list_where(&Scope::namespace(workspace), count).await?;
        counts.insert(caller, HeldCount { counted_at: Instant::now(), held });
        Ok(held)
    }
}
