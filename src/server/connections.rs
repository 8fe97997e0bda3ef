//! Accepts connections, so that slow or idle clients cannot crowd out the others.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use crate::api::PeerCertificates;
use crate::hub::metrics;

/// At this number, a new connection closes the one that has been quiet longest.
const MAX_CONNECTIONS: usize = 900;
const HANDSHAKE_WITHIN: Duration = Duration::from_secs(5);
const FIRST_REQUEST_WITHIN: Duration = Duration::from_secs(5);
/// Longer than the API server keeps an idle connection, so that it is never we who close one under its request.
const IDLE_FOR: Duration = Duration::from_secs(120);
const DRAIN_WITHIN: Duration = Duration::from_secs(15);
const MAX_HEADER_BYTES: usize = 64 << 10;

struct Connection {
    opened: Instant,
    last_request: Mutex<Option<Instant>>,
    close: CancellationToken,
    evicted: CancellationToken,
}

impl Connection {
    fn last_request(&self) -> Option<Instant> {
        *self.last_request.lock()
    }

    /// A connection that was just accepted has its first request on the way, so that one is still served.
    async fn closing(&self) {
        self.close.cancelled().await;
        while self.last_request().is_none() {
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// Returns when the client has been quiet for too long.
    async fn idle(&self) {
        let started = Instant::now();
        loop {
            let deadline = self.last_request().map_or(started + FIRST_REQUEST_WITHIN, |last| last + IDLE_FOR);
            if deadline <= Instant::now() {
                return;
            }
            tokio::time::sleep_until(deadline.into()).await;
        }
    }
}

/// Connections that never made a request go first, unless they are so few that they are just new.
fn evict_one(open: &mut HashMap<u64, Arc<Connection>>) {
    let is_flood = open.values().filter(|connection| connection.last_request().is_none()).count() > MAX_CONNECTIONS / 4;
    let rank = |connection: &Connection| {
        (is_flood && connection.last_request().is_some(), connection.last_request().unwrap_or(connection.opened))
    };
    let victim = open.iter().min_by_key(|(_, connection)| rank(connection)).map(|(&id, _)| id);
    if let Some(victim) = victim.and_then(|id| open.remove(&id)) {
        metrics::REJECTED.with_label_values(&["connections"]).inc();
        if victim.last_request().is_some() { victim.close.cancel() } else { victim.evicted.cancel() }
    }
}

/// Serves until `stop` is cancelled and the requests in flight are answered.
pub async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router, stop: CancellationToken) {
    let (open, tasks) = (Arc::new(Mutex::new(HashMap::new())), TaskTracker::new());
    for id in 0_u64.. {
        let stream = match stop.run_until_cancelled(listener.accept()).await {
            Some(Ok((stream, _))) => stream,
            Some(Err(error)) => {
                tracing::warn!(%error, "cannot accept a connection");
                evict_one(&mut open.lock());
                sleep(Duration::from_millis(10)).await;
                continue;
            }
            None => break,
        };
        let connection = Arc::new(Connection {
            opened: Instant::now(),
            last_request: Mutex::new(None),
            close: stop.child_token(),
            evicted: CancellationToken::new(),
        });
        {
            let mut open = open.lock();
            if open.len() >= MAX_CONNECTIONS {
                evict_one(&mut open);
            }
            open.insert(id, connection.clone());
        }
        let (open, tls, router) = (open.clone(), tls.clone(), router.clone());
        tasks.spawn(async move {
            connection.evicted.run_until_cancelled(greet(stream, tls, router, &connection)).await;
            open.lock().remove(&id);
        });
    }
    drop(listener);
    tasks.close();
    tasks.wait().await;
}

async fn greet(stream: TcpStream, tls: Option<TlsAcceptor>, router: Router, connection: &Arc<Connection>) {
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return converse(stream, PeerCertificates::default(), router, connection).await };
    match timeout(HANDSHAKE_WITHIN, tls.accept(stream)).await {
        Ok(Ok(stream)) => {
            let peer = PeerCertificates(stream.get_ref().1.peer_certificates().unwrap_or_default().into());
            converse(stream, peer, router, connection).await;
        }
        _ => metrics::REJECTED.with_label_values(&["handshake"]).inc(),
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: PeerCertificates,
    router: Router,
    connection: &Arc<Connection>,
) {
    let seen = connection.clone();
    let service = hyper::service::service_fn(move |mut request: http::Request<_>| {
        *seen.last_request.lock() = Some(Instant::now());
        request.extensions_mut().insert(peer.clone());
        router.clone().oneshot(request)
    });
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1().max_buf_size(MAX_HEADER_BYTES);
    http.http2().timer(TokioTimer::new()).max_concurrent_streams(100).max_header_list_size(MAX_HEADER_BYTES as u32);
    let mut serving = pin!(http.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        _ = &mut serving => return,
        () = connection.idle() => {}
        () = connection.closing() => {}
    }
    if connection.last_request().is_some() {
        serving.as_mut().graceful_shutdown();
        let _ = timeout(DRAIN_WITHIN, serving).await;
    } else {
        metrics::REJECTED.with_label_values(&["slow"]).inc();
    }
}
