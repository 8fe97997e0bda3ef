//! The parts from which the Helm chart assembles an install, so that it has no objects or lists of its own to drift.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::files::{DEFAULT_IMAGE, Install, JOIN_INVITATION_CRD, JOIN_POLICY_CRD};
use crate::integrations;
use crate::integrations::features::Features;
use crate::integrations::integration::Integration;

/// Kubernetes objects of any kind.
type Objects = Vec<Value>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Enforce,
    Standalone,
    Observe,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Parts {
    integrations: Vec<Row>,
    crds: Objects,
    operators: Objects,
    deployment: Objects,
    api_service: Objects,
    /// The server's own account, Service and rights: with no integration that delivers, and with one.
    base: BTreeMap<Mode, Objects>,
    base_delivering: BTreeMap<Mode, Objects>,
    /// The two configurations, whose webhooks the chart fills in.
    configurations: Objects,
}

/// An integration.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: &'static str,
    delivers: bool,
    serves_api: bool,
    crds: Objects,
    /// It has the mode `standalone` only if it can stand alone.
    rbac: BTreeMap<Mode, Objects>,
    configurations: BTreeMap<Mode, Objects>,
}

/// The objects in one file of an install of one integration.
fn render(integration: &dyn Integration, mode: Mode, file: &str) -> anyhow::Result<Objects> {
    let mut flags = vec![format!("--enable={}", integration.name())];
    match mode {
        Mode::Enforce => {}
        Mode::Standalone => flags.push(format!("--standalone={}", integration.name())),
        Mode::Observe => flags.push("--observe".into()),
    }
    let features = Features::parse(flags.iter().map(String::as_str))?;
    let files = Install { features: &features, outside: None, image: DEFAULT_IMAGE }.files()?;
    let wanted = files.iter().find(|rendered| rendered.name == format!("{file}.yaml"));
    let wanted = wanted.ok_or_else(|| anyhow::anyhow!("the install has no file {file}"))?;
    Ok(serde_saphyr::from_multiple(&wanted.content)?)
}

fn enforcing_and_observing(integration: &dyn Integration, file: &str) -> anyhow::Result<BTreeMap<Mode, Objects>> {
    [Mode::Enforce, Mode::Observe].into_iter().map(|mode| Ok((mode, render(integration, mode, file)?))).collect()
}

fn row(integration: &dyn Integration) -> anyhow::Result<Row> {
    let rbac_file = format!("rbac-{}", integration.name());
    let mut rbac = enforcing_and_observing(integration, &rbac_file)?;
    if integration.can_stand_alone() {
        rbac.insert(Mode::Standalone, render(integration, Mode::Standalone, &rbac_file)?);
    }
    Ok(Row {
        name: integration.name(),
        delivers: integration.delivers(),
        serves_api: integration.serves_api(),
        crds: integration.crds().iter().map(|crd| serde_saphyr::from_str(crd.yaml)).collect::<Result<_, _>>()?,
        rbac,
        configurations: enforcing_and_observing(integration, "webhooks")?,
    })
}

fn one_that(is_wanted: fn(&'static dyn Integration) -> bool) -> anyhow::Result<&'static dyn Integration> {
    let found = integrations::ALL.iter().copied().find(|&integration| is_wanted(integration));
    found.ok_or_else(|| anyhow::anyhow!("the table lacks a kind of integration that the chart provides for"))
}

pub fn parts() -> anyhow::Result<String> {
    let api = one_that(Integration::serves_api)?;
    let parts = Parts {
        integrations: integrations::ALL.iter().copied().map(row).collect::<Result<_, _>>()?,
        crds: vec![serde_saphyr::from_str(JOIN_POLICY_CRD)?, serde_saphyr::from_str(JOIN_INVITATION_CRD)?],
        operators: render(api, Mode::Enforce, "rbac-operators")?,
        deployment: render(api, Mode::Enforce, "deployment")?,
        api_service: render(api, Mode::Enforce, "apiservice")?,
        base: enforcing_and_observing(api, "base")?,
        base_delivering: enforcing_and_observing(one_that(Integration::delivers)?, "base")?,
        configurations: render(api, Mode::Enforce, "webhooks")?,
    };
    Ok(format!("# Written by `make manifests`.\n{}", serde_saphyr::to_string(&parts)?))
}
