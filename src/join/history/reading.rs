//! The records as a command reads them: live, with its user's own rights.

use crate::client::Scope;
use crate::join::record::annotations::{REVOKED, REVOKED_BY, Record};
use crate::join::record::cluster_record::{ClusterName, ClusterRecord, REVOKED_LABEL, Revocation};
use crate::join::view::membership::{Membership, Standing};
use crate::kinds::Meta;

/// The records in `workspaces` that hold a revocation.
pub fn revoked_in(workspaces: Scope) -> Scope {
    workspaces.labelled(REVOKED_LABEL)
}

/// The cluster that `record` is of, if that was revoked and no cluster has its name any more.
pub fn retired(record: &ClusterRecord) -> Option<Membership> {
    revoked(record).filter(|_| record.spec.cluster_uid.is_empty())
}

/// Like [`retired`], for a caller who has seen for itself that the cluster is gone.
pub fn revoked(record: &ClusterRecord) -> Option<Membership> {
    Some(as_retired(&record.cluster_name()?, record.spec.revocation.as_deref()?))
}

pub fn as_retired(name: &ClusterName, revocation: &Revocation) -> Membership {
    let metadata = Meta::named(&name.key.namespace, &name.key.name)
        .annotated(REVOKED, revocation.note.as_deref().unwrap_or_default())
        .annotated(REVOKED_BY, &revocation.signature().text());
    Membership {
        client_id: revocation.client_id.clone(),
        standing: Standing::Retired,
        ..Membership::new(name.protocol, &metadata, Standing::Retired)
    }
}
