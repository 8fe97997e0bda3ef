//! The hub under test, with or without hubgate, and what can be read off hubgate's process.

use std::time::Duration;

use anyhow::{Context, ensure};
use http::Method;
use hubgate::sandbox::{Options, Replica, Sandbox};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::time::sleep;

use crate::api::Api;
use crate::calls::{Budget, Calls};
use crate::pace::until;
use crate::{cpu, ocm};

const LOOK_EVERY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    Hubgate,
    Bare,
}

impl Writer {
    /// Whoever goes second meets a fuller server, so they take turns.
    pub fn in_turn(round: usize) -> [Self; 2] {
        if round.is_multiple_of(2) { [Self::Hubgate, Self::Bare] } else { [Self::Bare, Self::Hubgate] }
    }
}

pub struct Hub {
    pub sandbox: Sandbox,
    /// The cheapest caller there is: a static token in `system:masters`, so no certificate, RBAC or rate limit.
    pub admin: Api,
    pub admin_token: String,
    _tokens: NamedTempFile,
}

pub fn options(features: &str) -> Options {
    let real_crds = std::env::var_os("HUBGATE_TEST_CRDS").map(Into::into);
    Options { real_crds, ..Options::new(env!("CARGO_BIN_EXE_hubgate").into(), vec![features.into()]) }
}

impl Hub {
    pub async fn start(options: Options) -> anyhow::Result<Self> {
        let mut hub = Self::without_hubgate(options).await?;
        hub.start_hubgate()?;
        Ok(hub)
    }

    pub fn start_hubgate(&mut self) -> anyhow::Result<()> {
        self.sandbox.install()?;
        self.sandbox.serve()
    }

    pub async fn without_hubgate(mut options: Options) -> anyhow::Result<Self> {
        let (tokens, mut secret) = (NamedTempFile::new()?, [0; 16]);
        aws_lc_rs::rand::fill(&mut secret).ok().context("no random bytes")?;
        let token = hex::encode(secret);
        std::fs::write(&tokens, format!("{token},bench,bench,system:masters\n"))?;
        options.api_server_flags.push(format!("--token-auth-file={}", tokens.path().display()));
        let sandbox = Sandbox::without_hubgate(options)?;
        let admin = Api::anonymous(&sandbox.hub.kubeconfig).await?.with_token(&token);
        Ok(Self { sandbox, admin, admin_token: token, _tokens: tokens })
    }

    /// For the bare writer, hubgate is stopped and the API server has no webhook at all.
    pub async fn hand_to(&mut self, writer: Writer) -> anyhow::Result<()> {
        match (writer, self.sandbox.server.is_some()) {
            (Writer::Bare, true) => {
                let parts = "apiservice/v1alpha1.ops.hubgate.dev validatingwebhookconfiguration/hubgate mutatingwebhookconfiguration/hubgate";
                self.sandbox.hub.run_kubectl(&format!("delete {parts}"), "")?;
                self.sandbox.stop()?;
            }
            (Writer::Hubgate, false) => self.start_hubgate()?,
            _ => {}
        }
        // The API server learns of its webhooks through a watch.
        until(LOOK_EVERY, async || {
            let probe =
                self.admin.post(&format!("{}?dryRun=All", ocm::CLUSTERS), &ocm::managed_cluster("probe")).await?;
            ensure!(probe["metadata"]["annotations"].is_object() == (writer == Writer::Hubgate), "the webhooks lag");
            Ok(())
        })
        .await?;
        sleep(Duration::from_secs(1)).await;
        if writer == Writer::Hubgate { self.quiet().await } else { Ok(()) }
    }

    pub fn account(&self, namespace: &str, name: &str) -> anyhow::Result<Api> {
        let token = self.sandbox.hub.run_kubectl(&format!("create token {name} --namespace {namespace}"), "")?;
        Ok(self.admin.with_token(token.trim()))
    }

    /// Creates a JoinPolicy.
    pub async fn policy(&self, name: &str, spec: Value) -> anyhow::Result<()> {
        let policy = json!({ "apiVersion": "hubgate.dev/v1alpha1", "kind": "JoinPolicy", "metadata": { "name": name }, "spec": spec });
        self.admin.post("/apis/hubgate.dev/v1alpha1/joinpolicies", &policy).await.map(drop)
    }

    pub fn hubgate(&self) -> anyhow::Result<&Replica> {
        self.sandbox.server.as_ref().context("hubgate is not running")
    }

    pub fn calls(&self) -> anyhow::Result<Calls> {
        Calls::parse(&self.hubgate()?.get("/metrics")?)
    }

    /// Waits until hubgate leads and has made no call for a second.
    pub async fn quiet(&self) -> anyhow::Result<()> {
        until(Duration::ZERO, async || {
            let metrics = self.hubgate()?.get("/metrics")?;
            sleep(Duration::from_secs(1)).await;
            ensure!(
                metrics.contains("\nhubgate_leader 1") && Calls::parse(&metrics)? == self.calls()?,
                "hubgate is busy"
            );
            Ok(())
        })
        .await
    }

    /// Waits for the writes that `count` pieces of work need, some of which hubgate puts off.
    pub async fn await_writes(&self, before: &Calls, budget: &Budget, count: usize) -> anyhow::Result<()> {
        until(LOOK_EVERY, async || {
            let calls = self.calls()?.since(before);
            ensure!(calls.cover(budget, count), "writes are missing from {calls:?}");
            Ok(())
        })
        .await
    }

    /// The calls since `before`, once there are no more to come. Fails unless they fit the budget.
    pub async fn calls_within(&self, before: &Calls, budget: &Budget, count: usize) -> anyhow::Result<Calls> {
        self.await_writes(before, budget, count).await?;
        self.quiet().await?;
        let calls = self.calls()?.since(before);
        calls.check(budget, count).map(|()| calls)
    }

    /// How often the API server has read all ClusterRoleBindings, which it does unasked for a writer that may not escalate.
    pub async fn binding_lists(&self) -> anyhow::Result<u64> {
        let metrics = self.admin.send(Method::GET, "/metrics", "").await?;
        let is_wanted = |line: &&str| {
            ["apiserver_storage_list_total{", "apiserver_cache_list_total{"].iter().any(|name| line.starts_with(name))
                && line.contains("clusterrolebindings")
        };
        let counts = str::from_utf8(&metrics)?.lines().filter(is_wanted).filter_map(|line| line.rsplit(' ').next());
        Some(counts.map(str::parse::<u64>).sum::<Result<_, _>>()?)
            .filter(|&lists| lists > 0)
            .context("no metric of lists")
    }

    /// In MiB: all that is resident, and the part of it that is pages of the program and its libraries.
    pub fn memory(&self) -> anyhow::Result<(f64, f64)> {
        Ok((self.mebibytes("VmRSS:")?, self.mebibytes("RssFile:")?))
    }

    pub fn peak_memory(&self) -> anyhow::Result<f64> {
        self.mebibytes("VmHWM:")
    }

    fn mebibytes(&self, field: &str) -> anyhow::Result<f64> {
        cpu::mebibytes(self.hubgate()?.process.id(), field)
    }

    /// From the kernel, because the metric has whole seconds only.
    pub fn cpu_time(&self) -> anyhow::Result<Duration> {
        Ok(cpu::Process::read(self.hubgate()?.process.id()).context("no CPU time for hubgate")?.cpu)
    }
}
