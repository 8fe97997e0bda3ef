//! Fleet joins, through hubgate or by the bare writer. The agent's three calls are the same in both.

mod bare;
pub mod names;

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::Context;
use aws_lc_rs::digest::{SHA256, digest};
use futures::TryFutureExt;
use http::Method;
use serde_json::{Value, json};

use crate::api::{Api, decoded, text};
use crate::arrivals::Arrivals;
use crate::hub::Hub;
use crate::pace::{self, backing_off, fresh, until};
pub use bare::Bare;
pub use names::Names;

pub const API: &str = "/apis/fleet.cattle.io/v1alpha1";
pub const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const CREDENTIALS: &str = "/api/v1/namespaces/cattle-fleet-clusters-system/secrets";
pub const TOKEN: &str = "stores";
/// As long as the stock agent's.
const CLIENT_RANDOM: &str = "bcdfghjklmnpqrstvwxz2456789bcdfghjklmnpqrstvwxz2456789";

fn sha256(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

fn credential_name(client_id: &str) -> String {
    format!("c-{}", &sha256(&format!("{client_id}{CLIENT_RANDOM}"))[..61])
}

/// As long as the UID that the stock agent uses.
pub fn fresh_client_id() -> String {
    fresh("00000000-0000-4000-8000-0000")
}

/// What the stock agent sends.
pub fn registration(client_id: &str) -> Value {
    let labels = json!({ "env": "prod", "region": "north", "fleet.cattle.io/created-by-agent-pod": "fleet-agent-5d8c7b9f6-x2k4q" });
    json!({
        "apiVersion": "fleet.cattle.io/v1alpha1",
        "kind": "ClusterRegistration",
        "metadata": { "generateName": "request-", "labels": { "fleet.cattle.io/registration-token": TOKEN } },
        "spec": { "clientID": client_id, "clientRandom": CLIENT_RANDOM, "clusterLabels": labels },
    })
}

/// How long the create took, and how long it was until the credential worked.
pub struct Timing {
    pub create: Duration,
    pub join: Duration,
}

/// The agents of one workspace, which share a registration token.
pub struct Agents {
    pub workspace: String,
    pub token: Api,
    /// Credentials that failed their first use. A stock agent would have lost a minute.
    pub failed_first_uses: Cell<usize>,
}

impl Agents {
    /// Needs hubgate or Fleet's controller, which supplies the token.
    pub async fn new(hub: &Hub, workspace: &str) -> anyhow::Result<Self> {
        let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": workspace } });
        hub.sandbox.hub.apply(&namespace.to_string())?;
        let token = json!({ "apiVersion": "fleet.cattle.io/v1alpha1", "kind": "ClusterRegistrationToken", "metadata": { "name": TOKEN } });
        hub.admin.post(&format!("{API}/namespaces/{workspace}/clusterregistrationtokens"), &token).await?;
        let path = format!("/api/v1/namespaces/{workspace}/secrets/{TOKEN}");
        let secret = until(Duration::from_millis(50), async || hub.admin.get(&path).await).await?;
        let values: Value = serde_saphyr::from_str(&decoded(&secret["data"]["values"])?)?;
        let token = hub.admin.with_token(text(&values["token"])?);
        Ok(Self { workspace: workspace.into(), token, failed_first_uses: Cell::new(0) })
    }

    fn path(&self, resource: &str) -> String {
        format!("{API}/namespaces/{}/{resource}", self.workspace)
    }

    async fn register(&self, client_id: &str) -> anyhow::Result<Value> {
        let mut registration = registration(client_id);
        // Among thousands, two workspaces would now and then draw the same name, and one agent would have to ask again.
        registration["metadata"]["generateName"] = format!("{:.7}-", self.workspace).into();
        self.token.post(&self.path("clusterregistrations"), &registration).await
    }

    /// Waits for the credential. Returns a client with it, and the namespace that it is for.
    pub async fn credential(&self, client_id: &str) -> anyhow::Result<(Api, String)> {
        let path = format!("{CREDENTIALS}/{}", credential_name(client_id));
        let data = &backing_off(async || self.token.get(&path).await).await?["data"];
        Ok((self.token.with_token(&decoded(&data["token"])?), decoded(&data["deploymentNamespace"])?))
    }

    /// Returns a client with the credential, once that works.
    async fn use_credential(&self, client_id: &str) -> anyhow::Result<Api> {
        let (agent, namespace) = self.credential(client_id).await?;
        let path = format!("{API}/namespaces/{namespace}/bundledeployments");
        if agent.send(Method::GET, &path, "").await.is_err() {
            self.failed_first_uses.update(|count| count + 1);
            backing_off(async || agent.send(Method::GET, &path, "").await).await?;
        }
        Ok(agent)
    }

    async fn check_in(&self, agent: &Api, client_id: &str) -> anyhow::Result<()> {
        let status = self.path(&format!("clusters/{}/status", names::cluster(client_id)));
        let seen = json!({ "lastSeen": jiff::Timestamp::now(), "namespace": "cattle-fleet-system" });
        let patch = json!([{ "op": "add", "path": "/status/agent", "value": seen }]);
        // A Cluster may get its status a moment after the credential. The stock agent waits 15 s.
        backing_off(async || agent.patch(&status, &patch).await).await
    }
}

/// Joins that a controller grants, be it hubgate's or Fleet's.
pub struct Gated<'a> {
    agents: &'a Agents,
    credentials: Arrivals,
}

impl<'a> Gated<'a> {
    pub async fn new(hub: &Hub, agents: &'a Agents) -> anyhow::Result<Self> {
        Ok(Self { agents, credentials: Arrivals::watch(&hub.admin, CREDENTIALS, |_| true).await? })
    }

    /// Creates the registration, and returns it with the rest of the join.
    async fn begin(&self, client_id: String) -> anyhow::Result<(Value, impl Future<Output = anyhow::Result<Api>>)> {
        let arrival = self.credentials.of(&credential_name(&client_id));
        let registration = self.agents.register(&client_id).await?;
        Ok((registration, async move {
            arrival.await?;
            self.agents.use_credential(&client_id).await
        }))
    }

    /// One join, and its registration once that says it is granted.
    pub async fn sample(&self, admin: &Api) -> anyhow::Result<Value> {
        let (created, rest) = self.begin(fresh_client_id()).await?;
        rest.await?;
        let path = self.agents.path(&format!("clusterregistrations/{}", text(&created["metadata"]["name"])?));
        until(Duration::from_millis(10), async || {
            Some(admin.get(&path).await?).filter(|found| found["status"]["granted"] == true).context("not granted")
        })
        .await
    }

    pub async fn join(&self) -> anyhow::Result<Timing> {
        let started = Instant::now();
        let (_, rest) = self.begin(fresh_client_id()).await?;
        let create = started.elapsed();
        rest.await.map(|_| Timing { create, join: started.elapsed() })
    }

    /// One join. Returns a client with its credential, and the namespace that it is for.
    pub async fn agent(&self) -> anyhow::Result<(Api, String)> {
        let client_id = fresh_client_id();
        self.begin(client_id.clone()).await?.1.await?;
        self.agents.credential(&client_id).await
    }

    pub async fn burst(&self, what: &str, count: usize, width: usize) -> anyhow::Result<Duration> {
        let start = async |_| Ok(self.begin(fresh_client_id()).await?.1.map_ok(drop));
        pace::staged_burst(what, count, width, start).await
    }

    /// A burst whose agents check in `after` they have their credentials, so that hubgate deletes those meanwhile.
    /// The time ends at the last working credential.
    pub async fn burst_with_check_ins(
        &self,
        what: &str,
        count: usize,
        width: usize,
        after: Duration,
    ) -> anyhow::Result<Duration> {
        let started = Instant::now();
        let last_credential = &Cell::new(Duration::ZERO);
        let start = async |_| {
            let client_id = fresh_client_id();
            let (_, rest) = self.begin(client_id.clone()).await?;
            Ok(async move {
                let agent = rest.await?;
                last_credential.set(started.elapsed());
                tokio::time::sleep(after).await;
                self.agents.check_in(&agent, &client_id).await
            })
        };
        pace::staged_burst(what, count, width, start).await?;
        Ok(last_credential.get())
    }
}
