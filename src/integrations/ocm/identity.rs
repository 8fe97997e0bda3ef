//! Who is who in OCM: agents, bootstrap identities, and the CSRs that are ours to judge.

use crate::client::Scope;
use crate::client::access::User;
use crate::join::decision::invitee::Invitee;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{ADDON_NAME, CLUSTER_NAME, GRPC_CALLER, GRPC_SIGNER};
use crate::kinds::{Key, rbac};

pub const PREFIX: &str = "system:open-cluster-management:";
pub const ALL_AGENTS: &str = "system:open-cluster-management:managed-clusters";
/// The prefix of the group of an agent that has an AWS identity.
pub const AWS_PREFIX: &str = "open-cluster-management:";
/// The account that sends the CSRs of the agents that reach the hub through gRPC.
const GRPC_SERVER: &str = "system:serviceaccount:open-cluster-management-hub:grpc-server-sa";
pub const BOOTSTRAP_ACCOUNT: &str = "system:serviceaccount:open-cluster-management:agent-registration-bootstrap";
pub const BOOTSTRAP_TOKEN_PREFIX: &str = "system:bootstrap:";
pub const BOOTSTRAP_GROUP: &str = "system:bootstrappers:managedcluster";
/// The prefix of the names of the Deployment and the account of the import controller in Red Hat's ACM and MCE.
pub const IMPORT_CONTROLLER: &str = "managedcluster-import-controller";

/// The CSRs that may be an agent's.
pub fn agent_csrs() -> Scope {
    Scope::all().labelled(format!("{CLUSTER_NAME},!{ADDON_NAME}"))
}

pub fn group_of(cluster: &str) -> String {
    format!("{PREFIX}{cluster}")
}

pub fn aws_group_of(cluster: &str) -> String {
    format!("{AWS_PREFIX}{cluster}")
}

/// Whether `user` is the cluster's agent, by its certificate or by its AWS identity.
pub fn is_member(user: &User, cluster: &str) -> bool {
    is_agent_of(&user.username, cluster) || user.groups.contains(&aws_group_of(cluster))
}

pub fn is_agent_of(username: &str, cluster: &str) -> bool {
    let Some(agent) = after_cluster(username, cluster) else { return false };
    !agent.is_empty() && !agent.contains(':')
}

fn after_cluster<'a>(username: &'a str, cluster: &str) -> Option<&'a str> {
    username.strip_prefix(PREFIX)?.strip_prefix(cluster)?.strip_prefix(':')
}

/// CEL for [`is_agent_of`], of two CEL expressions.
pub fn cel_is_agent_of(username: &str, cluster: &str) -> String {
    format!("({username}.startsWith('{PREFIX}' + {cluster} + ':') && {username}.matches('^{PREFIX}[^:]+:[^:]+$'))")
}

/// Whether `user` is one of the identities that agents get for asking to join as `cluster`.
pub fn is_bootstrap(user: &User, cluster: &str) -> bool {
    user.username == BOOTSTRAP_ACCOUNT
        || (user.username.starts_with(BOOTSTRAP_TOKEN_PREFIX) && user.groups.iter().any(|group| group == BOOTSTRAP_GROUP))
        || rbac::account_of(&user.username) == Some(import_account(cluster))
        // The decision refuses an account that only has such a name.
        || Invitee::called(&user.username).is_some_and(|invitee| invitee.invitation.name == cluster)
}

/// The account that the import controller makes for one cluster. Its name is cut to 63 characters.
fn import_account(cluster: &str) -> Key {
    const SUFFIX: &str = "-bootstrap-sa";
    let kept: String = cluster.chars().take(63 - SUFFIX.len()).collect();
    Key::new(cluster, &(kept + SUFFIX))
}

/// Whether this is ACM's import controller. It approves every CSR from an import account by itself, so its approval is
/// no operator's decision.
pub fn is_import_controller(username: &str) -> bool {
    rbac::account_of(username).is_some_and(|account| account.name.starts_with(IMPORT_CONTROLLER))
}

/// The cluster whose agent sent this first CSR through OCM's gRPC relay, which hubgate does not judge.
pub fn grpc_cluster_of(csr: &Csr) -> Option<&str> {
    let is_relayed = csr.spec.signer_name == GRPC_SIGNER && csr.metadata.label(ADDON_NAME).is_none();
    let caller = csr.metadata.annotation(GRPC_CALLER).unwrap_or_default();
    csr.metadata.label(CLUSTER_NAME).filter(|cluster| is_relayed && !is_agent_of(caller, cluster))
}

/// The cluster that a CSR is for, unless it is an add-on's or goes through gRPC.
pub fn cluster_of(csr: &Csr) -> Option<&str> {
    let is_others = csr.metadata.label(ADDON_NAME).is_some() || csr.spec.signer_name == GRPC_SIGNER;
    if is_others { None } else { csr.metadata.label(CLUSTER_NAME) }
}

/// Whom `caller` sends `csr` for, which is itself unless it is OCM's gRPC server.
pub fn on_behalf_of(caller: &User, csr: &Csr) -> User {
    match csr.metadata.annotation(GRPC_CALLER) {
        Some(agent) if caller.username == GRPC_SERVER => User::new(agent, &[]),
        _ => caller.clone(),
    }
}

pub fn is_for_add_on(csr: &Csr) -> bool {
    csr.metadata.label(ADDON_NAME).is_some()
}

/// The sender of a stored CSR.
pub fn sender(csr: &Csr) -> User {
    User::new(&csr.spec.username, &csr.spec.groups)
}

/// Whether a stored CSR is an agent's first, not a renewal.
pub fn is_first_time(csr: &Csr) -> bool {
    cluster_of(csr).is_some_and(|cluster| !is_agent_of(&csr.spec.username, cluster))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_account_is_a_bootstrap_identity_for_its_own_cluster_alone() {
        let long = "c".repeat(60);
        for (account, cluster, expected) in [
            ("plant:plant-bootstrap-sa", "plant", true),
            ("plant:plant-bootstrap-sa", "other", false),
            ("other:plant-bootstrap-sa", "plant", false),
            ("plant:default", "plant", false),
            (&format!("{long}:{}-bootstrap-sa", &long[..50]), &long, true),
        ] {
            let user = User::new(&format!("system:serviceaccount:{account}"), &[]);
            assert_eq!(is_bootstrap(&user, cluster), expected, "{account} for {cluster}");
        }
    }
}
