//! The aggregated API as an integration: its switch and its rights. The server mounts it once the others have started.

use crate::integrations::integration::Integration;
use crate::integrations::rights::Rights;
use crate::kinds::rbac::{rule, rule_on};
use crate::names::{API_GROUP, API_SERVICE, FRONT_PROXY_CONFIG_MAP};

pub const INTEGRATION: Integration = Integration {
    name: "api",
    about: "The aggregated API",
    is_enabled_by_default: true,
    serves_api: true,
    rights,
    ..Integration::NONE
};

fn rights() -> Rights {
    Rights {
        reading: vec![rule_on("apiregistration.k8s.io", "apiservices", &[API_SERVICE], "list watch patch")],
        namespaced: vec![("kube-system", vec![rule_on("", "configmaps", &[FRONT_PROXY_CONFIG_MAP], "list watch")])],
        viewer: vec![rule(API_GROUP, "joinrequests credentials", "get list"), rule(API_GROUP, "joinreviews", "create")],
        ..Rights::default()
    }
}
