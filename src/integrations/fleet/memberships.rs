//! Describes a Fleet Cluster in the form that all protocols share: whether it has joined, and who holds it.

use std::collections::HashSet;

use super::accounts::{Loss, Marks};
use super::{decision, names};
use crate::join::record::annotations::{Holder, Stamp};
use crate::join::view::membership::{Membership, Standing};
use crate::kinds::Kind;
use crate::kinds::fleet::{Cluster, REGISTRATION_TOKEN, Registration};
use crate::kinds::protocol::Protocol;

/// What a description needs of a granted registration. A command keeps one for each cluster of the hub.
pub(super) struct Grant {
    name: String,
    pub marks: Marks,
    /// The caller and its token by the stamp, if there is one.
    stamped: Option<(String, Option<String>)>,
    groups: Vec<String>,
    labelled_token: Option<String>,
}

impl Grant {
    pub(super) fn of(granted: &Registration) -> Self {
        let stamp = Stamp::of(&granted.metadata);
        Self {
            name: granted.name().into(),
            marks: Marks::of(granted),
            groups: stamp.as_ref().map(|stamp| stamp.groups.clone()).unwrap_or_default(),
            stamped: stamp.map(|stamp| (stamp.requester, stamp.token)),
            labelled_token: granted
                .metadata
                .label(REGISTRATION_TOKEN)
                .filter(|token| !token.is_empty())
                .map(Into::into),
        }
    }
}

/// Describes one Cluster. `grant` is the registration that its agent has, and `withheld` the UIDs of the registrations
/// that are held or refused, as far as they are known.
pub(super) fn of(cluster: &Cluster, grant: Option<Grant>, withheld: &HashSet<String>) -> Membership {
    let holder = Holder::of(&cluster.metadata);
    let standing = match &holder {
        Some(holder) if decision::has_checked_in(cluster, holder) => Standing::Joined,
        None if cluster.last_seen().is_some() => Standing::Joined,
        // A grant records the holder first, and may be taken back before it has written a credential.
        Some(holder) if grant.is_none() && withheld.contains(&holder.request_uid) => Standing::NotJoined,
        None if grant.is_none() => Standing::NotJoined,
        _ => Standing::Admitted,
    };
    let loss = grant.as_ref().and_then(|grant| grant.marks.loss(Some(cluster)));
    Membership {
        client_id: cluster.spec.client_id.clone(),
        presumed_holder: (Holder::is_open_to_adoption(holder.as_ref()) && standing != Standing::NotJoined)
            .then(|| presumed_holder(cluster, grant.as_ref())),
        groups: grant.map(|grant| grant.groups).unwrap_or_default(),
        is_pre_created: decision::is_pre_created(cluster),
        last_check_in: cluster.last_seen(),
        quiet_since: (standing != Standing::NotJoined).then(|| decision::quiet_since(cluster)),
        lost_credential: loss.map(Loss::message),
        ..Membership::new(Protocol::Fleet, &cluster.metadata, standing)
    }
}

/// Who probably holds a Cluster that Fleet admitted. An observer's stamp shows the caller. Failing that, Fleet let only
/// the token that the label names fetch the credential. Agents set that label from 0.16 on.
fn presumed_holder(cluster: &Cluster, grant: Option<&Grant>) -> Holder {
    let imported = (!cluster.spec.kube_config_secret.is_empty()).then(|| names::import_token(cluster.name()));
    let Some(grant) = grant else {
        return Holder { token: imported, ..Holder::adopted(cluster.metadata.created()) };
    };
    let holder = Holder { request: grant.name.clone(), ..Holder::adopted(grant.marks.created) };
    match grant.stamped.clone() {
        Some((requester, token)) => Holder { requester, token, ..holder },
        None => Holder { token: imported.or(grant.labelled_token.clone()), ..holder },
    }
}
