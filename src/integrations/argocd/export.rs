//! The CRD of ArgoCDExport.

#[cfg(test)]
pub use crate::credentials::rotation::argocd::export::ExportSpec;
use crate::credentials::schema::export_crd;

pub const CRD: &str = export_crd!("lifetimes.yaml");
