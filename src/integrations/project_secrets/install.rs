//! The rights that project secrets need on the hub.

use crate::credentials::secret_rule;
use crate::integrations::rights::Rights;
use crate::kinds::Kind;
use crate::kinds::rancher::{self, ProvisioningCluster};
use crate::kinds::rbac::rule;

pub fn rights() -> Rights {
    Rights {
        reading: vec![
            rule(rancher::GROUP, "projects", "get list watch"),
            rule(ProvisioningCluster::RESOURCE.group(), "clusters", "list watch"),
            secret_rule("get list watch"),
        ],
        writing: vec![secret_rule("create update delete")],
        ..Rights::for_ledgers()
    }
}
