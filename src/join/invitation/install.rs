//! What invitations need of the API server. The install has it once any join protocol is enabled.

use super::object::Invitation;
use crate::admission::guarded_keys;
use crate::admission::hook::{Hook, Phase};
use crate::join::guards::first_install;
use crate::kinds::protocol::Protocol;
use crate::kinds::rbac::{self, PolicyRule, rule};

pub fn hook() -> Hook {
    let writes_status = "(has(request.subResource) && request.subResource == 'status')";
    let on_update =
        format!("{writes_status} || object.spec != oldObject.spec || {}", guarded_keys::cel_alters_our_keys());
    Hook { subresource: Some(("status", &[Phase::Validate])), ..Hook::new::<Invitation>("true", on_update) }
}

/// What hubgate needs in order to supply the invitations of `protocol`.
pub fn writing_rules(protocol: Protocol) -> Vec<PolicyRule> {
    let mut rules = vec![
        rule("hubgate.dev", "joininvitations joininvitations/status", "patch"),
        first_install::reading_rule(),
        rule("", "serviceaccounts", "get create delete"),
        rule("", "secrets serviceaccounts/token", "create"),
        rule(rbac::GROUP, "roles rolebindings", "get create"),
        // hubgate does not itself have the rights that it gives to the agent and to the author.
        rule(rbac::GROUP, "roles", "escalate bind"),
    ];
    if !protocol.has_workspaces() {
        // With no `escalate`, a ClusterRole that it makes can have only those rights that it has itself.
        rules.push(rule(rbac::GROUP, "clusterroles clusterrolebindings", "get create delete"));
    }
    rules
}
