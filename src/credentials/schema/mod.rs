//! The parts of their CRDs that the kinds of export share.

/// The text of an export's CRD. The files here go on where its own `crd.yaml` ends: among the properties of
/// `spec.token` with `"lifetimes.yaml"`, or within a selector with `"selector.yaml"`.
macro_rules! export_crd {
    ($next:literal) => {
        concat!(
            include_str!("crd.yaml"),
            include_str!(concat!("../../credentials/schema/", $next)),
            include_str!("../../credentials/schema/source.yaml"),
            include_str!("../../credentials/schema/selector.yaml"),
            include_str!("../../credentials/schema/common.yaml")
        )
    };
}
pub(crate) use export_crd;
