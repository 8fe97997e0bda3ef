//! Rancher's backup operator as an ordinary process, which keeps its backups in a folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use hubgate::sandbox::Process;

use crate::peers;
use crate::support::delivery::object;
use crate::support::*;

const API: &str = "resources.cattle.io/v1";
const NAMESPACE: &str = "cattle-resources-system";
const PAGE: &str = include_str!("../../../docs/how-to/back-up.md");

#[derive(Clone, Copy, PartialEq)]
pub enum ResourceSet {
    Basic,
    Full,
    /// The full one, with the selectors that the manual adds.
    Documented,
}

impl ResourceSet {
    fn name(self) -> &'static str {
        match self {
            Self::Basic => "rancher-resource-set-basic",
            Self::Full => "rancher-resource-set-full",
            Self::Documented => "with-hubgate",
        }
    }
}

pub struct Operator<'a> {
    _process: Process,
    hub: &'a Hub,
}

impl<'a> Operator<'a> {
    pub fn start(hub: &'a Hub) -> Self {
        let files = ["backup-restore-operator", "charts/rancher-backup", "charts/rancher-backup-crd"];
        let folder = peers::folder("rancher-backup", &files);
        let plane = &hub.sandbox.hub;
        let apply = |chart: &str, flags: &str| {
            let mut helm = Command::new(tool("helm"));
            helm.args(["template", "--kube-version=1.34.0"]).arg(folder.join("charts").join(chart));
            plane.apply(&Ran::of(helm.args(flags.split_whitespace()), "").ok()).unwrap();
            plane.await_crds().unwrap();
        };
        apply("rancher-backup-crd", "");
        apply(
            "rancher-backup",
            "-s templates/rancher-resourceset-basic.yaml -s templates/rancher-resourceset-full.yaml",
        );
        add_documented_set(hub);
        hub.admin.create_namespace(NAMESPACE);

        let mut command = peers::program(folder.join(files[0]), plane, &plane.kubeconfig);
        command.env("CATTLE_DEV_MODE", "true").env("CHART_NAMESPACE", NAMESPACE);
        Self { _process: plane.workdir.spawn("backup-operator", &mut command).unwrap(), hub }
    }

    pub fn back_up(&self, set: ResourceSet) -> PathBuf {
        let spec = json!({ "spec": { "resourceSetName": set.name() } });
        let path = self.hub.admin.create(&object(API, "Backup", "", set.name(), spec));
        let backup = self.hub.admin.until(&path, |backup| backup["status"]["filename"].as_str() > Some(""));
        self.hub.path("backups").join(text(&backup["status"]["filename"]))
    }

    /// Waits until the restore is complete. It prunes in place, and not on a new hub, as Rancher's manual has it.
    pub fn restore(&self, backup: &Path) {
        let name = backup.file_name().unwrap().to_str().unwrap();
        let own_copy = self.hub.path("backups").join(name);
        let is_in_place = own_copy == backup;
        if !is_in_place {
            eventually(|| std::fs::copy(backup, &own_copy));
        }
        let spec = json!({ "spec": { "backupFilename": name, "prune": is_in_place } });
        let path = self.hub.admin.create(&object(API, "Restore", "", "restore", spec));
        self.hub.admin.until(&path, |restore| restore["status"]["restoreCompletionTs"].as_str() > Some(""));
        self.hub.admin.delete(&path).ok();
    }
}

impl Drop for Operator<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.hub.log("backup-operator");
            log.lines().filter(|line| line.contains("ERRO")).take(10).for_each(|line| eprintln!("{line}"));
        }
    }
}

fn add_documented_set(hub: &Hub) {
    let added = PAGE.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0;
    let added: Vec<Value> = serde_saphyr::from_str(added).unwrap();
    let mut set = exported(hub.admin.get(&format!("/apis/{API}/resourcesets/{}", ResourceSet::Full.name())).ok());
    set["metadata"]["name"] = ResourceSet::Documented.name().into();
    set["resourceSelectors"].as_array_mut().unwrap().extend(added);
    hub.admin.create(&set);
}
