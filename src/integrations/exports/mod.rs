//! Rotated tokens for any program on the hub. `credentials::rotation` mints and rotates them; here are the
//! CredentialExport kind, the formats of its Secrets, and the rights that some consumers are known to need.

mod companions;
mod export;
mod flags;
mod formats;
pub mod integration;
mod known_rights;
mod rules;
