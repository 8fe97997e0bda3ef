//! Why a call failed, in a form that a caller can branch on.

use std::error::Error as StdError;
use std::time::Duration;

use super::limits::Excess;
use crate::kinds::Key;
use crate::text::clipped;

/// The most that is kept of a server's message, as it ends up in logs.
const MESSAGE_BYTES: usize = 1024;

/// Why a call failed. It never holds a body, which may be a secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{message}")]
    Api { code: u16, message: String },
    #[error("cannot reach the server")]
    Transport(#[from] kube::Error),
    #[error("the server gave no answer in {0:?}")]
    Timeout(Duration),
    #[error("cannot build the request")]
    Request(#[from] kube::core::request::Error),
    #[error("field {0} has an unexpected form")]
    Decode(String),
    #[error("this replica no longer holds the Lease")]
    NotLeader,
    #[error(transparent)]
    TooLarge(#[from] Excess),
    #[error("something on the way to the API server answered 404 for {0}")]
    StrayNotFound(&'static str),
    #[error("the server does not serve {0}")]
    NotServed(&'static str),
    #[error("the watch of {0} has fallen behind")]
    Behind(&'static str),
    #[error("the watch of {0} ended as soon as it had begun")]
    WatchEnded(&'static str),
    /// An object that is not ours has the name that we want.
    #[error("{kind} {key} exists and belongs to something else")]
    Foreign { kind: &'static str, key: Key },
    #[error("{kind} {key} is still being deleted")]
    Deleting { kind: &'static str, key: Key },
}

/// How long any call may take.
pub const DEADLINE: Duration = Duration::from_secs(10);

/// What a failure means to its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Any 3xx. The client follows none.
    Redirected,
    /// 401: the server does not accept the credential.
    Unauthorized,
    /// 403: the caller lacks the right.
    Forbidden,
    /// 404: the object, or its whole kind, does not exist.
    NotFound,
    /// 409: the name is taken, or the object has changed since it was read.
    Conflict,
    /// 410: the server no longer has the resource version that was asked for.
    Gone,
    /// 422: validation or a webhook refused the object.
    Invalid,
    /// 429: the server asks for fewer calls.
    Throttled,
    /// 500, which is also the answer when a webhook cannot be reached.
    Internal,
    /// No answer came.
    Unreachable,
    /// The server sent more than it may.
    TooLarge,
    Other,
}

impl Error {
    pub fn api(code: u16, message: &str) -> Self {
        Self::Api { code, message: clipped(message, MESSAGE_BYTES) }
    }

    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Api { code, .. } => match code {
                300..=399 => ErrorKind::Redirected,
                401 => ErrorKind::Unauthorized,
                403 => ErrorKind::Forbidden,
                404 => ErrorKind::NotFound,
                409 => ErrorKind::Conflict,
                410 => ErrorKind::Gone,
                422 => ErrorKind::Invalid,
                429 => ErrorKind::Throttled,
                500 => ErrorKind::Internal,
                _ => ErrorKind::Other,
            },
            Self::Transport(_) | Self::Timeout(_) => ErrorKind::Unreachable,
            Self::TooLarge(_) => ErrorKind::TooLarge,
            _ => ErrorKind::Other,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.kind() == ErrorKind::NotFound
    }

    /// Whether the server was reached and the TLS handshake failed, as it does over an untrusted certificate.
    pub fn is_tls_failure(&self) -> bool {
        // An I/O error leaves the one that it wraps out of its chain of sources.
        fn next<'a>(&error: &&'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
            match error.downcast_ref::<std::io::Error>() {
                Some(io) => Some(io.get_ref()?),
                None => error.source(),
            }
        }
        std::iter::successors(Some(self as &dyn StdError), next).any(|cause| cause.is::<rustls::Error>())
    }

    pub fn is_conflict(&self) -> bool {
        self.kind() == ErrorKind::Conflict
    }

    /// The failed call behind `error`, under however much context was added to it.
    ///
    /// This is the one way back from `anyhow` to a type. It is for the edge where work of many steps ends, as in a
    /// queue. A function that only makes calls returns [`Error`] itself.
    pub fn find_in(error: &anyhow::Error) -> Option<&Self> {
        error.chain().find_map(|cause| cause.downcast_ref())
    }
}

impl ErrorKind {
    /// The kind of the failed call behind `error`, or `Other` if there is none.
    pub fn of(error: &anyhow::Error) -> Self {
        Error::find_in(error).map_or(Self::Other, Error::kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kind_of_a_failed_call_survives_context() {
        let conflict = anyhow::Error::from(Error::Api { code: 409, message: "changed".into() });
        assert_eq!(ErrorKind::of(&conflict.context("cannot write").context("cannot grant")), ErrorKind::Conflict);
        assert_eq!(ErrorKind::of(&anyhow::anyhow!("409")), ErrorKind::Other);
    }
}
