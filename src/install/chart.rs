//! The one part of the Helm chart that is generated. Its templates are written by hand, and a test compares them.

use super::files::OWN_CRDS;
use crate::integrations;

/// The CRDs of every integration.
pub fn parts() -> String {
    let of_integrations = integrations::ALL.iter().flat_map(|integration| integration.crds).map(|crd| crd.yaml);
    let crds: Vec<_> = OWN_CRDS.into_iter().chain(of_integrations).collect();
    format!("# Written by `make manifests`.\n{}", crds.join("---\n"))
}
