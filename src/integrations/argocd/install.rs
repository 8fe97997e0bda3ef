//! The rights that the Argo CD integration needs on the hub.

use crate::kinds::rbac::{PolicyRule, rule, rule_on};
use crate::kinds::{cluster_api, fleet, rancher};

pub fn writing_rules() -> Vec<PolicyRule> {
    vec![
        rule("hubgate.dev", "argocdexports/status", "patch"),
        rule("clusters.verrazzano.io", "verrazzanomanagedclusters/status", "patch"),
    ]
}

pub fn reading_rules() -> Vec<PolicyRule> {
    vec![
        rule("hubgate.dev", "argocdexports", "get list watch"),
        rule(cluster_api::GROUP, "clusters", "get list watch"),
        rule(fleet::GROUP, "clusters", "get list watch"),
        rule(rancher::GROUP, "clusters", "get list watch"),
        rule(rancher::GROUP, "users", "list"),
        rule("clusters.verrazzano.io", "verrazzanomanagedclusters", "get list watch"),
        rule("install.verrazzano.io", "verrazzanos", "list"),
        rule_on("networking.k8s.io", "ingresses", &["rancher"], "get"),
    ]
}
