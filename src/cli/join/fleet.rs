//! `hubgate join fleet`.

use std::path::PathBuf;

use anyhow::Context;

use super::handshake::{HandshakeFlags, Joined, announce, random_text, until_some};
use crate::client::{Client, Scope, kubeconfig};
use crate::integrations::fleet::{AGENT_PATIENCE, DEFAULT_SYSTEM_NAMESPACE, names};
use crate::kinds::core::Secret;
use crate::kinds::fleet::{AgentValues, ClientRandom, REGISTRATION_TOKEN, Registration, RegistrationSpec};
use crate::kinds::fleet_bundles::BundleDeployment;
use crate::kinds::{Key, Map, Meta};

/// Register as a Fleet agent does
#[derive(clap::Args)]
#[command(after_help = "With neither --token nor --values, the kubeconfig's own user registers.

Examples:
  hubgate join fleet --token stores --client-id store-17 -o store-17.kubeconfig
  hubgate join fleet --values values.yaml --label region=north -o agent.kubeconfig")]
pub struct Args {
    /// Register with this ClusterRegistrationToken, whose Secret the kubeconfig can read
    #[arg(long, value_name = "NAME")]
    token: Option<String>,
    /// Register with the values file of a token or an invitation; no kubeconfig is needed
    #[arg(long, value_name = "FILE", conflicts_with_all = ["token", "workspace"])]
    values: Option<PathBuf>,
    /// The namespace to register in
    #[arg(short = 'n', long, visible_alias = "namespace", default_value = "fleet-default", value_name = "NAME")]
    workspace: String,
    /// The cluster's identity [default: that in --values, or a random one]
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    #[command(flatten)]
    flags: HandshakeFlags,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        self.flags.join(self.handshake()).await
    }

    async fn handshake(&self) -> anyhow::Result<Joined> {
        let agent = self.agent().await?;
        let client_id = match &self.client_id {
            Some(given) => given.clone(),
            None if !agent.values.client_id.is_empty() => agent.values.client_id.clone(),
            None => random_text(20)?,
        };
        // The hub grants no request for longer than a stock agent waits for it.
        loop {
            let request = agent.register(&client_id, self.flags.labels()).await?;
            announce(&request.metadata);
            if let Ok(joined) = tokio::time::timeout(AGENT_PATIENCE, agent.collect(&request)).await {
                return joined;
            }
        }
    }

    async fn agent(&self) -> anyhow::Result<Agent> {
        if let Some(path) = &self.values {
            let context = || format!("cannot use {}", path.display());
            let yaml = std::fs::read_to_string(path).with_context(context)?;
            return Agent::with_values(&yaml, None).with_context(context);
        }
        let hub = self.flags.connection.open().await?;
        if let Some(token) = &self.token {
            return Agent::with_token(&hub, &Key::new(&self.workspace, token)).await;
        }
        let values = AgentValues {
            cluster_namespace: self.workspace.clone(),
            system_registration_namespace: names::credential_namespace(DEFAULT_SYSTEM_NAMESPACE),
            ..Default::default()
        };
        Ok(Agent { hub, values })
    }
}

/// The hub's address and CA, as a token's values give them.
fn config_from(values: &AgentValues) -> anyhow::Result<kube::Config> {
    let mut config = kube::Config::new(values.api_server_url.parse().context("field apiServerURL is not a URL")?);
    let authorities = pem::parse_many(&values.api_server_ca).context("field apiServerCA is not PEM")?;
    if !authorities.is_empty() {
        config.root_cert = Some(authorities.into_iter().map(pem::Pem::into_contents).collect());
    }
    Ok(config)
}

pub struct Agent {
    pub hub: Client,
    values: AgentValues,
}

impl Agent {
    pub async fn with_token(hub: &Client, token: &Key) -> anyhow::Result<Self> {
        let secret = hub
            .get::<Secret>(token)
            .await?
            .with_context(|| format!("there is no Secret {token}; does that token exist?"))?;
        Self::with_values(secret.text("values").with_context(|| format!("Secret {token} has no values"))?, Some(hub))
    }

    /// An agent with a token's values. `hub` gives the address if the values have none.
    fn with_values(yaml: &str, hub: Option<&Client>) -> anyhow::Result<Self> {
        // The parser's message would quote the lines around the fault, and one of them is the token.
        let at_line = |error: serde_saphyr::Error| {
            anyhow::anyhow!("it is not a token's values: see line {}", error.location().map_or(1, |at| at.line()))
        };
        let values: AgentValues = serde_saphyr::from_str(yaml).map_err(at_line)?;
        for (field, value) in [
            ("token", &values.token),
            ("clusterNamespace", &values.cluster_namespace),
            ("systemRegistrationNamespace", &values.system_registration_namespace),
        ] {
            anyhow::ensure!(!value.is_empty(), "field {field} is missing");
        }
        let mut config = match hub {
            Some(hub) if values.api_server_url.is_empty() => hub.config().clone(),
            _ => config_from(&values)?,
        };
        config.auth_info = kubeconfig::token_user(&values.token);
        Ok(Self { hub: Client::new(config)?, values })
    }

    pub async fn register(&self, client_id: &str, cluster_labels: Map) -> anyhow::Result<Registration> {
        let metadata = Meta { generate_name: "request-".into(), ..Meta::named(&self.values.cluster_namespace, "") };
        let spec = RegistrationSpec {
            client_id: client_id.into(),
            client_random: ClientRandom(random_text(54)?),
            cluster_labels,
        };
        let request = Registration {
            metadata: metadata.labelled(REGISTRATION_TOKEN, &self.values.token_name),
            spec,
            ..Default::default()
        };
        Ok(self.hub.create(&request).await?)
    }

    /// Waits for the credential and, like the agent, tries it once.
    pub async fn collect(&self, request: &Registration) -> anyhow::Result<Joined> {
        let key = Key::new(&self.values.system_registration_namespace, &names::credential(&request.spec));
        let credential = until_some(async || self.hub.get::<Secret>(&key).await).await?;
        let field = |name| credential.text(name).with_context(|| format!("the credential has no {name}"));
        let hub = self.hub.as_bearer(field("token")?)?;
        let namespace = field("deploymentNamespace")?;
        hub.list::<BundleDeployment>(&Scope::namespace(namespace))
            .await
            .context("the credential failed its first use")?;
        Ok(Joined { cluster: field("clusterName")?.into(), namespace: namespace.into(), hub })
    }
}
