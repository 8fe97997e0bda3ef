use super::files::{CLUSTER_RECORD_CRD, JOIN_INVITATION_CRD, JOIN_POLICY_CRD};
use crate::join::invitation::{InvitationSpec, InvitationStatus};
use crate::join::policy::{PolicySpec, PolicyStatus};
use crate::join::record::cluster_record::RecordSpec;
use crate::kinds::schema_check::{differences, differences_in, schema_of_crd};

#[test]
fn the_join_policy_crd_agrees_with_its_types() {
    assert_eq!(differences::<PolicySpec, PolicyStatus>(&schema_of_crd(JOIN_POLICY_CRD)), [""; 0]);
}

#[test]
fn the_join_invitation_crd_agrees_with_its_types() {
    assert_eq!(differences::<InvitationSpec, InvitationStatus>(&schema_of_crd(JOIN_INVITATION_CRD)), [""; 0]);
}

#[test]
fn the_cluster_record_crd_agrees_with_its_types() {
    assert_eq!(differences_in::<RecordSpec>(&schema_of_crd(CLUSTER_RECORD_CRD), "spec"), [""; 0]);
}
