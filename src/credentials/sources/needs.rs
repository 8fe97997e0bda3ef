//! What every consumer needs of the hub, to read the cluster sources.

#[cfg(feature = "sandbox")]
use crate::kinds::projects::Project;
use crate::kinds::rbac::{PolicyRule, rule, rule_on};
use crate::kinds::{cluster_api, fleet, rancher};

/// The projects whose CRDs the sandbox installs for them.
#[cfg(feature = "sandbox")]
pub const PROJECTS: &[Project] =
    &[Project::ClusterApi, Project::Fleet, Project::Rancher, Project::RancherClusters, Project::Verrazzano];

pub fn reading_rules() -> Vec<PolicyRule> {
    vec![
        rule(cluster_api::GROUP, "clusters", "get list watch"),
        rule(fleet::GROUP, "clusters", "get list watch"),
        rule(rancher::GROUP, "clusters", "get list watch"),
        rule(rancher::GROUP, "users", "list"),
        rule("clusters.verrazzano.io", "verrazzanomanagedclusters", "get list watch"),
        rule("install.verrazzano.io", "verrazzanos", "list"),
        rule_on("networking.k8s.io", "ingresses", &["rancher"], "get"),
    ]
}
