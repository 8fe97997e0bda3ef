//! When a cache counts as valid, whatever its reflector is doing at that moment.
//!
//! A real server cannot be made to answer at a chosen moment, so these tests have one of their own.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::RawQuery;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use futures::FutureExt;
use http::StatusCode;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::{Cache, CacheState, Caches, Watches};
use crate::client::{Client, Scope};
use crate::kinds::core::Namespace;
use crate::kinds::{Key, Kind};

/// The limit only ends a test that would hang.
const PATIENCE: Duration = Duration::from_secs(20);

/// A server of namespaces. The test answers each list, watches stay silent, and any other call hangs.
struct Server {
    client: Client,
    lists: mpsc::UnboundedReceiver<oneshot::Sender<&'static str>>,
}

impl Server {
    async fn start() -> Self {
        let (asked, lists) = mpsc::unbounded_channel();
        let list_or_watch = async move |RawQuery(query): RawQuery| {
            if query.unwrap_or_default().contains("watch=true") {
                return Body::from_stream(futures::stream::pending::<Result<Bytes, Infallible>>()).into_response();
            }
            let (answer, name) = oneshot::channel();
            asked.send(answer).unwrap();
            // The header tells an API server's 404 from a proxy's.
            let Ok(name) = name.await else { return (StatusCode::NOT_FOUND, [("audit-id", "1")]).into_response() };
            let namespace = json!({ "metadata": { "name": name, "resourceVersion": "1" } });
            Json(json!({ "metadata": { "resourceVersion": "1" }, "items": [namespace] })).into_response()
        };
        let router = Router::new().route("/api/v1/namespaces", get(list_or_watch)).fallback(pending::<()>);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
        tokio::spawn(async { axum::serve(listener, router).await });
        Self { client: Client::new(config).unwrap(), lists }
    }

    fn watch(&self, count: usize) -> (Vec<Arc<Cache<Namespace>>>, Watches) {
        let mut caches = Caches::new(&self.client);
        ((0..count).map(|_| caches.watch(Scope::all(), [])).collect(), caches.start())
    }

    /// Waits for a list. It is answered with the one namespace whose name is sent, or with 404 if none is.
    async fn next_list(&mut self) -> oneshot::Sender<&'static str> {
        timeout(PATIENCE, self.lists.recv()).await.expect("a cache does not list again").unwrap()
    }

    async fn answer_lists(&mut self, count: usize, name: &'static str) {
        for _ in 0..count {
            self.next_list().await.send(name).unwrap();
        }
    }
}

async fn assert_loads(watches: &Watches, caches: &[Arc<Cache<Namespace>>], name: &str) {
    timeout(PATIENCE, watches.loaded()).await.expect("a cache stays invalidated");
    for cache in caches {
        assert_eq!(Vec::from_iter(cache.all().iter().map(|namespace| namespace.name())), [name]);
    }
}

/// A leader that notices a restore does both at once, as it gives up the calls that hung during the outage.
#[tokio::test]
async fn an_invalidation_is_not_lost_when_the_connections_are_replaced_with_it() {
    // Each reflector picks at random which of the two it hears first.
    const CACHES: usize = 20;
    let mut server = Server::start().await;
    let (caches, watches) = server.watch(CACHES);
    server.answer_lists(CACHES, "before").await;
    assert_loads(&watches, &caches, "before").await;

    let reconnected = server.client.reconnected();
    let unanswered = timeout(Duration::from_secs(3), server.client.get::<Namespace>(&Key::global("hangs"))).await;
    assert!(unanswered.is_err() && reconnected.now_or_never().is_some());
    watches.invalidate();

    server.answer_lists(CACHES, "after").await;
    assert_loads(&watches, &caches, "after").await;
}

#[tokio::test]
async fn a_list_that_began_before_an_invalidation_is_not_trusted() {
    let mut server = Server::start().await;
    let (caches, watches) = server.watch(1);
    let early = server.next_list().await;
    watches.invalidate();
    early.send("before").unwrap();

    server.answer_lists(1, "after").await;
    assert_loads(&watches, &caches, "after").await;
}

/// On a large hub a list takes longer than a caller waits for a watch.
#[tokio::test]
async fn a_caller_that_waits_for_a_slow_list_does_not_spoil_it() {
    let mut server = Server::start().await;
    let (caches, _watches) = server.watch(1);
    let slow = server.next_list().await;
    let answer_late = async {
        tokio::time::sleep(Duration::from_secs(3)).await;
        slow.send("slow").unwrap();
    };
    tokio::join!(caches[0].reach(1), answer_late).0.unwrap();
}

#[tokio::test]
async fn a_cache_stays_valid_while_it_looks_for_its_absent_kind() {
    let mut server = Server::start().await;
    let (caches, watches) = server.watch(1);
    drop(server.next_list().await);
    let _look = server.next_list().await;
    assert_eq!(caches[0].state(), CacheState::Absent);
    assert!(watches.loaded().now_or_never().is_some());
}
