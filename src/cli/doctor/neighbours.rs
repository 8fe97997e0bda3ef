//! The checks of the controllers that hubgate runs beside, or instead of.

use super::{Check, Patient, ailment};
use crate::hub::Scope;
use crate::kinds::core::Secret;
use crate::kinds::rancher::Project;
use crate::kinds::workloads::Deployment;
use crate::kinds::{Head, Key, Kind, fleet, ocm};
use crate::server::Integration;

const FIRST_FLEET_WITH_MANAGEMENT_LABEL: (u32, u32) = (0, 13);
const AUTO_ACCEPTED: &str = "open-cluster-management.io/automatically-accepted-on";
const RANCHERS_FINALIZER: &str = "clusterscoped.controller.cattle.io/secretsController_";

/// The major and minor version in an image's tag. Rancher's own builds put theirs first, as in `106.1.0+up0.12.3`.
fn version_of(image: &str) -> Option<(u32, u32)> {
    let tag = image.split('@').next()?.rsplit_once(':')?.1;
    let mut numbers = tag.rsplit("up").next()?.trim_start_matches('v').split('.').map(str::parse);
    numbers.next()?.ok().zip(numbers.next()?.ok())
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
            Some(version @ (major, minor)) if version < FIRST_FLEET_WITH_MANAGEMENT_LABEL => ailment(
                format!("Fleet {major}.{minor} ignores the management label, and grants what hubgate holds"),
                "upgrade Fleet to 0.13 or later",
            ),
            Some((major, minor)) => Ok(format!("Fleet {major}.{minor} honours the management label")),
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
        Ok("it is off".into())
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
            ("rancher/fleet:v0.12.4", Some((0, 12))),
            ("registry.example.com:5000/fleet:v0.16.1-rc.1@sha256:00", Some((0, 16))),
            ("fleet:106.1.0_up0.12.3", Some((0, 12))),
            ("registry.example.com:5000/fleet", None),
            ("fleet:latest", None),
        ] {
            assert_eq!(version_of(image), expected, "{image}");
        }
    }
}
