//! The front door of a multi-cluster Kubernetes hub. This crate is the `hubgate` program; it offers no library
//! interface beyond its entry point.

mod api;
mod cli;
mod deliver;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod hub;
mod install;
mod join;
mod kinds;
/// Shared with this crate's own tests and benchmarks, and free to change.
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod sandbox;
mod server;

pub use cli::main;
