//! The folder of other projects' programs, and the clusters that they run against.

use std::path::{Path, PathBuf};
use std::process::Command;

use hubgate::sandbox::{ControlPlane, Options, Project, Sandbox};

use crate::support::*;

/// The subfolder `name` of `HUBGATE_TEST_PEERS`, which must hold all of `files`.
pub fn folder(name: &str, files: &[&str]) -> PathBuf {
    let Some(peers) = std::env::var_os("HUBGATE_TEST_PEERS") else {
        panic!("HUBGATE_TEST_PEERS is not set; its folder {name} must hold {}", files.join(", "));
    };
    let folder = std::path::absolute(peers).unwrap().join(name);
    let missing: Vec<_> = files.iter().copied().filter(|file| !folder.join(file).exists()).collect();
    assert!(missing.is_empty(), "{} lacks {}", folder.display(), missing.join(", "));
    demand_loopback_alone();
    folder
}

/// OCM's webhook and Argo CD's controller cannot be told which address to listen on.
fn demand_loopback_alone() {
    let addresses = std::fs::read_to_string("/proc/net/fib_trie").unwrap();
    let mut addresses = addresses.lines().filter_map(|line| line.trim().strip_prefix("|-- "));
    assert!(addresses.all(|address| address.starts_with("127.")), "run `make interop`, which cuts the network off");
}

/// A command that sees none of our variables, and so no kubeconfig or proxy but those that it is given.
pub fn program(path: impl AsRef<Path>, plane: &ControlPlane, kubeconfig: &Path) -> Command {
    let mut command = Command::new(path.as_ref());
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("HOME", &plane.workdir.path).env("TMPDIR", &plane.workdir.path).env("KUBECONFIG", kubeconfig);
    command
}

/// Runs what `hubgate invite` printed in a member's shell, where `tool` is on the PATH.
pub fn paste(command: &str, tool: &Path, member: &ControlPlane) {
    let path = format!("{}:{}", tool.parent().unwrap().display(), std::env::var("PATH").unwrap());
    Ran::of(program("sh", member, &member.kubeconfig).env("PATH", path), command).ok();
}

/// A hub with `crds`, and with no hubgate yet.
pub fn hub_with(crds: &str, features: &str) -> Hub {
    // The sandbox installs what it finds for a project before the garbage collector starts, whichever project that is.
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("fleet")).unwrap();
    std::fs::write(folder.path().join("fleet/crds.yaml"), crds).unwrap();
    let real_crds = Some(folder.path().into());
    Hub::on(
        Sandbox::without_hubgate(Options { projects: vec![Project::Fleet], real_crds, ..options(features, "") })
            .unwrap(),
    )
}

pub fn start_hubgate(hub: &mut Hub) {
    hub.sandbox.install().unwrap();
    hub.sandbox.serve().unwrap();
}

pub fn apply_in(plane: &ControlPlane, namespace: &str, manifests: &str) {
    plane.run_kubectl(&format!("apply --server-side --force-conflicts -n {namespace} -f -"), manifests).unwrap();
}

/// Waits until the program that was spawned as `name` has logged `wanted`.
#[track_caller]
pub fn until_logged(plane: &ControlPlane, name: &str, wanted: &str) {
    let path = plane.workdir.path.join(format!("{name}.log"));
    eventually(|| when(std::fs::read_to_string(&path).unwrap(), |log| log.contains(wanted)));
}

/// A failed test's scratch folder goes with it, so the end of a program's log is printed.
pub fn show_log_on_failure(plane: &ControlPlane, name: &str) {
    if std::thread::panicking() {
        let log = std::fs::read_to_string(plane.workdir.path.join(format!("{name}.log"))).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        eprintln!("The end of {name}'s log:\n{}", lines[lines.len().saturating_sub(20)..].join("\n"));
    }
}
