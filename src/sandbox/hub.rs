//! A control plane with hubgate installed from its own manifests, and run under its own account.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::control_plane::ControlPlane;
use super::crds::projects_of;
use super::ports::free_port;
use super::process::run;
use super::replica::Replica;
use crate::client::kubeconfig::PrivateFile;
use crate::integrations;
use crate::integrations::sandbox::SandboxHub;
use crate::kinds::projects::Project;
use crate::names::{API_SERVICE, NAME, NAMESPACE};

#[derive(Clone)]
pub struct Options {
    /// The hubgate binary.
    pub program: PathBuf,
    /// For both `hubgate manifests` and `hubgate serve`.
    pub features: Vec<String>,
    pub serve_flags: Vec<String>,
    pub api_server_flags: Vec<String>,
    /// Whose CRDs to install, and the folder of their real ones.
    pub projects: Vec<Project>,
    pub real_crds: Option<PathBuf>,
}

impl Options {
    pub fn new(program: PathBuf, features: Vec<String>) -> Self {
        let projects = projects_of(integrations::ALL.iter().filter(|integration| integration.is_enabled_by_default));
        Self { program, features, serve_flags: Vec::new(), api_server_flags: Vec::new(), projects, real_crds: None }
    }
}

pub struct Sandbox {
    pub server: Option<Replica>,
    pub hub: ControlPlane,
    pub options: Options,
    /// Where the API server calls hubgate.
    pub port: u16,
    /// Where that hubgate serves members, if it does.
    pub member_port: u16,
}

impl Sandbox {
    pub fn start(options: Options) -> anyhow::Result<Self> {
        let mut sandbox = Self::without_hubgate(options)?;
        sandbox.install()?;
        sandbox.serve()?;
        Ok(sandbox)
    }

    pub fn without_hubgate(options: Options) -> anyhow::Result<Self> {
        let mut hub = ControlPlane::start(&options.api_server_flags)?;
        hub.install_crds(&options.projects, options.real_crds.as_deref())?;
        hub.start_controllers()?;
        for integration in integrations::ALL {
            (integration.seed_sandbox)(&hub)?;
        }
        Ok(Self { server: None, hub, options, port: free_port()?, member_port: free_port()? })
    }

    /// hubgate, as the hub's administrator and with none of our own `HUBGATE_` variables.
    pub fn hubgate(&self) -> Command {
        let mut command = Command::new(&self.options.program);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("HUBGATE_")) {
            command.env_remove(name);
        }
        command.env("KUBECONFIG", &self.hub.kubeconfig);
        command
    }

    pub fn install(&self) -> anyhow::Result<()> {
        let outside = format!("--outside=localhost:{}", self.port);
        self.hub.apply(&run(self.hubgate().args(["manifests", &outside]).args(&self.options.features), "")?)?;
        self.hub.await_crds()
    }

    /// Starts a replica, which is not yet ready.
    pub fn spawn_replica(&self, name: &str, port: u16) -> anyhow::Result<Replica> {
        self.spawn_through(self.hubgate(), name, port)
    }

    /// The same, with a `command` that runs hubgate with the arguments that are added to it.
    pub fn spawn_through(&self, command: Command, name: &str, port: u16) -> anyhow::Result<Replica> {
        self.spawn(command, &self.hub.sign_in(NAMESPACE, NAME)?, name, port)
    }

    /// Starts a replica that reaches the hub by way of `relay`, a port on loopback.
    pub fn spawn_relayed(&self, relay: u16, name: &str, port: u16) -> anyhow::Result<Replica> {
        let direct = std::fs::read_to_string(self.hub.sign_in(NAMESPACE, NAME)?)?;
        let relayed = direct.replace(&self.hub.url, &format!("https://127.0.0.1:{relay}"));
        let kubeconfig = self.hub.workdir.path.join(format!("{name}.kubeconfig"));
        PrivateFile::prepare(&kubeconfig)?.write(&relayed)?;
        self.spawn(self.hubgate(), &kubeconfig, name, port)
    }

    fn spawn(&self, mut command: Command, kubeconfig: &Path, name: &str, port: u16) -> anyhow::Result<Replica> {
        let metrics_port = free_port()?;
        command.args([
            "serve",
            &format!("--listen=127.0.0.1:{port}"),
            &format!("--metrics-listen=127.0.0.1:{metrics_port}"),
        ]);
        // As a variable, so that a flag can override it.
        let member_port = if port == self.port { self.member_port } else { free_port()? };
        command.env("HUBGATE_MEMBER_LISTEN", format!("127.0.0.1:{member_port}"));
        command.args(&self.options.features).args(&self.options.serve_flags).env("KUBECONFIG", kubeconfig);
        Ok(Replica { process: self.hub.workdir.spawn(name, &mut command)?, port, metrics_port })
    }

    /// Starts hubgate, and waits until the API server reaches it.
    pub fn serve(&mut self) -> anyhow::Result<()> {
        let mut replica = self.spawn_replica(NAME, self.port)?;
        replica.wait_until_ready()?;
        replica.process.wait_until(|| self.reaches_hubgate())?;
        self.server = Some(replica);
        Ok(())
    }

    pub fn reaches_hubgate(&self) -> anyhow::Result<()> {
        let admin = &self.hub.admin;
        if admin.get("/apis/apiregistration.k8s.io/v1/apiservices")?.contains(API_SERVICE) {
            admin.get(&format!("/apis/{}/joinrequests?fieldSelector=metadata.name=none", crate::api::API_VERSION))?;
        }
        Ok(())
    }

    /// Stops hubgate as Kubernetes would.
    pub fn stop(&mut self) -> anyhow::Result<()> {
        let mut process = self.server.take().context("hubgate is not running")?.process;
        process.signal("TERM")?;
        let status = process.wait()?;
        anyhow::ensure!(status.success(), "hubgate ended with {status}");
        Ok(())
    }

    /// Makes `member` known to the hub as the Cluster API Cluster `default/member`, and as Rancher's cluster `c-member`.
    pub fn introduce(&self, member: &ControlPlane) -> anyhow::Result<()> {
        let kubeconfig = STANDARD.encode(std::fs::read(&member.kubeconfig)?);
        self.hub.apply(&include_str!("member.yaml").replace("KUBECONFIG", &kubeconfig))?;
        let initialised = json!({ "status": { "initialization": { "controlPlaneInitialized": true } } });
        self.hub
            .run_kubectl(
                &format!("patch clusters.cluster.x-k8s.io member --subresource=status --type=merge -p {initialised}"),
                "",
            )
            .map(drop)
    }
}

impl SandboxHub for ControlPlane {
    fn url(&self) -> &str {
        &self.url
    }

    fn authority(&self) -> &str {
        &self.authority
    }

    fn kubectl(&self, arguments: &str, input: &str) -> anyhow::Result<String> {
        self.run_kubectl(arguments, input)
    }

    fn apply(&self, manifests: &str) -> anyhow::Result<()> {
        Self::apply(self, manifests)
    }

    fn sign_in(&self, namespace: &str, account: &str) -> anyhow::Result<PathBuf> {
        Self::sign_in(self, namespace, account)
    }
}
