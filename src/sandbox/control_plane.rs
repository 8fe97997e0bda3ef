//! etcd, kube-apiserver and kube-controller-manager, for this machine alone.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use k8s_openapi::api::authentication::v1::TokenRequest;
use rcgen::{DnType, ExtendedKeyUsagePurpose};
use serde_json::json;

use super::http::Admin;
use super::ports::free_port;
use super::process::{Process, Workdir, run};
use crate::client::kubeconfig;
use crate::runtime::clock;
use crate::server::certificates::{Pair, new_key, params};

const LIFE: Duration = Duration::from_secs(365 * 86_400);
/// A socket in the private folder, as etcd asks nobody who they are. It wants its name to look like an address.
const ETCD_URL: &str = "unix://etcd:0";

struct Programs {
    etcd: PathBuf,
    api_server: PathBuf,
    controller_manager: PathBuf,
    kubectl: PathBuf,
}

impl Programs {
    fn find() -> anyhow::Result<Self> {
        let mut script = Command::new("bash");
        let output = script
            .args(["-c", include_str!("../../hack/programs.sh")])
            .stderr(Stdio::inherit())
            .output()
            .context("cannot run bash")?;
        let paths =
            String::from_utf8(output.stdout)?.lines().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
        let [etcd, api_server, controller_manager, kubectl] =
            paths.try_into().ok().context("cannot get the control plane's programs")?;
        Ok(Self { etcd, api_server, controller_manager, kubectl })
    }
}

pub struct ControlPlane {
    // Fields are dropped in order: clients before their servers.
    controller_manager: Option<Process>,
    api_server: Option<Process>,
    etcd: Process,
    api_server_flags: Vec<String>,
    programs: Programs,
    pub(super) admin: Admin,
    pub url: String,
    /// The cluster's CA, in PEM.
    pub authority: String,
    /// An administrator's.
    pub kubeconfig: PathBuf,
    pub workdir: Arc<Workdir>,
}

impl ControlPlane {
    /// Starts all but the controller manager.
    pub fn start(extra_flags: &[String]) -> anyhow::Result<Self> {
        let programs = Programs::find()?;
        let workdir = Workdir::new()?;
        let port = free_port()?;
        let etcd = start_etcd(&programs, &workdir)?;
        let (authority, admin) = write_keys(&workdir)?;
        let flags = format!(
            "--etcd-servers={ETCD_URL} --bind-address=127.0.0.1 --secure-port={port} --advertise-address=127.0.0.1
            --endpoint-reconciler-type=none --service-cluster-ip-range=127.96.0.0/16
            --tls-cert-file=apiserver.crt --tls-private-key-file=apiserver.key --client-ca-file=ca.crt
            --authorization-mode=RBAC --enable-bootstrap-token-auth
            --enable-admission-plugins=OwnerReferencesPermissionEnforcement
            --service-account-issuer=https://kubernetes.default.svc
            --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key
            --requestheader-client-ca-file=front-proxy-ca.crt --requestheader-allowed-names=front-proxy
            --requestheader-username-headers=X-Remote-User --requestheader-group-headers=X-Remote-Group
            --requestheader-extra-headers-prefix=X-Remote-Extra-
            --proxy-client-cert-file=front-proxy.crt --proxy-client-key-file=front-proxy.key"
        );
        let mut plane = Self {
            controller_manager: None,
            api_server: None,
            etcd,
            api_server_flags: flags.split_whitespace().map(String::from).chain(extra_flags.iter().cloned()).collect(),
            programs,
            admin: Admin::new(port, &authority, &admin)?,
            url: format!("https://127.0.0.1:{port}"),
            authority: authority.certificate,
            kubeconfig: PathBuf::new(),
            workdir,
        };
        plane.kubeconfig =
            plane.write_kubeconfig("admin", kubeconfig::certificate_user(admin.certificate.as_bytes(), &admin.key))?;
        plane.restart_api_server()?;
        Ok(plane)
    }

    /// A cluster for credentials to be delivered to, or made for.
    pub fn start_member() -> anyhow::Result<Self> {
        // With WatchList and an etcd before 3.4.31, a watch that names no version never starts. Fleet's agent has such.
        let mut member = Self::start(&["--feature-gates=WatchList=false".into()])?;
        member.start_controllers()?;
        Ok(member)
    }

    pub fn restart_api_server(&mut self) -> anyhow::Result<()> {
        self.api_server = None;
        let mut process = self
            .workdir
            .spawn("kube-apiserver", Command::new(&self.programs.api_server).args(&self.api_server_flags))?;
        process.wait_until(|| self.admin.get("/readyz").map(drop))?;
        self.api_server = Some(process);
        Ok(())
    }

    /// Restarts the API server, which then issues tokens as the first of `issuers` and accepts those of all.
    pub fn change_issuers(&mut self, issuers: &[&str]) -> anyhow::Result<()> {
        let flag = "--service-account-issuer=";
        self.api_server_flags.retain(|given| !given.starts_with(flag));
        self.api_server_flags.extend(issuers.iter().map(|issuer| format!("{flag}{issuer}")));
        self.restart_api_server()
    }

    /// Keeps etcd's data as it is now.
    pub fn take_snapshot(&self) -> anyhow::Result<()> {
        self.etcd.signal("STOP")?;
        let copied = self.in_workdir("cp -r etcd snapshot");
        self.etcd.signal("CONT").and(copied)
    }

    /// Goes back to the snapshot and its revision. The controller manager stays stopped.
    pub fn restore_snapshot(&mut self) -> anyhow::Result<()> {
        self.stop_controllers();
        self.api_server = None;
        self.etcd.signal("KILL")?;
        self.etcd.wait()?;
        // A killed etcd leaves its sockets behind.
        self.in_workdir("rm -r etcd etcd:* && cp -r snapshot etcd")?;
        self.etcd = start_etcd(&self.programs, &self.workdir)?;
        let restarted = self.restart_api_server();
        self.etcd.check().and(restarted)
    }

    fn in_workdir(&self, script: &str) -> anyhow::Result<()> {
        run(Command::new("sh").args(["-c", script]).current_dir(&self.workdir.path), "").map(drop)
    }

    /// Best started once the CRDs are there: the garbage collector looks for new kinds only twice a minute.
    pub fn start_controllers(&mut self) -> anyhow::Result<()> {
        self.start_controllers_with(&[])
    }

    pub fn start_controllers_with(&mut self, extra_flags: &[&str]) -> anyhow::Result<()> {
        let flags = "--kubeconfig=admin.kubeconfig --secure-port=0 --leader-elect=false --kube-api-qps=500 --kube-api-burst=1000
            --controllers=garbagecollector,namespace,serviceaccount,serviceaccount-token,csrsigning,clusterrole-aggregation
            --service-account-private-key-file=accounts.key --root-ca-file=ca.crt
            --cluster-signing-cert-file=ca.crt --cluster-signing-key-file=ca.key";
        let mut process = self.workdir.spawn(
            "kube-controller-manager",
            Command::new(&self.programs.controller_manager).args(flags.split_whitespace()).args(extra_flags),
        )?;
        process.wait_until(|| self.admin.get("/api/v1/namespaces/default/serviceaccounts/default").map(drop))?;
        self.controller_manager = Some(process);
        Ok(())
    }

    pub fn stop_controllers(&mut self) {
        self.controller_manager = None;
    }

    /// Fails if one of the programs has ended.
    pub fn check(&mut self) -> anyhow::Result<()> {
        [Some(&mut self.etcd), self.api_server.as_mut(), self.controller_manager.as_mut()]
            .into_iter()
            .flatten()
            .try_for_each(Process::check)
    }

    pub fn kubectl_path(&self) -> &Path {
        &self.programs.kubectl
    }

    /// As the administrator, unless a later `--kubeconfig` says otherwise.
    pub fn kubectl(&self) -> Command {
        let mut command = Command::new(&self.programs.kubectl);
        command.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.workdir.path.join("cache"));
        command
    }

    /// `arguments` are split at spaces.
    pub fn run_kubectl(&self, arguments: &str, input: &str) -> anyhow::Result<String> {
        run(self.kubectl().args(arguments.split_whitespace()), input)
    }

    pub fn apply(&self, manifests: &str) -> anyhow::Result<()> {
        self.run_kubectl("apply --server-side --force-conflicts -f -", manifests).map(drop)
    }

    /// Returns the path of a kubeconfig for the ServiceAccount.
    pub fn sign_in(&self, namespace: &str, account: &str) -> anyhow::Result<PathBuf> {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let request = json!({ "spec": { "expirationSeconds": LIFE.as_secs() } });
        let minted: TokenRequest = serde_json::from_str(&self.admin.send("POST", &path, &request.to_string())?)?;
        let token = minted.status.context("no token was minted")?.token;
        self.write_kubeconfig(&format!("{namespace}.{account}"), kubeconfig::token_user(&token))
    }

    fn write_kubeconfig(&self, name: &str, user: kube::config::AuthInfo) -> anyhow::Result<PathBuf> {
        let mut config = kube::Config::new(self.url.parse()?);
        config.root_cert = Some(vec![pem::parse(&self.authority)?.into_contents()]);
        let path = self.workdir.path.join(format!("{name}.kubeconfig"));
        kubeconfig::PrivateFile::prepare(&path)?.write(&kubeconfig::render(&config, user, "default")?)?;
        Ok(path)
    }
}

fn start_etcd(programs: &Programs, workdir: &Arc<Workdir>) -> anyhow::Result<Process> {
    let flags = format!(
        "--data-dir=etcd --listen-client-urls={ETCD_URL} --advertise-client-urls={ETCD_URL} --listen-peer-urls=unix://etcd:1"
    );
    workdir.spawn("etcd", Command::new(&programs.etcd).args(flags.split(' ')))
}

/// Returns the cluster's CA and an administrator's certificate.
fn write_keys(workdir: &Workdir) -> anyhow::Result<(Pair, Pair)> {
    use ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
    let now = clock::now();
    let authority = Pair::authority("sandbox", now, LIFE)?;
    let front_proxy_authority = Pair::authority("front-proxy", now, LIFE)?;
    let api_server = authority.issue(params("kube-apiserver", &["127.0.0.1", "localhost"], now, LIFE)?, ServerAuth)?;
    let front_proxy = front_proxy_authority.issue(params("front-proxy", &[], now, LIFE)?, ClientAuth)?;
    for (name, pair) in [
        ("ca", &authority),
        ("apiserver", &api_server),
        ("front-proxy-ca", &front_proxy_authority),
        ("front-proxy", &front_proxy),
    ] {
        workdir.write(&format!("{name}.crt"), &pair.certificate)?;
        workdir.write(&format!("{name}.key"), &pair.key)?;
    }
    let accounts = new_key()?;
    workdir.write("accounts.key", &accounts.serialize_pem())?;
    workdir.write("accounts.pub", &accounts.public_key_pem())?;
    let mut admin = params("admin", &[], now, LIFE)?;
    admin.distinguished_name.push(DnType::OrganizationName, "system:masters");
    let admin = authority.issue(admin, ClientAuth)?;
    Ok((authority, admin))
}
