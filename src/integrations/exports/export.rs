//! The CRD of CredentialExport.

use crate::credentials::schema::export_crd;

pub const CRD: &str = export_crd!("lifetimes.yaml");

#[cfg(test)]
mod tests {
    use super::*;
    use crate::credentials::rotation::formats::export::ExportSpec;
    use crate::credentials::status::ExportStatus;
    use crate::kinds::schema_check::{differences, schema_of_crd};

    #[test]
    fn the_crd_agrees_with_its_types() {
        let found = differences::<ExportSpec, ExportStatus>(&schema_of_crd(CRD));
        // Kubernetes' own LabelSelector keeps its operator as text.
        assert_eq!(found, [".spec.source.selector.matchExpressions[].operator: only the schema is an enum"]);
    }
}
