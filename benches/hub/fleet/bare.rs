//! The bare writer of Fleet grants. It replays the objects of one real grant under new names, so they are the same.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use futures::future::try_join_all;
use http::Method;
use serde_json::{Map, Value, json};

use super::{Agents, CREDENTIALS, Gated, RBAC, Timing, credential_name, fresh_client_id, sha256};
use crate::api::{Api, as_sent, decoded, text};
use crate::hub::Hub;
use crate::pace::{self, until};

const TEN_YEARS: &str = r#"{"spec":{"expirationSeconds":315360000}}"#;
/// Stand for the values that only an earlier write of the same grant can tell.
const CLUSTER_UID: &str = "(cluster UID)";
const TOKEN: &str = "(token)";

/// The names that differ from one grant to the next.
struct Names {
    namespace: String,
    cluster: String,
    registration: String,
    uid: String,
    client_id: String,
    credential: String,
    hash: String,
}

impl Names {
    fn of(registration: &Value) -> anyhow::Result<Self> {
        let (meta, client_id) = (&registration["metadata"], text(&registration["spec"]["clientID"])?);
        let (workspace, name) = (text(&meta["namespace"])?, text(&meta["name"])?);
        let cluster = format!("cluster-{}", &sha256(client_id)[..12]);
        let set = format!("cluster-registrationfleet.cattle.io/v1alpha1, Kind=ClusterRegistration{name}{workspace}");
        Ok(Self {
            namespace: format!("cluster-{workspace}-{cluster}-{}", &sha256(&format!("{workspace}::{cluster}"))[..12]),
            cluster,
            registration: name.into(),
            uid: text(&meta["uid"])?.into(),
            client_id: client_id.into(),
            credential: credential_name(client_id),
            hash: hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, set.as_bytes())),
        })
    }

    /// The namespace comes first, as it contains the Cluster's name.
    fn all(&self) -> [&str; 7] {
        [&self.namespace, &self.cluster, &self.registration, &self.uid, &self.client_id, &self.credential, &self.hash]
            .map(String::as_str)
    }
}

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

pub struct Bare<'a> {
    admin: Api,
    agents: &'a Agents,
    sample: Names,
    cluster: Write,
    cluster_status: Write,
    ownership: Write,
    namespace: Write,
    content_binding: Write,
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
        let (admin, gated) = (&hub.admin, Gated::new(hub, agents).await?);
        let (created, rest) = gated.begin(fresh_client_id()).await?;
        rest.await?;
        let sample = Names::of(&created)?;
        let registration_path = agents.path(&format!("clusterregistrations/{}", sample.registration));
        let registration = until(Duration::from_millis(10), async || {
            Some(admin.get(&registration_path).await?)
                .filter(|found| found["status"]["granted"] == true)
                .context("not granted")
        })
        .await?;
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
        ensure!(other_rights.len() == 4, "a grant has changed its shape");
        let account = only(granted("/api/v1", "serviceaccounts").await?)?;
        let mut secret = as_sent(admin.get(&format!("{CREDENTIALS}/{}", sample.credential)).await?);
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
            content_binding: only(granted(RBAC, "clusterrolebindings").await?)?,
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
        })
    }

    /// Like hubgate, it writes the credential after the rights. Unlike hubgate, it does not ask whether they work.
    pub async fn join(&self) -> anyhow::Result<Timing> {
        let (client_id, started) = (fresh_client_id(), Instant::now());
        let names = Names::of(&self.agents.register(&client_id).await?)?;
        let create = started.elapsed();
        let renamed = |text: &str| {
            self.sample
                .all()
                .into_iter()
                .zip(names.all())
                .fold(text.to_owned(), |text, (old, new)| text.replace(old, new))
        };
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
            send(&self.content_binding).await?;
            let minting = async { send(&self.account).await.and(send(&self.token).await) };
            anyhow::Ok(serde_json::from_slice::<Value>(&tokio::try_join!(minting, send(&self.bundle_binding))?.0)?)
        };
        let (minted, ..) = tokio::try_join!(account, cluster, try_join_all(self.other_rights.iter().map(&send)))?;
        fill(&self.credential, TOKEN, text(&minted["status"]["token"])?).await?;
        let works = async { self.agents.use_credential(&client_id).await.map(|()| started.elapsed()) };
        let (join, _) = tokio::try_join!(works, send(&self.granted))?;
        Ok(Timing { create, join })
    }

    pub async fn burst(&self, count: usize, width: usize) -> anyhow::Result<Duration> {
        pace::burst("Fleet joins by the bare writer", count, width, async |_| self.join().await.map(drop)).await
    }
}
