//! Fleet members that return to a rebuilt hub by their keys, against ordinary joins on the same hub.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures::StreamExt;
use http::Method;
use hubgate::sandbox::{Options, run};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::Size;
use crate::api::{Api, as_sent, text};
use crate::fleet::{API, Agents, Gated, RBAC, registration};
use crate::hub::{Hub, options};
use crate::latencies::Latencies;
use crate::pace::{burst, fresh, until};
use crate::race::Race;
use crate::report::{Report, Target};

const WIDTH: usize = 32;
/// How many connections a flood has open at once.
const FLOOD_WIDTH: usize = 128;
/// The lasting name of the members' port. Each hub listens on a port of its own behind it.
const URL: &str = "https://127.0.0.1";
const WORKSPACE: &str = "fleet-default";
const OWN_SECRETS: &str = "/api/v1/namespaces/hubgate-system/secrets";
/// The members return in this many bursts, which take turns with as many of joins.
const TURNS: usize = 3;

/// A helper, which makes the real one's calls to the hub.
struct Member {
    key: Ed25519KeyPair,
    /// The hub's answer to its enrolment.
    enrolled: Value,
    namespace: String,
}

fn members_options() -> Options {
    let mut options = options("--standalone=fleet");
    options.features.extend(["--enable=fleet,api,members".into(), format!("--member-url={URL}")]);
    options
}

pub async fn measure(size: &Size, report: &mut Report) -> anyhow::Result<()> {
    let former = Hub::start(members_options()).await?;
    let members = join_and_enrol(&former, size.returning).await?;
    let hub = rebuild(former).await?;
    let agents = Agents::new(&hub, WORKSPACE).await?;
    let mut race = Race::new(size.returning / TURNS, WIDTH);
    for (turn, members) in members.chunks_exact(race.count).enumerate() {
        // Whichever goes second meets a fuller server.
        for is_of_returns in [turn % 2 == 0, turn % 2 == 1] {
            hub.quiet().await?;
            if is_of_returns {
                let recover = async |index: usize| members[index].recover(&hub).await;
                race.hubgate.run(burst("Returns", race.count, WIDTH, recover)).await?;
            } else {
                race.bare.run(Gated::new(&hub, &agents).await?.burst("Joins", race.count, WIDTH)).await?;
            }
        }
    }
    report.race(
        &format!("{} returns to a rebuilt hub, against joins", race.count * TURNS),
        &race,
        Target::AtLeast(0.8),
    );
    under_a_flood(&hub, &agents, &members, size, report).await
}

/// What strangers at the members' port add to a webhook's time, and to a member's.
async fn under_a_flood(
    hub: &Hub,
    agents: &Agents,
    members: &[Member],
    size: &Size,
    report: &mut Report,
) -> anyhow::Result<()> {
    let dry_run = format!("{API}/namespaces/{WORKSPACE}/clusterregistrations?dryRun=All");
    let (mut creates, mut checks) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
    let mut sample = async |index: usize| {
        for member in members.iter().take(size.single_joins) {
            tokio::time::sleep(Duration::from_millis(100)).await;
            let started = Instant::now();
            agents.token.post(&dry_run, &registration(&fresh("probe"))).await?;
            creates[index].push(started.elapsed());
            let started = Instant::now();
            member
                .ask(hub.sandbox.member_port, u32::MAX.into(), json!({ "type": "Check", "isStranded": false }))
                .await?;
            checks[index].push(started.elapsed());
        }
        anyhow::Ok(())
    };
    hub.quiet().await?;
    sample(0).await?;

    let stranger =
        Member { key: Ed25519KeyPair::generate()?, enrolled: members[0].enrolled.clone(), namespace: String::new() };
    let (port, (stop, stopped)) = (hub.sandbox.member_port, oneshot::channel::<()>());
    let flood = std::thread::spawn(move || {
        let forge = async |_| stranger.ask(port, 0, json!({ "type": "Check", "isStranded": true })).await.is_ok();
        let answers = futures::stream::iter(0..).map(forge).buffer_unordered(FLOOD_WIDTH).take_until(stopped);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        anyhow::Ok(runtime.block_on(answers.collect::<Vec<_>>()))
    });
    let started = Instant::now();
    let sampled = sample(1).await;
    drop(stop);
    let answers = flood.join().ok().context("the flood has panicked")??;
    sampled?;
    ensure!(!answers.contains(&true), "a stranger got an answer");
    let rate = answers.len() as f64 / started.elapsed().as_secs_f64();
    for (what, [quiet, flooded]) in [("A create through both webhooks", creates), ("A member's check", checks)] {
        let times = [flooded, quiet].map(Latencies::from_iter);
        report.medians(&format!("{what}, with {rate:.0} forged requests a second"), times, Target::None);
    }
    Ok(())
}

async fn join_and_enrol(hub: &Hub, count: usize) -> anyhow::Result<Vec<Member>> {
    let agents = Agents::new(hub, WORKSPACE).await?;
    let gated = Gated::new(hub, &agents).await?;
    let joined = RefCell::new(Vec::new());
    let join = async |_| gated.agent().await.map(|agent| joined.borrow_mut().push(agent));
    burst("Joins of the former hub", count, WIDTH, join).await?;
    // A cluster's record follows its join after a lull.
    tokio::time::sleep(Duration::from_secs(2)).await;
    hub.quiet().await?;
    let (joined, members) = (joined.take(), RefCell::new(Vec::new()));
    let enrol = async |index: usize| {
        let (agent, namespace) = &joined[index];
        let key = Ed25519KeyPair::generate()?;
        let enrolment = json!({ "key": URL_SAFE_NO_PAD.encode(key.public_key()), "counter": 0 });
        let send = async || agent.post("/apis/ops.hubgate.dev/v1alpha1/enrolments", &enrolment).await;
        let enrolled = until(Duration::from_secs(1), send).await?;
        members.borrow_mut().push(Member { key, enrolled, namespace: namespace.clone() });
        Ok(())
    };
    burst("Enrolments", count, WIDTH, enrol).await?;
    Ok(members.take())
}

/// A new hub with the objects of the `former`, whose members may recover.
async fn rebuild(former: Hub) -> anyhow::Result<Hub> {
    let own_secret = as_sent(former.admin.get(&format!("{OWN_SECRETS}/hubgate")).await?);
    let mut backup = Vec::new();
    for (api, resource) in [
        ("/api/v1", "namespaces"),
        ("/apis/hubgate.dev/v1alpha1", "clusterrecords"),
        ("/api/v1", "serviceaccounts"),
        (RBAC, "roles"),
        (RBAC, "rolebindings"),
        (RBAC, "clusterrolebindings"),
        (API, "clusters"),
        (API, "clusterregistrations"),
    ] {
        let mut objects = former.admin.list(&format!("{api}/{resource}")).await?;
        // The new hub makes its own default accounts, and its own token.
        objects.retain(|object| object["metadata"]["name"] != "default" && !is_a_tokens(object));
        backup.push((api, resource, objects));
    }
    drop(former);

    let mut hub = Hub::without_hubgate(members_options()).await?;
    hub.sandbox.install()?;
    hub.admin.post(OWN_SECRETS, &own_secret).await?;
    hub.sandbox.serve()?;
    for (api, resource, objects) in &backup {
        let restore = async |index: usize| {
            let mut object = as_sent(objects[index].clone());
            object["metadata"]["ownerReferences"].take();
            let within = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
            match hub.admin.post(&format!("{api}{}/{resource}", within.unwrap_or_default()), &object).await {
                Err(error) if !error.to_string().contains("AlreadyExists") => Err(error),
                _ => Ok(()),
            }
        };
        burst(&format!("Restore of {resource}"), objects.len(), WIDTH, restore).await?;
    }
    run(hub.sandbox.hubgate().args(["recover", "--without-work", "--yes"]), "")?;
    Ok(hub)
}

fn is_a_tokens(object: &Value) -> bool {
    object["metadata"]["name"].as_str().is_some_and(|name| name.contains(crate::fleet::TOKEN))
}

impl Member {
    /// Ends once the new token has worked and the hub knows that. A helper that is told `Later` starts again.
    async fn recover(&self, hub: &Hub) -> anyhow::Result<()> {
        let (port, counter) = (hub.sandbox.member_port, Cell::new(0));
        let counted = || counter.replace(counter.get() + 1) + 1;
        until(Duration::from_secs(1), async || {
            let checked = self.ask(port, counter.get(), json!({ "type": "Check", "isStranded": true })).await?;
            ensure!(checked["type"] == "Recover", "the check got {checked}");
            let renewal = counted();
            let issued =
                self.ask(port, renewal, json!({ "type": "Renew", "cause": "Recovery", "request": "" })).await?;
            let token = text(&issued["credential"]).with_context(|| format!("the renewal got {issued}"))?;
            let work = format!("{API}/namespaces/{}/bundledeployments", self.namespace);
            hub.admin.with_token(token).send(Method::GET, &work, "").await?;
            let confirmed = self.ask(port, counted(), json!({ "type": "Confirm", "renewal": renewal })).await?;
            ensure!(confirmed["type"] == "Idle", "the confirmation got {confirmed}");
            Ok(())
        })
        .await
    }

    /// Sends one request over a connection of its own, as the helper does. Returns the outcome.
    async fn ask(&self, port: u16, counter: u64, ask: Value) -> anyhow::Result<Value> {
        let now = jiff::Timestamp::now().as_second();
        let claims = json!({
            "iss": self.enrolled["cluster"],
            "sub": self.enrolled["cluster"],
            "aud": URL,
            "iat": now,
            "exp": now + 60,
            "jti": fresh("request"),
            "key": URL_SAFE_NO_PAD.encode(self.key.public_key()),
            "receipt": self.enrolled["receipt"],
            "counter": counter,
            "ask": ask,
        });
        let signed = [json!({ "alg": "EdDSA" }), claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let request = format!("{signed}.{}", URL_SAFE_NO_PAD.encode(self.key.sign(signed.as_bytes())));

        let mut config = kube::Config::new(format!("{URL}:{port}").parse()?);
        let authorities = pem::parse_many(text(&self.enrolled["authorities"])?)?;
        config.root_cert = Some(authorities.into_iter().map(pem::Pem::into_contents).collect());
        Ok(Api::new(&config)?.post("/v1/member", &request).await?["outcome"].take())
    }
}
