//! The subjects that a binding may have, given each cluster's [`Access`]. Pure, like every decision.
//!
//! A subject that must have no rights is renamed and not removed, so that the binding can be put back without its owner.

use std::collections::{BTreeMap, BTreeSet};

use super::access::{Access, Agents, ClosedAddOns};
use super::principal::Principal;
use crate::kinds::rbac::{self, Subject};

/// The prefix that takes all rights from a subject, as no certificate has such a name.
pub const WITHHELD: &str = "system:hubgate:withheld:";

/// Who must have no rights, for the clusters that some bindings name.
#[derive(Default)]
pub struct Restrictions {
    /// The access of each cluster. A cluster that is left out is unrestricted.
    pub clusters: BTreeMap<String, Access>,
    /// The add-ons that a former agent of any cluster has a certificate for.
    pub add_ons: ClosedAddOns,
}

/// The subjects as the binding's owner wrote them.
pub fn as_written(stored: &[Subject]) -> Vec<Subject> {
    let mut written: Vec<Subject> = Vec::new();
    let mut follows_withheld = false;
    for subject in stored {
        let name = subject.name.strip_prefix(WITHHELD);
        let is_holder_that_we_added = follows_withheld
            && matches!(
                (written.last().and_then(Principal::of), Principal::of(subject)),
                (Some(Principal::Agents(cluster)), Some(Principal::Agent(its_cluster))) if cluster == its_cluster
            );
        follows_withheld = name.is_some();
        if !is_holder_that_we_added {
            written.push(Subject { name: name.unwrap_or(&subject.name).into(), ..subject.clone() });
        }
    }
    written
}

/// Whether `new` gives nobody a right who lacks it under `stored`.
pub fn only_withholds(stored: &[Subject], new: &[Subject]) -> bool {
    new.iter().all(|subject| subject.name.starts_with(WITHHELD) || stored.contains(subject))
}

pub fn clusters_in(written: &[Subject]) -> BTreeSet<&str> {
    written.iter().filter_map(Principal::of).filter_map(Principal::cluster).collect()
}

/// The add-ons whose group for all clusters is among `subjects`.
pub fn shared_add_ons_in(subjects: &[Subject]) -> impl Iterator<Item = &str> {
    subjects.iter().filter_map(|subject| match Principal::of(subject)? {
        Principal::AddOnEverywhere(add_on) => Some(add_on),
        _ => None,
    })
}

impl Restrictions {
    /// The subjects that a binding may have in place of `written`. `namespace` is the binding's, and is empty for a
    /// ClusterRoleBinding.
    pub fn confine(&self, namespace: &str, written: &[Subject]) -> Vec<Subject> {
        let mut confined = Vec::new();
        for subject in written {
            let Some(principal) = Principal::of(subject).filter(|&it| self.withholds(it, subject, namespace, written))
            else {
                confined.push(subject.clone());
                continue;
            };
            confined.push(Subject { name: format!("{WITHHELD}{}", subject.name), ..subject.clone() });
            if let Principal::Agents(cluster) = principal
                && let Some(Access { agents: Agents::Only(holder), .. }) = self.clusters.get(cluster)
            {
                confined.push(rbac::user(holder));
            }
        }
        confined
    }

    fn withholds(&self, principal: Principal, subject: &Subject, namespace: &str, written: &[Subject]) -> bool {
        let access = principal.cluster().and_then(|cluster| self.clusters.get(cluster));
        match (principal, access) {
            // A former agent has this group too. Where a cluster's own add-on is named beside it, no one else needs it.
            (Principal::AddOnEverywhere(add_on), _) => {
                let own = Principal::AddOn { cluster: namespace, add_on };
                self.add_ons.has(add_on) && written.iter().any(|other| Principal::of(other) == Some(own))
            }
            (_, None) => false,
            (Principal::Agents(_), Some(access)) => access.agents != Agents::Everyone,
            (Principal::Agent(_), Some(access)) => !access.admits(&subject.name),
            (Principal::Aws(_), Some(access)) => access.is_revoked,
            (Principal::AddOn { add_on, .. }, Some(access)) => access.is_revoked || access.add_ons.has(add_on),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::integrations::ocm::identity::PREFIX;
    use crate::join::policy::tests::NOW;
    use crate::join::record::cluster_record::RecordedAgent;
    use crate::runtime::clock::DAY;

    /// `g:` starts a group and `u:` a user. `~` stands for OCM's prefix, and `!` for that of a withheld subject.
    fn subjects(text: &str) -> Vec<Subject> {
        let subject = |word: &str| {
            let name = word[2..].replace('~', PREFIX).replace('!', WITHHELD);
            if word.starts_with("g:") { rbac::group(&name) } else { rbac::user(&name) }
        };
        text.split_whitespace().map(subject).collect()
    }

    #[test]
    fn only_what_a_former_agent_could_use_is_withheld_and_it_can_be_put_back() {
        let former =
            RecordedAgent { revoked: true, add_ons: [("metrics".into(), NOW + DAY)].into(), ..Default::default() };
        let add_ons = Access::of(&[former], None, NOW).add_ons;
        let replaced =
            Access { is_revoked: false, agents: Agents::Only(format!("{PREFIX}new:b")), add_ons: add_ons.clone() };
        let revoked = Access { is_revoked: true, agents: Agents::Nobody, ..Default::default() };
        let restrictions =
            Restrictions { clusters: [("new".into(), replaced), ("out".into(), revoked)].into(), add_ons };
        for (namespace, written, expected) in [
            ("", "g:~open g:open-cluster-management:open u:~open:a", None),
            ("", "g:~managed-clusters g:admins u:alice u:~new u:system:serviceaccount:out:a", None),
            ("", "g:~new g:open-cluster-management:new", Some("g:!~new u:~new:b g:open-cluster-management:new")),
            ("", "g:~out g:open-cluster-management:out", Some("g:!~out g:!open-cluster-management:out")),
            ("", "g:~new u:~new:a u:~new:b", Some("g:!~new u:~new:b u:!~new:a u:~new:b")),
            ("", "g:~new u:~new:b", Some("g:!~new u:~new:b u:~new:b")),
            ("", "g:~out u:~new:b g:~open", Some("g:!~out u:~new:b g:~open")),
            ("new", "g:~cluster:new:addon:logs g:~addon:logs", None),
            ("new", "u:~cluster:new:addon:metrics:agent:x", Some("u:!~cluster:new:addon:metrics:agent:x")),
            ("out", "g:~cluster:out:addon:logs", Some("g:!~cluster:out:addon:logs")),
            (
                "open",
                "g:~cluster:open:addon:metrics g:~addon:metrics",
                Some("g:~cluster:open:addon:metrics g:!~addon:metrics"),
            ),
            ("shared", "g:~addon:metrics", None),
        ] {
            let confined = restrictions.confine(namespace, &subjects(written));
            assert_eq!(confined, subjects(expected.unwrap_or(written)), "{written}");
            assert_eq!(as_written(&confined), subjects(written), "{written}");
        }
    }
}
