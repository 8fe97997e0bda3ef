//! Opens watches. They are not counted, and the caller decides how long to wait for an event.

use http::Method;
use hyper::body::Bytes;
use kube::api::{WatchEvent, WatchParams};
use kube::client::Body;
use serde_json::value::RawValue;

use super::api::Client;
use super::error::Error;
use super::json::decode;
use super::reply::{Buffer, failure, next_part, read_whole};
use super::scope::{Scope, requests};
use super::share::{Charge, Share};
use crate::kinds::{Kind, Resource};

/// About the memory that an event leaves behind in a queue.
const BYTES_FOR_EACH_EVENT: usize = 256;

/// An open watch. The objects of its events are left unparsed, so that an unreadable one does not end it.
pub struct Watch {
    body: Body,
    share: Share,
    /// What has arrived beyond the `line` that is being read.
    unread: Bytes,
    line: Buffer,
    /// A charge that grows with each event until the watch ends, which limits how fast a member may send events.
    churn: Option<Charge>,
}

impl Watch {
    /// The next event, or `None` once the server has ended the watch. Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Result<Option<WatchEvent<Box<RawValue>>>, Error> {
        let Some(line) = self.next_line().await? else { return Ok(None) };
        if let Some(churn) = &mut self.churn {
            churn.add(BYTES_FOR_EACH_EVENT + line.weight / 4)?;
        }
        decode(&line.bytes).map(Some)
    }

    async fn next_line(&mut self) -> Result<Option<Buffer>, Error> {
        loop {
            let mut part = std::mem::take(&mut self.unread);
            let end = part.iter().position(|&byte| byte == b'\n');
            if let Some(end) = end {
                self.unread = part.split_off(end + 1);
            }
            self.line.append(&part)?;
            drop(part);
            if end.is_some() {
                break;
            }
            match next_part(&mut self.body, &self.line.charge).await? {
                Some(part) => self.unread = part,
                None if self.line.bytes.is_empty() => return Ok(None),
                None => break,
            }
        }
        Ok(Some(std::mem::replace(&mut self.line, Buffer::new(&self.share))))
    }
}

impl Client {
    /// Opens a watch of the changes after resource version `from`, which lasts for `seconds`.
    pub async fn watch<K: Kind>(
        &self,
        resource: Resource,
        scope: &Scope,
        from: &str,
        seconds: u32,
    ) -> Result<Watch, Error> {
        let params = WatchParams {
            label_selector: scope.labels.clone(),
            field_selector: scope.fields.clone(),
            timeout: Some(seconds),
            ..Default::default()
        };
        let requests = requests(resource, &scope.namespace);
        let request =
            if K::METADATA_ONLY { requests.watch_metadata(&params, from) } else { requests.watch(&params, from) };
        let response = self.pool.send(request?).await?;
        let share = self.share.clone();
        if !response.status().is_success() {
            return Err(failure(&Method::GET, resource, &read_whole(response, &share).await?));
        }
        let line = Buffer::new(&share);
        Ok(Watch { body: response.into_body(), share, unread: Bytes::new(), line, churn: self.charge_for_keeping() })
    }

    /// Waits until the client has replaced its connections. A watch on one of the old ones is likely dead too.
    pub fn reconnected(&self) -> impl Future<Output = ()> + use<> {
        self.pool.replaced()
    }
}
