//! The connections to one server, which are all replaced when one of them goes silent.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{Request, Response};
use kube::client::Body;
use tokio::sync::watch;

use super::error::Error;
use super::transport::{self, Connections};

/// A call that is given up after this long with no sign of an answer may have met a dead connection.
const SUSPECT_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Pool {
    config: Arc<kube::Config>,
    connections: Connections,
    current: watch::Sender<Generation>,
}

#[derive(Clone)]
struct Generation {
    client: kube::Client,
    /// How many earlier sets of connections were replaced.
    number: u64,
}

impl Pool {
    pub fn new(config: kube::Config, connections: Connections) -> Result<Self, Error> {
        let first = Generation { client: transport::client(&config, connections)?, number: 0 };
        Ok(Self { config: config.into(), connections, current: watch::Sender::new(first) })
    }

    pub fn config(&self) -> &kube::Config {
        &self.config
    }

    /// Waits until the current connections have been replaced.
    pub fn replaced(&self) -> impl Future<Output = ()> + use<> {
        let mut current = self.current.subscribe();
        async move {
            let _ = current.changed().await;
        }
    }

    pub async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Body>, Error> {
        let Generation { client, number: generation } = self.current.borrow().clone();
        let unanswered = Unanswered { pool: self, generation, sent: Instant::now() };
        let response = client.send(request.map(Into::into)).await?;
        std::mem::forget(unanswered);
        Ok(response)
    }

    /// Replaces the connections of `generation`, unless another call already has.
    fn replace(&self, generation: u64) {
        if self.current.borrow().number != generation {
            return;
        }
        // There is no runtime to make a client on while the process ends.
        if tokio::runtime::Handle::try_current().is_err() {
            return;
        }
        if let Ok(client) = transport::client(&self.config, self.connections) {
            self.current.send_replace(Generation { client, number: generation + 1 });
        }
    }
}

/// A call with no answer yet. If one connection has gone silent the others in its pool have too, most likely, so
/// giving the call up replaces them all.
struct Unanswered<'a> {
    pool: &'a Pool,
    generation: u64,
    sent: Instant,
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if self.sent.elapsed() >= SUSPECT_AFTER {
            self.pool.replace(self.generation);
        }
    }
}
