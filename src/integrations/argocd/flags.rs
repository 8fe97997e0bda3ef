//! The flags of the Argo CD integration.

use std::time::Duration;

use crate::integrations::config::at_least;

#[derive(clap::Args)]
pub struct ServeFlags {
    /// How often each Argo CD token is tried, to find one that has died
    #[arg(long, env = "HUBGATE_ARGOCD_CHECK_EVERY", default_value = "3m", value_parser = at_least::<1>, value_name = "DURATION")]
    pub argocd_check_every: Duration,
}
