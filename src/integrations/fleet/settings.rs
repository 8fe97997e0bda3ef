//! How the Fleet integration is configured: its flags, and the settings that they give.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::names;
use super::registration::{self, Manager};
use crate::integrations::config::at_least;
use crate::kinds::fleet::Registration;
use crate::kinds::{Key, Meta, syntax};
use crate::runtime::clock;

pub const DEFAULT_SYSTEM_NAMESPACE: &str = "cattle-fleet-system";
pub(super) const DEFAULT_WORKSPACE: &str = "fleet-default";
/// Fleet's own settings, in its system namespace.
pub(super) const CONFIG_MAP: &str = "fleet-controller";

#[derive(clap::Args)]
pub struct InstallFlags {
    /// The namespace of Fleet's controller
    #[arg(long, env = "HUBGATE_FLEET_NAMESPACE", default_value = DEFAULT_SYSTEM_NAMESPACE, value_name = "NAME")]
    pub fleet_namespace: String,
}

impl InstallFlags {
    pub fn check(&self) -> anyhow::Result<()> {
        let system = &self.fleet_namespace;
        anyhow::ensure!(
            syntax::is_dns_label(system) && syntax::is_dns_label(&names::credential_namespace(system)),
            "--fleet-namespace {system:?} does not give valid namespace names"
        );
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct ServeFlags {
    /// How many Fleet requests one caller may have held
    #[arg(long, env = "HUBGATE_MAX_HELD", default_value = "5000", value_name = "N")]
    pub max_held: NonZeroUsize,
    /// How long a Fleet request is held before it is deleted
    #[arg(long, env = "HUBGATE_HELD_TTL", default_value = "24h", value_parser = at_least::<1>, value_name = "DURATION")]
    pub held_ttl: Duration,
    /// How long a Fleet agent can fetch its credential, if it does not check in
    #[arg(long, env = "HUBGATE_CREDENTIAL_TTL", default_value = "40m", value_parser = at_least::<1>, value_name = "DURATION")]
    pub credential_ttl: Duration,
}

pub struct Settings {
    /// Whether the hub has no Fleet controller, so that hubgate also does its share of a registration.
    pub standalone: bool,
    pub system_namespace: String,
    /// The namespace in which agents fetch their credentials.
    pub credential_namespace: String,
    /// How many requests of one caller may be held in one workspace.
    pub max_held: usize,
    /// How long a held request is kept.
    pub held_ttl: Duration,
    /// How long a credential Secret is kept for its agent to fetch.
    pub credential_ttl: Duration,
    /// The time between two sweeps, and the age that an object must have to be swept.
    pub sweep_after: Duration,
}

impl Settings {
    pub fn config_map(&self) -> Key {
        Key::new(&self.system_namespace, CONFIG_MAP)
    }

    /// Whether hubgate grants and revokes this registration. Stand-alone, that includes what Fleet's controller left
    /// behind.
    pub(super) fn manages(&self, registration: &Registration) -> bool {
        match registration::manager(registration) {
            Manager::Hubgate => true,
            Manager::Fleet => self.standalone,
            Manager::Other => false,
        }
    }

    /// Whether an object is old enough to be swept. A restore may bring an object before its registration or Cluster.
    pub(super) fn is_old_enough(&self, object: &Meta) -> bool {
        clock::between(object.created(), clock::now()) >= self.sweep_after
    }
}
