//! How the Fleet integration is configured.

use std::time::Duration;

pub const DEFAULT_SYSTEM_NAMESPACE: &str = "cattle-fleet-system";
pub(super) const DEFAULT_WORKSPACE: &str = "fleet-default";
/// Fleet's own settings, in its system namespace.
pub(super) const CONFIG_MAP: &str = "fleet-controller";

#[derive(Clone, Debug)]
pub struct Settings {
    /// Whether the hub has no Fleet controller, so that hubgate also does its share of a registration.
    pub standalone: bool,
    pub system_namespace: String,
    /// How many requests of one caller may be held in one workspace.
    pub max_held: usize,
    /// How long a held request is kept.
    pub held_ttl: Duration,
    /// How long a credential Secret is kept for its agent to fetch.
    pub credential_ttl: Duration,
    /// The time between two sweeps, and the age that an object must have to be swept.
    pub sweep_after: Duration,
}
