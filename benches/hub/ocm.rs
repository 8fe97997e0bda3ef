//! OCM joins, through hubgate or by the bare writer: two creates by the agent, an approval and an acceptance.

use std::time::Duration;

use anyhow::Context;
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
        "metadata": { "name": cluster, "labels": { CLUSTER_NAME: cluster } },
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

/// Agents that share OCM's bootstrap account, and wait for their certificate and their ManagedCluster.
pub struct Agents {
    bootstrap: Api,
    certificates: Arrivals,
    clusters: Arrivals,
    /// Asks whether an agent has its rights, if a join counts only then.
    reviewer: Option<Api>,
}

impl Agents {
    pub async fn new(hub: &Hub, is_admitted: fn(&Value) -> bool) -> anyhow::Result<Self> {
        Ok(Self {
            bootstrap: hub.account("open-cluster-management", "agent-registration-bootstrap")?,
            certificates: Arrivals::watch(&hub.admin, CSRS, |csr| csr["status"]["certificate"].is_string()).await?,
            clusters: Arrivals::watch(&hub.admin, CLUSTERS, is_admitted).await?,
            reviewer: None,
        })
    }

    /// Agents that also wait for the condition of acceptance, and for their rights.
    pub async fn waiting_for_rights(hub: &Hub) -> anyhow::Result<Self> {
        Ok(Self { reviewer: Some(hub.admin.clone()), ..Self::new(hub, has_its_condition).await? })
    }

    /// Asks for the right that is written last.
    async fn await_rights(&self, cluster: &str) -> anyhow::Result<()> {
        let Some(reviewer) = &self.reviewer else { return Ok(()) };
        let attributes = json!({ "verb": "list", "group": "work.open-cluster-management.io", "resource": "manifestworks", "namespace": cluster });
        let review = json!({ "spec": { "groups": [format!("{PREFIX}:{cluster}")], "resourceAttributes": attributes } });
        pace::backing_off(async || {
            let answer = reviewer.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).await?;
            (answer["status"]["allowed"] == true).then_some(()).context("an agent lacks its rights")
        })
        .await
    }

    /// `answer` is given each stored CSR, for a writer that has no watch.
    pub async fn burst(
        &self,
        count: usize,
        width: usize,
        answer: impl AsyncFn(Value) -> anyhow::Result<()>,
    ) -> anyhow::Result<Duration> {
        let applicants = &applicants(count)?;
        pace::staged_burst("OCM joins", count, width, async |index| {
            let (name, csr) = &applicants[index];
            let (certificate, admission) = (self.certificates.of(name), self.clusters.of(name));
            self.bootstrap.send(Method::POST, CLUSTERS, managed_cluster(name).to_string()).await?;
            answer(self.bootstrap.post(CSRS, csr).await?).await?;
            Ok(async move {
                tokio::try_join!(certificate, admission)?;
                self.await_rights(name).await
            })
        })
        .await
    }
}

fn has_its_condition(cluster: &Value) -> bool {
    let mut conditions = cluster["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "HubAcceptedManagedCluster" && condition["status"] == "True")
}

fn is_accepted(cluster: &Value) -> bool {
    cluster["spec"]["hubAcceptsClient"] == true
}

pub async fn add_grant_policy(hub: &Hub) -> anyhow::Result<()> {
    hub.policy("edges", json!({ "action": "Grant", "match": { "protocols": ["ocm"], "clusters": ["edge-*"] } })).await
}

pub struct Ocm {
    /// The annotations that hubgate left on one real join's CSR and ManagedCluster, for the bare writer to repeat.
    on_csr: Value,
    on_cluster: Value,
}

impl Ocm {
    /// Adds a Grant policy, and has hubgate grant one join.
    pub async fn learn(hub: &Hub) -> anyhow::Result<Self> {
        add_grant_policy(hub).await?;
        let mut ocm = Self { on_csr: Value::Null, on_cluster: Value::Null };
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

    pub async fn gated_burst(&self, hub: &Hub, count: usize, width: usize) -> anyhow::Result<Duration> {
        Agents::new(hub, is_accepted).await?.burst(count, width, async |_| Ok(())).await
    }

    /// It needs no claim and sets no owner, so it writes each object once.
    pub async fn bare_burst(&self, hub: &Hub, count: usize, width: usize) -> anyhow::Result<Duration> {
        let acceptance =
            json!({ "metadata": { "annotations": self.on_cluster }, "spec": { "hubAcceptsClient": true } }).to_string();
        let grant = async |mut csr: Value| {
            csr["metadata"]["annotations"] = self.on_csr.clone();
            csr["status"]["conditions"] = json!([{ "type": "Approved", "status": "True", "reason": "Bare" }]);
            let name = text(&csr["metadata"]["name"])?;
            let (approval, cluster) = (format!("{CSRS}/{name}/approval"), format!("{CLUSTERS}/{name}"));
            tokio::try_join!(
                hub.admin.send(Method::PUT, &approval, csr.to_string()),
                hub.admin.patch(&cluster, &acceptance)
            )?;
            Ok(())
        };
        Agents::new(hub, is_accepted).await?.burst(count, width, grant).await
    }
}
