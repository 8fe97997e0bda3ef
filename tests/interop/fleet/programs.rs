//! Fleet's controller and agent as ordinary processes. The tests play the kubelet.

use std::path::Path;
use std::sync::OnceLock;

use hubgate::sandbox::Process;

use crate::support::delivery::{Member, secret_path};
use crate::support::fleet::{API, Workspace, cluster_name, object};
use crate::support::invitation::Invited;
use crate::support::*;
use crate::upstream::fleet::{Controller, Programs, SYSTEM};
use crate::{peers, upstream};

/// The name under which a test invites its cluster.
pub const INVITED: &str = "store";

pub struct Release {
    pub programs: Programs,
    shared: OnceLock<FleetHub>,
}

pub static NEWEST: Release = Release { programs: upstream::fleet::NEWEST, shared: OnceLock::new() };
pub static OLDEST: Release = Release { programs: Programs { version: "0.13.0" }, shared: OnceLock::new() };

impl Release {
    /// With this release's own chart, as the tests cannot reach Fleet's repository.
    pub fn invite(&self, hub: &Hub, workspace: &str, flags: &str) -> Invited {
        let chart = self.programs.folder().join("charts/fleet-agent");
        Invited::new(hub, workspace, INVITED, &format!("--chart {} {flags}", chart.display()))
    }

    /// Fleet's CRDs, and neither its controller nor hubgate.
    pub fn bare_hub(&self, features: &str) -> Hub {
        peers::hub_with(&self.programs.crds(), features)
    }

    /// Fleet with hubgate beside it, for tests that keep to a workspace of their own.
    pub fn shared(&'static self) -> &'static FleetHub {
        self.shared.get_or_init(|| FleetHub::with_hubgate(self, ""))
    }
}

pub struct FleetHub {
    pub controller: Controller,
    pub hub: Hub,
    pub release: &'static Release,
}

impl FleetHub {
    pub fn without_hubgate(release: &'static Release, features: &str) -> Self {
        Self::on(release.bare_hub(features), release)
    }

    /// Starts Fleet's controller on a hub that has its CRDs.
    pub fn on(hub: Hub, release: &'static Release) -> Self {
        let controller = release.programs.start_controller(&hub.sandbox.hub);
        hub.admin.until_code(&format!("{RBAC}/clusterroles/fleet-bundle-deployment"), 200);
        Self { controller, hub, release }
    }

    pub fn with_hubgate(release: &'static Release, features: &str) -> Self {
        let mut fleet = Self::without_hubgate(release, features);
        peers::start_hubgate(&mut fleet.hub);
        fleet
    }

    /// A new workspace with a token, and a member whose agent is installed with that and not yet started.
    pub fn member(&self, name: &str) -> Agent {
        Agent::self_registered(self.release, Workspace::new(&self.hub, name))
    }

    /// A new workspace with a Cluster that Fleet imports. Its agent is installed, and not yet started.
    pub fn imported_member(&self, name: &str) -> Agent {
        let agent = Agent::new(self.release, Workspace::new(&self.hub, name), name.into());
        let kubeconfig = std::fs::read_to_string(&agent.member.plane.kubeconfig).unwrap();
        self.hub.admin.put_secret(name, "kubeconfig", json!({ "stringData": { "value": kubeconfig } }));
        agent.workspace.cluster(name, json!({ "kubeConfigSecret": "kubeconfig" }));
        agent.until_deployed(0);
        agent
    }
}

/// A member cluster with Fleet's agent. Its clientID is the name of its workspace, unless Fleet imports it.
pub struct Agent {
    process: Option<Process>,
    pub member: Member,
    pub workspace: Workspace,
    pub cluster_path: String,
    release: &'static Release,
}

impl Agent {
    fn new(release: &'static Release, workspace: Workspace, cluster: String) -> Self {
        let cluster_path = workspace.path(&format!("clusters/{cluster}"));
        Self { process: None, member: Member::start(), workspace, cluster_path, release }
    }

    pub fn self_registered(release: &'static Release, workspace: Workspace) -> Self {
        let token = object("ClusterRegistrationToken", "stores", json!({ "ttl": "1h" }));
        workspace.admin.post(&workspace.path("clusterregistrationtokens"), &token).ok();
        let cluster = cluster_name(&workspace.name);
        let agent = Self::new(release, workspace, cluster);
        agent.member.admin.create_namespace(SYSTEM);
        agent.install();
        agent
    }

    /// A new device, on which someone has pasted an invitation's command.
    pub fn invited(release: &'static Release, workspace: &Workspace, invited: &Invited) -> Self {
        let agent = Self::new(release, workspace.clone(), INVITED.into());
        agent.paste(invited);
        agent
    }

    pub fn paste(&self, invited: &Invited) {
        peers::paste(&invited.command, Path::new(&tool("helm")), &self.member.plane);
    }

    /// Applies the agent's chart, which also supplies a bootstrap Secret.
    pub fn install(&self) {
        let own = json!({ "clientID": self.workspace.name, "agentTLSMode": "strict" });
        let values = with(self.workspace.values("stores"), own);
        peers::apply_in(&self.member.plane, SYSTEM, &self.release.programs.render("fleet-agent", &values));
    }

    fn until_deployed(&self, generation: u32) {
        self.workspace
            .admin
            .until(&self.cluster_path, |cluster| cluster["status"]["agentDeployedGeneration"] == generation);
        self.member.admin.until_code(&secret_path(SYSTEM, "fleet-agent-bootstrap"), 200);
    }

    /// Fleet deletes the agent and its credential, and installs a new one.
    pub fn redeploy(&mut self, generation: u32) {
        self.stop();
        let raised = json!({ "spec": { "redeployAgentGeneration": generation } });
        self.workspace.admin.patch(&self.cluster_path, raised).ok();
        self.until_deployed(generation);
        self.start();
    }

    /// Ends the running agent, if there is one.
    pub fn start(&mut self) {
        self.start_checking_in_every("1s");
    }

    pub fn start_checking_in_every(&mut self, interval: &str) {
        self.stop();
        let plane = &self.member.plane;
        let mut command = self.release.programs.command("fleetagent", plane, &plane.kubeconfig);
        // With the same name, it has its Lease at once.
        command.env("POD_NAME", "fleet-agent-0").env("CHECKIN_INTERVAL", interval);
        self.process = Some(plane.workdir.spawn("fleetagent", &mut command).unwrap());
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    /// As on a new device with the same clientID.
    pub fn wipe(&mut self) {
        self.lose_credential();
        self.install();
    }

    pub fn lose_credential(&mut self) {
        self.stop();
        self.member.admin.delete(&secret_path(SYSTEM, "fleet-agent")).ok();
    }

    pub fn requests(&self) -> Vec<Value> {
        self.workspace.admin.list(&self.workspace.path("clusterregistrations"))
    }

    #[track_caller]
    pub fn until_request(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(|| {
            let requests = self.requests();
            requests.iter().find(|request| is_wanted(request)).cloned().ok_or(requests)
        })
    }

    #[track_caller]
    pub fn until_verdict(&self, expected: &str) -> Value {
        self.until_request(|request| verdict(request) == expected)
    }

    #[track_caller]
    pub fn until_logged(&self, wanted: &str) {
        peers::until_logged(&self.member.plane, "fleetagent", wanted);
    }

    pub fn has_credential(&self) -> bool {
        self.member.admin.get(&secret_path(SYSTEM, "fleet-agent")).code == 200
    }

    /// Waits for the agent's credential. Returns a client with it, and the path that the agent tries it on.
    #[track_caller]
    pub fn credential(&self) -> (Client, String) {
        let secret = self.member.admin.until_code(&secret_path(SYSTEM, "fleet-agent"), 200);
        let file =
            self.member.plane.workdir.write("agent.kubeconfig", &decoded(&secret["data"]["kubeconfig"])).unwrap();
        let namespace = decoded(&secret["data"]["deploymentNamespace"]);
        (Client::from_kubeconfig(file), format!("{API}/namespaces/{namespace}/bundledeployments"))
    }

    /// Waits for a check-in after this moment, and returns the Cluster.
    #[track_caller]
    pub fn checks_in(&self) -> Value {
        let now = jiff::Timestamp::now();
        self.workspace.admin.until(&self.cluster_path, |cluster| {
            let seen = cluster["status"]["agent"]["lastSeen"].as_str();
            seen.is_some_and(|seen| seen.parse::<jiff::Timestamp>().unwrap() > now)
        })
    }

    /// Checks in, and returns the reason that the holder record gives.
    #[track_caller]
    pub fn joins(&self) -> Value {
        record(&self.checks_in(), "holder")["reason"].take()
    }

    #[track_caller]
    pub fn deploys_a_bundle(&self, name: &str) {
        let content = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name } }).to_string();
        let spec = json!({ "resources": [{ "name": "map.yaml", "content": content }], "targets": [{ "clusterSelector": {} }] });
        let (admin, bundles) = (&self.workspace.admin, self.workspace.path("bundles"));
        admin.post(&bundles, &object("Bundle", name, spec)).ok();
        self.member.admin.until_code(&format!("/api/v1/namespaces/default/configmaps/{name}"), 200);
        admin.until(&format!("{bundles}/{name}"), |bundle| bundle["status"]["summary"]["ready"] == 1);
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        peers::show_log_on_failure(&self.member.plane, "fleetagent");
    }
}
