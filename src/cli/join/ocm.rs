//! `hubgate join ocm`.

use k8s_openapi::ByteString;
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};

use super::{Common, Connection, Joined, announce, note, random_text, until_some};
use crate::client::{Client, kubeconfig};
use crate::integrations::ocm::identity::{ALL_AGENTS, group_of};
use crate::integrations::ocm::vetting::USAGES;
use crate::kinds::certificates::{CLIENT_SIGNER, Csr, CsrSpec};
use crate::kinds::ocm::{CLUSTER_NAME, ManagedCluster};
use crate::kinds::{Key, Kind, Map, Meta};
use crate::server::certificates::new_key;

/// Ask for a certificate as an Open Cluster Management agent does
#[derive(clap::Args)]
#[command(after_help = "The kubeconfig is the bootstrap identity.

Example:
  hubgate join ocm --kubeconfig bootstrap.kubeconfig --cluster edge-1 -o edge-1.kubeconfig")]
pub struct Args {
    /// The cluster's name
    #[arg(short, long, visible_alias = "cluster-name", value_name = "NAME")]
    cluster: String,
    /// The last part of the certificate's common name [default: random]
    #[arg(long, value_name = "ID")]
    agent_id: Option<String>,
    #[command(flatten)]
    pub(super) common: Common,
}

impl Args {
    pub(super) async fn handshake(&self, connection: &Connection, labels: Map) -> anyhow::Result<Joined> {
        let agent = Agent::new(
            connection.open().await?,
            &self.cluster,
            &self.agent_id.clone().map_or_else(|| random_text(5), Ok)?,
        )?;
        agent.introduce(labels).await?;
        // Like the stock agent, it answers the deletion of its CSR, which tells it from one that has restarted.
        loop {
            let request = agent.request(ALL_AGENTS).await?;
            announce(&request.metadata);
            match agent.collect(&request).await {
                Err(error) if error.is::<Deleted>() => note(error.to_string()),
                result => return result,
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the CSR was deleted")]
struct Deleted;

pub struct Agent {
    hub: Client,
    cluster: String,
    id: String,
    key: KeyPair,
}

impl Agent {
    pub fn new(hub: Client, cluster: &str, id: &str) -> anyhow::Result<Self> {
        Ok(Self { hub, cluster: cluster.into(), id: id.into(), key: new_key()? })
    }

    /// Creates the ManagedCluster, or uses the one that is there.
    pub async fn introduce(&self, labels: Map) -> anyhow::Result<()> {
        if self.hub.get::<ManagedCluster>(&Key::global(&self.cluster)).await?.is_none() {
            let cluster = ManagedCluster {
                metadata: Meta { labels: labels.into_iter().collect(), ..Meta::named("", &self.cluster) },
                ..Default::default()
            };
            self.hub
                .create(&cluster)
                .await
                .map(drop)
                .or_else(|error| if error.is_conflict() { Ok(()) } else { Err(error) })?;
        }
        Ok(())
    }

    /// The subject has the cluster's own group and `second_group`.
    pub async fn request(&self, second_group: &str) -> anyhow::Result<Csr> {
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::OrganizationName, group_of(&self.cluster));
        // rcgen keeps one value for each type, so the second O goes by its number.
        params.distinguished_name.push(DnType::CustomDnType(vec![2, 5, 4, 10]), second_group);
        params.distinguished_name.push(DnType::CommonName, format!("{}:{}", group_of(&self.cluster), self.id));
        let request = ByteString(params.serialize_request(&self.key)?.pem()?.into());
        let spec = CsrSpec {
            request,
            signer_name: CLIENT_SIGNER.into(),
            usages: USAGES.map(String::from).into(),
            ..Default::default()
        };
        let metadata = Meta { generate_name: format!("{}-", self.cluster), ..Meta::default() }
            .labelled(CLUSTER_NAME, &self.cluster);
        Ok(self.hub.create(&Csr { metadata, spec, ..Default::default() }).await?)
    }

    /// Waits for the certificate, and then until the hub has given it rights.
    pub async fn collect(&self, request: &Csr) -> anyhow::Result<Joined> {
        let is_final = |csr: &Option<Csr>| {
            csr.as_ref().is_none_or(|csr| csr.status.certificate.is_some() || csr.rejection().is_some())
        };
        let csr = until_some(async || Ok(Some(self.hub.get(&request.key()).await?).filter(is_final)))
            .await?
            .ok_or(Deleted)?;
        if let Some(rejection) = csr.rejection() {
            anyhow::bail!("CSR {} is {}: {}", csr.name(), rejection.type_, rejection.message);
        }
        let hub = self.hub.as_user(kubeconfig::certificate_user(
            &csr.status.certificate.unwrap_or_default().0,
            &self.key.serialize_pem(),
        ))?;
        let key = Key::global(&self.cluster);
        until_some(async || {
            Ok(hub.get::<ManagedCluster>(&key).await?.filter(|cluster| cluster.spec.hub_accepts_client))
        })
        .await?;
        Ok(Joined { cluster: self.cluster.clone(), namespace: self.cluster.clone(), hub })
    }
}
