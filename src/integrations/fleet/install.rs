//! What Fleet's integration needs of the API server: webhooks and rights.

use super::objects;
use super::objects::shard::CONTENT_ROLE;
use super::settings::CONFIG_MAP;
use crate::admission::guarded_keys;
use crate::admission::hook::{Hook, Phase};
use crate::integrations::rights::Rights;
use crate::join::guards::approvers;
use crate::join::record::refusals;
use crate::kinds::fleet::{Cluster, GROUP, MANAGEMENT, Registration, Token};
use crate::kinds::rbac::{self, PolicyRule, rule, rule_on};
use crate::names::{NAME, REVOKED};

/// hubgate binds this ClusterRole to itself in the credential namespace, which may not exist at install time.
pub const CREDENTIALS_ROLE: &str = "hubgate:fleet-credentials";
/// The name of an account in hubgate's namespace that has no rights, and of the Secret with its tokens.
pub(super) const WITNESS: &str = "hubgate-witness";

pub fn hooks() -> Vec<Hook> {
    vec![registration_hook(), cluster_hook(), token_hook()]
}

pub(super) fn registration_hook() -> Hook {
    let manager = |object| format!("{object}.metadata.?labels[?'{MANAGEMENT}'].orValue('')");
    let new = manager("object");
    let old = manager("oldObject");
    let alters_our_keys = guarded_keys::cel_alters_our_keys();
    let alters_a_request = format!("'{NAME}' in [{new}, {old}] && ({new} != {old} || object.?spec != oldObject.?spec)");
    Hook::new::<Registration>(
        format!("{new} in ['', '{NAME}'] || {}", guarded_keys::cel_has_our_keys()),
        format!("{alters_our_keys} || ({alters_a_request}) || {}", approvers::cel_is_mere_approver()),
    )
}

fn cluster_hook() -> Hook {
    let namespace = |object| format!("{object}.?status[?'namespace'].orValue('')");
    let new = namespace("object");
    let old = namespace("oldObject");
    let alters_our_keys = guarded_keys::cel_alters_our_keys();
    let is_agent = format!(
        "['cluster-', {old} + ':'].exists(n, request.userInfo.username.startsWith('system:serviceaccount:' + n))"
    );
    let hook = Hook::new::<Cluster>(
        guarded_keys::cel_has_our_keys(),
        format!("{alters_our_keys} || ({new} != {old} && {is_agent}) || {}", approvers::cel_is_mere_approver()),
    );
    Hook { subresource: Some(("status", &[Phase::Validate])), ..hook }
}

fn token_hook() -> Hook {
    let mark = |object| format!("{object}.metadata.?annotations[?'{REVOKED}']");
    let on_update = format!("{} != {} || {}", mark("object"), mark("oldObject"), approvers::cel_is_mere_approver());
    Hook { phases: &[Phase::Validate], is_observed: false, ..Hook::new::<Token>("false", on_update) }
}

pub fn rights() -> Rights {
    Rights {
        reading: reading_rules(),
        writing: writing_rules(),
        standalone: standalone_rules(),
        writing_at_home: vec![rule_on("", "secrets", &[WITNESS], "get update delete")],
        unbound_roles: vec![(CREDENTIALS_ROLE, vec![rule("", "secrets", "get list update delete deletecollection")])],
        viewer: vec![rule(GROUP, "clusterregistrations clusters", "get list watch")],
        approver: vec![
            rule(GROUP, "clusterregistrations clusters", "patch approve"),
            rule(GROUP, "clusters", "delete"),
            rule(GROUP, "clusterregistrationtokens", "get list patch approve delete"),
        ],
        ..Rights::default()
    }
}

fn reading_rules() -> Vec<PolicyRule> {
    vec![
        rule(GROUP, "clusterregistrations clusters clusterregistrationtokens", "get list watch"),
        rule_on("", "configmaps", &[CONFIG_MAP], "list watch"),
        rule("", "serviceaccounts", "get"),
        rule(rbac::GROUP, "roles rolebindings clusterrolebindings", "get"),
    ]
}

fn writing_rules() -> Vec<PolicyRule> {
    vec![
        rule(GROUP, "clusterregistrations", "patch delete"),
        rule(GROUP, "clusters", "create patch"),
        rule(GROUP, "clusterregistrationtokens", "patch"),
        rule(GROUP, "clusterregistrations/status clusters/status", "patch"),
        rule("", "namespaces secrets serviceaccounts/token", "create"),
        rule("", "namespaces", "patch"),
        // Each workspace has a copy of its own refusals.
        rule("", "configmaps", "create"),
        rule_on("", "configmaps", &[refusals::CONFIG_MAP], "get update"),
        rule("", "serviceaccounts", "list create delete deletecollection"),
        rule(
            rbac::GROUP,
            "roles rolebindings clusterrolebindings",
            "list watch create update patch delete deletecollection",
        ),
        rule_on(rbac::GROUP, "clusterroles", &[objects::BUNDLE_ROLE, CONTENT_ROLE, CREDENTIALS_ROLE], "bind"),
        // Without these, the API server reads every ClusterRoleBinding from etcd for each Role and binding that we write.
        rule(rbac::GROUP, "roles", "escalate bind"),
    ]
}

/// The further rights that `--standalone` needs. Kubernetes lets hubgate define the agents' two ClusterRoles only if it
/// has their rights itself.
fn standalone_rules() -> Vec<PolicyRule> {
    let own = vec![
        rule(GROUP, "clusterregistrationtokens", "delete"),
        rule(GROUP, "clusterregistrationtokens/status", "patch"),
        rule("", "namespaces", "delete"),
        rule("", "secrets", "get list watch update patch delete"),
        rule("", "serviceaccounts", "patch"),
        rule(rbac::GROUP, "clusterroles", "create"),
        rule_on(rbac::GROUP, "clusterroles", &[objects::BUNDLE_ROLE, CONTENT_ROLE], "get"),
    ];
    [own, objects::bundle_rules(), objects::content_rules()].concat()
}
