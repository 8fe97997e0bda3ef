//! The one list of integrations.

use super::integration::Integration;
use super::{api, argocd, azure, fleet, ocm, project_secrets};

/// In the order in which help, manifests and `doctor` show them.
pub const ALL: &[&dyn Integration] = &[
    &fleet::integration::Row,
    &ocm::integration::Row,
    &argocd::integration::Row,
    &azure::integration::Row,
    &project_secrets::integration::Row,
    &api::integration::Row,
];
