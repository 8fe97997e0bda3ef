//! Copies a Rancher project's Secrets into that project's namespaces in its cluster.
//!
//! Members are reached as Kubernetes API servers, by their kubeconfigs. Rancher's own API is never called.

mod connect;
mod controller;
mod copy;
pub mod integration;
mod listing;
mod reconcile;
mod state;
mod watching;
