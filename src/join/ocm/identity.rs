//! Who is who in OCM: agents, bootstrap identities, and the CSRs that are ours to judge.

use crate::hub::access::User;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{ADDON_NAME, CLUSTER_NAME, GRPC_SIGNER};

pub const PREFIX: &str = "system:open-cluster-management:";
pub const ALL_AGENTS: &str = "system:open-cluster-management:managed-clusters";
pub const BOOTSTRAP_ACCOUNT: &str = "system:serviceaccount:open-cluster-management:agent-registration-bootstrap";
const BOOTSTRAP_GROUP: &str = "system:bootstrappers:managedcluster";

pub fn group_of(cluster: &str) -> String {
    format!("{PREFIX}{cluster}")
}

pub fn is_agent_of(username: &str, cluster: &str) -> bool {
    let agent = username.strip_prefix(PREFIX).and_then(|rest| rest.strip_prefix(cluster)?.strip_prefix(':'));
    agent.is_some_and(|agent| !agent.is_empty() && !agent.contains(':'))
}

/// CEL for [`is_agent_of`], of two CEL expressions.
pub fn cel_is_agent_of(username: &str, cluster: &str) -> String {
    format!("({username}.startsWith('{PREFIX}' + {cluster} + ':') && {username}.matches('^{PREFIX}[^:]+:[^:]+$'))")
}

pub fn is_bootstrap(user: &User) -> bool {
    user.username == BOOTSTRAP_ACCOUNT
        || (user.username.starts_with("system:bootstrap:") && user.groups.iter().any(|group| group == BOOTSTRAP_GROUP))
}

/// The cluster that a CSR is for, unless it is an add-on's or goes through gRPC.
pub fn cluster_of(csr: &Csr) -> Option<&str> {
    let is_others = csr.metadata.label(ADDON_NAME).is_some() || csr.spec.signer_name == GRPC_SIGNER;
    csr.metadata.label(CLUSTER_NAME).filter(|_| !is_others)
}

/// The sender of a stored CSR.
pub fn sender(csr: &Csr) -> User {
    User::new(&csr.spec.username, &csr.spec.groups)
}

/// Whether a stored CSR is an agent's first, not a renewal.
pub fn is_first_time(csr: &Csr) -> bool {
    cluster_of(csr).is_some_and(|cluster| !is_agent_of(&csr.spec.username, cluster))
}
