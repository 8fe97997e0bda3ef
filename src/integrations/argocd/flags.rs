//! The flags of the Argo CD integration.

use std::time::Duration;

use crate::integrations::config::at_least;

const VERRAZZANO_INGRESS: &str = "ingress-controller-ingress-nginx-controller.verrazzano-ingress-nginx";

#[derive(clap::Args)]
pub struct ServeFlags {
    /// How often each Argo CD token is tried, to find one that has died
    #[arg(long, env = "HUBGATE_ARGOCD_CHECK_EVERY", default_value = "3m", value_parser = at_least::<1>, value_name = "DURATION")]
    pub argocd_check_every: Duration,
    /// Where Verrazzano's Rancher is dialled: its ingress controller's Service
    #[arg(long, env = "HUBGATE_VERRAZZANO_INGRESS_HOST", default_value = VERRAZZANO_INGRESS, value_name = "HOST[:PORT]")]
    pub verrazzano_ingress_host: String,
}
