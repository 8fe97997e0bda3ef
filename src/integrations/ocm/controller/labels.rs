//! Notes the labels that an agent gave its ManagedCluster, so that no export picks it by them.

use crate::client::{Edit, Error};
use crate::credentials::sources::AssertedLabels;
use crate::integrations::ocm::decision;
use crate::integrations::ocm::grant::GrantWriter;
use crate::join::policy::policies::Policies;
use crate::join::record::annotations::{ASSERTED_LABELS, GRANT, Holder, Record, Stamp};
use crate::kinds::Key;
use crate::kinds::ocm::ManagedCluster;

/// Notes the asserted labels of a cluster whose stamp is from an earlier release or an observer, whose webhooks did not
/// note them.
pub async fn note_asserted(policies: &Policies, grants: &GrantWriter, cluster: &ManagedCluster) -> Result<(), Error> {
    let meta = &cluster.metadata;
    let Some(stamp) = Stamp::of(meta).filter(|stamp| !stamp.labels_noted) else { return Ok(()) };
    let mut noted = AssertedLabels {
        keeps_deliveries: decision::was_accepted(cluster),
        ..decision::asserted_labels(meta, &stamp.asserted_labels)
    };
    if noted.labels.is_empty() {
        return Ok(());
    }
    let holder = Holder::of(meta).unwrap_or_default();
    if let Some(policy) = holder.policy.and_then(|name| policies.cache.get(&Key::global(&name))) {
        noted.labels.retain(|key, _| !policy.spec.labels.vouches_for(key));
    }
    noted.labels.retain(|key, _| !holder.invited_labels.contains(key));
    let edit = Edit::if_unchanged(meta)
        .annotation(ASSERTED_LABELS, noted.annotation().as_deref())
        .annotation(GRANT, Some(&Stamp { labels_noted: true, ..stamp }.text()));
    grants.edit_cluster(cluster, edit).await.map(drop)
}
