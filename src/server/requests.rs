//! Passes a request to the router, and charges it to its connection until the answer has been sent.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use anyhow::bail;
use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use http::{Request, Response};
use hyper::body::{Frame, Incoming, SizeHint};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::budget::{Account, Charge};

/// The memory of a request's task and bookkeeping, without its headers and body.
pub const REQUEST_BYTES: usize = 16 << 10;
/// The memory of a header's entry in the map, without its text.
const HEADER_BYTES: usize = 128;

/// Routes `request`. It is charged before the future runs, as requests can arrive faster than their tasks start.
pub fn answer(
    mut request: Request<Incoming>,
    router: Router,
    account: &Arc<Account>,
    evicted: CancellationToken,
) -> impl Future<Output = anyhow::Result<Response<ChargedBody>>> + use<> {
    let charge = Arc::new(account.charge(REQUEST_BYTES + head_bytes(&request)));
    // Whoever reads the body adds it to this charge.
    request.extensions_mut().insert(charge.clone());
    async move {
        // An HTTP/2 request has a task of its own, which must end with its connection.
        tokio::select! {
            biased;
            () = evicted.cancelled() => bail!("the connection was closed to make room"),
            Ok(response) = router.oneshot(request) => Ok(response.map(|body| ChargedBody::new(body, charge))),
        }
    }
}

fn head_bytes(request: &Request<Incoming>) -> usize {
    let uri = request.uri();
    let host = uri.authority().map_or(0, |host| host.as_str().len());
    let path = uri.path_and_query().map_or(0, |path| path.as_str().len());
    let headers = request.headers().iter().map(|(name, value)| HEADER_BYTES + name.as_str().len() + value.len());
    request.method().as_str().len() + host + path + headers.sum::<usize>()
}

/// An answer's body, which keeps its charge until it is sent: a client that does not read leaves it in our memory.
pub struct ChargedBody {
    body: Body,
    charge: Arc<Charge>,
}

impl ChargedBody {
    fn new(body: Body, charge: Arc<Charge>) -> Self {
        charge.add(body.size_hint().lower() as usize);
        Self { body, charge }
    }
}

impl HttpBody for ChargedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let polled = Pin::new(&mut self.body).poll_frame(context);
        let with_charge = |bytes| Bytes::from_owner(Unsent { bytes, _charge: self.charge.clone() });
        polled.map_ok(|frame| frame.map_data(with_charge))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

struct Unsent {
    bytes: Bytes,
    _charge: Arc<Charge>,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
