//! Why the objects of a grant or of a token could not be written.

use crate::client;

/// A failed write. This is no `std::error::Error`, so that `?` hands on the error inside, by which the queue chooses
/// when to try again.
pub enum WriteError {
    /// A call failed. [`client::Error::Foreign`] says that one of the names is someone else's, which no retry mends.
    Call(client::Error),
    Other(anyhow::Error),
}

impl From<client::Error> for WriteError {
    fn from(error: client::Error) -> Self {
        Self::Call(error)
    }
}

impl From<anyhow::Error> for WriteError {
    fn from(error: anyhow::Error) -> Self {
        Self::Other(error)
    }
}

impl From<WriteError> for anyhow::Error {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Call(error) => error.into(),
            WriteError::Other(error) => error,
        }
    }
}
