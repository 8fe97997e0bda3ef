//! The rights that the Argo CD integration needs on the hub.

use crate::credentials::{secret_rule, sources};
use crate::integrations::rights::Rights;
use crate::kinds::rbac::rule;

pub fn rights() -> Rights {
    let mut reading = vec![rule("hubgate.dev", "argocdexports", "get list watch")];
    reading.extend(sources::reading_rules());
    reading.push(secret_rule("get list watch"));
    let writing = vec![
        rule("hubgate.dev", "argocdexports/status", "patch"),
        rule("clusters.verrazzano.io", "verrazzanomanagedclusters/status", "patch"),
        secret_rule("create update patch delete"),
    ];
    Rights { reading, writing: [writing, sources::writing_rules()].concat(), ..Rights::for_ledgers() }
}
