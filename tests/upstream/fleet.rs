//! Fleet's charts, and its controller as ordinary processes.

use std::path::{Path, PathBuf};
use std::process::Command;

use hubgate::sandbox::{ControlPlane, Process, free_port, run};
use serde_json::{Value, json};

pub const SYSTEM: &str = "cattle-fleet-system";
pub const NEWEST: Programs = Programs { version: "0.16.1" };

/// Those of one release.
pub struct Programs {
    pub version: &'static str,
}

/// The three containers of the controller's pod.
pub struct Controller {
    pub clean_up: Option<Process>,
    _reconcilers: Process,
    /// The one that grants registrations.
    #[allow(dead_code, reason = "only the benchmark reads its memory")]
    pub agent_management: Process,
    /// A kubeconfig for Fleet's own account.
    pub account: PathBuf,
}

impl Programs {
    pub fn folder(&self) -> PathBuf {
        let files =
            ["fleetcontroller", "fleetagent", "fleetcli", "charts/fleet-crd", "charts/fleet", "charts/fleet-agent"];
        super::folder(&format!("fleet-{}", self.version), &files)
    }

    pub fn render(&self, chart: &str, values: &Value) -> String {
        let chart_path = self.folder().join("charts").join(chart);
        let mut helm = Command::new(run(Command::new("hack/programs.sh").arg("helm"), "").unwrap().trim());
        helm.args(["template", "--no-hooks", "--namespace", SYSTEM, "--values", "-", chart]).arg(chart_path);
        run(&mut helm, &values.to_string()).unwrap()
    }

    pub fn command(&self, program: &str, plane: &ControlPlane, kubeconfig: &Path) -> Command {
        let mut command = super::program(self.folder().join(program), plane, kubeconfig);
        command.env("NAMESPACE", SYSTEM);
        for prefix in ["CATTLE_ELECTION", "FLEET_AGENT_ELECTION"] {
            for (setting, value) in [("LEASE_DURATION", "30s"), ("RENEW_DEADLINE", "25s"), ("RETRY_PERIOD", "2s")] {
                command.env(format!("{prefix}_{setting}"), value);
            }
        }
        let probe = format!("127.0.0.1:{}", free_port().unwrap());
        command.env("FLEET_HEALTHPROBE_BIND_ADDRESS", &probe).env("FLEET_AGENT_PROBE_BIND_ADDRESS", &probe);
        command.env("FLEET_AGENT_METRICS_BIND_ADDRESS", "0").env("FLEET_AGENT_PPROF_DISABLED", "true");
        command
    }

    pub fn crds(&self) -> String {
        self.render("fleet-crd", &json!({}))
    }

    /// It is at work once there is a ClusterRole `fleet-bundle-deployment`.
    pub fn start_controller(&self, plane: &ControlPlane) -> Controller {
        let values = json!({
            "apiServerURL": plane.url,
            "apiServerCA": plane.authority,
            "agentTLSMode": "strict",
            "bootstrap": { "enabled": false },
            "image": { "tag": format!("v{}", self.version) },
        });
        super::apply_in(plane, SYSTEM, &self.render("fleet", &values));
        let account = plane.sign_in(SYSTEM, "fleet-controller").unwrap();
        let spawn = |name, arguments: &[&str]| {
            plane.workdir.spawn(name, self.command("fleetcontroller", plane, &account).args(arguments)).unwrap()
        };
        Controller {
            clean_up: Some(spawn("cleanup", &["cleanup"])),
            _reconcilers: spawn("fleetcontroller", &["--disable-metrics"]),
            agent_management: spawn("agentmanagement", &["agentmanagement", "--disable-bootstrap"]),
            account,
        }
    }
}
