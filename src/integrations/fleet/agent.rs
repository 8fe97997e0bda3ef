//! What a stock Fleet agent does, as far as hubgate has to plan around it.

use std::time::Duration;

/// How long a stock agent polls for its credential before it sends a new request.
pub const AGENT_PATIENCE: Duration = Duration::from_secs(30 * 60);
/// The age at which a request counts as abandoned. It is a minute short of [`AGENT_PATIENCE`], as a grant must be
/// written and fetched before its agent gives up.
pub const ABANDONED_AFTER: Duration = Duration::from_secs(29 * 60);
/// What to do about an agent whose credential is dead. A stock agent deletes its bootstrap Secret once it has joined,
/// so it cannot ask again by itself.
pub const TO_REGISTER_AGAIN: &str = "to register again, a self-registered agent needs a new Secret fleet-agent-bootstrap and a restart, and an imported one a higher spec.redeployAgentGeneration on its Cluster; docs/troubleshooting.md has the commands";
/// What to do about an import token that is gone.
pub(super) const REDEPLOY: &str = "raise spec.redeployAgentGeneration on the Cluster, and Fleet issues a new one";
