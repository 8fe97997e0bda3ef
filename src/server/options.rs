//! What `hubgate serve` can be told.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};

use crate::integrations::fleet;
use crate::kinds::syntax;
use crate::runtime::clock::parse_duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Integration {
    /// Rancher Fleet's ClusterRegistrations
    Fleet,
    /// Open Cluster Management's CSRs and ManagedClusters
    Ocm,
    /// Registers clusters in Argo CD, with tokens that rotate
    Argocd,
    /// Derives Azure Service Operator's Secrets from Cluster API's identities
    Azure,
    /// Copies a Rancher project's Secrets into its namespaces
    ProjectSecrets,
    /// The aggregated API
    Api,
}

impl Integration {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    /// Whether it has an upstream controller whose part hubgate can take.
    pub fn can_stand_alone(self) -> bool {
        matches!(self, Self::Fleet | Self::Ocm | Self::Azure | Self::ProjectSecrets)
    }
}

/// What decides both what the server does and what its manifests hold.
#[derive(Clone, Debug, Args)]
pub struct Features {
    /// The integrations to run
    #[arg(long, env = "HUBGATE_ENABLE", value_delimiter = ',', default_value = "fleet,ocm,api", value_name = "LIST")]
    pub enable: Vec<Integration>,
    /// The integrations whose upstream controller is absent, so that hubgate does its part too
    #[arg(long, env = "HUBGATE_STANDALONE", value_delimiter = ',', value_name = "LIST")]
    pub standalone: Vec<Integration>,
    /// Only stamp and warn: refuse nothing, write nothing, and fail open
    #[arg(long, env = "HUBGATE_OBSERVE", value_parser = clap::builder::BoolishValueParser::new())]
    pub observe: bool,
    /// The namespace of Fleet's controller
    #[arg(long, env = "HUBGATE_FLEET_NAMESPACE", default_value = fleet::DEFAULT_SYSTEM_NAMESPACE, value_name = "NAME")]
    pub fleet_namespace: String,
}

impl Features {
    pub fn check(&self) -> anyhow::Result<()> {
        for &integration in &self.standalone {
            let name = integration.name();
            anyhow::ensure!(
                integration.can_stand_alone(),
                "--standalone {name}: it has no upstream controller to stand in for"
            );
            anyhow::ensure!(self.has(integration), "--standalone {name} needs {name} in --enable");
        }
        let is_valid = [&self.fleet_namespace, &fleet::names::credential_namespace(&self.fleet_namespace)]
            .into_iter()
            .all(|name| syntax::is_dns_label(name));
        anyhow::ensure!(is_valid, "--fleet-namespace {:?} does not give valid namespace names", self.fleet_namespace);
        Ok(())
    }

    pub fn has(&self, integration: Integration) -> bool {
        self.enable.contains(&integration)
    }

    /// Whether any credential leaves the hub.
    pub fn delivers(&self) -> bool {
        [Integration::Argocd, Integration::Azure, Integration::ProjectSecrets]
            .into_iter()
            .any(|integration| self.has(integration))
    }

    pub fn is_standalone(&self, integration: Integration) -> bool {
        self.standalone.contains(&integration)
    }

    /// The flags that give these features.
    pub fn flags(&self) -> Vec<String> {
        let list = |flag, integrations: &[Integration]| {
            let names: Vec<_> = integrations.iter().map(|integration| integration.name()).collect();
            (!names.is_empty()).then(|| format!("--{flag}={}", names.join(",")))
        };
        let namespace = (self.fleet_namespace != fleet::DEFAULT_SYSTEM_NAMESPACE)
            .then(|| format!("--fleet-namespace={}", self.fleet_namespace));
        [
            list("enable", &self.enable),
            list("standalone", &self.standalone),
            self.observe.then(|| "--observe".into()),
            namespace,
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

const VERRAZZANO_INGRESS: &str = "ingress-controller-ingress-nginx-controller.verrazzano-ingress-nginx";

fn at_least<const SECONDS: u64>(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?)
        .filter(|duration| duration.as_secs() >= SECONDS)
        .ok_or_else(|| format!("it must be at least {SECONDS}s"))
}

#[derive(Clone, Debug, Args)]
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
    /// How many Fleet requests one caller may have held
    #[arg(long, env = "HUBGATE_MAX_HELD", default_value = "5000", value_name = "N")]
    pub max_held: std::num::NonZeroUsize,
    /// How long a Fleet request is held before it is deleted
    #[arg(long, env = "HUBGATE_HELD_TTL", default_value = "24h", value_parser = at_least::<1>, value_name = "DURATION")]
    pub held_ttl: Duration,
    /// How long a Fleet agent can fetch its credential
    #[arg(long, env = "HUBGATE_CREDENTIAL_TTL", default_value = "40m", value_parser = at_least::<1>, value_name = "DURATION")]
    pub credential_ttl: Duration,
    /// How often orphans are swept, and how old they must be
    #[arg(long, env = "HUBGATE_SWEEP_AFTER", default_value = "10m", value_parser = at_least::<1>, value_name = "DURATION")]
    pub sweep_after: Duration,
    /// How often each Argo CD token is tried, to find one that has died
    #[arg(long, env = "HUBGATE_ARGOCD_CHECK_EVERY", default_value = "3m", value_parser = at_least::<1>, value_name = "DURATION")]
    pub argocd_check_every: Duration,
    /// Where Verrazzano's Rancher is dialled: its ingress controller's Service
    #[arg(long, env = "HUBGATE_VERRAZZANO_INGRESS_HOST", default_value = VERRAZZANO_INGRESS, value_name = "HOST[:PORT]")]
    pub verrazzano_ingress_host: String,
    /// Serve only the Azure clusters whose label cluster.x-k8s.io/watch-filter has this value
    #[arg(long, env = "HUBGATE_WATCH_FILTER", value_name = "VALUE")]
    pub watch_filter: Option<String>,
    /// For Azure clusters that name no subscription [default: AZURE_SUBSCRIPTION_ID, as for CAPZ]
    #[arg(long, env = "HUBGATE_AZURE_SUBSCRIPTION_ID", value_name = "ID")]
    pub azure_subscription_id: Option<String>,
    /// The one folder that an Azure identity's certPath may lead into
    #[arg(long, env = "HUBGATE_AZURE_CERTIFICATE_DIR", value_name = "DIR")]
    pub azure_certificate_dir: Option<PathBuf>,
    /// With --standalone project-secrets, also copy the Secrets of a project's backing namespace that have no label
    #[arg(long, env = "HUBGATE_COPY_UNMARKED_SECRETS", value_parser = clap::builder::BoolishValueParser::new())]
    pub copy_unmarked_secrets: bool,
    /// The life of a serving certificate; the CA lives five times as long
    #[arg(long, env = "HUBGATE_CERTIFICATE_TTL", default_value = "8760h", value_parser = at_least::<6>, value_name = "DURATION")]
    pub certificate_ttl: Duration,
    /// Serve tls.crt and tls.key from this folder, and publish its ca.crt if there is one
    #[arg(long, env = "HUBGATE_TLS_DIR", value_name = "DIR")]
    pub tls_dir: Option<PathBuf>,
    /// error, warn, info or debug; audit lines are always written
    #[arg(long, env = "HUBGATE_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    pub log_level: tracing::Level,
}
