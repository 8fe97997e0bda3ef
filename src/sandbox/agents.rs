//! What the demo and the tests give their agents to join with.

use std::path::PathBuf;

use super::hub::Sandbox;
use crate::integrations::{fleet, ocm};

impl Sandbox {
    /// A kubeconfig with which OCM agents can ask to join.
    pub fn ocm_bootstrap(&self) -> anyhow::Result<PathBuf> {
        ocm::sandbox::bootstrap(&self.hub)
    }

    /// Creates a Fleet token in `fleet-default`, and waits for a stand-alone hubgate to supply it.
    pub fn fleet_token(&self, name: &str) -> anyhow::Result<()> {
        fleet::sandbox::create_token(&self.hub, name)
    }
}
