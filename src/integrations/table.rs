//! The one list of integrations.

use super::integration::Integration;
use super::{api, argocd, azure, exports, fleet, ocm, project_secrets, secret_exports};
use crate::credentials::rotation::ExportKind;
use crate::join::protocol::Protocols;

/// In the order in which help, manifests and `doctor` show them.
pub const ALL: &[&dyn Integration] = &[
    &fleet::integration::Row,
    &ocm::integration::Row,
    &argocd::integration::Row,
    &exports::integration::Row,
    &secret_exports::integration::Row,
    &azure::integration::Row,
    &project_secrets::integration::Row,
    &api::integration::Row,
];

/// The join protocols among them.
pub fn protocols() -> Protocols {
    ALL.iter().filter_map(|integration| integration.protocol()).collect()
}

/// The kinds of export with rotated tokens.
pub fn export_kinds() -> impl Iterator<Item = ExportKind> {
    ALL.iter().filter_map(|integration| integration.export_kind())
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use crate::kinds::protocol::Protocol;

    #[test]
    fn every_protocol_of_the_api_has_one_row() {
        let in_table: Vec<_> = super::protocols().iter().map(|protocol| protocol.id()).collect();
        assert_eq!(in_table, Protocol::value_variants());
    }
}
