//! The CRD of CredentialExport.

use crate::credentials::schema::export_crd;

pub const CRD: &str = export_crd!("lifetimes.yaml");
