use super::files::{CLUSTER_RECORD_CRD, JOIN_INVITATION_CRD, JOIN_POLICY_CRD};
use crate::credentials::rotation::{argocd, formats};
use crate::credentials::status::ExportStatus;
use crate::join::invitation::{InvitationSpec, InvitationStatus};
use crate::join::policy::{PolicySpec, PolicyStatus};
use crate::join::record::cluster_record::RecordSpec;
use crate::kinds::schema_check::{differences, differences_in, schema_of_crd};

#[test]
fn the_crds_agree_with_their_types() {
    assert_eq!(differences::<PolicySpec, PolicyStatus>(&schema_of_crd(JOIN_POLICY_CRD)), [""; 0]);
    assert_eq!(differences::<InvitationSpec, InvitationStatus>(&schema_of_crd(JOIN_INVITATION_CRD)), [""; 0]);
    assert_eq!(differences_in::<RecordSpec>(&schema_of_crd(CLUSTER_RECORD_CRD), "spec"), [""; 0]);

    let crds = Vec::from_iter(crate::integrations::ALL.iter().flat_map(|integration| integration.crds));
    let schema = |kind| schema_of_crd(crds.iter().find(|crd| crd.resource.kind == kind).expect(kind).yaml);
    // Kubernetes' own LabelSelector keeps its operator as text.
    let operator = [".spec.source.selector.matchExpressions[].operator: only the schema is an enum"];
    assert_eq!(differences::<argocd::export::ExportSpec, ExportStatus>(&schema("ArgoCDExport")), operator);
    assert_eq!(differences::<formats::export::ExportSpec, ExportStatus>(&schema("CredentialExport")), operator);
}
