//! Learns from one watch when hubgate has written something. Polling would load the API server under test.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use anyhow::{Context, ensure};
use http::Method;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::api::{Api, text};
use crate::pace::PATIENCE;

/// `None` once the watch has ended.
type Waiting = Mutex<Option<HashMap<String, oneshot::Sender<()>>>>;

pub struct Arrivals {
    waiting: Arc<Waiting>,
    _watch: AbortOnDropHandle<()>,
}

impl Arrivals {
    pub async fn watch(api: &Api, collection: &str, has_arrived: fn(&Value) -> bool) -> anyhow::Result<Self> {
        let list = api.get(&format!("{collection}?limit=1&resourceVersion=0")).await?;
        let path = format!("{collection}?watch=1&resourceVersion={}", text(&list["metadata"]["resourceVersion"])?);
        let events = api.open(Method::GET, &path, Default::default()).await?;
        let waiting = Arc::new(Waiting::new(Some(HashMap::new())));
        let told = waiting.clone();
        let watch = tokio::spawn(async move {
            let Err(error) = follow(events, &told, has_arrived).await;
            eprintln!("{path}: {error:#}");
            told.lock().take();
        });
        Ok(Self { waiting, _watch: AbortOnDropHandle::new(watch) })
    }

    /// Call it before whatever makes the object arrive.
    pub fn of(&self, name: &str) -> impl Future<Output = anyhow::Result<()>> + use<> {
        let ((sender, receiver), name) = (oneshot::channel(), name.to_owned());
        self.waiting.lock().as_mut().map(|waiting| waiting.insert(name.clone(), sender));
        async move { receiver.await.with_context(|| format!("{name} never came")) }
    }
}

async fn follow(
    mut events: Incoming,
    waiting: &Waiting,
    has_arrived: fn(&Value) -> bool,
) -> anyhow::Result<Infallible> {
    let mut unread = Vec::new();
    loop {
        let is_awaited = waiting.lock().as_ref().is_some_and(|waiting| !waiting.is_empty());
        let Ok(frame) = timeout(PATIENCE, events.frame()).await else {
            // Between two bursts, a watch may be quiet for any time.
            ensure!(!is_awaited, "nothing arrives");
            continue;
        };
        let frame = frame.context("the watch has ended")??;
        unread.extend_from_slice(&frame.into_data().unwrap_or_default());
        while let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
            let event: Value = serde_json::from_slice(unread.drain(..=end).as_slice())?;
            let name = text(&event["object"]["metadata"]["name"])?;
            if has_arrived(&event["object"])
                && let Some(waiter) = waiting.lock().as_mut().and_then(|waiting| waiting.remove(name))
            {
                let _ = waiter.send(());
            }
        }
    }
}
