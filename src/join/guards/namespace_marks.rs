//! Guards the annotations and the label that make a namespace a cluster's.
//!
//! Whoever makes a namespace is usually its administrator. Were it taken for a cluster's, they could read that
//! cluster's work and use its agent's account. So only someone who has that power everywhere may mark one.

use std::sync::Arc;

use super::enforcement::{Enforcement, Guard};
use crate::admission::hook::{Hook, Phase};
use crate::admission::review::{Admit, AdmitError, Admitted, Refusal, Review};
use crate::client::Client;
use crate::client::access::Action;
use crate::kinds::core::Namespace;
use crate::kinds::rbac::{self, RoleBinding};
use crate::kinds::{Key, Meta, fleet, ocm};

/// The keys that mark a cluster's namespace, each with the map in the metadata that has it.
const MARKS: [(&str, &str); 3] =
    [("annotations", fleet::CLUSTER), ("annotations", fleet::CLUSTER_NAMESPACE), ("labels", ocm::CLUSTER_NAME)];

/// The webhook on namespaces. Upstream's controllers skip it as administrators, so they need no running hubgate.
pub fn hook() -> Hook {
    let is_administrator =
        format!("authorizer.group('{}').resource('rolebindings').check('create').allowed()", rbac::GROUP);
    let value = |object: &str, (map, key): (&str, &str)| format!("{object}.metadata.?{map}[?'{key}']");
    let has = |mark| format!("{}.hasValue()", value("object", mark));
    let sets = |mark| format!("{} && {} != {}", has(mark), value("object", mark), value("oldObject", mark));
    let hook = Hook::new::<Namespace>(
        format!("({}) && !{is_administrator}", MARKS.map(has).join(" || ")),
        format!("({}) && !{is_administrator}", MARKS.map(sets).join(" || ")),
    );
    Hook { phases: &[Phase::Validate], is_observed: false, ..hook }
}

fn value_in<'a>(meta: &'a Meta, (map, key): (&str, &str)) -> Option<&'a str> {
    if map == "labels" { meta.label(key) } else { meta.annotation(key) }
}

pub struct NamespaceMarks {
    hub: Client,
    guard: Guard,
}

impl NamespaceMarks {
    pub fn new(hub: &Client, enforcement: &Arc<Enforcement>) -> Self {
        Self { hub: hub.clone(), guard: enforcement.guard(hook(), "hubgate.dev/namespaces-enforced") }
    }

    /// Whether the webhook has seen all that was ever done to the marks of `namespace`.
    pub fn are_proven_on(&self, namespace: &Namespace) -> bool {
        self.guard.was_in_force_at(namespace.metadata.created())
    }
}

impl Admit<Namespace> for NamespaceMarks {
    async fn validate(&self, review: &Review<Namespace>) -> Result<Admitted, AdmitError> {
        let is_set = |&mark: &(&str, &str)| {
            let new = value_in(&review.object.metadata, mark);
            new.is_some() && new != review.old().and_then(|old| value_in(&old.metadata, mark))
        };
        let Some((map, key)) = MARKS.into_iter().find(is_set) else { return Ok(Admitted::default()) };
        if self.hub.allows(&review.user_info, &Action::on::<RoleBinding>("create", Key::default())).await? {
            return Ok(Admitted::default());
        }
        let message = format!(
            "metadata.{map}[{key}] makes this a cluster's namespace, which needs the right to create RoleBindings in every namespace; leave it out"
        );
        Err(Refusal::new("GuardedField", message).into())
    }
}
