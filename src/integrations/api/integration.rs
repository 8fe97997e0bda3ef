//! The aggregated API's row of the table.

use crate::integrations::config::Config;
use crate::integrations::integration::Integration;
use crate::integrations::rights::Rights;
use crate::integrations::wiring::Wiring;
use crate::kinds::rbac::{rule, rule_on};
use crate::names::{API_GROUP, API_SERVICE, FRONT_PROXY_CONFIG_MAP};

pub struct Row;

impl Integration for Row {
    fn name(&self) -> &'static str {
        "api"
    }

    fn about(&self) -> &'static str {
        "The aggregated API"
    }

    fn is_enabled_by_default(&self) -> bool {
        true
    }

    fn serves_api(&self) -> bool {
        true
    }

    fn rights(&self) -> Rights {
        Rights {
            reading: vec![rule_on("apiregistration.k8s.io", "apiservices", &[API_SERVICE], "list watch patch")],
            namespaced: vec![("kube-system", vec![rule_on("", "configmaps", &[FRONT_PROXY_CONFIG_MAP], "list watch")])],
            viewer: vec![
                rule(API_GROUP, "joinrequests credentials", "get list"),
                rule(API_GROUP, "joinreviews", "create"),
            ],
            ..Rights::default()
        }
    }

    /// The server mounts the API once the others have plugged in what it shows.
    fn start(&self, _config: &Config, _wiring: &mut Wiring) -> anyhow::Result<()> {
        Ok(())
    }
}
