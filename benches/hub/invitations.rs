//! A list of invitations, by `hubgate invite --from` or by the bare writer, which replays one real invitation's objects.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures::future::try_join_all;
use hubgate::sandbox::Options;
use serde_json::{Value, json};

use crate::Size;
use crate::api::{Api, as_sent, text};
use crate::calls::INVITATION;
use crate::hub::{self, Hub, Writer};
use crate::pace::{self, fresh};
use crate::race::Race;
use crate::report::{Report, Target};

const CORE: &str = "/api/v1";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const HUBGATE: &str = "/apis/hubgate.dev/v1alpha1";
const A_YEAR: &str = r#"{"spec":{"expirationSeconds":31622400}}"#;

pub async fn measure(size: &Size, report: &mut Report) -> anyhow::Result<()> {
    // The checks of open invitations are timed by this, and are no part of making one.
    let serve_flags = vec!["--sweep-after=24h".into()];
    let mut hub = Hub::start(Options { serve_flags, ..hub::options("--standalone=fleet") }).await?;
    hub.hand_to(Writer::Hubgate).await?;
    let sample = workspace(&hub.admin).await?;
    invite(&hub, &sample, 1).await?;
    let bare = Bare::learn(&hub.admin, &sample).await?;
    hub.hand_to(Writer::Bare).await?;
    let width = pace::fastest_width(1, async |width| bare.burst(size.invitations / 10, width).await).await?;
    let mut race = Race::new(size.invitations, width);
    for writer in (0..size.rounds).flat_map(|round| Writer::in_turn(round + 1)) {
        hub.hand_to(writer).await?;
        if writer == Writer::Bare {
            race.bare.run(bare.burst(race.count, width)).await?;
            bare.clear().await?;
            continue;
        }
        let (before, workspace) = (hub.calls()?, workspace(&hub.admin).await?);
        race.hubgate.run(invite(&hub, &workspace, race.count)).await?;
        report.calls("invitations", hub.calls_within(&before, &INVITATION, race.count).await?);
    }
    report.race(&format!("A list of {} invitations", race.count), &race, Target::AtLeast(0.5));
    Ok(())
}

async fn workspace(admin: &Api) -> anyhow::Result<String> {
    let name = fresh("workspace");
    admin.post("/api/v1/namespaces", &json!({ "metadata": { "name": name } })).await.map(|_| name)
}

/// Times the whole command, from reading the list to its last file.
async fn invite(hub: &Hub, workspace: &str, count: usize) -> anyhow::Result<Duration> {
    let folder = tempfile::tempdir()?;
    let rows: String = (0..count).map(|_| format!("{},north\n", fresh("store"))).collect();
    std::fs::write(folder.path().join("list.csv"), format!("cluster,region\n{rows}"))?;
    let mut command = tokio::process::Command::from(hub.sandbox.hubgate());
    command.args(["invite", "-n", workspace, "--from", "list.csv", "--output-dir", "files"]).current_dir(&folder);
    let started = Instant::now();
    let output = command.output().await?;
    let took = started.elapsed();
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    ensure!(folder.path().join("files").read_dir()?.count() == count, "a file is missing");
    Ok(took)
}

struct Bare {
    admin: Api,
    invitation: Value,
    account: Value,
    /// Each with its resource.
    rights: Vec<(&'static str, Value)>,
    secret: Value,
}

impl Bare {
    async fn learn(admin: &Api, workspace: &str) -> anyhow::Result<Self> {
        let made = async |api: &str, resource: &str| {
            admin.list(&format!("{api}/namespaces/{workspace}/{resource}?labelSelector=hubgate.dev/invitation")).await
        };
        let mut rights = Vec::new();
        for resource in ["roles", "rolebindings"] {
            rights.extend(made(RBAC, resource).await?.into_iter().map(|object| (resource, object)));
        }
        let invitations = admin.list(&format!("{HUBGATE}/namespaces/{workspace}/joininvitations")).await;
        Ok(Self {
            admin: admin.clone(),
            invitation: invitations?.pop().context("no invitation")?,
            account: made(CORE, "serviceaccounts").await?.pop().context("no account")?,
            rights,
            secret: made(CORE, "secrets").await?.pop().context("no Secret")?,
        })
    }

    async fn burst(&self, count: usize, width: usize) -> anyhow::Result<Duration> {
        let workspace = workspace(&self.admin).await?;
        pace::burst("Invitations by the bare writer", count, width, async |_| self.write(&workspace).await).await
    }

    async fn write(&self, workspace: &str) -> anyhow::Result<()> {
        let sample = &self.invitation["metadata"];
        let name = fresh("store");
        let mut changes = vec![(text(&sample["name"])?, name.as_str()), (text(&sample["namespace"])?, workspace)];
        let create = async |api: &str, resource: &str, object: &Value, changes: &[(&str, &str)]| {
            let body =
                changes.iter().fold(as_sent(object.clone()).to_string(), |body, (old, new)| body.replace(old, new));
            self.admin.post(&format!("{api}/namespaces/{workspace}/{resource}"), &body).await
        };
        let invitation = create(HUBGATE, "joininvitations", &self.invitation, &changes).await?;
        changes.push((text(&sample["uid"])?, text(&invitation["metadata"]["uid"])?));
        let account = create(CORE, "serviceaccounts", &self.account, &changes).await?;
        changes.push((text(&self.account["metadata"]["uid"])?, text(&account["metadata"]["uid"])?));
        let token =
            format!("{CORE}/namespaces/{workspace}/serviceaccounts/{}/token", text(&account["metadata"]["name"])?);
        let rights = self.rights.iter().map(|(resource, object)| create(RBAC, resource, object, &changes));
        tokio::try_join!(self.admin.post(&token, &A_YEAR), try_join_all(rights))?;
        create(CORE, "secrets", &self.secret, &changes).await?;
        let status = format!("{HUBGATE}/namespaces/{workspace}/joininvitations/{name}/status");
        self.admin.patch(&status, &json!({ "status": self.invitation["status"] })).await
    }

    /// hubgate would end the bare writer's invitations, as their seals are another's, and so be busy in its own round.
    async fn clear(&self) -> anyhow::Result<()> {
        let ended = json!({ "status": { "state": "Spent", "secretName": null } });
        let mut stored = self.admin.list(&format!("{HUBGATE}/joininvitations")).await?;
        stored.retain(|invitation| {
            invitation["status"]["seal"] == self.invitation["status"]["seal"] && invitation["status"]["state"] == "Open"
        });
        let end = async |index: usize| {
            let (namespace, name) =
                (text(&stored[index]["metadata"]["namespace"])?, text(&stored[index]["metadata"]["name"])?);
            self.admin.patch(&format!("{HUBGATE}/namespaces/{namespace}/joininvitations/{name}/status"), &ended).await
        };
        pace::burst("Ending the bare writer's invitations", stored.len(), 16, end).await.map(drop)
    }
}
