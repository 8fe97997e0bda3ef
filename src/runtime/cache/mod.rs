//! Watch-fed, indexed copies of one kind's objects.
//!
//! [`Caches`] makes each [`Cache`] and starts its reflector. The reflector lists and watches, and hands what it hears
//! to `updates.rs`, which changes the store and tells the listeners.

mod backoff;
mod by_key;
mod caches;
mod change;
mod freshness;
mod informer;
mod reflector;
mod status;
mod store;
#[cfg(test)]
mod tests;
mod updates;

pub use caches::{Caches, STALE_AFTER, Silence, Watches};
pub use change::Change;
pub use informer::{Cache, Read};
pub use status::CacheState;
pub use store::Index;
