//! OCM's manifests, and its hub controller as an ordinary process.

use std::path::{Path, PathBuf};
use std::process::Command;

use hubgate::sandbox::{ControlPlane, Process, free_port};
use serde_json::{Value, json};

pub const HUB_MANIFESTS: &str = "manifests/cluster-manager/hub";
pub const MEMBER_MANIFESTS: &str = "manifests/klusterlet/managed";
pub const HUB_NAMESPACE: &str = "open-cluster-management-hub";

pub fn folder() -> PathBuf {
    super::folder("ocm", &["registration", "clusteradm", HUB_MANIFESTS, MEMBER_MANIFESTS])
}

/// One of OCM's templates, with every optional part and no labels.
pub fn rendered(path: &Path) -> String {
    let template = std::fs::read_to_string(path).unwrap();
    let filled = (template.replace("{{ .ClusterManagerName }}", "cluster-manager"))
        .replace("{{ .ClusterManagerNamespace }}", HUB_NAMESPACE);
    filled.lines().filter(|line| !line.contains("{{")).map(|line| format!("{line}\n")).collect()
}

/// The add-on kinds lose their conversion webhook, and are stored in the newest version, which all programs here use.
pub fn crds_in(manifests: &str) -> String {
    let paths = folder().join(manifests).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let crds = paths.filter(|path| path.to_string_lossy().ends_with(".crd.yaml")).map(|path| {
        let mut crd: Value = serde_saphyr::from_str(&rendered(&path)).unwrap();
        json_patch::merge(&mut crd, &json!({ "spec": { "conversion": null } }));
        let versions = crd["spec"]["versions"].as_array_mut().unwrap();
        for (age, version) in versions.iter_mut().rev().enumerate() {
            version["storage"] = (age == 0).into();
        }
        crd
    });
    crds.map(|crd| format!("---\n{crd}\n")).collect()
}

/// All of OCM's programs take these flags.
pub fn controller(program: &str, role: &str, plane: &ControlPlane, kubeconfig: &Path, namespace: &str) -> Command {
    let mut command = super::program(super::folder("ocm", &[program]).join(program), plane, kubeconfig);
    command.args([role, "--disable-leader-election", "--namespace", namespace, "--kubeconfig"]).arg(kubeconfig);
    command.arg(format!("--listen=127.0.0.1:{}", free_port().unwrap()));
    command
}

/// Makes an account with the rights that OCM ships in files that start with `prefix`, and returns its kubeconfig.
pub fn account(plane: &ControlPlane, prefix: &str, name: &str) -> PathBuf {
    let account = json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": name } });
    super::apply_in(plane, HUB_NAMESPACE, &account.to_string());
    for file in ["clusterrole", "clusterrolebinding"] {
        plane.apply(&rendered(&folder().join(format!("{HUB_MANIFESTS}/{prefix}{file}.yaml")))).unwrap();
    }
    plane.sign_in(HUB_NAMESPACE, name).unwrap()
}

pub fn hub_crds() -> String {
    crds_in(&format!("{HUB_MANIFESTS}/crds"))
}

/// Needs the namespace [`HUB_NAMESPACE`].
pub fn start_controller(plane: &ControlPlane, flags: &[String]) -> Process {
    let account = account(plane, "registration/", "registration-controller-sa");
    let mut command = controller("registration", "controller", plane, &account, HUB_NAMESPACE);
    plane.workdir.spawn("controller", command.args(flags)).unwrap()
}
