//! What the Azure integration needs of the API server: webhooks and rights.

use crate::admission::hook::{Hook, Phase};
use crate::credentials::secret_rule;
use crate::integrations::rights::Rights;
use crate::kinds::azure::{AzureCluster, ControlPlane, GROUP, Identity};
use crate::kinds::cluster_api;
use crate::kinds::rbac::rule;

pub fn hooks() -> Vec<Hook> {
    let has_identity = "object.?spec.?identityRef.hasValue()";
    let changes_identity = "object.?spec.?identityRef != oldObject.?spec.?identityRef";
    let hooks = [
        Hook::new::<AzureCluster>(has_identity, changes_identity),
        Hook::new::<ControlPlane>(has_identity, changes_identity),
        Hook::new::<Identity>("true", "object.?spec != oldObject.?spec"),
    ];
    hooks.into_iter().map(|hook| Hook { phases: &[Phase::Validate], ..hook }).collect()
}

pub fn rights() -> Rights {
    Rights {
        reading: vec![
            rule(GROUP, "azureclusters azuremanagedcontrolplanes azureclusteridentities", "get list watch"),
            rule(cluster_api::GROUP, "clusters", "get list watch"),
            secret_rule("get list watch"),
        ],
        writing: vec![secret_rule("create update delete")],
        ..Rights::default()
    }
}
