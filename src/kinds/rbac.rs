//! Roles and bindings.

use std::collections::BTreeSet;

pub use k8s_openapi::api::rbac::v1::{PolicyRule, RoleRef, Subject};
use serde::{Deserialize, Serialize};

use super::defaults::nullable;
use super::key::Key;
use super::meta::Meta;
use super::resource::{Kind, kind};
use super::syntax;

pub const GROUP: &str = "rbac.authorization.k8s.io";
pub const API_VERSION: &str = "rbac.authorization.k8s.io/v1";

/// A RoleBinding or a ClusterRoleBinding.
pub trait Binding: Kind {
    fn subjects(&self) -> &[Subject];
    fn with_subjects(self, subjects: Vec<Subject>) -> Self;
}

/// Defines a role and its binding, which have one shape in a namespace and in the cluster.
macro_rules! role_and_binding {
    ($role:ident, $binding:ident) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $role {
            pub metadata: Meta,
            #[serde(deserialize_with = "nullable")]
            pub rules: Vec<PolicyRule>,
        }

        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $binding {
            pub metadata: Meta,
            pub role_ref: RoleRef,
            #[serde(deserialize_with = "nullable")]
            pub subjects: Vec<Subject>,
        }

        impl Binding for $binding {
            fn subjects(&self) -> &[Subject] {
                &self.subjects
            }

            fn with_subjects(self, subjects: Vec<Subject>) -> Self {
                Self { subjects, ..self }
            }
        }

        impl $binding {
            /// Binds the role of kind `R` that is called `role`.
            pub fn new<R: Kind>(metadata: Meta, role: &str, subjects: Vec<Subject>) -> Self {
                let role_ref = RoleRef { api_group: GROUP.into(), kind: R::RESOURCE.kind.into(), name: role.into() };
                Self { metadata, role_ref, subjects }
            }
        }
    };
}
role_and_binding!(Role, RoleBinding);
role_and_binding!(ClusterRole, ClusterRoleBinding);
kind!(Role, API_VERSION, "Role", "roles");
kind!(ClusterRole, API_VERSION, "ClusterRole", "clusterroles");
kind!(RoleBinding, API_VERSION, "RoleBinding", "rolebindings");
kind!(ClusterRoleBinding, API_VERSION, "ClusterRoleBinding", "clusterrolebindings");

/// A rule from space-separated `resources` and `verbs`.
pub fn rule(group: &str, resources: &str, verbs: &str) -> PolicyRule {
    let words = |text: &str| text.split(' ').map(String::from).collect();
    PolicyRule {
        api_groups: Some(vec![group.into()]),
        resources: Some(words(resources)),
        verbs: words(verbs),
        ..Default::default()
    }
}

/// A rule for the objects called `names` alone.
pub fn rule_on(group: &str, resources: &str, names: &[&str], verbs: &str) -> PolicyRule {
    PolicyRule {
        resource_names: Some(names.iter().map(|&name| name.into()).collect()),
        ..rule(group, resources, verbs)
    }
}

pub fn account(key: &Key) -> Subject {
    Subject {
        kind: "ServiceAccount".into(),
        name: key.name.clone(),
        namespace: Some(key.namespace.clone()),
        api_group: None,
    }
}

/// The ServiceAccount that `subject` names, if it names one.
pub fn account_in(subject: &Subject) -> Option<Key> {
    let namespace = subject.namespace.as_deref().filter(|namespace| syntax::is_dns_label(namespace))?;
    (subject.kind == "ServiceAccount").then(|| Key::new(namespace, &subject.name))
}

pub fn group(name: &str) -> Subject {
    Subject { kind: "Group".into(), name: name.into(), namespace: None, api_group: Some(GROUP.into()) }
}

/// The subject that authenticates as `username`.
pub fn user(username: &str) -> Subject {
    match account_of(username) {
        Some(key) => account(&key),
        None => Subject { kind: "User".into(), ..group(username) },
    }
}

pub fn account_of(username: &str) -> Option<Key> {
    let (namespace, name) = username.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    Some(Key::new(namespace, name))
}

pub fn username_of(account: &Key) -> String {
    format!("system:serviceaccount:{}:{}", account.namespace, account.name)
}

/// One verb on one resource. An empty name means every object.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Right<'a> {
    pub group: &'a str,
    pub resource: &'a str,
    pub name: &'a str,
    pub verb: &'a str,
}

/// What `rules` allow, however they are ordered and grouped.
pub fn spelled_out(rules: &[PolicyRule]) -> BTreeSet<Right<'_>> {
    fn or_any(list: &Option<Vec<String>>) -> Vec<&str> {
        match list.as_deref() {
            None | Some([]) => vec![""],
            Some(list) => list.iter().map(String::as_str).collect(),
        }
    }
    let mut rights = BTreeSet::new();
    for rule in rules {
        for group in or_any(&rule.api_groups) {
            let urls = rule.non_resource_urls.iter().flatten().map(String::as_str);
            for resource in or_any(&rule.resources).into_iter().chain(urls) {
                for name in or_any(&rule.resource_names) {
                    rights.extend(rule.verbs.iter().map(|verb| Right { group, resource, name, verb }));
                }
            }
        }
    }
    rights
}
