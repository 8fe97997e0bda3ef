//! The managers of Cluster API and of its Azure provider, CAPZ, as ordinary processes. Neither is called as a webhook.

use std::path::PathBuf;

use hubgate::sandbox::{ControlPlane, Process, free_port};

use crate::peers;
use crate::support::delivery::{CAPI, object};
use crate::support::*;

pub const AZURE: &str = "infrastructure.cluster.x-k8s.io/v1beta1";

fn folder(project: &str) -> PathBuf {
    peers::folder(project, &["manager", "crds"])
}

/// A hub with the CRDs of both, and with no hubgate yet.
pub fn hub(features: &str) -> Hub {
    let mut crds = String::new();
    for project in ["cluster-api", "capz"] {
        for file in folder(project).join("crds").read_dir().unwrap() {
            crds += &format!("---\n{}\n", std::fs::read_to_string(file.unwrap().path()).unwrap());
        }
    }
    let hub = peers::hub_with(&crds, features);
    // CAPZ's install adds this label, by which Cluster API finds a provider's version.
    let kinds = ["azureclusters", "azuremanagedclusters", "azuremanagedcontrolplanes"];
    for kind in kinds {
        hub.kubectl(&format!("label crd {kind}.infrastructure.cluster.x-k8s.io cluster.x-k8s.io/v1beta1=v1beta1"), "")
            .ok();
    }
    hub
}

pub struct Manager {
    _process: Process,
    log: PathBuf,
}

impl Manager {
    pub fn of_cluster_api(hub: &Hub) -> Self {
        Self::start("cluster-api", &hub.sandbox.hub, &[])
    }

    /// Without the controllers that need Azure Service Operator's own CRDs.
    pub fn of_capz(hub: &Hub) -> Self {
        Self::start("capz", &hub.sandbox.hub, &["--feature-gates=ASOAPI=false", "--v=2"])
    }

    fn start(project: &str, plane: &ControlPlane, flags: &[&str]) -> Self {
        let workdir = &plane.workdir;
        for extension in ["crt", "key"] {
            let own = std::fs::read_to_string(workdir.path.join(format!("apiserver.{extension}"))).unwrap();
            workdir.write(&format!("tls.{extension}"), &own).unwrap();
        }
        let mut command = peers::program(folder(project).join("manager"), plane, &plane.kubeconfig);
        command.args(["--health-addr=127.0.0.1:0", "--diagnostics-address=0", "--webhook-cert-dir=."]).args(flags);
        command.arg(format!("--webhook-port={}", free_port().unwrap()));
        Self {
            _process: workdir.spawn(project, &mut command).unwrap(),
            log: workdir.path.join(format!("{project}.log")),
        }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.log().lines().rev().filter(|line| line.starts_with('E')).take(8).for_each(|line| eprintln!("{line}"));
        }
    }
}

#[derive(Clone, Copy)]
pub enum Provider {
    SelfManaged,
    Aks,
}

impl Provider {
    /// Creates a Cluster and the Azure object that it names, which Cluster API then adopts. Returns the paths of both.
    pub fn create_cluster(self, hub: &Hub, namespace: &str, name: &str, identity: &str) -> [String; 2] {
        let identity = json!({ "kind": "AzureClusterIdentity", "name": identity });
        let usual = json!({
            "location": "westeurope", "subscriptionID": "subscription", "azureEnvironment": "AzurePublicCloud",
            "identityRef": identity,
        });
        let (field, kind, spec) = match self {
            Self::SelfManaged => ("infrastructureRef", "AzureCluster", usual),
            Self::Aks => {
                let own = json!({ "resourceGroupName": "group", "version": "v1.34.0" });
                ("controlPlaneRef", "AzureManagedControlPlane", with(usual, own))
            }
        };
        let provided = hub.admin.create(&object(AZURE, kind, namespace, name, json!({ "spec": spec })));
        let reference = json!({ "apiGroup": "infrastructure.cluster.x-k8s.io", "kind": kind, "name": name });
        let cluster =
            hub.admin.create(&object(CAPI, "Cluster", namespace, name, json!({ "spec": { field: reference } })));
        [cluster, provided]
    }
}
