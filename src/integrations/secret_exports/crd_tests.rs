use super::export::{CRD, ExportSpec};
use crate::credentials::status::ExportStatus;
use crate::kinds::schema_check::{differences, schema_of_crd};

#[test]
fn the_crd_agrees_with_its_types() {
    let mut found = differences::<ExportSpec, ExportStatus>(&schema_of_crd(CRD));
    // Kubernetes' own LabelSelector keeps its operator as text.
    found.retain(|difference| !difference.ends_with("matchExpressions[].operator: only the schema is an enum"));
    assert_eq!(found, [""; 0]);
}
