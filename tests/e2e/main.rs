//! hubgate, Fleet and OCM as pods, on two clusters that have kubelets. `make e2e` runs these; CONTRIBUTING says what they need.
//!
//! The tests take turns on the same clusters, and each removes the hubgate that it has installed.

mod clusters;
mod fleet;
mod install;
mod manual;
mod members;
mod ocm;
mod parcels;
#[allow(dead_code, unused_imports, reason = "the other suites use the rest")]
#[path = "../hub/support/mod.rs"]
mod support;
