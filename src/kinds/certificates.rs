//! Certificate signing requests.

use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};

use super::core::Condition;
use super::defaults::{is_default, nullable};
use super::meta::Meta;
use super::resource::kind;

pub const CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Csr {
    pub metadata: Meta,
    pub spec: CsrSpec,
    pub status: CsrStatus,
}
kind!(Csr, "certificates.k8s.io/v1", "CertificateSigningRequest", "certificatesigningrequests");

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CsrSpec {
    #[serde(deserialize_with = "nullable")]
    pub request: ByteString,
    pub signer_name: String,
    pub usages: Vec<String>,
    /// The sender. The API server fills it in after mutating admission; until then it is only a claim.
    #[serde(skip_serializing_if = "is_default")]
    pub username: String,
    #[serde(skip_serializing_if = "is_default")]
    pub groups: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CsrStatus {
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "is_default")]
    pub certificate: Option<ByteString>,
}

impl Csr {
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.type_ == type_)
    }

    /// The CSR's `Approved` condition, unless it was denied or signing has failed.
    pub fn approval(&self) -> Option<&Condition> {
        self.condition("Approved").filter(|_| self.rejection().is_none())
    }

    pub fn rejection(&self) -> Option<&Condition> {
        self.condition("Denied").or_else(|| self.condition("Failed"))
    }

    pub fn is_pending(&self) -> bool {
        self.approval().is_none() && self.rejection().is_none()
    }
}
