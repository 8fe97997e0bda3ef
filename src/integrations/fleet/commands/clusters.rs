//! Lists Fleet's Clusters for `clusters`, `why`, `adopt` and `policy diff`.

use std::collections::{HashMap, HashSet};

use crate::integrations::fleet::memberships::{self, Grant};
use crate::integrations::fleet::{accounts, registration};
use crate::join::protocol::lister::Lister;
use crate::join::protocol::options::Filters;
use crate::join::view::membership::Membership;
use crate::kinds::fleet::{Cluster, Registration};
use crate::kinds::{Key, Kind};

pub async fn visit_each(
    lister: &mut Lister,
    filters: &Filters,
    visit: &mut dyn FnMut(Membership),
) -> anyhow::Result<()> {
    let scope = filters.workspaces();
    if !lister.may_list::<Cluster>(&scope).await? {
        return Ok(());
    }
    let (mut newest, mut withheld) = (HashMap::<Key, Box<Grant>>::new(), HashSet::new());
    let note = |request: &Registration| {
        if registration::held_caller(request).is_some() {
            withheld.insert(request.metadata.uid.clone());
        }
        let cluster = accounts::cluster_key(request);
        let is_newest = newest.get(&cluster).is_none_or(|known| known.marks.created <= request.metadata.created());
        if is_newest && registration::has_a_credential(request) {
            newest.insert(cluster, Box::new(Grant::of(request)));
        }
    };
    lister.visit(&scope, note).await?;
    let describe =
        |cluster: &Cluster| visit(memberships::of(cluster, newest.remove(&cluster.key()).map(|it| *it), &withheld));
    lister.visit(&scope, describe).await?;
    Ok(())
}
