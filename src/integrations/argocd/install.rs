//! The rights that the Argo CD integration needs on the hub.

use crate::credentials::secret_rule;
use crate::integrations::rights::Rights;
use crate::kinds::rbac::{rule, rule_on};
use crate::kinds::{cluster_api, fleet, rancher};

pub fn rights() -> Rights {
    Rights {
        reading: vec![
            rule("hubgate.dev", "argocdexports", "get list watch"),
            rule(cluster_api::GROUP, "clusters", "get list watch"),
            rule(fleet::GROUP, "clusters", "get list watch"),
            rule(rancher::GROUP, "clusters", "get list watch"),
            rule(rancher::GROUP, "users", "list"),
            rule("clusters.verrazzano.io", "verrazzanomanagedclusters", "get list watch"),
            rule("install.verrazzano.io", "verrazzanos", "list"),
            rule_on("networking.k8s.io", "ingresses", &["rancher"], "get"),
            secret_rule("get list watch"),
        ],
        writing: vec![
            rule("hubgate.dev", "argocdexports/status", "patch"),
            rule("clusters.verrazzano.io", "verrazzanomanagedclusters/status", "patch"),
            secret_rule("create update patch delete"),
        ],
        ..Rights::default()
    }
}
