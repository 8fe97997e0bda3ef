//! OCM joins, through hubgate or by the bare writer: two creates by the agent, an approval and an acceptance.

use std::time::Duration;

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Method;
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use serde_json::{Value, json};

use crate::api::{Api, text};
use crate::arrivals::Arrivals;
use crate::calls::OCM_JOIN;
use crate::hub::Hub;
use crate::pace::{self, fresh};

const CSRS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
pub const CLUSTERS: &str = "/apis/cluster.open-cluster-management.io/v1/managedclusters";
const PREFIX: &str = "system:open-cluster-management";
const CLUSTER_NAME: &str = "open-cluster-management.io/cluster-name";
pub const BOOTSTRAP: &str = "system:serviceaccount:open-cluster-management:agent-registration-bootstrap";

pub fn csr(cluster: &str) -> anyhow::Result<Value> {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::OrganizationName, format!("{PREFIX}:{cluster}"));
    params.distinguished_name.push(DnType::CommonName, format!("{PREFIX}:{cluster}:agent"));
    // The stock agent's kind of key.
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let request = STANDARD.encode(params.serialize_request(&key)?.pem()?);
    Ok(json!({
        "metadata": { "generateName": format!("{cluster}-"), "labels": { CLUSTER_NAME: cluster } },
        "spec": { "request": request, "signerName": "kubernetes.io/kube-apiserver-client", "usages": ["digital signature", "key encipherment", "client auth"] },
    }))
}

pub fn managed_cluster(name: &str) -> Value {
    json!({
        "apiVersion": "cluster.open-cluster-management.io/v1",
        "kind": "ManagedCluster",
        "metadata": { "name": name },
        "spec": { "hubAcceptsClient": false, "managedClusterClientConfigs": [{ "url": format!("https://{name}.example.com:6443") }] },
    })
}

/// So that no burst inherits CSRs that are still to be signed, or that hubgate would adopt.
pub async fn clear(hub: &Hub) -> anyhow::Result<()> {
    hub.admin.send(Method::DELETE, CSRS, "").await?;
    hub.admin.send(Method::DELETE, CLUSTERS, "").await.map(drop)
}

/// Names with their CSRs, which are signed before the clock starts.
fn applicants(count: usize) -> anyhow::Result<Vec<(String, Value)>> {
    (0..count).map(|_| fresh("edge")).map(|name| Ok((name.clone(), csr(&name)?))).collect()
}

pub struct Ocm {
    bootstrap: Api,
    /// The annotations that hubgate left on one real join's CSR and ManagedCluster, for the bare writer to repeat.
    on_csr: Value,
    on_cluster: Value,
}

impl Ocm {
    /// Adds a Grant policy, and has hubgate grant one join.
    pub async fn learn(hub: &Hub) -> anyhow::Result<Self> {
        hub.policy("edges", json!({ "action": "Grant", "match": { "protocols": ["ocm"], "clusters": ["edge-*"] } }))
            .await?;
        let bootstrap = hub.account("open-cluster-management", "agent-registration-bootstrap")?;
        let mut ocm = Self { bootstrap, on_csr: Value::Null, on_cluster: Value::Null };
        hub.quiet().await?;
        let before = hub.calls()?;
        ocm.gated_burst(hub, 1, 1).await?;
        let annotations = async |path| {
            anyhow::Ok(
                hub.admin.list(path).await?.pop().context("nothing was stored")?["metadata"]["annotations"].take(),
            )
        };
        (ocm.on_csr, ocm.on_cluster) = (annotations(CSRS).await?, annotations(CLUSTERS).await?);
        hub.await_writes(&before, &OCM_JOIN, 1).await.map(|()| ocm)
    }

    /// Returns the stored CSR.
    async fn apply(&self, (name, csr): &(String, Value)) -> anyhow::Result<Value> {
        self.bootstrap.send(Method::POST, CLUSTERS, managed_cluster(name).to_string()).await?;
        self.bootstrap.post(CSRS, csr).await
    }

    pub async fn gated_burst(&self, hub: &Hub, count: usize, width: usize) -> anyhow::Result<Duration> {
        let accepted =
            Arrivals::watch(&hub.admin, CLUSTERS, |cluster| cluster["spec"]["hubAcceptsClient"] == true).await?;
        let applicants = applicants(count)?;
        let took = pace::staged_burst("OCM joins through hubgate", count, width, async |index| {
            let acceptance = accepted.of(&applicants[index].0);
            self.apply(&applicants[index]).await.map(|_| acceptance)
        })
        .await?;
        let is_approved = |csr: &Value| csr["status"]["conditions"][0]["type"] == "Approved";
        ensure!(hub.admin.list(CSRS).await?.iter().all(is_approved), "a CSR was not approved");
        Ok(took)
    }

    /// It needs no claim and sets no owner, so it writes each object once.
    pub async fn bare_burst(&self, hub: &Hub, count: usize, width: usize) -> anyhow::Result<Duration> {
        let applicants = applicants(count)?;
        let acceptance =
            json!({ "metadata": { "annotations": self.on_cluster }, "spec": { "hubAcceptsClient": true } }).to_string();
        pace::burst("OCM joins by the bare writer", count, width, async |index| {
            let mut csr = self.apply(&applicants[index]).await?;
            csr["metadata"]["annotations"] = self.on_csr.clone();
            csr["status"]["conditions"] = json!([{ "type": "Approved", "status": "True", "reason": "Bare" }]);
            let (approval, cluster) = (
                format!("{CSRS}/{}/approval", text(&csr["metadata"]["name"])?),
                format!("{CLUSTERS}/{}", applicants[index].0),
            );
            tokio::try_join!(
                hub.admin.send(Method::PUT, &approval, csr.to_string()),
                hub.admin.patch(&cluster, &acceptance)
            )
            .map(drop)
        })
        .await
    }
}
