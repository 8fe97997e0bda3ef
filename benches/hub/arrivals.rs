//! Learns from one watch when hubgate has written something. Polling would load the API server under test.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Context;
use http::Method;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::api::{Api, text};

type Waiting = Mutex<HashMap<String, oneshot::Sender<()>>>;

pub struct Arrivals {
    waiting: Arc<Waiting>,
    _watch: AbortOnDropHandle<anyhow::Result<()>>,
}

impl Arrivals {
    pub async fn watch(api: &Api, collection: &str, has_arrived: fn(&Value) -> bool) -> anyhow::Result<Self> {
        let list = api.get(&format!("{collection}?limit=1&resourceVersion=0")).await?;
        let path = format!("{collection}?watch=1&resourceVersion={}", text(&list["metadata"]["resourceVersion"])?);
        let mut events = api.open(Method::GET, &path, Default::default()).await?;
        let waiting = Arc::<Waiting>::default();
        let told = waiting.clone();
        let watch = tokio::spawn(async move {
            let mut unread = Vec::new();
            while let Some(frame) = events.frame().await {
                unread.extend_from_slice(&frame?.into_data().unwrap_or_default());
                while let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
                    let event: Value = serde_json::from_slice(unread.drain(..=end).as_slice())?;
                    if has_arrived(&event["object"])
                        && let Some(waiter) = told.lock().remove(text(&event["object"]["metadata"]["name"])?)
                    {
                        let _ = waiter.send(());
                    }
                }
            }
            Ok(())
        });
        Ok(Self { waiting, _watch: AbortOnDropHandle::new(watch) })
    }

    /// Call it before whatever makes the object arrive.
    pub fn of(&self, name: &str) -> impl Future<Output = anyhow::Result<()>> + use<> {
        let ((sender, receiver), name) = (oneshot::channel(), name.to_owned());
        self.waiting.lock().insert(name.clone(), sender);
        async move {
            Ok(tokio::time::timeout(crate::pace::PATIENCE, receiver)
                .await
                .with_context(|| format!("{name} never came"))??)
        }
    }
}
