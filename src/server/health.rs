//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use http::{StatusCode, header};
use tokio_util::sync::CancellationToken;

use super::identity::Identity;
use crate::runtime::cache::Watches;
use crate::runtime::metrics;

/// A watch hears from the hub twice a minute.
const STALE_AFTER: Duration = Duration::from_secs(45);
/// Longer than an API server takes to restart, which must not take every replica out of service.
const UNREADY_AFTER: Duration = Duration::from_secs(120);

fn freshness(silence: Duration) -> (StatusCode, String) {
    let stale = format!("a watch has not heard from the hub for {} s\n", silence.as_secs());
    match silence {
        _ if silence >= UNREADY_AFTER => (StatusCode::SERVICE_UNAVAILABLE, stale),
        _ if silence >= STALE_AFTER => (StatusCode::OK, format!("stale: {stale}")),
        _ => (StatusCode::OK, "ok\n".into()),
    }
}

/// `measure` brings the gauges that are computed on demand up to date.
pub fn router(
    caches: Arc<Watches>,
    identity: Arc<Identity>,
    stop: CancellationToken,
    measure: impl Fn() + Clone + Send + Sync + 'static,
) -> Router {
    let measured = caches.clone();
    let readiness = async move || {
        let mut waiting = caches.loading();
        waiting.extend((!identity.is_established()).then_some("a certificate"));
        match (stop.is_cancelled(), waiting.is_empty()) {
            (true, _) => (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n".into()),
            (false, false) => (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for {}\n", waiting.join(", "))),
            (false, true) => freshness(caches.silence()),
        }
    };
    let metrics = async move || {
        measure();
        metrics::WATCH_SILENCE.set(measured.silence().as_secs().try_into().unwrap_or(i64::MAX));
        let text = prometheus::TextEncoder.encode_to_string(&prometheus::gather());
        text.map(|text| ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
            .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
    };
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readiness)).route("/metrics", get(metrics))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_shows_before_it_takes_a_replica_out_of_service() {
        for (seconds, code, start) in [(30, 200, "ok"), (60, 200, "stale"), (120, 503, "a watch has not heard")] {
            let (status, text) = freshness(Duration::from_secs(seconds));
            assert!(status == code && text.starts_with(start), "{seconds}: {status} {text}");
        }
    }
}
