//! What an operator runs and asks, by the command line and by kubectl.

mod accept;
mod api;
mod kubeconfigs;
pub mod local_tools;
mod questions;
mod verbs;
