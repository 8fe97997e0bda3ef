//! Gives a consumer a Secret with a short-lived token for each cluster that an export selects, and rotates the tokens.
//!
//! A consumer implements [`Export`] for its kind of export, and runs a [`Controller`] of it. `example.rs` has the
//! smallest one. A pass over one cluster begins in `reconcile.rs`, and goes on to `deliver.rs` or `prune.rs`.

mod controller;
mod deliver;
#[cfg(test)]
mod example;
mod export;
mod hooks;
mod inventory;
mod overwrites;
mod ownership;
mod placement;
mod prune;
mod reconcile;
pub mod record;
mod renewal;
pub mod spec;
mod state;
mod status;

pub use controller::{Controller, Settings};
pub use export::{Delivery, Export};
pub use hooks::{Claim, Hooks};
pub use inventory::trim_secret;
pub use ownership::is_consumers_namespace;
#[cfg(test)]
pub use renewal::current_token;
