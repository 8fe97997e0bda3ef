//! Errors as a Kubernetes `Status`.

use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;

use crate::text;

/// An error in the form that Kubernetes clients understand.
#[derive(Debug)]
pub struct Failure {
    code: StatusCode,
    message: String,
}

impl Failure {
    pub fn new(code: StatusCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub(super) fn status(&self) -> Status {
        let reason = match self.code {
            StatusCode::REQUEST_TIMEOUT => "Timeout".into(),
            StatusCode::PAYLOAD_TOO_LARGE => "RequestEntityTooLarge".into(),
            StatusCode::UNPROCESSABLE_ENTITY => "Invalid".into(),
            StatusCode::INTERNAL_SERVER_ERROR => "InternalError".into(),
            _ => self.code.canonical_reason().unwrap_or_default().replace(' ', ""),
        };
        Status {
            status: Some("Failure".into()),
            code: Some(self.code.as_u16().into()),
            reason: Some(reason),
            message: Some(text::printable(&self.message)),
            ..Default::default()
        }
    }
}

impl axum::response::IntoResponse for Failure {
    fn into_response(self) -> axum::response::Response {
        (self.code, axum::Json(self.status())).into_response()
    }
}
