//! What `doctor` checks of Fleet.

use std::collections::HashMap;

use crate::client::{Client, Scope};
use crate::integrations::check::{Outcome, problem};
use crate::integrations::config::Config;
use crate::integrations::fleet::accounts::{Loss, cluster_key};
use crate::integrations::fleet::registration;
use crate::integrations::fleet::settings::InstallFlags;
use crate::integrations::fleet::version::{Version, version_of};
use crate::integrations::upstream::{self, AnyKind, Upstream};
use crate::kinds::fleet::{Cluster, FINALIZER, Registration, Token};
use crate::kinds::{Key, Kind};

const FIRST_FLEET_WITH_MANAGEMENT_LABEL: Version = (0, 13, 0);
const FIRST_FLEET_WITH_CAREFUL_CLEAN_UP: Version = (0, 15, 1);
const FIRST_FLEET_WITH_NARROW_READERS: Version = (0, 16, 0);

pub fn upstream(config: &Config) -> anyhow::Result<Upstream> {
    let flags: InstallFlags = config.flags.read()?;
    Ok(Upstream {
        deployment: Key::new(&flags.fleet_namespace, "fleet-controller"),
        installed_kind: AnyKind::of::<Token>(),
        is_needed: true,
        finalized: AnyKind::of::<Cluster>(),
        is_its_finalizer: |name| name == FINALIZER,
        removed_when_standalone: true,
    })
}

/// What an operator should know of a Fleet that hubgate supports.
fn remarks_on(version: Version) -> String {
    let (major, minor, _) = version;
    let mut remarks = format!("Fleet {major}.{minor} honours the management label");
    if version < FIRST_FLEET_WITH_NARROW_READERS {
        remarks += "; before 0.16, any registration token can read a credential whose name it learns";
    }
    if version < FIRST_FLEET_WITH_CAREFUL_CLEAN_UP {
        remarks += "; before 0.15.1, a namespace that Fleet makes for a new Cluster can be cleaned up at once";
    }
    remarks
}

pub async fn fleet_is_recent(hub: &Client, config: &Config) -> Outcome {
    let controller = upstream::running(hub, &upstream(config)?.deployment).await?;
    let Some(controller) = controller.filter(|_| config.enabled) else { return Ok("no Fleet runs beside it".into()) };
    match controller.containers().find_map(|container| version_of(container.image.as_ref()?)) {
        Some(version @ (major, minor, _)) if version < FIRST_FLEET_WITH_MANAGEMENT_LABEL => problem(
            format!("Fleet {major}.{minor} ignores the management label, and grants what hubgate holds"),
            "upgrade Fleet to 0.13 or later",
        ),
        Some(version) => Ok(remarks_on(version)),
        None => Ok("Fleet's image has no version in its tag; it must be 0.13 or later".into()),
    }
}

/// Reports agents whose registration is granted while their credential no longer works.
pub async fn agents_have_accounts(hub: &Client, config: &Config) -> Outcome {
    if !config.enabled {
        return Ok("fleet is not enabled".into());
    }
    let mut grants = hub.list_if_served::<Registration>(&Scope::all()).await?.unwrap_or_default();
    grants.retain(registration::has_a_credential);
    let clusters = if grants.is_empty() { Vec::new() } else { hub.list::<Cluster>(&Scope::all()).await? };
    let clusters: HashMap<_, _> = clusters.iter().map(|cluster| (cluster.key(), cluster)).collect();
    let loss_of = |granted| {
        let cluster = cluster_key(granted);
        Some((Loss::of(granted, clusters.get(&cluster).copied())?, cluster))
    };
    let lost: Vec<_> = grants.iter().filter_map(loss_of).collect();
    let Some((loss, cluster)) = lost.first() else { return Ok("no agent's credential is known to be dead".into()) };
    problem(
        format!("agents whose credential is dead: {}, such as that of Cluster {cluster}: {}", lost.len(), loss.cause()),
        loss.remedy(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_fleet_is_named_with_what_it_lacks() {
        for (version, expected) in
            [((0, 15, 0), [true, true]), ((0, 15, 1), [true, false]), ((0, 16, 0), [false, false])]
        {
            assert_eq!(["before 0.16", "before 0.15.1"].map(|remark| remarks_on(version).contains(remark)), expected);
        }
    }
}
