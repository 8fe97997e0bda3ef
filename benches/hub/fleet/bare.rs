//! The bare writer of Fleet grants. It replays the objects of one real grant under new names, so they are the same.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures::future::try_join_all;
use http::Method;
use hyper::body::Bytes;
use serde_json::{Map, Value, json};

use super::{Agents, CREDENTIALS, Gated, Names, RBAC, Timing, fresh_client_id};
use crate::api::{Api, as_sent, decoded, text};
use crate::hub::Hub;
use crate::pace;

const TEN_YEARS: &str = r#"{"spec":{"expirationSeconds":315360000}}"#;
/// Stand for the values that only an earlier write of the same grant can tell.
const CLUSTER_UID: &str = "(cluster UID)";
const TOKEN: &str = "(token)";
const CREDENTIAL_RIGHTS: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/cattle-fleet-clusters-system";
const SHARED: &str = "labelSelector=hubgate.dev/shared-binding";

struct Write {
    method: Method,
    path: String,
    body: String,
}

impl Write {
    fn new(method: Method, path: impl Into<String>, body: impl ToString) -> Self {
        Self { method, path: path.into(), body: body.to_string() }
    }

    fn create(api: &str, resource: &str, object: Value) -> Self {
        let within = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
        Self::new(Method::POST, format!("{api}{}/{resource}", within.unwrap_or_default()), as_sent(object))
    }
}

/// The writes to something that grants share.
struct Shared {
    /// For the grant that is the first in it.
    create: Vec<Write>,
    add: Write,
}

impl Shared {
    /// `list` is a JSON Pointer into the object at `path`.
    fn new(create: Vec<Write>, path: String, list: &str, entry: Value) -> Self {
        let add = json!([{ "op": "add", "path": format!("{list}/-"), "value": entry }]);
        Self { create, add: Write::new(Method::PATCH, path, add) }
    }
}

pub struct Bare<'a> {
    admin: Api,
    agents: &'a Agents,
    sample: Names,
    /// The account of the agents' token, as `workspace/name`.
    reader: String,
    /// The names of the shared objects that exist.
    known: RefCell<HashSet<String>>,
    cluster: Write,
    cluster_status: Write,
    ownership: Write,
    namespace: Write,
    shard: Shared,
    reader_role: Shared,
    bundle_binding: Write,
    other_rights: Vec<Write>,
    account: Write,
    token: Write,
    credential: Write,
    granted: Write,
}

impl<'a> Bare<'a> {
    /// Has hubgate grant one join, and reads back all that it wrote.
    pub async fn learn(hub: &Hub, agents: &'a Agents) -> anyhow::Result<Self> {
        let admin = &hub.admin;
        let registration = Gated::new(hub, agents).await?.sample(admin).await?;
        let sample = Names::of(&registration)?;
        let registration_path = agents.path(&format!("clusterregistrations/{}", sample.registration));
        let cluster_path = agents.path(&format!("clusters/{}", sample.cluster));
        let cluster = admin.get(&cluster_path).await?;
        let granted = async |api: &str, resource: &str| {
            let path = format!("{api}/{resource}?labelSelector=objectset.rio.cattle.io/hash={}", sample.hash);
            anyhow::Ok(Vec::from_iter(
                admin.list(&path).await?.into_iter().map(|found| Write::create(api, resource, found)),
            ))
        };
        let only = |mut writes: Vec<Write>| {
            writes.pop().filter(|_| writes.is_empty()).context("a grant has changed its shape")
        };
        let (inside, mut other_rights): (Vec<_>, Vec<_>) =
            granted(RBAC, "rolebindings").await?.into_iter().partition(|write| write.path.contains(&sample.namespace));
        other_rights.extend(granted(RBAC, "roles").await?);
        ensure!(other_rights.len() == 2, "a grant has changed its shape");
        let account = only(granted("/api/v1", "serviceaccounts").await?)?;
        let mut secret = as_sent(admin.get(&format!("{CREDENTIALS}/{}", sample.credential)).await?);
        let reader = text(&secret["metadata"]["annotations"]["hubgate.dev/reader"])?.to_owned();
        let data: Map<_, _> = serde_json::from_value(secret["data"].take())?;
        for (key, value) in data {
            secret["stringData"][&key] = if key == "token" { TOKEN.into() } else { decoded(&value)?.into() };
        }
        // With no webhook, the label and the stamp travel with the owner reference.
        let mut meta = as_sent(registration.clone())["metadata"].take();
        meta["ownerReferences"][0]["uid"] = CLUSTER_UID.into();
        let status = |path, object: &Value| {
            Write::new(Method::PATCH, format!("{path}/status"), json!({ "status": object["status"] }))
        };
        Ok(Self {
            cluster_status: status(&cluster_path, &cluster),
            cluster: Write::create(super::API, "clusters", cluster),
            ownership: Write::new(Method::PATCH, &registration_path, json!({ "metadata": meta })),
            namespace: Write::create(
                "/api/v1",
                "namespaces",
                admin.get(&format!("/api/v1/namespaces/{}", sample.namespace)).await?,
            ),
            shard: learn_shard(admin, &sample).await?,
            reader_role: learn_reader_role(admin, &sample, &reader).await?,
            bundle_binding: only(inside)?,
            other_rights,
            token: Write::new(
                Method::POST,
                format!("{}/{}-{}/token", account.path, sample.registration, sample.uid),
                TEN_YEARS,
            ),
            account,
            credential: Write::new(Method::POST, CREDENTIALS, secret),
            granted: status(&registration_path, &registration),
            admin: admin.clone(),
            agents,
            sample,
            reader,
            known: RefCell::default(),
        })
    }

    /// Like hubgate, it writes the credential after the rights. Unlike hubgate, it does not ask whether they work.
    pub async fn join(&self) -> anyhow::Result<Timing> {
        let (client_id, started) = (fresh_client_id(), Instant::now());
        let names = Names::of(&self.agents.register(&client_id).await?)?;
        let create = started.elapsed();
        let (sample_role, role) = (self.sample.reader_role(&self.reader)?, names.reader_role(&self.reader)?);
        let renamed = |text: &str| self.sample.renamed(text, &names).replace(&sample_role, &role);
        let fill = async |write: &Write, blank: &str, value: &str| {
            self.admin
                .send(write.method.clone(), &renamed(&write.path), renamed(&write.body).replace(blank, value))
                .await
        };
        let send = async |write| fill(write, TOKEN, "").await;
        let cluster = async {
            let cluster: Value = serde_json::from_slice(&send(&self.cluster).await?)?;
            let uid = text(&cluster["metadata"]["uid"])?;
            tokio::try_join!(send(&self.cluster_status), fill(&self.ownership, CLUSTER_UID, uid))
        };
        let account = async {
            send(&self.namespace).await?;
            // The API server sleeps for 50 ms on a create in a namespace that its own cache has not seen yet.
            self.share(&names.shard, &self.shard, &send).await?;
            let minting = async { send(&self.account).await.and(send(&self.token).await) };
            anyhow::Ok(serde_json::from_slice::<Value>(&tokio::try_join!(minting, send(&self.bundle_binding))?.0)?)
        };
        let check_in = try_join_all(self.other_rights.iter().map(&send));
        let (minted, ..) = tokio::try_join!(account, cluster, check_in, self.share(&role, &self.reader_role, &send))?;
        fill(&self.credential, TOKEN, text(&minted["status"]["token"])?).await?;
        let works = async { self.agents.use_credential(&client_id).await.map(|_| started.elapsed()) };
        let (join, _) = tokio::try_join!(works, send(&self.granted))?;
        Ok(Timing { create, join })
    }

    /// Creates what is shared under `name`, unless it is known to exist or turns out to.
    async fn share<'w>(
        &self,
        name: &str,
        shared: &'w Shared,
        send: &impl AsyncFn(&'w Write) -> anyhow::Result<Bytes>,
    ) -> anyhow::Result<()> {
        let is_new = self.known.borrow_mut().insert(name.into());
        if is_new && try_join_all(shared.create.iter().map(|write| send(write))).await.is_ok() {
            return Ok(());
        }
        pace::backing_off(async || send(&shared.add).await).await.map(drop)
    }

    /// Learns which shared objects hubgate has made meanwhile, so that no join tries to create one again.
    pub async fn catch_up(&self) -> anyhow::Result<()> {
        let mut known = HashSet::new();
        for path in [format!("{RBAC}/clusterrolebindings"), format!("{CREDENTIAL_RIGHTS}/roles")] {
            for shared in self.admin.list(&format!("{path}?{SHARED}")).await? {
                known.insert(text(&shared["metadata"]["name"])?.into());
            }
        }
        self.known.replace(known);
        Ok(())
    }

    pub async fn burst(&self, count: usize, width: usize) -> anyhow::Result<Duration> {
        self.catch_up().await?;
        pace::burst("Fleet joins by the bare writer", count, width, async |_| self.join().await.map(drop)).await
    }
}

async fn learn_shard(admin: &Api, sample: &Names) -> anyhow::Result<Shared> {
    let path = format!("{RBAC}/clusterrolebindings/{}", sample.shard);
    let mut binding = admin.get(&path).await?;
    let name = format!("{}-{}", sample.registration, sample.uid);
    let subject = json!({ "kind": "ServiceAccount", "namespace": sample.namespace, "name": name });
    binding["subjects"] = json!([subject]);
    Ok(Shared::new(vec![Write::create(RBAC, "clusterrolebindings", binding)], path, "/subjects", subject))
}

async fn learn_reader_role(admin: &Api, sample: &Names, reader: &str) -> anyhow::Result<Shared> {
    let name = sample.reader_role(reader)?;
    let path = format!("{CREDENTIAL_RIGHTS}/roles/{name}");
    let mut role = admin.get(&path).await?;
    role["rules"][0]["resourceNames"] = json!([sample.credential]);
    let binding = admin.get(&format!("{CREDENTIAL_RIGHTS}/rolebindings/{name}")).await?;
    let create = vec![Write::create(RBAC, "roles", role), Write::create(RBAC, "rolebindings", binding)];
    Ok(Shared::new(create, path, "/rules/0/resourceNames", json!(sample.credential)))
}
