//! Judges an invitation or an export that was applied in one pass with hubgate, and so before its webhooks.
//!
//! Nothing records who stored such an object. So it counts only if everyone who could have has the rights that the
//! webhooks would have asked for.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::enforcement::Guard;
use crate::client::access::{Action, User};
use crate::client::recent_access::RecentAccess;
use crate::client::{Client, Error, Scope};
use crate::kinds::rbac::{
    self, ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, RoleRef, Subject, rule,
};
use crate::kinds::{Key, Kind, Meta, Resource};
use crate::names::NAME;
use crate::runtime::clock::{self, Timestamp};

/// The longest that one apply of the whole install takes, with its retries.
const ONE_PASS: Duration = Duration::from_secs(3600);
/// How long a read of RBAC is reused, for the objects that were applied together.
const READS_LAST: Duration = Duration::from_secs(5);

pub fn reading_rule() -> PolicyRule {
    rule(rbac::GROUP, "roles rolebindings clusterroles clusterrolebindings", "list")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// The webhooks came into force just after the object and the install were created, and its spec is unchanged.
    WithTheInstall,
    /// The webhooks are not in force yet, and may still come.
    TooEarlyToTell,
    Otherwise,
}

impl Arrival {
    fn at(object: &Meta, installed: Timestamp, in_force_from: Option<Timestamp>, now: Timestamp) -> Self {
        let pass_ends = clock::after(object.created().min(installed), ONE_PASS);
        match in_force_from {
            // Others than its creator may have changed it.
            _ if object.generation != 1 => Self::Otherwise,
            Some(from) if object.created() < from && from <= pass_ends => Self::WithTheInstall,
            None if now < pass_ends => Self::TooEarlyToTell,
            _ => Self::Otherwise,
        }
    }
}

/// Knows when hubgate was installed, and whom RBAC lets create objects of one kind.
pub struct FirstInstall {
    hub: Client,
    access: RecentAccess,
    resource: Resource,
    /// Who may create the kind in each namespace, and when that was read.
    known: tokio::sync::Mutex<HashMap<String, (Timestamp, BTreeSet<Creator>)>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Creator {
    User(String),
    Group(String),
}

impl FirstInstall {
    pub fn of<K: Kind>(hub: &Client) -> Self {
        let access = RecentAccess::new(hub, READS_LAST);
        Self { hub: hub.clone(), access, resource: K::RESOURCE, known: Default::default() }
    }

    /// Whether `object` came with the install of `integration`. `guard` must have been confirmed since it was stored.
    pub async fn arrival_of(&self, object: &Meta, integration: &str, guard: &Guard) -> Result<Arrival, Error> {
        // An integration's role outlasts upgrades and outages, which the webhook configurations need not.
        let role = Scope::object(&Key::global(&format!("{NAME}:{integration}")));
        let Some(role) = self.hub.list::<ClusterRole>(&role).await?.pop() else { return Ok(Arrival::Otherwise) };
        Ok(Arrival::at(object, role.metadata.created(), guard.in_force_from(), clock::now()))
    }

    /// Names someone who could have created an object in `namespace` and lacks one of `rights`, if anyone does.
    pub async fn creator_without(&self, rights: &[Action<'static>], namespace: &str) -> Result<Option<String>, Error> {
        for creator in self.in_namespace(namespace).await? {
            for right in rights {
                if !self.access.allows(&creator.as_user(), right).await? {
                    let (Creator::User(name) | Creator::Group(name)) = &creator;
                    return Ok(Some(format!("{name} could have created it and may not {right}")));
                }
            }
        }
        Ok(None)
    }

    async fn in_namespace(&self, namespace: &str) -> Result<BTreeSet<Creator>, Error> {
        let mut known = self.known.lock().await;
        known.retain(|_, (read_at, _)| clock::between(*read_at, clock::now()) < READS_LAST);
        if let Some((_, creators)) = known.get(namespace) {
            return Ok(creators.clone());
        }
        let creators = self.read(namespace).await?;
        known.insert(namespace.into(), (clock::now(), creators.clone()));
        Ok(creators)
    }

    async fn read(&self, namespace: &str) -> Result<BTreeSet<Creator>, Error> {
        let Self { hub, resource, .. } = self;
        let (everywhere, here) = (Scope::all(), Scope::namespace(namespace));
        let cluster_roles =
            hub.list_where(&everywhere, |role: &ClusterRole| lets_create(&role.rules, *resource)).await?;
        let is_among_them = |role: &RoleRef| role.kind == "ClusterRole" && is_named(&cluster_roles, role);
        let bound =
            hub.list_where(&everywhere, |binding: &ClusterRoleBinding| is_among_them(&binding.role_ref)).await?;
        let mut subjects: Vec<_> = bound.into_iter().flat_map(|binding| binding.subjects).collect();
        if !namespace.is_empty() {
            let roles = hub.list_where(&here, |role: &Role| lets_create(&role.rules, *resource)).await?;
            let binds_one = |RoleBinding { role_ref, .. }: &RoleBinding| {
                is_among_them(role_ref) || (role_ref.kind == "Role" && is_named(&roles, role_ref))
            };
            subjects.extend(hub.list_where(&here, binds_one).await?.into_iter().flat_map(|binding| binding.subjects));
        }
        Ok(subjects.into_iter().map(|subject| Creator::of(subject, namespace)).collect())
    }
}

impl Creator {
    /// The creator that `subject` names. An account with no namespace is in the binding's `namespace`.
    fn of(subject: Subject, namespace: &str) -> Self {
        match subject.kind.as_str() {
            "Group" => Self::Group(subject.name),
            "ServiceAccount" => {
                let own = subject.namespace.as_deref().filter(|own| !own.is_empty());
                Self::User(rbac::username_of(&Key::new(own.unwrap_or(namespace), &subject.name)))
            }
            _ => Self::User(subject.name),
        }
    }

    fn as_user(&self) -> User {
        match self {
            Self::User(name) => User::new(name, &[]),
            Self::Group(name) => User::new("", std::slice::from_ref(name)),
        }
    }
}

fn is_named(roles: &[impl Kind], role: &RoleRef) -> bool {
    roles.iter().any(|candidate| candidate.name() == role.name)
}

/// Whether `rules` allow creating `resource`. A rule for some names counts, as server-side apply creates by name.
fn lets_create(rules: &[PolicyRule], resource: Resource) -> bool {
    let covers = |list: &[String], wanted: &str| list.iter().any(|entry| entry == wanted || entry == "*");
    rules.iter().any(|rule| {
        covers(&rule.verbs, "create")
            && covers(rule.api_groups.as_deref().unwrap_or_default(), resource.group())
            && covers(rule.resources.as_deref().unwrap_or_default(), resource.plural)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::rbac::rule_on;

    #[test]
    fn only_an_unchanged_object_from_just_before_the_webhooks_came_with_the_install() {
        let at = |second| Timestamp::from_second(second).unwrap();
        for (generation, installed, in_force_from, now, expected) in [
            (1, 10_001, Some(10_002), 99_999, Arrival::WithTheInstall),
            (2, 10_001, Some(10_002), 10_005, Arrival::Otherwise),
            (0, 10_001, Some(10_002), 10_005, Arrival::Otherwise),
            (1, 9_999, Some(10_000), 10_005, Arrival::Otherwise),
            (1, 13_600, Some(13_601), 13_605, Arrival::Otherwise),
            (1, 10_001, None, 13_599, Arrival::TooEarlyToTell),
            (1, 10_001, None, 13_600, Arrival::Otherwise),
            // A later break in enforcement is no install.
            (1, 6_000, Some(10_002), 10_005, Arrival::Otherwise),
            (1, 6_000, None, 10_001, Arrival::Otherwise),
        ] {
            let object = Meta { generation, creation_timestamp: Some(at(10_000)), ..Meta::default() };
            let arrival = Arrival::at(&object, at(installed), in_force_from.map(at), at(now));
            assert_eq!(arrival, expected, "{generation} {installed} {in_force_from:?}");
        }
    }

    #[test]
    fn wildcards_and_rules_for_some_names_let_create() {
        let resource = Resource { api_version: "hubgate.dev/v1alpha1", kind: "Thing", plural: "things" };
        for (rule, expected) in [
            (rule("hubgate.dev", "things", "get create"), true),
            (rule("*", "*", "*"), true),
            (rule_on("hubgate.dev", "*", &["one"], "create"), true),
            (rule("hubgate.dev", "things", "get patch"), false),
            (rule("hubgate.dev", "things/status", "*"), false),
            (rule("", "*", "*"), false),
        ] {
            assert_eq!(lets_create(std::slice::from_ref(&rule), resource), expected, "{rule:?}");
        }
    }
}
