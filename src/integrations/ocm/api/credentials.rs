//! The certificates of OCM's agents, as operators see them.

use std::time::Duration;

use crate::client::Edit;
use crate::credentials::listing::{Credential, CredentialSpec, CredentialStatus, Health};
use crate::integrations::ocm::certificate::{CERTIFICATE, Issued};
use crate::integrations::ocm::indexes::BY_CLUSTER;
use crate::integrations::ocm::state::Ocm;
use crate::integrations::ocm::{decision, identity};
use crate::join::records::{self, Holder, Record};
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{self, ManagedCluster};
use crate::kinds::{Key, Kind};
use crate::runtime::clock::{self, Timestamp};
use crate::runtime::page::Page;
use crate::runtime::queue::Pass;

/// A signer that works takes a moment.
const SIGNED_WITHIN: Duration = Duration::from_secs(60);
pub const UNSIGNED_REMEDY: &str = "see that the hub's signer issues client certificates; an EKS hub's does not, so join there with OCM's awsirsa or grpc driver";

/// Whether an agent's CSR was approved, and the hub's signer has failed on it or is overdue.
pub fn is_unsigned(csr: &Csr, now: Timestamp) -> bool {
    let Some(approved) = csr.condition("Approved") else { return false };
    let since = approved.last_transition_time.as_ref().and_then(|time| time.parse().ok());
    let is_overdue = clock::between(since.unwrap_or(csr.metadata.created()), now) >= SIGNED_WITHIN;
    identity::cluster_of(csr).is_some() && csr.status.certificate.is_none() && (is_overdue || csr.rejection().is_some())
}

fn listed_name(cluster: &ManagedCluster) -> String {
    format!("ocm.{}", cluster.name())
}

impl Ocm {
    fn newest_certificate(&self, cluster: &ManagedCluster) -> Option<Issued> {
        let csrs = self.csrs.find(&BY_CLUSTER, cluster.name());
        csrs.iter().filter_map(|csr| Issued::for_csr(csr)).chain(Issued::read(&cluster.metadata, CERTIFICATE)).max()
    }

    pub async fn record_certificate(&self, name: &str) -> Pass {
        let Some(cluster) = self.clusters.get(&Key::global(name)) else { return Ok(None) };
        if Holder::of(&cluster.metadata).is_some()
            && let Some(newest) = self.newest_certificate(&cluster)
            && Issued::read(&cluster.metadata, CERTIFICATE).as_ref() != Some(&newest)
        {
            let edit = Edit::of(&cluster.metadata).annotation(CERTIFICATE, Some(&newest.text()));
            self.edit_cluster(&cluster, edit).await?;
        }
        Ok(None)
    }

    pub fn list_credentials(&self, now: Timestamp, page: &mut Page<Credential>) {
        for cluster in self.clusters.snapshot().iter() {
            // A cluster with an AWS identity has no certificate.
            let has_one = || decision::was_accepted(cluster) && cluster.metadata.annotation(ocm::AWS_ARN).is_none();
            page.offer(&listed_name(cluster), || has_one().then(|| self.credential(cluster, now)));
        }
    }

    fn credential(&self, cluster: &ManagedCluster, now: Timestamp) -> Credential {
        let certificate = self.newest_certificate(cluster);
        let issued = certificate.as_ref().map(|certificate| certificate.issued);
        let expires = certificate.as_ref().map(|certificate| certificate.expires);
        let (health, message) = self.health(cluster, expires, now);
        // The agent renews once a quarter to a fifth of the life is left.
        let next_rotation =
            issued.zip(expires).map(|(issued, expires)| clock::after(issued, clock::between(issued, expires) / 4 * 3));
        let spec = CredentialSpec {
            kind: "OCMAgent",
            cluster: cluster.name().into(),
            holder: certificate.map(|certificate| certificate.subject).unwrap_or_default(),
        };
        let next_rotation = next_rotation.filter(|_| health != Health::Revoked);
        let status = CredentialStatus { health, message, issued, expires, next_rotation };
        Credential::new(&listed_name(cluster), &cluster.metadata, spec, status)
    }

    fn health(&self, cluster: &ManagedCluster, expires: Option<Timestamp>, now: Timestamp) -> (Health, String) {
        if records::revoked_at(&cluster.metadata).is_some() {
            return (Health::Revoked, String::new());
        }
        if !cluster.spec.hub_accepts_client {
            return (Health::Revoked, "spec.hubAcceptsClient is switched off".into());
        }
        let csrs = self.csrs.find(&BY_CLUSTER, cluster.name());
        let approved = csrs.iter().filter(|csr| csr.condition("Approved").is_some());
        if let Some(newest) = approved.max_by_key(|csr| csr.metadata.created())
            && is_unsigned(newest, now)
        {
            let message = format!("CSR {} is approved and has no certificate; {UNSIGNED_REMEDY}", newest.name());
            return (Health::Failing, message);
        }
        if expires.is_some_and(|expires| expires <= now) {
            return (Health::Expired, String::new());
        }
        match cluster.condition(ocm::AVAILABLE) {
            Some(available) if available.is_true() => (Health::Healthy, String::new()),
            Some(_) => (Health::Silent, "the cluster is not available".into()),
            None => (Health::Pending, "the agent has not reported yet".into()),
        }
    }
}
