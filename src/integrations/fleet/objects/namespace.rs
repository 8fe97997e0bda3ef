//! A Cluster's namespace: made by the first grant, and handed to Fleet's clean-up only later.
//!
//! Before 0.15.1, Fleet deletes any namespace with its `managed` label whose Cluster is not yet in its cache. That would
//! take the agent's account with it. So beside Fleet a namespace starts without the label, and gets it from a sweep.

use crate::client::{Client, Edit, Error};
use crate::integrations::fleet::names;
use crate::kinds::core::Namespace;
pub use crate::kinds::fleet_names::cluster_of;
use crate::kinds::{Key, Meta, fleet};
use crate::names::{MANAGED_BY, NAME};

/// A Cluster's namespace, with its annotations and no labels.
pub fn namespace_of(cluster: &Key) -> Namespace {
    let metadata = Meta::named("", &names::cluster_namespace(&cluster.namespace, &cluster.name))
        .annotated(fleet::CLUSTER_NAMESPACE, &cluster.namespace)
        .annotated(fleet::CLUSTER, &cluster.name);
    Namespace { metadata }
}

/// Whether hubgate made this namespace for a Cluster, and has not yet given it Fleet's label.
pub fn awaits_hand_over(namespace: &Namespace) -> bool {
    let meta = &namespace.metadata;
    meta.label(MANAGED_BY) == Some(NAME)
        && meta.label(fleet::MANAGED).is_none()
        && !meta.is_deleting()
        && cluster_of(meta).is_some()
}

/// Gives a namespace Fleet's label, after which it is deleted with its Cluster.
pub async fn hand_over(hub: &Client, namespace: &Namespace) -> Result<(), Error> {
    let edit = Edit::of(&namespace.metadata).label(fleet::MANAGED, Some("true"));
    match hub.edit(namespace, &edit).await {
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}
