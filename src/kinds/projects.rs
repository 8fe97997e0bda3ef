//! The other projects whose CRDs the sandbox can install.

use super::consumers::{ClusterProfile, MultiKueueCluster};
use super::fleet::{Cluster, Registration, Token};
use super::fleet_bundles::{BundleDeployment, Content};
use super::ocm::ManagedCluster;
use super::ocm_addons::{AddOn, ManagedServiceAccount};
use super::ocm_works::ManifestWork;
use super::resource::{Kind, Resource};
use super::{azure, cluster_api, rancher, verrazzano};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Project {
    Fleet,
    Ocm,
    /// The kind that says which add-ons an OCM cluster has.
    OcmAddOns,
    ClusterApi,
    /// A Cluster API from before v1beta2.
    OldClusterApi,
    Azure,
    Rancher,
    /// The kinds whose CRDs Rancher builds in code, so that no folder has them.
    RancherClusters,
    Verrazzano,
    Kueue,
    ClusterInventory,
}

pub(crate) struct Crds {
    /// The folder with the project's real CRDs, below that of all projects.
    pub folder: Option<&'static str>,
    /// The kinds that get a stand-in CRD when the real ones are not used.
    pub namespaced: Vec<Resource>,
    pub global: Vec<Resource>,
}

impl Project {
    /// Each project, in its current version.
    pub const ALL: [Self; 10] = [
        Self::Fleet,
        Self::Ocm,
        Self::OcmAddOns,
        Self::ClusterApi,
        Self::Azure,
        Self::Rancher,
        Self::RancherClusters,
        Self::Verrazzano,
        Self::Kueue,
        Self::ClusterInventory,
    ];

    pub(crate) fn crds(self) -> Crds {
        let (folder, namespaced, global) = match self {
            Self::Fleet => (
                Some("fleet"),
                vec![Registration::RESOURCE, Cluster::RESOURCE, Token::RESOURCE, BundleDeployment::RESOURCE],
                vec![Content::RESOURCE],
            ),
            Self::Ocm => (
                Some("ocm"),
                vec![ManifestWork::RESOURCE, ManagedServiceAccount::RESOURCE],
                vec![ManagedCluster::RESOURCE],
            ),
            Self::OcmAddOns => (None, vec![AddOn::RESOURCE], vec![]),
            Self::Kueue => (None, vec![], vec![MultiKueueCluster::RESOURCE]),
            Self::ClusterInventory => (Some("cluster-inventory"), vec![ClusterProfile::RESOURCE], vec![]),
            Self::ClusterApi => (Some("cluster-api"), vec![cluster_api::Cluster::RESOURCE], vec![]),
            Self::OldClusterApi => (None, cluster_api::Cluster::OLDER.into_iter().collect(), vec![]),
            Self::Azure => (
                Some("azure"),
                vec![azure::AzureCluster::RESOURCE, azure::ControlPlane::RESOURCE, azure::Identity::RESOURCE],
                vec![],
            ),
            Self::Rancher => (Some("rancher"), vec![rancher::Project::RESOURCE], vec![rancher::User::RESOURCE]),
            Self::RancherClusters => {
                (None, vec![rancher::ProvisioningCluster::RESOURCE], vec![rancher::Cluster::RESOURCE])
            }
            Self::Verrazzano => {
                (Some("verrazzano"), vec![verrazzano::ManagedCluster::RESOURCE, verrazzano::Install::RESOURCE], vec![])
            }
        };
        Crds { folder, namespaced, global }
    }
}
