//! Registers clusters in Argo CD. `credentials::rotation` mints and rotates the tokens; here are the ArgoCDExport
//! kind, the format of Argo CD's cluster Secret, and Argo CD's rules across those Secrets.

mod checks;
mod controller;
#[cfg(test)]
mod crd_tests;
pub mod export;
mod flags;
pub mod install;
pub mod integration;
pub mod secret;
mod uniqueness;
mod verrazzano;
