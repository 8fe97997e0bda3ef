//! The kinds of Open Cluster Management by which a hub gets a credential for a member.

use serde::{Deserialize, Serialize};

use super::core::Conditions;
use super::defaults::{is_default, nullable};
use super::meta::Meta;
use super::resource::kind;

/// The name of the add-on that serves ManagedServiceAccounts.
pub const ACCOUNT_ADD_ON: &str = "managed-serviceaccount";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ManagedServiceAccount {
    pub metadata: Meta,
    pub spec: AccountSpec,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub status: Conditions,
}
kind!(
    ManagedServiceAccount,
    "authentication.open-cluster-management.io/v1beta1",
    "ManagedServiceAccount",
    "managedserviceaccounts"
);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AccountSpec {
    pub rotation: Rotation,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rotation {
    /// A Go duration.
    pub validity: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddOn {
    pub metadata: Meta,
}
kind!(AddOn, "addon.open-cluster-management.io/v1alpha1", "ManagedClusterAddOn", "managedclusteraddons");
