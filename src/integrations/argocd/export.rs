//! The CRD of ArgoCDExport.

use crate::credentials::schema::export_crd;

pub const CRD: &str = export_crd!("lifetimes.yaml");
