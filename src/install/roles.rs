//! hubgate's own RBAC, one role for each integration, and the roles for its operators.

use serde_json::Value;

use super::documents::{document, meta};
use crate::credentials::problem_store;
use crate::integrations;
use crate::integrations::features::Features;
use crate::integrations::integration::Integration;
use crate::join::guards::safeguard;
use crate::join::record::refusals;
use crate::join::{history, invitation};
use crate::kinds::rbac::{self, ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, rule, rule_on};
use crate::names::{NAME, NAMESPACE, USERNAME};

/// Rules with the namespace that they hold in, which is empty for the whole cluster.
type Rules = Vec<(&'static str, Vec<PolicyRule>)>;

/// Every rule that hubgate's account needs.
pub fn own_rules(features: &Features) -> Rules {
    let of_integrations = features.enabled().flat_map(|integration| integration_rules(integration, features));
    server_rules(features).into_iter().chain(of_integrations).collect()
}

fn granted(name: &str, rights: Rules) -> Vec<Value> {
    let mut documents = Vec::new();
    for (namespace, rules) in rights {
        let metadata = meta(namespace, name);
        let subjects = vec![rbac::user(USERNAME)];
        if namespace.is_empty() {
            documents.push(cluster_role(name, rules));
            documents.push(document(&ClusterRoleBinding::new::<ClusterRole>(metadata, name, subjects)));
        } else {
            documents.push(document(&Role { metadata: metadata.clone(), rules }));
            documents.push(document(&RoleBinding::new::<Role>(metadata, name, subjects)));
        }
    }
    documents
}

fn cluster_role(name: &str, rules: Vec<PolicyRule>) -> Value {
    document(&ClusterRole { metadata: meta("", name), rules })
}

pub fn of_server(features: &Features) -> Vec<Value> {
    granted(NAME, server_rules(features))
}

pub fn of_integration(integration: &Integration, features: &Features) -> Vec<Value> {
    let mut documents = granted(&format!("{NAME}:{}", integration.name), integration_rules(integration, features));
    if !features.observe {
        for (name, rules) in (integration.rights)().unbound_roles {
            documents.push(cluster_role(name, rules));
        }
        documents.extend(for_agents((integration.rights)().agents));
    }
    documents
}

fn for_agents(rules: Vec<PolicyRule>) -> Vec<Value> {
    const ROLE: &str = "hubgate:agent";
    if rules.is_empty() {
        return Vec::new();
    }
    // Fleet's agents share no narrower group.
    let groups = ["system:serviceaccounts", "system:open-cluster-management:managed-clusters"].map(rbac::group);
    vec![
        cluster_role(ROLE, rules),
        document(&ClusterRoleBinding::new::<ClusterRole>(meta("", ROLE), ROLE, groups.into())),
    ]
}

fn server_rules(features: &Features) -> Rules {
    let mut everywhere = vec![
        rule("", "namespaces", "get list watch"),
        rule("hubgate.dev", "joinpolicies joininvitations", "get list watch"),
        history::reading_rule(),
        rule("authorization.k8s.io", "subjectaccessreviews", "create"),
        rule_on(
            "admissionregistration.k8s.io",
            "mutatingwebhookconfigurations validatingwebhookconfigurations",
            &[NAME],
            "list watch patch",
        ),
    ];
    let mut at_home = vec![rule("", "secrets", "create"), rule_on("", "secrets", &[NAME], "get list watch update")];
    if features.delivers() || !features.observe {
        at_home.push(rule("", "configmaps", "create"));
    }
    if features.delivers() {
        at_home.push(rule_on("", "configmaps", &[problem_store::CONFIG_MAP], "list watch update"));
    }
    if !features.observe {
        everywhere.extend([
            rule("hubgate.dev", "joinpolicies/status", "patch"),
            history::writing_rule(),
            rule("events.k8s.io", "events", "create"),
        ]);
        at_home.extend([
            rule_on("", "configmaps", &[refusals::CONFIG_MAP], "get update"),
            rule("coordination.k8s.io", "leases", "create"),
            rule_on("coordination.k8s.io", "leases", &[NAME], "get update"),
        ]);
    }
    vec![("", everywhere), (NAMESPACE, at_home)]
}

fn integration_rules(integration: &Integration, features: &Features) -> Rules {
    let rights = (integration.rights)();
    let config = features.config(integration);
    let mut everywhere = rights.reading;
    if !config.observe {
        everywhere.extend(rights.writing);
        if let Some(protocol) = integration.protocol {
            everywhere.extend(invitation::install::writing_rules(protocol.id()));
            everywhere.push(safeguard::writing_rule(protocol.id()));
        }
    }
    if !config.observe && config.standalone {
        everywhere.extend(rights.standalone);
    }
    let mut rules = [vec![("", everywhere)], rights.namespaced].concat();
    if !config.observe && !rights.writing_at_home.is_empty() {
        match rules.iter_mut().find(|(namespace, _)| *namespace == NAMESPACE) {
            Some((_, reading)) => reading.extend(rights.writing_at_home),
            None => rules.push((NAMESPACE, rights.writing_at_home)),
        }
    }
    rules
}

/// The viewer and approver roles. They cover every integration, so that enabling one changes no operator's role.
pub fn for_operators() -> Vec<Value> {
    let mut viewer = vec![
        rule("hubgate.dev", "joinpolicies joininvitations clusterrecords", "get list watch"),
        rule_on("", "configmaps", &[refusals::CONFIG_MAP], "get"),
    ];
    let mut deciding = vec![rule("hubgate.dev", "joininvitations", "create patch delete")];
    for integration in integrations::ALL {
        for crd in integration.crds {
            viewer.push(rule(crd.resource.group(), crd.resource.plural, "get list watch"));
        }
        let rights = (integration.rights)();
        viewer.extend(rights.viewer);
        deciding.extend(rights.approver);
    }
    vec![cluster_role("hubgate:viewer", viewer.clone()), cluster_role("hubgate:approver", [viewer, deciding].concat())]
}
