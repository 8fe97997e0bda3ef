use super::openapi::SCHEMAS;
use crate::credentials::listing::{CredentialSpec, CredentialStatus};
use crate::join::protocol::join_review::{ReviewStatus, Trial};
use crate::join::view::request::{RequestSpec, RequestStatus};
use crate::kinds::schema_check::differences;

#[test]
fn the_schemas_agree_with_their_types() {
    assert_eq!(SCHEMAS.len(), 3, "each kind needs a line here");
    assert_eq!(differences::<RequestSpec, RequestStatus>(&SCHEMAS["JoinRequest"]), [""; 0]);
    assert_eq!(differences::<CredentialSpec, CredentialStatus>(&SCHEMAS["Credential"]), [""; 0]);
    // The reasons are too many for a description. The manual lists them, and has a test for that.
    assert_eq!(
        differences::<Trial, ReviewStatus>(&SCHEMAS["JoinReview"]),
        [".status.reason: only the type is an enum"]
    );
}
