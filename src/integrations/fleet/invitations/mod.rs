//! What the server and `hubgate invite` both know of a Fleet invitation: its Secret's keys, and what makes it invalid.

pub mod host;

use super::{decision, names};
use crate::join::invitation::Invitation;
use crate::join::policy::Fault;
use crate::names::KEY_PREFIX;
use crate::text::{is_invisible, quoted};

/// The key of the agent's Helm values in an invitation's Secret.
pub(super) const VALUES: &str = "values";
/// The key of the agent's chart version in an invitation's Secret. It is there if the hub's Fleet has a known version.
pub(super) const CHART_VERSION: &str = "chartVersion";

pub(super) fn faults(invitation: &Invitation) -> Vec<Fault> {
    let spec = &invitation.spec;
    let mut faults = Vec::new();
    if spec.client_id.len() > names::HASHED_BYTES {
        let problem = format!("it has {} bytes; the limit is {}", spec.client_id.len(), names::HASHED_BYTES);
        faults.push(Fault::new("clientID", problem));
    }
    // The agent's chart puts it between quotes as it is.
    if spec.client_id.contains(|letter: char| letter.is_control() || matches!(letter, '"' | '\\')) {
        faults.push(Fault::new("clientID", "it cannot have quotes, backslashes or control characters"));
    } else if spec.client_id.contains(is_invisible) {
        faults.push(Fault::new("clientID", format!("{} has a character that cannot be seen", quoted(&spec.client_id))));
    }
    for key in spec.labels.keys().filter(|key| decision::is_reserved(key) && !key.starts_with(KEY_PREFIX)) {
        faults.push(Fault::new(format!("labels.{key}"), format!("{} is Fleet's or Rancher's to set", quoted(key))));
    }
    faults
}
