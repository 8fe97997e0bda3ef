//! Copies one Secret into namespaces of many clusters. `credentials::copier` does the copying; here are the
//! SecretExport kind, who may write one, and which copies it asks for. For a cluster that only pulls,
//! `dispatch` keeps the `parcels` that its agent fetches.

mod access;
mod admission;
mod connect;
mod controller;
mod copy;
#[cfg(test)]
mod crd_tests;
mod dispatch;
mod export;
pub mod integration;
mod parcels;
mod reconcile;
mod state;
mod status;
