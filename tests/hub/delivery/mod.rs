//! The credentials and Secrets that leave the hub.

mod argocd;
mod argocd_rancher;
mod azure;
mod exports;
mod hostile_members;
mod ledgers;
mod parcels;
mod project_secrets;
mod questions;
mod secret_exports;
