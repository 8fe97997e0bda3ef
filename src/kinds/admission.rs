//! The kinds through which an API server learns to call hubgate, and whom to trust there.

use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};

use super::core::Condition;
use super::{Meta, kind, nullable};

/// Defines one of the two webhook configurations, which have the same shape.
macro_rules! webhook_configuration {
    ($type:ident, $kind:literal, $plural:literal) => {
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $type {
            pub metadata: Meta,
            #[serde(deserialize_with = "nullable")]
            pub webhooks: Vec<Webhook>,
        }
        kind!($type, "admissionregistration.k8s.io/v1", $kind, $plural);
    };
}
webhook_configuration!(Mutating, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations");
webhook_configuration!(Validating, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations");

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Webhook {
    pub name: String,
    pub client_config: Trust,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Trust {
    pub ca_bundle: ByteString,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ApiService {
    pub metadata: Meta,
    pub spec: Trust,
    pub status: ApiServiceStatus,
}
kind!(ApiService, "apiregistration.k8s.io/v1", "APIService", "apiservices");

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ApiServiceStatus {
    pub conditions: Vec<Condition>,
}
