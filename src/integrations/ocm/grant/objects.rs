//! The objects that give an accepted cluster its rights, as OCM's controller writes them. All pure.

use super::rights::role_name;
use crate::kinds::core::{Condition, Namespace};
use crate::kinds::ocm::{CLUSTER_NAME, HUB_ACCEPTED};
use crate::kinds::rbac::{ClusterRole, ClusterRoleBinding, PolicyRule, RoleBinding, Subject};
use crate::kinds::{Key, Meta};
use crate::runtime::clock::Timestamp;

pub fn meta(key: &Key, cluster: &str) -> Meta {
    Meta::named(&key.namespace, &key.name).labelled(CLUSTER_NAME, cluster)
}

pub fn namespace(cluster: &str) -> Namespace {
    Namespace { metadata: meta(&Key::global(cluster), cluster) }
}

pub fn cluster_role(cluster: &str, rules: Vec<PolicyRule>) -> ClusterRole {
    ClusterRole { metadata: meta(&Key::global(&role_name(cluster)), cluster), rules }
}

pub fn cluster_binding(cluster: &str, agents: Vec<Subject>) -> ClusterRoleBinding {
    let name = role_name(cluster);
    ClusterRoleBinding::new::<ClusterRole>(meta(&Key::global(&name), cluster), &name, agents)
}

/// The key of the binding of a shared `role` in the cluster's namespace.
pub fn binding_key(cluster: &str, role: &str) -> Key {
    Key::new(cluster, &role_name(&format!("{cluster}:{role}")))
}

pub fn binding(cluster: &str, role: &str, agents: Vec<Subject>) -> RoleBinding {
    RoleBinding::new::<ClusterRole>(meta(&binding_key(cluster, role), cluster), &role_name(role), agents)
}

/// OCM's controller would write the condition again if its message were another.
pub fn accepted(now: Timestamp) -> Condition {
    Condition::new(HUB_ACCEPTED, true, "HubClusterAdminAccepted", "Accepted by hub cluster admin", now)
}
