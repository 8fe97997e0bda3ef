//! What every consumer needs of the hub, to read the cluster sources.

use crate::kinds::ocm_addons::{ACCOUNT_ADD_ON, AddOn, ManagedServiceAccount};
use crate::kinds::ocm_works::ManifestWork;
#[cfg(feature = "sandbox")]
use crate::kinds::projects::Project;
use crate::kinds::rbac::{PolicyRule, rule, rule_on};
use crate::kinds::{Kind, cluster_api, fleet, ocm, rancher};

/// The projects whose CRDs the sandbox installs for them.
#[cfg(feature = "sandbox")]
pub const PROJECTS: &[Project] = &[
    Project::ClusterApi,
    Project::Fleet,
    Project::Ocm,
    Project::OcmAddOns,
    Project::Rancher,
    Project::RancherClusters,
    Project::Verrazzano,
];

pub fn reading_rules() -> Vec<PolicyRule> {
    vec![
        rule(cluster_api::GROUP, "clusters", "get list watch"),
        rule(fleet::GROUP, "clusters", "get list watch"),
        rule(ocm::GROUP, "managedclusters", "get list watch"),
        rule(ManagedServiceAccount::RESOURCE.group(), "managedserviceaccounts", "get list watch"),
        rule(rancher::GROUP, "clusters", "get list watch"),
        rule(rancher::GROUP, "users", "list"),
        rule("clusters.verrazzano.io", "verrazzanomanagedclusters", "get list watch"),
        rule("install.verrazzano.io", "verrazzanos", "list"),
        rule_on("networking.k8s.io", "ingresses", &["rancher"], "get"),
    ]
}

/// The rights that it takes to get a credential for an OCM member.
pub fn writing_rules() -> Vec<PolicyRule> {
    vec![
        rule(ManagedServiceAccount::RESOURCE.group(), "managedserviceaccounts", "create delete"),
        rule(ManifestWork::RESOURCE.group(), "manifestworks", "get create update delete"),
        rule_on(AddOn::RESOURCE.group(), "managedclusteraddons", &[ACCOUNT_ADD_ON], "get"),
    ]
}
