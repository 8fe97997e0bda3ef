//! The answer to a review, with the patch that a mutating webhook asks for.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use serde::Serialize;
use serde_json::json;

use super::failure::Failure;
use super::review::Admitted;
use crate::kinds::{Meta, is_default};
use crate::text;

const WARNING_BYTES: usize = 1024;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    uid: String,
    allowed: bool,
    #[serde(skip_serializing_if = "is_default")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "is_default")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "is_default")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    warnings: Vec<String>,
}

impl Response {
    pub fn allow(uid: &str, sent: &Meta, admitted: Admitted) -> Self {
        let patch = patch_for(sent, &admitted);
        let warnings =
            admitted.warnings.iter().map(|warning| text::clipped(&text::printable(warning), WARNING_BYTES)).collect();
        Self {
            uid: uid.into(),
            allowed: true,
            patch_type: patch.as_ref().map(|_| "JSONPatch"),
            patch,
            warnings,
            status: None,
        }
    }

    /// A refusal. Its code must not be 401 or 403, which an OCM agent swallows without a log line or a retry.
    pub fn refuse(uid: &str, failure: &Failure) -> Self {
        Self { uid: uid.into(), status: Some(failure.status()), ..Self::default() }
    }
}

/// A JSON patch in base64, or `None` if there is nothing to change.
fn patch_for(sent: &Meta, admitted: &Admitted) -> Option<String> {
    let mut before = json!({});
    let mut after = json!({});
    if let Some(wanted) = admitted.metadata.as_ref().filter(|&wanted| wanted != sent) {
        before["metadata"] = json!(sent);
        after["metadata"] = json!(wanted);
    }
    if let Some(subjects) = &admitted.subjects {
        after["subjects"] = json!(subjects);
    }
    let patch = json_patch::diff(&before, &after);
    if patch.is_empty() {
        return None;
    }
    // Its `Display` gives the same at three times the cost.
    Some(STANDARD.encode(serde_json::to_vec(&patch).unwrap_or_default()))
}

impl axum::response::IntoResponse for Response {
    fn into_response(self) -> axum::response::Response {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Envelope {
            api_version: &'static str,
            kind: &'static str,
            response: Response,
        }
        let review = Envelope { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response: self };
        let json = serde_json::to_vec(&review).map_err(|_| http::StatusCode::INTERNAL_SERVER_ERROR);
        ([(http::header::CONTENT_TYPE, const { http::HeaderValue::from_static("application/json") })], json)
            .into_response()
    }
}
