//! The other projects' CRDs: their real ones from a folder, or small stand-ins that keep every field.

use std::path::Path;

use anyhow::Context;
use serde_json::json;

use super::ControlPlane;
use crate::kinds::fleet::{BundleDeployment, Cluster, Registration, Token};
use crate::kinds::ocm::ManagedCluster;
use crate::kinds::{Kind, Resource};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Project {
    Fleet,
    Ocm,
}

const NAMESPACED: &str = "Namespaced";
const GLOBAL: &str = "Cluster";

impl Project {
    /// Its folder of real CRDs, and the kinds to stand in for with their scopes.
    fn kinds(self) -> (&'static str, Vec<(Resource, &'static str)>) {
        match self {
            Self::Fleet => {
                let content = Resource { kind: "Content", plural: "contents", ..Cluster::RESOURCE };
                let namespaced =
                    [Registration::RESOURCE, Cluster::RESOURCE, Token::RESOURCE, BundleDeployment::RESOURCE];
                (
                    "fleet",
                    namespaced.into_iter().map(|resource| (resource, NAMESPACED)).chain([(content, GLOBAL)]).collect(),
                )
            }
            Self::Ocm => ("ocm", vec![(ManagedCluster::RESOURCE, GLOBAL)]),
        }
    }
}

fn stand_in(resource: Resource, scope: &str) -> String {
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let version = json!({ "name": resource.version(), "served": true, "storage": true, "schema": schema, "subresources": { "status": {} } });
    let names = json!({ "kind": resource.kind, "plural": resource.plural });
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{}.{}", resource.plural, resource.group()) },
        "spec": { "group": resource.group(), "scope": scope, "names": names, "versions": [version] },
    });
    crd.to_string()
}

impl ControlPlane {
    /// `real` has a subfolder for each project, named `fleet` or `ocm`.
    pub fn install_crds(&self, projects: &[Project], real: Option<&Path>) -> anyhow::Result<()> {
        let mut documents = Vec::new();
        for (folder, kinds) in projects.iter().map(|project| project.kinds()) {
            match real.map(|real| real.join(folder)) {
                Some(folder) => {
                    for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
                        documents.push(std::fs::read_to_string(entry?.path())?);
                    }
                }
                None => documents.extend(kinds.into_iter().map(|(resource, scope)| stand_in(resource, scope))),
            }
        }
        if !documents.is_empty() {
            self.apply(&format!("---\n{}", documents.join("\n---\n")))?;
            self.await_crds()?;
        }
        Ok(())
    }

    pub fn await_crds(&self) -> anyhow::Result<()> {
        self.run_kubectl(
            "wait --for=jsonpath={.status.conditions[?(@.type==\"Established\")].status}=True crd --all",
            "",
        )
        .map(drop)
    }
}
