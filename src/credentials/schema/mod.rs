//! The parts of their CRDs that the kinds of export share.

/// The text of an export's CRD. Its own `crd.yaml` must end among the properties of `spec`, or with `tokens` among
/// those of `spec.token`. The files here go on from there, at that depth.
macro_rules! export_crd {
    () => {
        concat!(include_str!("crd.yaml"), include_str!("../../credentials/schema/common.yaml"))
    };
    (tokens) => {
        concat!(
            include_str!("crd.yaml"),
            include_str!("../../credentials/schema/lifetimes.yaml"),
            include_str!("../../credentials/schema/common.yaml")
        )
    };
}
pub(crate) use export_crd;
