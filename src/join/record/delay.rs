//! Why the leader cannot carry out a request that it has granted. It is noted on the request, for `hubgate why`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::client::{Client, Edit, ErrorKind};
use crate::kinds::{Kind, Meta, Record};
use crate::runtime::clock::{self, Timestamp};
use crate::text::clipped;

const DELAYED: &str = "hubgate.dev/delayed";
/// A request's age before a failure is noted on it. Most failures pass sooner, and are not worth a write.
const NOTE_AFTER: Duration = Duration::from_secs(3);
/// The least time between two notes. Each note queues its request again, which would undo the queue's backoff.
const NOTE_EVERY: Duration = Duration::from_secs(60);
const CAUSE_BYTES: usize = 512;

#[derive(Serialize, Deserialize)]
struct Delay {
    at: Timestamp,
    cause: String,
}

impl Record for Delay {}

pub fn cause_of(request: &Meta) -> Option<String> {
    Delay::read(request, DELAYED).map(|delay| delay.cause)
}

/// Notes on `request` why its grant is delayed. `cause` is the text of `error`, with nothing secret left in it.
pub async fn note<K: Kind>(writer: &Client, request: &K, error: &anyhow::Error, cause: &str) {
    let meta = request.meta();
    let delay = Delay { at: clock::now(), cause: clipped(cause, CAUSE_BYTES) };
    let is_due = match Delay::read(meta, DELAYED) {
        Some(noted) => noted.cause != delay.cause && clock::between(noted.at, delay.at) >= NOTE_EVERY,
        None => clock::between(meta.created(), delay.at) >= NOTE_AFTER,
    };
    if is_due && ErrorKind::of(error) != ErrorKind::Conflict {
        // The queue logs the cause too, so a note that is refused loses nothing.
        let _ = writer.edit(request, &Edit::of(meta).annotation(DELAYED, Some(&delay.text()))).await;
    }
}
