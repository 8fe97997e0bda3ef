//! Gives a consumer a Secret with a short-lived token for each cluster that an export selects, and rotates the tokens.
//!
//! A consumer implements [`Export`] for its kind of export, and runs a [`Controller`] of it. `example.rs` has the
//! smallest implementation. A pass over one cluster begins in `reconcile.rs`, and goes on to `deliver.rs` or `prune.rs`.
//! `accounts.rs` keeps the ledgers, and removes what nothing uses.
//! `survey.rs` is how commands see and remove the same Secrets, with no controller.

mod accounts;
mod controller;
mod deliver;
#[cfg(test)]
mod example;
mod export;
mod inventory;
mod overwrites;
mod ownership;
mod placement;
mod prune;
mod reconcile;
pub mod record;
mod renewal;
mod rules;
pub mod spec;
mod state;
mod status;
pub mod survey;

pub use controller::Controller;
pub use export::{Delivery, Export};
pub use inventory::trim_secret;
pub use rules::{Claim, Rules};
#[cfg(test)]
pub use {ownership::sealed_parts, renewal::current_token};
