//! What `hubgate serve` can be told.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use crate::client::DEFAULT_BUDGET_MIB;
use crate::credentials::sources::verrazzano;
use crate::integrations::config::at_least;
use crate::integrations::features::{Features, flags_of_all};
use crate::kinds::syntax;

#[derive(Clone, Args)]
#[command(args = flags_of_all(|integration| integration.serve_flags))]
pub struct Options {
    #[command(flatten)]
    pub features: Features,
    /// Where webhooks and the aggregated API are served, over TLS
    #[arg(long, env = "HUBGATE_LISTEN", default_value = "0.0.0.0:10250", value_name = "ADDR")]
    pub listen: SocketAddr,
    /// Where /healthz, /readyz and /metrics are served
    #[arg(long, env = "HUBGATE_METRICS_LISTEN", default_value = "0.0.0.0:8080", value_name = "ADDR")]
    pub metrics_listen: SocketAddr,
    /// How long an agent must be silent before another may replace it
    #[arg(long, env = "HUBGATE_SILENT_AFTER", default_value = "1h", value_parser = at_least::<1>, value_name = "DURATION")]
    pub silent_after: Duration,
    /// How often orphans are swept, how old they must be, and how long copies outlive their Secret
    #[arg(long, env = "HUBGATE_SWEEP_AFTER", default_value = "10m", value_parser = at_least::<1>, value_name = "DURATION")]
    pub sweep_after: Duration,
    /// How long a cluster's record keeps an event; a revocation stays until it is lifted
    #[arg(long, env = "HUBGATE_HISTORY_TTL", default_value = "400d", value_parser = at_least::<1>, value_name = "DURATION")]
    pub history_ttl: Duration,
    /// The life of a serving certificate; the CA lives five times as long
    #[arg(long, env = "HUBGATE_CERTIFICATE_TTL", default_value = "8760h", value_parser = at_least::<6>, value_name = "DURATION")]
    pub certificate_ttl: Duration,
    /// Serve tls.crt and tls.key from this folder, and publish its ca.crt if there is one
    #[arg(long, env = "HUBGATE_TLS_DIR", value_name = "DIR")]
    pub tls_dir: Option<PathBuf>,
    /// Where Verrazzano's Rancher is dialled: its ingress controller's Service
    #[arg(long, env = "HUBGATE_VERRAZZANO_INGRESS_HOST", default_value = verrazzano::INGRESS_HOST, value_name = "HOST[:PORT]")]
    pub verrazzano_ingress_host: String,
    /// The memory for replies on their way, and for what is cached of members
    #[arg(long, env = "HUBGATE_RECEIVE_BUDGET_MIB", default_value_t = DEFAULT_BUDGET_MIB, value_parser = clap::value_parser!(u32).range(16..), value_name = "MIB")]
    pub receive_budget_mib: u32,
    /// More labels and annotations that copies of a Secret do not get, by the start of their keys
    #[arg(long, env = "HUBGATE_UNCOPIED_KEYS", value_delimiter = ',', value_parser = key_prefix, value_name = "LIST")]
    pub uncopied_keys: Vec<String>,
    /// error, warn, info, debug, or trace, which times each API call; audit lines are always written
    #[arg(long, env = "HUBGATE_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    pub log_level: tracing::Level,
}

fn key_prefix(text: &str) -> Result<String, &'static str> {
    let prefix = text.trim();
    // Whatever can start a key is one with a letter after it.
    if prefix.is_empty() || ![prefix.into(), format!("{prefix}x")].iter().any(|key: &String| syntax::is_label_key(key))
    {
        return Err("give a key such as example.com/owner, or its start such as example.com/");
    }
    Ok(prefix.into())
}
