//! The other projects' CRDs: their real ones from a folder, or small stand-ins that keep every field.

use std::path::Path;

use anyhow::Context;
use serde_json::json;

use super::ControlPlane;
use crate::kinds::fleet::{BundleDeployment, Cluster, Registration, Token};
use crate::kinds::ocm::ManagedCluster;
use crate::kinds::{Kind, Resource, azure, cluster_api, rancher, verrazzano};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Project {
    Fleet,
    Ocm,
    ClusterApi,
    /// A Cluster API from before v1beta2.
    OldClusterApi,
    Azure,
    Rancher,
    /// The kinds whose CRDs Rancher builds in code, so that no folder has them.
    RancherClusters,
    Verrazzano,
}

const NAMESPACED: &str = "Namespaced";
const GLOBAL: &str = "Cluster";

impl Project {
    pub const ALL: [Self; 7] =
        [Self::Fleet, Self::Ocm, Self::ClusterApi, Self::Azure, Self::Rancher, Self::RancherClusters, Self::Verrazzano];

    /// Its folder of real CRDs, and the kinds to stand in for: the namespaced ones, and the others.
    fn kinds(self) -> (Option<&'static str>, Vec<Resource>, Vec<Resource>) {
        match self {
            Self::Fleet => {
                let content = Resource { kind: "Content", plural: "contents", ..Cluster::RESOURCE };
                (
                    Some("fleet"),
                    vec![Registration::RESOURCE, Cluster::RESOURCE, Token::RESOURCE, BundleDeployment::RESOURCE],
                    vec![content],
                )
            }
            Self::Ocm => (Some("ocm"), vec![], vec![ManagedCluster::RESOURCE]),
            Self::ClusterApi => (Some("cluster-api"), vec![cluster_api::Cluster::RESOURCE], vec![]),
            Self::OldClusterApi => (None, cluster_api::Cluster::OLDER.into_iter().collect(), vec![]),
            Self::Azure => (
                Some("azure"),
                vec![azure::AzureCluster::RESOURCE, azure::ControlPlane::RESOURCE, azure::Identity::RESOURCE],
                vec![],
            ),
            Self::Rancher => (Some("rancher"), vec![rancher::Project::RESOURCE], vec![rancher::User::RESOURCE]),
            Self::RancherClusters => {
                (None, vec![rancher::ProvisioningCluster::RESOURCE], vec![rancher::Cluster::RESOURCE])
            }
            Self::Verrazzano => {
                (Some("verrazzano"), vec![verrazzano::ManagedCluster::RESOURCE, verrazzano::Install::RESOURCE], vec![])
            }
        }
    }
}

fn stand_in(resource: Resource, scope: &str) -> String {
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let subresources = if resource == rancher::Project::RESOURCE { json!({}) } else { json!({ "status": {} }) };
    let version = json!({ "name": resource.version(), "served": true, "storage": true, "schema": schema, "subresources": subresources });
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
    /// `real` has a subfolder for each project.
    pub fn install_crds(&self, projects: &[Project], real: Option<&Path>) -> anyhow::Result<()> {
        let mut documents = Vec::new();
        for (folder, namespaced, global) in projects.iter().map(|project| project.kinds()) {
            match real.zip(folder).map(|(real, folder)| real.join(folder)) {
                Some(folder) => {
                    for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
                        documents.push(std::fs::read_to_string(entry?.path())?);
                    }
                }
                None => {
                    documents.extend(namespaced.into_iter().map(|resource| stand_in(resource, NAMESPACED)));
                    documents.extend(global.into_iter().map(|resource| stand_in(resource, GLOBAL)));
                }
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
