//! The users and groups that OCM gives rights to, read from their names.

use crate::integrations::ocm::identity::{ALL_AGENTS, AWS_PREFIX, PREFIX};
use crate::kinds::rbac::Subject;
use crate::kinds::syntax;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Principal<'a> {
    /// The group of every certificate that an agent of this cluster has ever had.
    Agents(&'a str),
    /// One agent of this cluster.
    Agent(&'a str),
    /// The group of this cluster's AWS identity.
    Aws(&'a str),
    /// The user or group of an add-on's certificates. Neither says which member has them.
    AddOn { cluster: &'a str, add_on: &'a str },
    /// The group that this add-on has in every cluster.
    AddOnEverywhere(&'a str),
}

impl<'a> Principal<'a> {
    pub fn of(subject: &'a Subject) -> Option<Self> {
        match subject.kind.as_str() {
            "Group" => Self::of_group(&subject.name),
            "User" => Self::of_user(&subject.name),
            _ => None,
        }
    }

    pub fn of_group(name: &'a str) -> Option<Self> {
        if let Some(cluster) = name.strip_prefix(AWS_PREFIX) {
            return Self::Aws(cluster).if_valid();
        }
        match parts(name)?[..] {
            [cluster] if name != ALL_AGENTS => Self::Agents(cluster).if_valid(),
            ["addon", add_on] => Some(Self::AddOnEverywhere(add_on)),
            ["cluster", cluster, "addon", add_on] => Self::AddOn { cluster, add_on }.if_valid(),
            _ => None,
        }
    }

    pub fn of_user(name: &'a str) -> Option<Self> {
        match parts(name)?[..] {
            [cluster, _agent] => Self::Agent(cluster).if_valid(),
            ["cluster", cluster, "addon", add_on, "agent", _] => Self::AddOn { cluster, add_on }.if_valid(),
            _ => None,
        }
    }

    fn if_valid(self) -> Option<Self> {
        self.cluster().is_some_and(syntax::is_dns_label).then_some(self)
    }

    pub fn cluster(self) -> Option<&'a str> {
        match self {
            Self::Agents(cluster) | Self::Agent(cluster) | Self::Aws(cluster) | Self::AddOn { cluster, .. } => {
                Some(cluster)
            }
            Self::AddOnEverywhere(_) => None,
        }
    }

    /// The add-on of `cluster` that `value`, from a certificate's subject, names. `None` if it names anything else.
    pub fn add_on_named_by(value: &'a str, cluster: &str) -> Option<&'a str> {
        match Self::of_group(value).or_else(|| Self::of_user(value))? {
            Self::AddOn { cluster: named, add_on } if named == cluster => Some(add_on),
            Self::AddOnEverywhere(add_on) => Some(add_on),
            _ => None,
        }
    }
}

fn parts(name: &str) -> Option<Vec<&str>> {
    Some(name.strip_prefix(PREFIX)?.split(':').collect())
}
