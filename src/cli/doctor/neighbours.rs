//! The checks of the controllers that hubgate runs beside, or instead of.

use super::{Check, Patient, ailment};
use crate::client::Scope;
use crate::integrations::ocm::identity::IMPORT_CONTROLLER;
use crate::kinds::core::Secret;
use crate::kinds::rancher::Project;
use crate::kinds::workloads::Deployment;
use crate::kinds::{Head, Key, Kind, fleet, ocm};
use crate::server::Integration;

type Version = (u32, u32, u32);

const FIRST_FLEET_WITH_MANAGEMENT_LABEL: Version = (0, 13, 0);
const FIRST_FLEET_WITH_CAREFUL_CLEAN_UP: Version = (0, 15, 1);
const FIRST_FLEET_WITH_NARROW_READERS: Version = (0, 16, 0);
const AUTO_ACCEPTED: &str = "open-cluster-management.io/automatically-accepted-on";
const RANCHERS_FINALIZER: &str = "clusterscoped.controller.cattle.io/secretsController_";

/// The version in an image's tag. Rancher's own builds put theirs first, as in `106.1.0+up0.12.3`.
fn version_of(image: &str) -> Option<Version> {
    let tag = image.split('@').next()?.rsplit_once(':')?.1;
    let mut numbers = tag.rsplit("up").next()?.trim_start_matches('v').split(['.', '-']).map(|part| part.parse().ok());
    Some((numbers.next()??, numbers.next()??, numbers.next().flatten().unwrap_or(0)))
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

impl Patient {
    /// The upstream controller's Deployment, where that project installs it.
    async fn controller_of(&self, integration: Integration) -> anyhow::Result<Option<Deployment>> {
        let key = match integration {
            Integration::Fleet => Key::new(&self.features.fleet_namespace, "fleet-controller"),
            Integration::Ocm => Key::new("open-cluster-management-hub", "cluster-manager-registration-controller"),
            _ => Key::new("cattle-system", "rancher"),
        };
        Ok(self.hub.get::<Deployment>(&key).await?.filter(|deployment| deployment.spec.replicas != Some(0)))
    }

    async fn all<K: Kind>(&self, integration: Integration) -> anyhow::Result<Option<Vec<Head<K>>>> {
        Ok(if self.features.has(integration) { self.hub.list_if_served(&Scope::all()).await? } else { None })
    }

    pub(super) async fn mode_fits(&self) -> Check {
        let live = [
            (Integration::Fleet, self.all::<fleet::Token>(Integration::Fleet).await?.is_some()),
            (Integration::Ocm, self.all::<ocm::ManagedCluster>(Integration::Ocm).await?.is_some()),
            (Integration::ProjectSecrets, self.all::<Project>(Integration::ProjectSecrets).await?.is_some()),
        ];
        for (integration, _) in live.into_iter().filter(|(_, is_live)| *is_live) {
            let name = integration.name();
            match (self.controller_of(integration).await?, self.features.is_standalone(integration)) {
                (Some(controller), true) => {
                    return ailment(
                        format!("hubgate stands alone for {name}, but Deployment {} runs too", controller.key()),
                        format!("drop {name} from --standalone"),
                    );
                }
                (None, false) if integration != Integration::ProjectSecrets => {
                    return ailment(
                        format!("hubgate runs beside {name}'s controller, which is not in its usual place"),
                        format!("start it, or add {name} to --standalone"),
                    );
                }
                _ => {}
            }
        }
        Ok("it fits the controllers on this hub".into())
    }

    pub(super) async fn fleet_is_recent(&self) -> Check {
        let Some(controller) =
            self.controller_of(Integration::Fleet).await?.filter(|_| self.features.has(Integration::Fleet))
        else {
            return Ok("no Fleet runs beside it".into());
        };
        match controller.containers().find_map(|container| version_of(container.image.as_ref()?)) {
            Some(version @ (major, minor, _)) if version < FIRST_FLEET_WITH_MANAGEMENT_LABEL => ailment(
                format!("Fleet {major}.{minor} ignores the management label, and grants what hubgate holds"),
                "upgrade Fleet to 0.13 or later",
            ),
            Some(version) => Ok(remarks_on(version)),
            None => Ok("Fleet's image has no version in its tag; it must be 0.13 or later".into()),
        }
    }

    pub(super) async fn ocm_approves_nothing_itself(&self) -> Check {
        let Some(clusters) = self.all::<ocm::ManagedCluster>(Integration::Ocm).await? else {
            return Ok("OCM is not live".into());
        };
        // The annotation stays when the feature is switched off, so it counts only if the controller cannot be asked.
        let is_on = match self.controller_of(Integration::Ocm).await? {
            Some(controller) => controller
                .containers()
                .flat_map(|container| container.args.iter().flatten())
                .any(|flag| flag.contains("ManagedClusterAutoApproval=true")),
            None => {
                !self.features.is_standalone(Integration::Ocm)
                    && clusters.iter().any(|cluster| cluster.metadata.annotation(AUTO_ACCEPTED).is_some())
            }
        };
        if is_on {
            return ailment(
                "OCM accepts clusters itself, whatever hubgate decides",
                "switch off feature gate ManagedClusterAutoApproval in the ClusterManager",
            );
        }
        let is_import_controller = |deployment: &Head<Deployment>| deployment.name().starts_with(IMPORT_CONTROLLER);
        Ok(match self.hub.list_where(&Scope::all(), is_import_controller).await?.first() {
            Some(controller) => format!(
                "OCM's is off, but ACM's import controller {} approves an imported cluster's first CSR unless a JoinPolicy matches it",
                controller.key()
            ),
            None => "it is off".into(),
        })
    }

    /// The objects with a finalizer that neither its own controller nor hubgate will remove.
    async fn orphaned<K: Kind>(
        &self,
        integration: Integration,
        is_theirs: fn(&str) -> bool,
    ) -> anyhow::Result<Vec<String>> {
        let is_released = self.features.is_standalone(integration) && integration != Integration::ProjectSecrets;
        if is_released || self.controller_of(integration).await?.is_some() {
            return Ok(Vec::new());
        }
        let describe = |object: Head<K>| {
            Some(format!(
                "{} on {} {}",
                object.metadata.finalizers.iter().find(|name| is_theirs(name))?,
                K::RESOURCE.kind,
                object.key()
            ))
        };
        Ok(self.all::<K>(integration).await?.into_iter().flatten().filter_map(describe).collect())
    }

    pub(super) async fn no_finalizer_is_orphaned(&self) -> Check {
        let orphaned = [
            self.orphaned::<fleet::Cluster>(Integration::Fleet, |name| name == fleet::FINALIZER).await?,
            self.orphaned::<ocm::ManagedCluster>(Integration::Ocm, |name| ocm::FINALIZERS.contains(&name)).await?,
            self.orphaned::<Secret>(Integration::ProjectSecrets, |name| name.starts_with(RANCHERS_FINALIZER)).await?,
        ];
        match &orphaned.concat()[..] {
            [] => Ok("none is left by an absent controller".into()),
            all @ [first, ..] => ailment(
                format!("{} objects can never finish deleting, such as {first}", all.len()),
                "remove the finalizer with `kubectl edit`; --standalone fleet and ocm remove theirs on deletion",
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_from_the_tag_alone() {
        for (image, expected) in [
            ("rancher/fleet:v0.12.4", Some((0, 12, 4))),
            ("registry.example.com:5000/fleet:v0.16.1-rc.1@sha256:00", Some((0, 16, 1))),
            ("fleet:106.1.0_up0.12.3", Some((0, 12, 3))),
            ("fleet:v0.15", Some((0, 15, 0))),
            ("registry.example.com:5000/fleet", None),
            ("fleet:latest", None),
        ] {
            assert_eq!(version_of(image), expected, "{image}");
        }
    }

    #[test]
    fn an_older_fleet_is_named_with_what_it_lacks() {
        for (version, expected) in
            [((0, 15, 0), [true, true]), ((0, 15, 1), [true, false]), ((0, 16, 0), [false, false])]
        {
            assert_eq!(["before 0.16", "before 0.15.1"].map(|remark| remarks_on(version).contains(remark)), expected);
        }
    }
}
