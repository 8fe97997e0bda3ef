//! Accepts connections, so that slow or idle clients cannot crowd out the others.

use std::collections::HashMap;
use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulConnection;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::requests;
use crate::api::PeerCertificates;
use crate::budget::{Account, Budget};
use crate::runtime::metrics;

/// At this number, a new connection closes the one that has been quiet longest.
const MAX_CONNECTIONS: usize = 900;
const HANDSHAKE_WITHIN: Duration = Duration::from_secs(5);
/// The deadline of a connection's first request, from its first byte: the API server dials long before it sends.
const FIRST_REQUEST_WITHIN: Duration = Duration::from_secs(5);
/// How long a connection may idle. The API server gives up sooner, so we never close one under its request.
const IDLE_FOR: Duration = Duration::from_secs(120);
const DRAIN_WITHIN: Duration = Duration::from_secs(15);
const MAX_HEADER_BYTES: usize = 64 << 10;
const MAX_STREAMS: u32 = 100;
/// How every HTTP/2 connection begins.
const HTTP2_PREFACE: &[u8] = b"PRI ";

/// The memory for all that one port buffers: a quarter of the pod's.
const BUDGET_BYTES: usize = 128 << 20;
/// What a connection buffers before we see a request: unfinished headers, and a TLS record each way.
const CONNECTION_BYTES: usize = MAX_HEADER_BYTES + (32 << 10);
/// How much an HTTP/2 client may send ahead of our reading.
const WINDOW_BYTES: usize = 256 << 10;
// An equal share has room for a join's review, so the budget never closes a connection that carries just that.
const _: () = assert!(BUDGET_BYTES / MAX_CONNECTIONS >= CONNECTION_BYTES + requests::REQUEST_BYTES + (32 << 10));

struct Connection {
    opened: Instant,
    last_request: Mutex<Option<Instant>>,
    account: Arc<Account>,
    /// Closes the connection once its requests are answered.
    close: CancellationToken,
    /// Closes the connection at once.
    evicted: CancellationToken,
}

impl Connection {
    fn last_request(&self) -> Option<Instant> {
        *self.last_request.lock()
    }

    /// Waits until the connection should close. One that was just accepted still gets to make its first request.
    async fn closing(&self) {
        self.close.cancelled().await;
        while self.last_request().is_none() && self.opened.elapsed() < FIRST_REQUEST_WITHIN {
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// Returns when the client has been quiet for too long.
    async fn idle(&self) {
        loop {
            let deadline = self.last_request().unwrap_or(self.opened) + IDLE_FOR;
            if deadline <= Instant::now() {
                return;
            }
            sleep_until(deadline).await;
        }
    }

    /// Returns if the first request, which has just begun, is not finished in time.
    async fn stalled(&self) {
        sleep(FIRST_REQUEST_WITHIN).await;
        if self.last_request().is_some() {
            std::future::pending().await
        }
    }
}

/// Closes the connection that has been quiet longest. In a flood, those that never made a request go first.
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
    let open = Arc::new(Mutex::new(HashMap::new()));
    let tasks = TaskTracker::new();
    let budget = Budget::new(BUDGET_BYTES, || metrics::REJECTED.with_label_values(&["memory"]).inc());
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
        let evicted = CancellationToken::new();
        let connection = Arc::new(Connection {
            opened: Instant::now(),
            last_request: Mutex::new(None),
            account: budget.open(Some(evicted.clone())),
            close: stop.child_token(),
            evicted,
        });
        {
            let mut open = open.lock();
            if open.len() >= MAX_CONNECTIONS {
                evict_one(&mut open);
            }
            open.insert(id, connection.clone());
        }
        let open = open.clone();
        let tls = tls.clone();
        let router = router.clone();
        tasks.spawn(async move {
            connection.evicted.run_until_cancelled(handshake(stream, tls, router, &connection)).await;
            open.lock().remove(&id);
        });
    }
    drop(listener);
    tasks.close();
    tasks.wait().await;
}

async fn handshake(stream: TcpStream, tls: Option<TlsAcceptor>, router: Router, connection: &Arc<Connection>) {
    let _buffers = connection.account.charge(CONNECTION_BYTES);
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return serve_http(stream, PeerCertificates::default(), router, connection).await };
    match timeout(HANDSHAKE_WITHIN, tls.accept(stream)).await {
        Ok(Ok(stream)) => {
            let peer = PeerCertificates(stream.get_ref().1.peer_certificates().unwrap_or_default().into());
            serve_http(stream, peer, router, connection).await;
        }
        // Older API servers hang up on a new connection when another has come free first.
        Ok(Err(error)) if matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe) => {}
        _ => metrics::REJECTED.with_label_values(&["handshake"]).inc(),
    }
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: PeerCertificates,
    router: Router,
    connection: &Arc<Connection>,
) {
    // Only for a look at the first bytes: larger reads pass this buffer by.
    let mut stream = BufReader::with_capacity(HTTP2_PREFACE.len(), stream);
    let is_http2 = tokio::select! {
        biased;
        first = stream.fill_buf() => first.is_ok_and(|first| first == HTTP2_PREFACE),
        () = connection.idle() => return,
        () = connection.closing() => return,
    };
    let seen = connection.clone();
    let service = hyper::service::service_fn(move |mut request: http::Request<_>| {
        *seen.last_request.lock() = Some(Instant::now());
        request.extensions_mut().insert(peer.clone());
        requests::answer(request, router.clone(), &seen.account, seen.evicted.clone())
    });
    if is_http2 {
        let _window = connection.account.charge(WINDOW_BYTES);
        let serving = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .max_concurrent_streams(MAX_STREAMS)
            .max_header_list_size(MAX_HEADER_BYTES as u32)
            .initial_connection_window_size(WINDOW_BYTES as u32)
            .serve_connection(TokioIo::new(stream), service);
        // A spare HTTP/2 connection sends its preface too, so its first bytes promise no request.
        serve_until_closed(serving, connection).await;
    } else {
        let serving = http1::Builder::new()
            .max_buf_size(MAX_HEADER_BYTES)
            .max_header_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        tokio::select! {
            biased;
            () = serve_until_closed(serving, connection) => {}
            () = connection.stalled() => metrics::REJECTED.with_label_values(&["slow"]).inc(),
        }
    }
}

async fn serve_until_closed(serving: impl GracefulConnection, connection: &Connection) {
    let mut serving = pin!(serving);
    tokio::select! {
        biased;
        _ = &mut serving => return,
        () = connection.idle() => {}
        () = connection.closing() => {}
    }
    if connection.last_request().is_some() {
        serving.as_mut().graceful_shutdown();
        let _ = timeout(DRAIN_WITHIN, serving).await;
    }
}
