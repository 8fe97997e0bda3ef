//! Other projects' programs, from the folder in `HUBGATE_TEST_PEERS`. The interop tests and the benchmark share this.

pub mod fleet;
pub mod ocm;

use std::path::{Path, PathBuf};
use std::process::Command;

use hubgate::sandbox::{ControlPlane, Options, Project};
use tempfile::TempDir;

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
    assert!(addresses.all(|address| address.starts_with("127.")), "run it through make, which cuts the network off");
}

/// A command that sees none of our variables, and so no kubeconfig or proxy but those that it is given.
pub fn program(path: impl AsRef<Path>, plane: &ControlPlane, kubeconfig: &Path) -> Command {
    let mut command = Command::new(path.as_ref());
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("HOME", &plane.workdir.path).env("TMPDIR", &plane.workdir.path).env("KUBECONFIG", kubeconfig);
    command
}

pub fn apply_in(plane: &ControlPlane, namespace: &str, manifests: &str) {
    plane.run_kubectl(&format!("apply --server-side --force-conflicts -n {namespace} -f -"), manifests).unwrap();
}

/// Gives a sandbox `crds` in place of its usual ones. The folder must outlast its start.
pub fn with_crds(crds: &str, options: Options) -> (Options, TempDir) {
    // The sandbox installs what it finds for a project before the garbage collector starts, whichever project that is.
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("fleet")).unwrap();
    std::fs::write(folder.path().join("fleet/crds.yaml"), crds).unwrap();
    (Options { projects: vec![Project::Fleet], real_crds: Some(folder.path().into()), ..options }, folder)
}
