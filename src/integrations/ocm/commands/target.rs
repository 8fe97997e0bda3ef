//! What `accept` and `deny` share for an OCM cluster: which CSRs are meant, and how an attempt fails.

use crate::client::{self, Client, Scope};
use crate::integrations::ocm::identity::agent_csrs;
use crate::join::protocol::Messages;
use crate::join::view::request::JoinRequest;
use crate::kinds::Kind;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::CLUSTER_NAME;

const ATTEMPTS: usize = 10;

#[derive(Default)]
pub struct OcmTarget {
    pub cluster: String,
    /// Set if one CSR was named.
    pub csr: Option<String>,
    /// The requests that were meant, if that is not all of the cluster's. The others still count as rivals.
    pub only: Option<Vec<JoinRequest>>,
    /// Picked by a glob or `--all`, not by name.
    pub is_bulk: bool,
}

impl OcmTarget {
    /// Reads the target's CSRs as they are now.
    pub async fn csrs(&self, hub: &Client) -> Result<Vec<Csr>, client::Error> {
        let selector = format!("{},{CLUSTER_NAME}={}", agent_csrs().labels.unwrap_or_default(), self.cluster);
        let is_named = |csr: &Csr| self.csr.as_ref().is_none_or(|name| name == csr.name());
        hub.list_where(&Scope::all().labelled(selector), is_named).await
    }

    pub fn means(&self, csr: &Csr) -> bool {
        self.only.as_ref().is_none_or(|meant| meant.iter().any(|request| request.spec.request == csr.name()))
    }
}

/// Why one attempt to accept or deny failed.
#[derive(Debug, thiserror::Error)]
pub enum AttemptError {
    #[error(transparent)]
    Call(#[from] client::Error),
    /// The agent has not asked yet, which `--wait` waits out.
    #[error("{0}")]
    NotYet(String),
    /// Trying again would not help.
    #[error("{0}")]
    Final(String),
}

/// Repeats `attempt` after a conflict, as other controllers write to the same objects. Only the last attempt's messages
/// are kept.
pub async fn retry_on_conflict(
    messages: &mut Messages,
    mut attempt: impl AsyncFnMut(&mut Messages) -> Result<(), AttemptError>,
) -> Result<(), AttemptError> {
    let mut attempts = 0;
    loop {
        messages.clear();
        attempts += 1;
        match attempt(messages).await {
            Err(AttemptError::Call(error)) if error.is_conflict() && attempts < ATTEMPTS => {}
            result => return result,
        }
    }
}
