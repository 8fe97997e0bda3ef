//! The stored Secrets that keep a CredentialExport from delivering a cluster.

use std::sync::Arc;

use super::target::{Format, ISTIO_CLUSTER, Target};
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::sources::SourceId;
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind};
use crate::runtime::cache::{Cache, Index};

pub const BY_MESH_ID: Index<Secret> = Index {
    name: "mesh",
    value: |secret| Some(Key::new(&secret.metadata.namespace, secret.metadata.annotation(ISTIO_CLUSTER)?).to_string()),
};

/// Fails if the cluster's `own` Secret cannot be written, or if another of the `labelled` ones has its ID in the mesh.
pub fn check(
    target: &Target,
    cluster: &SourceId,
    own: Option<&Secret>,
    labelled: &Cache<Secret>,
) -> Result<(), Problem> {
    let conflict = |message: String| Err(Problem::new(Health::Conflict, Reason::Conflict, message));
    // It is never deleted to be made again, as Kueue and Istio drop a cluster the moment that its Secret goes.
    if let Some(own) = own.filter(|own| own.immutable) {
        return conflict(format!(
            "Secret {} was made immutable, so its token cannot be replaced; delete it",
            own.key()
        ));
    }
    if let Some(holder) =
        holder_of_mesh_id(target, cluster, labelled).filter(|holder| own.is_none_or(|own| own.key() != holder.key()))
    {
        return conflict(format!("Secret {} already gives Istio a cluster named {}", holder.key(), cluster.key.name));
    }
    Ok(())
}

/// The oldest Secret that gives Istio this cluster's ID. istiod ignores a second one, whatever its name is.
fn holder_of_mesh_id(target: &Target, cluster: &SourceId, labelled: &Cache<Secret>) -> Option<Arc<Secret>> {
    if target.format != Format::Istio {
        return None;
    }
    let id = Key::new(target.namespace(), &cluster.key.name);
    labelled.find(&BY_MESH_ID, &id.to_string()).into_iter().min_by_key(|secret| secret.metadata.created())
}
