//! Notes the labels that an agent gave its ManagedCluster, so that no export picks it by them.

use crate::client::{Edit, Error};
use crate::credentials::sources::AssertedLabels;
use crate::integrations::ocm::decision;
use crate::integrations::ocm::state::Ocm;
use crate::join::records::{ASSERTED_LABELS, GRANT, Holder, Record, Stamp};
use crate::kinds::ocm::{CLUSTER_SET, ManagedCluster};
use crate::kinds::{Key, Meta};

/// Those of `keys` that `cluster` has. OCM's own webhook puts every new cluster in the default set.
pub fn asserted(cluster: &Meta, keys: &[String]) -> AssertedLabels {
    let mut labels = cluster.label_map();
    labels.retain(|key, value| keys.contains(key) && !(key == CLUSTER_SET && value == "default"));
    AssertedLabels { labels, keeps_deliveries: false }
}

impl Ocm {
    /// For a cluster that an earlier release or an observer stamped.
    pub async fn note_asserted_labels(&self, cluster: &ManagedCluster) -> Result<(), Error> {
        let meta = &cluster.metadata;
        let Some(stamp) = Stamp::of(meta).filter(|stamp| !stamp.labels_noted) else { return Ok(()) };
        let mut noted = AssertedLabels {
            keeps_deliveries: decision::was_accepted(cluster),
            ..asserted(meta, &stamp.asserted_labels)
        };
        if noted.labels.is_empty() {
            return Ok(());
        }
        let holder = Holder::of(meta).unwrap_or_default();
        if let Some(policy) = holder.policy.and_then(|name| self.context.policies.cache.get(&Key::global(&name))) {
            noted.labels.retain(|key, _| !policy.spec.labels.vouches_for(key));
        }
        noted.labels.retain(|key, _| !holder.invited_labels.contains(key));
        let edit = Edit::if_unchanged(meta)
            .annotation(ASSERTED_LABELS, noted.annotation().as_deref())
            .annotation(GRANT, Some(&Stamp { labels_noted: true, ..stamp }.text()));
        self.edit_cluster(cluster, edit).await.map(drop)
    }
}
