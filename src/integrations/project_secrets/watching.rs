//! What project secrets watch in a member.

use super::copy::{self, Mode};
use crate::client::Scope;
use crate::credentials::context::KeepSecret;
use crate::credentials::copier::Watching;
use crate::credentials::trim;
use crate::kinds::Head;
use crate::kinds::core::{Namespace, Secret};
use crate::runtime::cache::Index;

pub const BY_PROJECT_ID: Index<Namespace> =
    Index { name: "project", value: |namespace| project_id(namespace).map(Into::into) };

pub fn project_id(namespace: &Namespace) -> Option<&str> {
    namespace.metadata.annotation(copy::PROJECT_ID)
}

pub fn watching(mode: Mode) -> Watching {
    // Standing alone we inherit all of Rancher's copies, and those have no label to select them by.
    let ranchers: (Scope, KeepSecret) = match mode.is_standalone() {
        true => (Scope::all(), |secret| keep_inherited(secret, true)),
        false => (Scope::all().labelled(copy::OWN_SOURCE), |secret| keep_inherited(secret, false)),
    };
    Watching {
        namespace_indexes: vec![BY_PROJECT_ID],
        trim_namespace: keep_project_id,
        is_of_interest: |namespace| project_id(namespace).is_some(),
        ours: Scope::all().labelled(copy::COPY),
        trim_copy: trim::without_labels,
        inherited: Some(ranchers),
    }
}

/// Keeps a copy that Rancher made, without its annotations, which may hold its values.
fn keep_inherited(secret: &mut Head<Secret>, standalone: bool) -> bool {
    let is_inherited = secret.metadata.label(copy::COPY).is_none() && copy::is_copy(&secret.metadata, standalone);
    is_inherited && trim::without_labels(secret)
}

fn keep_project_id(namespace: &mut Namespace) -> bool {
    trim::meta(&mut namespace.metadata, &[], &[copy::PROJECT_ID]);
    true
}
