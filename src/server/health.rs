//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use http::{StatusCode, header};
use tokio_util::sync::CancellationToken;

use super::identity::Identity;
use crate::hub::cache::Watches;

/// `measure` brings the gauges that are computed on demand up to date.
pub fn router(
    caches: Arc<Watches>,
    identity: Arc<Identity>,
    stop: CancellationToken,
    measure: impl Fn() + Clone + Send + Sync + 'static,
) -> Router {
    let readiness = async move || {
        let mut waiting = caches.loading();
        waiting.extend((!identity.is_established()).then_some("a certificate"));
        match (stop.is_cancelled(), waiting.is_empty()) {
            (true, _) => (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n".into()),
            (false, false) => (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for {}\n", waiting.join(", "))),
            (false, true) => (StatusCode::OK, "ok\n".to_owned()),
        }
    };
    let metrics = async move || {
        measure();
        let text = prometheus::TextEncoder.encode_to_string(&prometheus::gather());
        text.map(|text| ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
            .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
    };
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readiness)).route("/metrics", get(metrics))
}
