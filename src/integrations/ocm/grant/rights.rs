//! What an accepted cluster's agent may do, under OCM's names.

use crate::integrations::ocm::decision::Plan;
use crate::integrations::ocm::identity;
use crate::join::record::annotations::{GrantedRule, Stamped};
use crate::kinds::ocm::{GROUP, REGISTER_GROUP};
use crate::kinds::rbac::{self, PolicyRule, Subject, rule, rule_on};

pub const REGISTRATION: &str = "registration";
pub const WORK: &str = "work";

/// The ClusterRole of a cluster, or the shared one for [`REGISTRATION`] or [`WORK`].
pub fn role_name(of: &str) -> String {
    format!("open-cluster-management:managedcluster:{of}")
}

pub fn agents_of(cluster: &str) -> Vec<Subject> {
    vec![rbac::group(&identity::group_of(cluster)), rbac::group(&identity::aws_group_of(cluster))]
}

pub fn accepted_rules(cluster: &str) -> Vec<PolicyRule> {
    vec![
        rule("certificates.k8s.io", "certificatesigningrequests", "create get list watch"),
        rule(REGISTER_GROUP, "managedclusters/clientcertificates", "renew"),
        rule_on(GROUP, "managedclusters", &[cluster], "get list update watch"),
        rule_on(GROUP, "managedclusters/status", &[cluster], "patch update"),
    ]
}

/// The rights of a switched-off agent: enough to notice when it is switched on again.
pub fn switched_off_rules(cluster: &str) -> Vec<PolicyRule> {
    vec![rule_on(GROUP, "managedclusters", &[cluster], "get list watch")]
}

/// The shared roles, which are bound in each cluster's namespace.
pub fn shared_roles() -> [(&'static str, Vec<PolicyRule>); 2] {
    let addons = "addon.open-cluster-management.io";
    let works = "work.open-cluster-management.io";
    let registration = vec![
        rule("coordination.k8s.io", "leases", "get list watch update"),
        rule(addons, "managedclusteraddons", "get list watch"),
        rule(addons, "managedclusteraddons/status", "patch update"),
        rule("events.k8s.io", "events", "create"),
    ];
    let work = vec![
        rule("", "events", "create patch update"),
        rule("events.k8s.io", "events", "create patch update"),
        rule(works, "manifestworks", "get list watch update patch"),
        rule(works, "manifestworks/status", "patch update"),
    ];
    [(REGISTRATION, registration), (WORK, work)]
}

impl Stamped for Plan {
    fn rules(&self) -> Vec<GrantedRule> {
        let in_namespace = shared_roles().into_iter().flat_map(|(_, rules)| GrantedRule::all_in(&self.cluster, rules));
        GrantedRule::all_in("", accepted_rules(&self.cluster)).chain(in_namespace).collect()
    }
}
