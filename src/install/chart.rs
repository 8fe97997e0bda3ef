//! The parts from which the Helm chart assembles an install, so that it has no objects of its own to drift.

use std::collections::BTreeMap;

use clap::ValueEnum;
use serde::Serialize;
use serde_json::Value;

use super::{DEFAULT_IMAGE, Install};
use crate::integrations::fleet::DEFAULT_SYSTEM_NAMESPACE;
use crate::server::{Features, Integration};

/// By file, as `hubgate manifests --output-dir` names them.
type Objects = BTreeMap<String, Vec<Value>>;

#[derive(Serialize)]
struct Parts {
    /// What every mode has in common.
    shared: Objects,
    /// By `enforce`, `standalone` or `observe`, and by the part that differs.
    modes: BTreeMap<&'static str, Objects>,
}

fn render(enable: &[Integration], mode: &str) -> anyhow::Result<Objects> {
    let standalone = if mode == "standalone" { enable.into() } else { Vec::new() };
    let features = Features {
        enable: enable.into(),
        standalone,
        observe: mode == "observe",
        fleet_namespace: DEFAULT_SYSTEM_NAMESPACE.into(),
    };
    let files = Install { features: &features, outside: None, image: DEFAULT_IMAGE }.files()?;
    files
        .into_iter()
        .map(|file| Ok((file.name.replace(".yaml", ""), serde_saphyr::from_multiple(&file.content)?)))
        .collect()
}

pub fn parts() -> anyhow::Result<String> {
    let mut shared = render(Integration::value_variants(), "enforce")?;
    shared.retain(|file, _| ["crds", "rbac-operators", "deployment", "apiservice"].contains(&file.as_str()));
    let mut modes = BTreeMap::new();
    for mode in ["enforce", "standalone", "observe"] {
        let mut objects = Objects::new();
        for &integration in Integration::value_variants() {
            let (name, mut files) = (integration.name(), render(&[integration], mode)?);
            objects.extend(files.remove_entry(&format!("rbac-{name}")));
            if mode != "standalone" {
                objects.extend(files.remove("webhooks").map(|webhooks| (format!("webhooks-{name}"), webhooks)));
                let base = match integration {
                    Integration::Api => Some("base"),
                    Integration::Argocd => Some("base-delivering"),
                    _ => None,
                };
                objects.extend(base.map(String::from).zip(files.remove("base")));
            }
        }
        modes.insert(mode, objects);
    }
    Ok(format!("# Written by `make manifests`.\n{}", serde_saphyr::to_string(&Parts { shared, modes })?))
}
