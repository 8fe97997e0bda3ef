//! Which Secrets are sources, which namespaces get them, and what a copy holds. All pure.

use crate::credentials::copier::is_copyable;
use crate::credentials::secret_writer::Wanted;
use crate::credentials::trim;
use crate::kinds::core::Secret;
use crate::kinds::rancher::Project;
use crate::kinds::{Head, Key, Kind, Meta, syntax};
use crate::names::NAMESPACE;

/// Labels: on a source of hubgate's own, on every copy that hubgate writes, and on a member's kubeconfig.
pub const OWN_SOURCE: &str = "hubgate.dev/project-secret";
pub const COPY: &str = "hubgate.dev/project-secret-copy";
pub const MEMBER: &str = "hubgate.dev/member";

pub const PROJECT_ID: &str = "field.cattle.io/projectId";
const RANCHER_SOURCE: &str = "management.cattle.io/project-scoped-secret";
const RANCHER_MARKERS: [&str; 2] = ["secret.user.cattle.io/secret", "management.cattle.io/project-scoped-secret-copy"];
const IGNORE: &str = "management.cattle.io/project-scoped-secret-ignore-namespaces";
const CREATOR: &str = "cattle.io/creator";
pub const SYSTEM_NAMESPACE: &str = "management.cattle.io/system-namespace";
const PULL_SECRET: &str = "management.cattle.io/rancher-managed-pull-secret";
/// An annotation on every service-account token, by which it shows without its type.
const ACCOUNT_NAME: &str = "kubernetes.io/service-account.name";
/// Rancher marks namespaces that start so as system namespaces too, and they hold the hub's own credentials.
const HUB_NAMESPACES: [&str; 3] = ["kube-", "cattle-", "fleet-"];
const MAX_PATTERN_BYTES: usize = 1 << 20;

/// Who else copies Secrets, and so which of them are sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    BesideRancher,
    Standalone,
    /// A Secret needs no label to be a source, as in Rancher up to 2.11.
    StandaloneWithUnmarked,
}

impl Mode {
    pub fn is_standalone(self) -> bool {
        self != Self::BesideRancher
    }
}

fn has_ranchers_marker(secret: &Meta) -> bool {
    RANCHER_MARKERS.iter().any(|marker| secret.annotation(marker) == Some("true"))
}

fn has_our_marker(secret: &Meta) -> bool {
    secret.label(COPY).is_some() || secret.annotation(COPY).is_some()
}

/// Beside Rancher, a Secret that it keeps up to date itself is not ours, or the two would fight over each copy.
fn is_ours_beside_rancher(secret: &Meta) -> bool {
    let is_ranchers = secret.label(RANCHER_SOURCE).is_some() || secret.label(CREATOR) == Some("norman");
    secret.label(OWN_SOURCE) == Some("true") && !is_ranchers
}

/// Whether a Secret in a member is a copy that we may change and delete.
pub fn is_copy(secret: &Meta, standalone: bool) -> bool {
    let is_made_by_rancher = has_ranchers_marker(secret) && secret.label(PULL_SECRET).is_none();
    // Up to 2.11 Rancher also copies our sources, with their labels, and leaves those copies alone afterwards.
    has_our_marker(secret) || (is_made_by_rancher && (standalone || is_ours_beside_rancher(secret)))
}

/// What to remember of a Secret on the hub: the few labels of one that may be a source or a member's kubeconfig.
pub fn trim_candidate(secret: &mut Head<Secret>) -> bool {
    let meta = &secret.metadata;
    let is_candidate = [OWN_SOURCE, RANCHER_SOURCE].iter().any(|label| meta.label(label).is_some())
        || meta.label(CREATOR) == Some("norman")
        || meta.annotation(PROJECT_ID).is_some()
        || (meta.namespace == NAMESPACE && meta.label(MEMBER).is_some());
    is_candidate && trim_any_secret(secret)
}

/// Like [`trim_candidate`], for a hub where a Secret needs no label to be a source, so that every one but a copy is
/// remembered.
pub fn trim_any_secret(secret: &mut Head<Secret>) -> bool {
    let meta = &mut secret.metadata;
    if is_copy(meta, true) {
        return false;
    }
    // Elsewhere, anyone can claim to hold a member's kubeconfig.
    if meta.namespace != NAMESPACE {
        meta.labels.remove(MEMBER);
    }
    trim::meta(meta, &[OWN_SOURCE, RANCHER_SOURCE, CREATOR, MEMBER], &[PROJECT_ID, ACCOUNT_NAME]);
    true
}

/// Whether a Secret without a mark may be shared. A Project can name any namespace, so the hub's own are ruled out.
fn is_shared_unmarked(secret: &Meta, project: &Project) -> bool {
    let namespace = project.backing_namespace();
    let is_the_hubs = [NAMESPACE, project.cluster()].contains(&namespace)
        || HUB_NAMESPACES.iter().any(|prefix| namespace.starts_with(prefix));
    let is_marked = secret.label(OWN_SOURCE).is_some() || secret.label(RANCHER_SOURCE).is_some();
    !is_the_hubs && !is_marked && secret.annotation(ACCOUNT_NAME).is_none()
}

/// `secret` is in the project's backing namespace, whose metadata is `backing`.
pub fn is_source(secret: &Meta, project: &Project, backing: Option<&Meta>, mode: Mode) -> bool {
    let is_in_system_namespace = backing.is_some_and(|backing| backing.annotation(SYSTEM_NAMESPACE) == Some("true"));
    let is_current = secret.label(RANCHER_SOURCE) == Some(project.name());
    let is_own_project = |id| project_named(id, project.cluster()) == Some(project.key());
    // Rancher's labeller writes a project ID on every Secret of a namespace that is itself in some project.
    let is_old = secret.label(CREATOR) == Some("norman")
        || (secret.annotation(PROJECT_ID).is_some_and(is_own_project) && is_in_system_namespace);
    let is_marked = secret.label(OWN_SOURCE) == Some("true") || is_current || is_old;
    let is_shared = match mode {
        Mode::BesideRancher => is_ours_beside_rancher(secret),
        Mode::Standalone => is_marked,
        Mode::StandaloneWithUnmarked => is_marked || (is_in_system_namespace && is_shared_unmarked(secret, project)),
    };
    is_shared && !is_copy(secret, true) && !secret.is_deleting()
}

/// The Project that an ID names, if both halves fit a namespace of `cluster`.
pub fn project_named(id: &str, cluster: &str) -> Option<Key> {
    let (claimed, project) = id.split_once(':')?;
    if claimed != cluster || !syntax::is_dns_subdomain(&project.to_lowercase()) {
        return None;
    }
    Some(Key::new(cluster, project))
}

/// As in Rancher, an entry with a `*` is an unanchored regular expression, not a glob.
fn ignores(source: &Meta, namespace: &str) -> bool {
    let list = source.annotation(IGNORE).unwrap_or_default();
    list.split(',').map(str::trim).any(|entry| entry == namespace || (entry.contains('*') && matches(entry, namespace)))
}

/// A pattern that is invalid or too large matches nothing.
fn matches(pattern: &str, namespace: &str) -> bool {
    let pattern = regex::RegexBuilder::new(pattern).size_limit(MAX_PATTERN_BYTES).build();
    pattern.is_ok_and(|pattern| pattern.is_match(namespace))
}

/// Whether a copy stays although `original`, the Secret of its name in the backing namespace, is not a source.
/// Rancher up to 2.11 copies those too, and workloads may depend on what it left.
pub fn outlives_rancher(copy: &Meta, original: &Secret) -> bool {
    !has_our_marker(copy) && is_copyable(original) && !original.metadata.is_deleting()
}

pub fn is_wanted_in(source: &Secret, namespace: &str) -> bool {
    is_copyable(source) && !ignores(&source.metadata, namespace)
}

pub fn wanted(copy: Secret, project: &Project, standalone: bool) -> Wanted {
    // Marked twice, so that a copy which loses one mark is repaired and not taken for someone else's.
    let mut metadata = copy.metadata.labelled(COPY, "true").annotated(COPY, "true");
    if standalone {
        metadata = metadata.labelled(RANCHER_SOURCE, project.name());
        for marker in RANCHER_MARKERS {
            metadata = metadata.annotated(marker, "true");
        }
    }
    Wanted::exactly(Secret { metadata, ..copy }).remembering_keys()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::core::ACCOUNT_TOKEN_TYPE;

    #[test]
    fn both_halves_of_a_project_id_must_fit() {
        assert_eq!(project_named("c-1:p-1", "c-1"), Some(Key::new("c-1", "p-1")));
        for id in ["c-2:p-1", "p-1", "", "c-1:", ":p-1", "c-1:p-1:x", "c-1:../x"] {
            assert_eq!(project_named(id, "c-1"), None, "{id}");
        }
    }

    #[test]
    fn the_ignore_list_reads_as_in_rancher() {
        for (list, namespace, expected) in [
            ("a, b", "b", true),
            ("a", "ab", false),
            ("kube-*", "my-kube", true),
            ("^dev-.*", "my-dev-1", false),
            ("*", "a", false),
            ("", "a", false),
        ] {
            assert_eq!(ignores(&Meta::default().annotated(IGNORE, list), namespace), expected, "{list} {namespace}");
        }
    }

    #[test]
    fn beside_rancher_its_copy_is_ours_only_if_the_source_is() {
        let ranchers = || Meta::default().annotated(RANCHER_MARKERS[0], "true");
        for (secret, expected) in [
            (ranchers().labelled(OWN_SOURCE, "true"), true),
            (ranchers(), false),
            (ranchers().labelled(OWN_SOURCE, "false"), false),
            (Meta::default().labelled(OWN_SOURCE, "true"), false),
            (ranchers().labelled(OWN_SOURCE, "true").labelled(CREATOR, "norman"), false),
            (ranchers().labelled(OWN_SOURCE, "true").labelled(RANCHER_SOURCE, "p-1"), false),
            (ranchers().labelled(OWN_SOURCE, "true").labelled(PULL_SECRET, "true"), false),
        ] {
            assert_eq!(is_copy(&secret, false), expected, "{secret:?}");
        }
    }

    #[test]
    fn only_ranchers_copy_of_a_secret_that_may_travel_outlives_it() {
        let ranchers = Meta::default().annotated(RANCHER_MARKERS[0], "true");
        let plain = Secret::default();
        assert!(outlives_rancher(&ranchers, &plain));
        assert!(!outlives_rancher(&ranchers.clone().annotated(COPY, "true"), &plain));
        assert!(!outlives_rancher(&ranchers, &Secret { type_: ACCOUNT_TOKEN_TYPE.into(), ..plain.clone() }));
        let deleting = Meta { deletion_timestamp: Some(Default::default()), ..Meta::default() };
        assert!(!outlives_rancher(&ranchers, &Secret { metadata: deleting, ..plain }));
    }

    #[test]
    fn an_unmarked_secret_is_a_source_only_in_a_system_namespace_that_is_not_the_hubs_own() {
        let system = Meta::default().annotated(SYSTEM_NAMESPACE, "true");
        let plain = Meta::default;
        for (secret, namespace, backing, expected) in [
            (plain(), "p-1", Some(&system), true),
            (plain().annotated(PROJECT_ID, "local:p-system"), "p-1", Some(&system), true),
            (plain().labelled(OWN_SOURCE, "true"), "p-1", None, true),
            (plain(), "p-1", Some(&plain()), false),
            (plain(), "p-1", None, false),
            (plain(), "cattle-system", Some(&system), false),
            (plain(), NAMESPACE, Some(&system), false),
            (plain(), "c-1", Some(&system), false),
            (plain().labelled(OWN_SOURCE, "false"), "p-1", Some(&system), false),
            (plain().labelled(RANCHER_SOURCE, "p-2"), "p-1", Some(&system), false),
            (plain().annotated(ACCOUNT_NAME, "robot"), "p-1", Some(&system), false),
            (plain().annotated(RANCHER_MARKERS[0], "true"), "p-1", Some(&system), false),
        ] {
            let project = Project { metadata: Meta::named("c-1", namespace), ..Default::default() };
            let found = is_source(&secret, &project, backing, Mode::StandaloneWithUnmarked);
            assert_eq!(found, expected, "{namespace} {secret:?}");
        }
    }

    #[test]
    fn what_counts_as_a_source_depends_on_who_else_copies() {
        let project = Project { metadata: Meta::named("c-1", "p-1"), ..Default::default() };
        let system = Meta::default().annotated(SYSTEM_NAMESPACE, "true");
        let plain = Meta::default;
        for (secret, backing, beside, standalone) in [
            (plain(), &system, false, false),
            (plain().labelled(OWN_SOURCE, "true"), &plain(), true, true),
            (plain().labelled(OWN_SOURCE, "true").labelled(RANCHER_SOURCE, "p-1"), &plain(), false, true),
            (plain().labelled(RANCHER_SOURCE, "p-2"), &system, false, false),
            (plain().labelled(RANCHER_SOURCE, "p-1").annotated(RANCHER_MARKERS[1], "true"), &system, false, false),
            (plain().labelled(CREATOR, "norman"), &plain(), false, true),
            (plain().annotated(PROJECT_ID, "c-1:p-1"), &system, false, true),
            (plain().annotated(PROJECT_ID, "c-1:p-1"), &plain(), false, false),
            (plain().annotated(PROJECT_ID, "c-2:p-1"), &system, false, false),
        ] {
            assert_eq!(
                [Mode::BesideRancher, Mode::Standalone].map(|mode| is_source(&secret, &project, Some(backing), mode)),
                [beside, standalone],
                "{secret:?}"
            );
        }
    }
}
