//! Watch-fed, indexed copies of one kind's objects.
//!
//! [`Caches`] makes each [`Cache`] and starts its reflector. The reflector lists and watches, and hands what it hears
//! to `updates.rs`, which changes the store and tells the listeners.

mod by_key;
mod caches;
mod change;
mod freshness;
mod informer;
mod reflector;
mod store;
mod updates;

pub use caches::{Caches, Watches};
pub use change::Change;
pub use informer::{Cache, Read, State};
pub use store::Index;
