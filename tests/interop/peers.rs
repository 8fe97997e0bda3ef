//! The clusters that other projects' programs run against, and their logs.

use std::path::Path;

use hubgate::sandbox::{ControlPlane, Sandbox};

use crate::support::*;
use crate::upstream;
pub use crate::upstream::{apply_in, folder, program};

/// Runs what `hubgate invite` printed in a member's shell, where `tool` is on the PATH.
pub fn paste(command: &str, tool: &Path, member: &ControlPlane) {
    let path = format!("{}:{}", tool.parent().unwrap().display(), std::env::var("PATH").unwrap());
    Ran::of(program("sh", member, &member.kubeconfig).env("PATH", path), command).ok();
}

/// A hub with `crds`, and with no hubgate yet.
pub fn hub_with(crds: &str, features: &str) -> Hub {
    let (options, _folder) = upstream::with_crds(crds, options(features, ""));
    Hub::on(Sandbox::without_hubgate(options).unwrap())
}

pub fn start_hubgate(hub: &mut Hub) {
    hub.sandbox.install().unwrap();
    hub.sandbox.serve().unwrap();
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
