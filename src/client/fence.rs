//! Keeps a replica that is no longer the leader from writing.

/// Asked before each write of a [fenced](super::Client::fenced) client.
pub trait Fence: Send + Sync + 'static {
    fn allows_writes(&self) -> bool;
}
