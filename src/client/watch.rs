//! Opens watches. They are not counted, and the caller decides how long to wait for an event.

use futures::{Stream, StreamExt};
use kube::api::{WatchEvent, WatchParams};
use serde_json::value::RawValue;

use super::api::Client;
use super::error::Error;
use super::scope::{Scope, requests};
use crate::kinds::{Kind, Resource};

impl Client {
    /// The changes after resource version `from`, for `seconds`. The objects are left unparsed, so that an
    /// unreadable one does not end the watch.
    pub async fn watch<K: Kind>(
        &self,
        resource: Resource,
        scope: &Scope,
        from: &str,
        seconds: u32,
    ) -> Result<impl Stream<Item = Result<WatchEvent<Box<RawValue>>, Error>> + use<K>, Error> {
        let params = WatchParams {
            label_selector: scope.labels.clone(),
            field_selector: scope.fields.clone(),
            timeout: Some(seconds),
            ..Default::default()
        };
        let requests = requests(resource, &scope.namespace);
        let request =
            if K::METADATA_ONLY { requests.watch_metadata(&params, from) } else { requests.watch(&params, from) };
        let events = self.pool.kube_client().request_events(request?).await.map_err(from_kube)?;
        Ok(events.map(|event| event.map_err(from_kube)))
    }

    /// Ends when the client gives up the connections that it has now. A watch on one is as likely to be dead.
    pub fn reconnected(&self) -> impl Future<Output = ()> + use<> {
        self.pool.replaced()
    }
}

fn from_kube(error: kube::Error) -> Error {
    match error {
        kube::Error::Api(status) => Error::Api { code: status.code, message: status.message },
        other => other.into(),
    }
}
