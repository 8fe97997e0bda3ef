//! Lists Fleet's Clusters for `clusters`, `why`, `adopt` and `policy diff`.

use std::collections::{HashMap, HashSet};

use crate::integrations::fleet::{memberships, registration};
use crate::join::protocol::lister::Lister;
use crate::join::protocol::options::Filters;
use crate::join::view::membership::Membership;
use crate::kinds::fleet::{Cluster, Registration};
use crate::kinds::{Key, Kind};

pub async fn list(lister: &mut Lister, filters: &Filters) -> anyhow::Result<Vec<Membership>> {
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
    Ok(clusters
        .iter()
        .map(|cluster| memberships::of(cluster, grants.get(&cluster.key()).copied(), &withheld))
        .collect())
}
