//! OCM's hub controller, webhook, agent and clusteradm as ordinary processes.

use std::path::PathBuf;
use std::sync::OnceLock;

use hubgate::sandbox::{Process, free_port};

use crate::peers;
use crate::support::delivery::{Member, secret_path};
use crate::support::invitation::Invited;
use crate::support::ocm::{CLUSTERS, csrs_of, managed_cluster};
use crate::support::*;
use crate::upstream::ocm::*;

pub const AGENT_NAMESPACE: &str = "open-cluster-management-agent";
const AGENT_SECRET: &str = "hub-kubeconfig-secret";

/// Which of OCM's programs run on the hub.
pub struct Mode {
    pub has_controller: bool,
    pub has_webhook: bool,
    shared: OnceLock<OcmHub>,
}

pub static BESIDE: Mode = Mode { has_controller: true, has_webhook: true, shared: OnceLock::new() };
pub static ALONE: Mode = Mode { has_controller: false, has_webhook: false, shared: OnceLock::new() };
pub static ALONE_WITH_WEBHOOK: Mode = Mode { has_controller: false, has_webhook: true, shared: OnceLock::new() };

impl Mode {
    pub fn shared(&self) -> &OcmHub {
        self.shared.get_or_init(|| OcmHub::start(self))
    }
}

pub struct OcmHub {
    _programs: Vec<Process>,
    pub hub: Hub,
    bootstrap: PathBuf,
}

impl OcmHub {
    pub fn start(mode: &Mode) -> Self {
        let features = if mode.has_controller { "--enable=ocm,api" } else { "--enable=ocm,api --standalone=ocm" };
        Self::start_with(mode, features, "")
    }

    pub fn start_with(mode: &Mode, features: &str, more_crds: &str) -> Self {
        let mut hub = peers::hub_with(&(hub_crds() + more_crds), features);
        hub.admin.create_namespace(HUB_NAMESPACE);
        let plane = &hub.sandbox.hub;
        let mut programs = Vec::new();
        if mode.has_controller {
            programs.push(start_controller(plane, &[]));
        }
        if mode.has_webhook {
            programs.push(start_webhook(&hub));
        }
        peers::start_hubgate(&mut hub);
        Self { _programs: programs, bootstrap: hub.sandbox.ocm_bootstrap().unwrap(), hub }
    }

    pub fn clusteradm(&self, arguments: &str) -> Ran {
        let plane = &self.hub.sandbox.hub;
        Ran::of(peers::program(folder().join("clusteradm"), plane, &plane.kubeconfig).args(arguments.split(' ')), "")
    }

    /// A member whose agent is not yet started. A klusterlet gives it an `id` in singleton mode only.
    pub fn member(&self, cluster: &str, id: Option<&'static str>) -> Agent {
        let member = Member::start();
        member.plane.apply(&crds_in(MEMBER_MANIFESTS)).unwrap();
        member.plane.await_crds().unwrap();
        member.admin.create_namespace(AGENT_NAMESPACE);
        let path = format!("{CLUSTERS}/{cluster}");
        let flags = id.map(|id| format!("--agent-id={id}")).into_iter().collect();
        Agent {
            process: None,
            member,
            hub_admin: self.hub.admin.clone(),
            bootstrap: self.bootstrap.clone(),
            cluster: cluster.into(),
            path,
            flags,
        }
    }
}

fn start_webhook(hub: &Hub) -> Process {
    let (plane, port) = (&hub.sandbox.hub, free_port().unwrap());
    // The API server's certificate is for 127.0.0.1 too.
    for extension in ["crt", "key"] {
        std::fs::copy(hub.path(&format!("apiserver.{extension}")), hub.path(&format!("tls.{extension}"))).unwrap();
    }
    let account = account(plane, "registration/webhook-", "registration-webhook-sa");
    let mut command = peers::program(folder().join("registration"), plane, &account);
    command.args([
        "webhook-server",
        "--certdir=.",
        "--metrics-port=0",
        "--health-probe-port=0",
        &format!("--port={port}"),
    ]);
    let process = plane.workdir.spawn("webhook", &mut command).unwrap();
    for phase in ["mutating", "validating"] {
        let template = folder().join(format!("{HUB_MANIFESTS}/registration/webhook-{phase}configuration.yaml"));
        let mut configuration: Value = serde_saphyr::from_str(&rendered(&template)).unwrap();
        let client = &mut configuration["webhooks"][0]["clientConfig"];
        let url = format!("https://127.0.0.1:{port}{}", text(&client["service"]["path"]));
        *client = json!({ "url": url, "caBundle": encoded(&plane.authority) });
        plane.apply(&configuration.to_string()).unwrap();
    }
    let insecure = json!({ "spec": { "managedClusterClientConfigs": [{ "url": "http://example.com" }] } });
    let doomed = with(managed_cluster("probe"), insecure);
    eventually(|| {
        let reply = hub.admin.post(&format!("{CLUSTERS}?dryRun=All"), &doomed);
        when(reply, |reply| {
            reply.body["message"].as_str().is_some_and(|message| message.contains("denied the request"))
        })
    });
    process
}

/// A member cluster with OCM's registration agent.
pub struct Agent {
    process: Option<Process>,
    pub member: Member,
    hub_admin: Client,
    bootstrap: PathBuf,
    cluster: String,
    pub path: String,
    pub flags: Vec<String>,
}

impl Agent {
    /// Ends the running agent, if there is one.
    pub fn start(&mut self) {
        self.process = None;
        let plane = &self.member.plane;
        std::fs::create_dir_all(self.certificate_folder()).unwrap();
        let mut command = controller("registration", "agent", plane, &plane.kubeconfig, AGENT_NAMESPACE);
        command.args(["--spoke-cluster-name", &self.cluster, "--hub-kubeconfig-secret", AGENT_SECRET]);
        command.arg("--bootstrap-kubeconfig").arg(&self.bootstrap);
        command.arg("--hub-kubeconfig-dir").arg(self.certificate_folder());
        command.args(&self.flags);
        self.process = Some(plane.workdir.spawn("agent", &mut command).unwrap());
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Starts OCM's work agent, with the certificate that this agent has now.
    pub fn start_work_agent(&self) -> Process {
        let (plane, kubeconfig) = (&self.member.plane, self.certificate_folder().join("kubeconfig"));
        eventually(|| when(self.certificate_folder().join("tls.crt").exists(), |exists| *exists));
        let mut command = controller("work", "agent", plane, &plane.kubeconfig, AGENT_NAMESPACE);
        command.args(["--spoke-cluster-name", &self.cluster, "--agent-id=a", "--workload-source-config"]);
        plane.workdir.spawn("work", command.arg(kubeconfig)).unwrap()
    }

    /// Runs an invitation's command, and mounts the bootstrap Secret that comes of it, as OCM's operator would.
    pub fn paste(&mut self, invited: &Invited) {
        let plane = &self.member.plane;
        peers::paste(&invited.command, &folder().join("clusteradm"), plane);
        let secret = self.member.admin.get(&secret_path(AGENT_NAMESPACE, "bootstrap-hub-kubeconfig")).ok();
        self.bootstrap = plane.workdir.write("bootstrap.kubeconfig", &decoded(&secret["data"]["kubeconfig"])).unwrap();
    }

    pub fn has_certificate(&self) -> bool {
        self.member.admin.get(&secret_path(AGENT_NAMESPACE, AGENT_SECRET)).body["data"]["tls.crt"].is_string()
    }

    fn certificate_folder(&self) -> PathBuf {
        self.member.plane.workdir.path.join("hub-kubeconfig")
    }

    /// Starts it, and returns the CSR that it then sends.
    #[track_caller]
    pub fn start_and_ask(&mut self) -> Value {
        self.process = None;
        let earlier = self.csrs();
        self.start();
        let is_new = |csr: &Value| earlier.iter().all(|old| name(old) != name(csr));
        let csr = eventually(|| self.csrs().into_iter().find(is_new).ok_or("it sends no CSR"));
        self.hub_admin.until_code(&self.path, 200);
        csr
    }

    pub fn csrs(&self) -> Vec<Value> {
        csrs_of(&self.hub_admin, &self.cluster)
    }

    /// Stops it, and deletes its certificate.
    pub fn forget(&mut self) {
        self.process = None;
        self.member.admin.delete(&secret_path(AGENT_NAMESPACE, AGENT_SECRET)).ok();
        std::fs::remove_dir_all(self.certificate_folder()).unwrap();
    }

    /// Its certificate, and a client with that.
    pub fn credential(&self) -> (String, Client) {
        let secret = self.member.admin.get(&secret_path(AGENT_NAMESPACE, AGENT_SECRET)).ok();
        let certificate = decoded(&secret["data"]["tls.crt"]);
        let client = self.hub_admin.with_certificate(&certificate, &decoded(&secret["data"]["tls.key"]));
        (certificate, client)
    }

    /// By itself it looks at its certificate every five minutes, and whenever its Secret changes.
    pub fn look_at_certificate(&self) {
        let touch = annotations(json!({ "touched": jiff::Timestamp::now() }));
        self.member.admin.patch(&secret_path(AGENT_NAMESPACE, AGENT_SECRET), touch).ok();
    }

    #[track_caller]
    pub fn until_logged(&self, wanted: &str) {
        peers::until_logged(&self.member.plane, "agent", wanted);
    }

    /// Waits for a renewal after this moment.
    #[track_caller]
    pub fn renews_its_lease(&self) {
        let now = jiff::Timestamp::now();
        let lease = format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases/managed-cluster-lease", self.cluster);
        self.hub_admin
            .until(&lease, |lease| text(&lease["spec"]["renewTime"]).parse::<jiff::Timestamp>().unwrap() > now);
    }

    /// Waits until it has joined and is available, and returns its ManagedCluster.
    #[track_caller]
    pub fn joins(&self) -> Value {
        self.hub_admin.until(&self.path, |cluster| {
            let conditions = cluster["status"]["conditions"].as_array().into_iter().flatten();
            let holding: Vec<_> = conditions.filter(|condition| condition["status"] == "True").collect();
            let holds = |wanted: &str| holding.iter().any(|condition| condition["type"] == wanted);
            holds("ManagedClusterJoined") && holds("ManagedClusterConditionAvailable")
        })
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        peers::show_log_on_failure(&self.member.plane, "agent");
    }
}
