//! Fleet's flags.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::names;
use super::settings::DEFAULT_SYSTEM_NAMESPACE;
use crate::integrations::config::at_least;
use crate::kinds::syntax;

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
