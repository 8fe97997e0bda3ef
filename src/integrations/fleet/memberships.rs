//! Fleet's Clusters as `clusters`, `why`, `adopt` and `policy diff` see them.

use std::collections::{HashMap, HashSet};

use super::accounts::Loss;
use super::{decision, names, registration};
use crate::join::lister::Lister;
use crate::join::membership::{Membership, Standing};
use crate::join::options::Filters;
use crate::join::records::{Holder, Stamp};
use crate::kinds::fleet::{Cluster, REGISTRATION_TOKEN, Registration};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind};

pub(super) async fn list(lister: &mut Lister, filters: &Filters) -> anyhow::Result<Vec<Membership>> {
    let Some(clusters) = lister.list::<Cluster>(&filters.workspaces()).await?.objects() else { return Ok(Vec::new()) };
    let mut grants = lister.list::<Registration>(&filters.workspaces()).await?.objects().unwrap_or_default();
    let withheld = grants.iter().filter(|request| registration::held_caller(request).is_some());
    let withheld: HashSet<_> = withheld.map(|request| request.metadata.uid.clone()).collect();
    grants.retain(|granted| registration::has_a_credential(granted));
    // So that each Cluster keeps its newest.
    grants.sort_by_key(|granted| granted.metadata.created());
    let grants: HashMap<_, _> = grants
        .iter()
        .map(|granted| (Key::new(&granted.metadata.namespace, &registration::cluster_of(granted)), &**granted))
        .collect();
    Ok(clusters.iter().map(|cluster| of(cluster, grants.get(&cluster.key()).copied(), &withheld)).collect())
}

/// `grant` is the registration that its agent has, and `withheld` the UIDs of those that are held or refused, as far
/// as they are known.
pub(super) fn of(cluster: &Cluster, grant: Option<&Registration>, withheld: &HashSet<String>) -> Membership {
    let holder = Holder::of(&cluster.metadata);
    let standing = match &holder {
        Some(holder) if decision::has_checked_in(cluster, holder) => Standing::Joined,
        None if cluster.last_seen().is_some() => Standing::Joined,
        // A grant records the holder first, and may be taken back before it has written a credential.
        Some(holder) if grant.is_none() && withheld.contains(&holder.request_uid) => Standing::NotJoined,
        None if grant.is_none() => Standing::NotJoined,
        _ => Standing::Admitted,
    };
    let loss = grant.and_then(|grant| Loss::of(grant, Some(cluster)));
    Membership {
        client_id: cluster.spec.client_id.clone(),
        presumed_holder: (Holder::is_open_to_adoption(holder.as_ref()) && standing != Standing::NotJoined)
            .then(|| presumed_holder(cluster, grant)),
        groups: grant.and_then(|grant| Stamp::of(&grant.metadata)).unwrap_or_default().groups,
        is_pre_created: decision::is_pre_created(cluster),
        last_check_in: cluster.last_seen(),
        lost_credential: loss.map(Loss::message),
        ..Membership::new(Protocol::Fleet, &cluster.metadata, standing)
    }
}

/// An observer's stamp shows the caller. Failing that, Fleet let only the token that the label names fetch the
/// credential. Agents set that label from 0.16 on.
fn presumed_holder(cluster: &Cluster, grant: Option<&Registration>) -> Holder {
    let imported = (!cluster.spec.kube_config_secret.is_empty()).then(|| names::import_token(cluster.name()));
    let Some(grant) = grant.map(|grant| &grant.metadata) else {
        return Holder { token: imported, ..Holder::adopted(cluster.metadata.created()) };
    };
    let holder = Holder { request: grant.name.clone(), ..Holder::adopted(grant.created()) };
    match Stamp::of(grant) {
        Some(Stamp { requester, token, .. }) => Holder { requester, token, ..holder },
        None => {
            let labelled = grant.label(REGISTRATION_TOKEN).filter(|token| !token.is_empty());
            Holder { token: imported.or(labelled.map(Into::into)), ..holder }
        }
    }
}
