//! How soon a change to one Secret is written for many clusters that only pull, beside a bare writer of the same objects.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use http::Method;
use hubgate::sandbox::{Options, Project};
use serde_json::{Value, json};

use crate::Size;
use crate::api::{as_sent, text};
use crate::calls::{Budget, FLEET_PARCEL, OCM_PARCEL};
use crate::fleet::{API, names};
use crate::hub::{Hub, Writer, options};
use crate::ocm::{CLUSTERS, managed_cluster};
use crate::pace::{burst, fresh, until};
use crate::race::{Race, Rounds};
use crate::report::{Report, Target};

const WIDTH: usize = 48;
const SOURCE: &str = "/api/v1/namespaces/default/secrets/pull";
const WORKS: &str = "/apis/work.open-cluster-management.io/v1";
const PARCELS: &str = "labelSelector=hubgate.dev/parcel";
/// The name of the bare writer's twin of each parcel.
const TWIN: &str = "bare";
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// A method, a path and a body.
type Call = (Method, String, String);

/// One of the objects that a parcel consists of.
struct Piece {
    api: &'static str,
    resource: &'static str,
}

const DEPLOYMENT: Piece = Piece { api: API, resource: "bundledeployments" };
const VALUES: Piece = Piece { api: "/api/v1", resource: "secrets" };
const WORK: Piece = Piece { api: WORKS, resource: "manifestworks" };

impl Piece {
    async fn list(&self, hub: &Hub) -> anyhow::Result<Vec<Value>> {
        hub.admin.list(&format!("{}/{}?{PARCELS}", self.api, self.resource)).await
    }

    fn beside(&self, stored: &Value) -> anyhow::Result<String> {
        Ok(format!("{}/namespaces/{}/{}", self.api, text(&stored["metadata"]["namespace"])?, self.resource))
    }

    /// The call by which the bare writer makes its twin like `stored`, of the same kind as hubgate's.
    fn change(&self, stored: &Value) -> anyhow::Result<Call> {
        let (path, twin) = (format!("{}/{TWIN}", self.beside(stored)?), twin_of(stored));
        let method = if stored["spec"].is_null() { Method::PUT } else { Method::PATCH };
        Ok((method, path, twin.to_string()))
    }
}

/// Under another label, so that hubgate's watch of parcels does not carry it.
fn twin_of(stored: &Value) -> Value {
    let mut twin = as_sent(stored.clone());
    twin["metadata"]["name"] = TWIN.into();
    twin["metadata"]["labels"] = json!({ "example.dev/parcel": "true", "example.dev/secret-export": "pull" });
    twin
}

pub async fn measure(size: &Size, report: &mut Report) -> anyhow::Result<()> {
    race(size, "Fleet", &[DEPLOYMENT, VALUES], &FLEET_PARCEL, report).await?;
    race(size, "OCM", &[WORK], &OCM_PARCEL, report).await
}

async fn race(size: &Size, kind: &str, pieces: &[Piece], budget: &Budget, report: &mut Report) -> anyhow::Result<()> {
    let count = size.pulling;
    let hub = hub_with_parcels(kind, count).await?;
    let mut race = Race::new(count, WIDTH);
    for piece in pieces {
        let stored = &piece.list(&hub).await?;
        ensure!(stored.len() == count, "there are {} {}", stored.len(), piece.resource);
        let create = async |index: usize| {
            let twin = hub.admin.post(&piece.beside(&stored[index])?, &twin_of(&stored[index])).await?;
            // A status makes each later write of the object cost more.
            if stored[index]["status"].is_object() { report_absence(&hub, &twin).await } else { Ok(()) }
        };
        burst("The bare writer's twins", count, WIDTH, create).await?;
    }
    // The bare writer repeats the change that hubgate has made last, so hubgate makes one ahead.
    let mut changes = VecDeque::from([change_by_hubgate(&hub, pieces, budget, count, &mut Rounds::default()).await?]);
    for writer in (0..size.rounds).flat_map(Writer::in_turn) {
        if writer == Writer::Hubgate {
            changes.push_back(change_by_hubgate(&hub, pieces, budget, count, &mut race.hubgate).await?);
            continue;
        }
        let calls = changes.pop_front().context("hubgate has made no change")?;
        let write = async |index: usize| {
            for (method, path, body) in calls.iter().map(|of_piece| &of_piece[index]) {
                hub.admin.send(method.clone(), path, body.clone()).await?;
            }
            Ok(())
        };
        race.bare.run(burst("Changes by the bare writer", count, WIDTH, write)).await?;
    }
    report.race(&format!("A change to one Secret, written for {count} {kind} clusters"), &race, Target::AtLeast(0.7));
    report.figure(&format!("Memory with {count} {kind} parcels"), hub.memory()?.0, " MiB", Target::None, "");
    Ok(())
}

/// Changes the source, and times that until hubgate's last write. Returns the same change as the bare writer's calls.
async fn change_by_hubgate(
    hub: &Hub,
    pieces: &[Piece],
    budget: &Budget,
    count: usize,
    rounds: &mut Rounds,
) -> anyhow::Result<Vec<Vec<Call>>> {
    let before = hub.calls()?;
    let is_written =
        async || hub.calls()?.since(&before).cover(budget, count).then_some(()).context("writes are missing");
    let change = async {
        let started = Instant::now();
        hub.admin.patch(SOURCE, &json!({ "stringData": { "password": fresh("password").repeat(16) } })).await?;
        until(LOOK_EVERY, is_written).await.map(|()| started.elapsed())
    };
    rounds.run(change).await?;
    hub.calls_within(&before, budget, count).await?;
    let mut calls = Vec::new();
    for piece in pieces {
        calls.push(piece.list(hub).await?.iter().map(|stored| piece.change(stored)).collect::<Result<_, _>>()?);
    }
    Ok(calls)
}

/// A hub on which each of `count` clusters has a parcel with the Secret's data.
async fn hub_with_parcels(kind: &str, count: usize) -> anyhow::Result<Hub> {
    let projects = vec![Project::Fleet, Project::Ocm];
    let hub = Hub::start(Options { projects, ..options("--enable=secret-exports") }).await?;
    burst("Clusters", count, WIDTH, async |_| add_cluster(&hub, kind, &fresh("shop")).await).await?;
    let source = json!({ "metadata": { "name": "pull" }, "stringData": { "password": "first" } });
    hub.admin.post("/api/v1/namespaces/default/secrets", &source).await?;
    let spec = json!({ "secretRef": { "namespace": "default", "name": "pull" }, "source": { "kind": kind }, "namespaces": { "names": ["shop"] }, "via": "Agent" });
    let export = json!({ "apiVersion": "hubgate.dev/v1alpha1", "kind": "SecretExport", "metadata": { "name": "pull" }, "spec": spec });
    hub.admin.post("/apis/hubgate.dev/v1alpha1/secretexports", &export).await?;
    let last_write = if kind == "OCM" { "POST manifestworks" } else { "POST secrets" };
    until(LOOK_EVERY, async || {
        (hub.calls()?.of(last_write) >= count as u64).then_some(()).context("parcels are missing")
    })
    .await?;
    if kind == "OCM" {
        let (works, before) = (WORK.list(&hub).await?, hub.calls()?);
        burst("Agents' answers", count, WIDTH, async |index| report_absence(&hub, &works[index]).await).await?;
        hub.await_writes(&before, &OCM_PARCEL, count).await?;
    }
    hub.quiet().await?;
    Ok(hub)
}

async fn add_cluster(hub: &Hub, kind: &str, name: &str) -> anyhow::Result<()> {
    let (path, cluster, namespace) = if kind == "OCM" {
        let mut cluster = managed_cluster(name);
        cluster["spec"] = json!({ "hubAcceptsClient": true });
        (
            CLUSTERS.into(),
            cluster,
            json!({ "name": name, "labels": { "open-cluster-management.io/cluster-name": name } }),
        )
    } else {
        let cluster = json!({ "apiVersion": "fleet.cattle.io/v1alpha1", "kind": "Cluster", "metadata": { "name": name, "annotations": { "hubgate.dev/holder": "{}" } } });
        let marks = json!({ "fleet.cattle.io/cluster-namespace": "default", "fleet.cattle.io/cluster": name });
        let namespace = json!({ "name": names::namespace("default", name), "annotations": marks });
        (format!("{API}/namespaces/default/clusters"), cluster, namespace)
    };
    hub.admin.post("/api/v1/namespaces", &json!({ "metadata": namespace })).await?;
    hub.admin.post(&path, &cluster).await.map(drop)
}

/// Says what OCM's agent says if its cluster has no such Secret.
async fn report_absence(hub: &Hub, work: &Value) -> anyhow::Result<()> {
    let absent = json!([{ "type": "Available", "status": "False", "observedGeneration": 1, "reason": "Absent", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z" }]);
    let object = json!({ "resourceMeta": { "ordinal": 0 }, "conditions": absent });
    let status = json!({ "status": { "conditions": absent, "resourceStatus": { "manifests": [object] } } });
    hub.admin.patch(&format!("{}/{}/status", WORK.beside(work)?, text(&work["metadata"]["name"])?), &status).await
}
