//! The flags of the Azure integration.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct ServeFlags {
    /// Serve only the Azure clusters whose label cluster.x-k8s.io/watch-filter has this value
    #[arg(long, env = "HUBGATE_WATCH_FILTER", value_name = "VALUE")]
    pub watch_filter: Option<String>,
    /// For Azure clusters that name no subscription [default: AZURE_SUBSCRIPTION_ID, as for CAPZ]
    #[arg(long, env = "HUBGATE_AZURE_SUBSCRIPTION_ID", value_name = "ID")]
    pub azure_subscription_id: Option<String>,
    /// The one folder that an Azure identity's certPath may lead into
    #[arg(long, env = "HUBGATE_AZURE_CERTIFICATE_DIR", value_name = "DIR")]
    pub azure_certificate_dir: Option<PathBuf>,
}
