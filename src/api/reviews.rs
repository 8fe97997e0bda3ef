//! `joinreviews`: answers one question, and stores nothing.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use http::StatusCode;

use super::{API_VERSION, Api};
use crate::admission::body::Body;
use crate::admission::failure::Failure;
use crate::client::access::User;
use crate::join::trial::{JoinReview, KIND};
use crate::text::clipped;

pub async fn create(
    State(api): State<Arc<Api>>,
    Extension(user): Extension<User>,
    body: Body,
) -> Result<(StatusCode, Json<JoinReview>), Failure> {
    api.authorizer.demand(&user, "create", "joinreviews", "").await?;
    let mut review = parse(&body.bytes)?;
    let finding = review.spec.on_hub(&api.joins).await;
    review.status = finding.map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")))?;
    Ok((StatusCode::CREATED, Json(review)))
}

fn parse(body: &[u8]) -> Result<JoinReview, Failure> {
    let invalid = |problem: String| {
        Failure::new(StatusCode::UNPROCESSABLE_ENTITY, format!("the {KIND} is invalid: {}", clipped(&problem, 1024)))
    };
    let review: JoinReview = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body))
        .map_err(|error| {
            if error.inner().is_data() {
                invalid(error.to_string())
            } else {
                Failure::new(StatusCode::BAD_REQUEST, format!("the body is not JSON: {}", error.inner()))
            }
        })?;
    if (review.api_version.as_str(), review.kind.as_str()) != (API_VERSION, KIND) {
        return Err(Failure::new(
            StatusCode::BAD_REQUEST,
            format!("apiVersion and kind must be {API_VERSION} and {KIND}"),
        ));
    }
    let faults: Vec<_> = review.spec.faults().iter().map(ToString::to_string).collect();
    if faults.is_empty() { Ok(review) } else { Err(invalid(faults.join("; "))) }
}
