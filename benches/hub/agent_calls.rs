//! What the calls of an agent that has joined cost the API server.

use http::Method;
use serde_json::json;

use crate::api::Api;
use crate::cpu::Cpu;
use crate::fleet::{API, Agents, Gated, Names};
use crate::hub::Hub;
use crate::pace::{burst, fresh};
use crate::report::{Report, Target};

const WIDTH: usize = 8;
const BATCHES: usize = 11;

pub struct Agent {
    client: Api,
    deployments: String,
    status: String,
}

/// Milliseconds of the API server's CPU.
pub struct Costs {
    list: f64,
    /// The same call by an administrator, whom RBAC is not asked about: a control.
    unchecked_list: f64,
    /// Its right is in the workspace, among those of all other agents.
    check_in: f64,
}

impl Agent {
    pub async fn join(hub: &Hub, agents: &Agents, gated: &Gated<'_>) -> anyhow::Result<Self> {
        let names = Names::of(&gated.sample(&hub.admin).await?)?;
        Ok(Self {
            client: agents.credential(&names.client_id).await?.0,
            deployments: format!("{API}/namespaces/{}/bundledeployments", names.namespace),
            status: format!("{API}/namespaces/{}/clusters/{}/status", agents.workspace, names.cluster),
        })
    }

    pub async fn may_read_contents(&self) -> anyhow::Result<bool> {
        let call = json!({ "group": "fleet.cattle.io", "resource": "contents", "verb": "get" });
        let review = json!({ "spec": { "resourceAttributes": call } });
        let answer = self.client.post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review).await?;
        Ok(answer["status"]["allowed"] == true)
    }

    pub async fn costs(&self, hub: &Hub, batch: usize) -> anyhow::Result<Costs> {
        hub.quiet().await?;
        let list = async |client: &Api| client.send(Method::GET, &self.deployments, "").await.map(drop);
        let check_in = async || {
            let agent = json!({ "lastSeen": jiff::Timestamp::now(), "namespace": fresh("fleet") });
            self.client.patch(&self.status, &json!([{ "op": "add", "path": "/status/agent", "value": agent }])).await
        };
        Ok(Costs {
            list: cost(batch, WIDTH, async || list(&self.client).await).await?,
            unchecked_list: cost(batch, WIDTH, async || list(&hub.admin).await).await?,
            // Several at once would conflict.
            check_in: cost(batch.div_ceil(10), 1, check_in).await?,
        })
    }
}

/// The median of several batches. On a full hub, one run of Go's collector can cost more than all calls together.
async fn cost(batch: usize, width: usize, call: impl AsyncFn() -> anyhow::Result<()>) -> anyhow::Result<f64> {
    let mut costs = Vec::new();
    for _ in 0..BATCHES {
        let mut cpu = Cpu::default();
        cpu.count(burst("An agent's calls", batch, width, async |_| call().await)).await?;
        costs.push(cpu.each(batch).get("kube-apiserver").copied().unwrap_or_default());
    }
    costs.sort_by(f64::total_cmp);
    Ok(costs[BATCHES / 2])
}

pub fn report(empty: &Costs, full: &Costs, clusters: usize, report: &mut Report) {
    for (call, empty, full, target) in [
        ("an agent's list", empty.list, full.list, Target::AtMost(1.5)),
        ("that list without RBAC", empty.unchecked_list, full.unchecked_list, Target::None),
        ("a check-in", empty.check_in, full.check_in, Target::None),
    ] {
        let measure = format!("API server's CPU for {call} at {clusters} clusters, against an empty hub");
        report.figure(&measure, full / empty, " x", target, &format!("{full:.2} ms against {empty:.2} ms"));
    }
}
