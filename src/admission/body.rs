//! Reads a request's body within limits of size, depth, time and shared memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{FromRequest, Request};
use http::StatusCode;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::failure::Failure;
use crate::budget::Charge;
use crate::runtime::metrics;

/// The limit on a body. An update's review holds two objects, and the API server takes at most 3 MiB for one.
pub const MAX_BYTES: usize = 16 << 20;
/// The limit on nesting. The API server allows 10,000 levels, and the review adds a few.
pub const MAX_DEPTH: usize = 10_050;
const READ_WITHIN: Duration = Duration::from_secs(5);
/// Nearly all bodies are under this size.
const SMALL_BYTES: usize = 64 << 10;
/// The bytes that bodies over [`SMALL_BYTES`] may take together. Parsing them takes as much again.
static LARGE_BODIES: Semaphore = Semaphore::const_new(3 * MAX_BYTES);

pub struct Body {
    pub bytes: Vec<u8>,
    /// The body's share of [`LARGE_BODIES`].
    _permit: Option<SemaphorePermit<'static>>,
}

/// Counts a request that broke a limit under `cause`, and makes its answer.
pub fn rejected(cause: &str, code: StatusCode, message: impl Into<String>) -> Failure {
    metrics::REJECTED.with_label_values(&[cause]).inc();
    Failure::new(code, message)
}

impl<S: Sync> FromRequest<S> for Body {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Result<Self, Failure> {
        let too_slow = |_| {
            rejected("slow", StatusCode::REQUEST_TIMEOUT, format!("the body did not arrive within {READ_WITHIN:?}"))
        };
        let charge = request.extensions().get::<Arc<Charge>>().cloned();
        let reading = read(request.into_body(), charge.as_deref());
        let body = tokio::time::timeout(READ_WITHIN, reading).await.map_err(too_slow)??;
        if is_too_deep(&body.bytes) {
            return Err(rejected(
                "deep",
                StatusCode::BAD_REQUEST,
                format!("the JSON is nested deeper than {MAX_DEPTH} levels"),
            ));
        }
        Ok(body)
    }
}

async fn read(mut incoming: axum::body::Body, charge: Option<&Charge>) -> Result<Body, Failure> {
    let too_large =
        || rejected("large", StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {} MiB", MAX_BYTES >> 20));
    if incoming.size_hint().lower() > MAX_BYTES as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    let mut permit: Option<SemaphorePermit> = None;
    while let Some(frame) = incoming.frame().await {
        let frame = frame.map_err(|error| {
            rejected("malformed", StatusCode::BAD_REQUEST, format!("cannot read the body: {error}"))
        })?;
        let Some(data) = frame.data_ref() else { continue };
        if bytes.len() + data.len() > MAX_BYTES {
            return Err(too_large());
        }
        if bytes.len() + data.len() > SMALL_BYTES {
            let busy = |_| rejected("busy", StatusCode::TOO_MANY_REQUESTS, "too many large bodies at once; try again");
            let share = LARGE_BODIES.try_acquire_many(data.len() as u32).map_err(busy)?;
            match &mut permit {
                Some(permit) => permit.merge(share),
                None => permit = Some(share),
            }
        }
        let charged = bytes.capacity();
        bytes.extend_from_slice(data);
        if let Some(charge) = charge {
            charge.add(bytes.capacity() - charged);
        }
    }
    Ok(Body { bytes, _permit: permit })
}

/// Whether `json` is nested beyond [`MAX_DEPTH`]. serde has no limit of its own in the fields that it skips.
fn is_too_deep(json: &[u8]) -> bool {
    if json.len() <= MAX_DEPTH {
        return false;
    }
    let mut depth = 0_usize;
    let mut in_string = false;
    let mut is_escaped = false;
    for &byte in json {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = in_string,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_counts_open_brackets_outside_strings() {
        assert!(!is_too_deep(("[".repeat(MAX_DEPTH) + "]]").as_bytes()));
        assert!(is_too_deep("[".repeat(MAX_DEPTH + 1).as_bytes()));
        assert!(!is_too_deep("[]".repeat(2 * MAX_DEPTH).as_bytes()));
        assert!(!is_too_deep(format!(r#""\"{}""#, "[".repeat(2 * MAX_DEPTH)).as_bytes()));
    }
}
