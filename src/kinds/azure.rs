//! The kinds of Cluster API Provider Azure.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};

use super::cluster_api::Cluster;
use super::key::Key;
use super::meta::Meta;
use super::resource::{Kind, kind};

pub const GROUP: &str = "infrastructure.cluster.x-k8s.io";
const API_VERSION: &str = "infrastructure.cluster.x-k8s.io/v1beta1";

/// A kind that gets a Secret for Azure Service Operator.
pub trait Owner: Kind {
    fn spec(&self) -> &OwnerSpec;

    fn identity(&self) -> Option<Key> {
        self.spec().identity_ref.as_ref()?.within(&self.meta().namespace)
    }

    /// The Cluster that owns this object.
    fn cluster(&self) -> Option<Key> {
        let owners = &self.meta().owner_references;
        let owner = owners.iter().find(|owner| Cluster::RESOURCE.is_kind_of(owner))?;
        Some(Key::new(&self.meta().namespace, &owner.name))
    }
}

macro_rules! owner {
    ($type:ident, $kind:literal, $plural:literal) => {
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $type {
            pub metadata: Meta,
            pub spec: OwnerSpec,
        }
        kind!($type, API_VERSION, $kind, $plural);

        impl Owner for $type {
            fn spec(&self) -> &OwnerSpec {
                &self.spec
            }
        }
    };
}
owner!(AzureCluster, "AzureCluster", "azureclusters");
owner!(ControlPlane, "AzureManagedControlPlane", "azuremanagedcontrolplanes");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerSpec {
    pub identity_ref: Option<Reference>,
    #[serde(rename = "subscriptionID")]
    pub subscription_id: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub namespace: String,
    pub name: String,
}

impl Reference {
    fn within(&self, default_namespace: &str) -> Option<Key> {
        let namespace = if self.namespace.is_empty() { default_namespace } else { &self.namespace };
        (!self.name.is_empty()).then(|| Key::new(namespace, &self.name))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub metadata: Meta,
    pub spec: IdentitySpec,
}
kind!(Identity, API_VERSION, "AzureClusterIdentity", "azureclusteridentities");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IdentitySpec {
    #[serde(rename = "type")]
    pub type_: String,
    #[serde(rename = "tenantID")]
    pub tenant_id: String,
    #[serde(rename = "clientID")]
    pub client_id: String,
    pub client_secret: Option<Reference>,
    pub cert_path: String,
    pub allowed_namespaces: Option<AllowedNamespaces>,
}

/// Which namespaces may use an identity. An absent field and an empty one mean opposite things.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AllowedNamespaces {
    pub list: Option<Vec<String>>,
    pub selector: Option<LabelSelector>,
}

impl Identity {
    pub fn secret(&self) -> Option<Key> {
        self.spec.client_secret.as_ref()?.within(&self.metadata.namespace)
    }
}
