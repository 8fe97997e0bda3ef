//! What OCM's hub controller would do, for a hub that has none.

pub mod renewal;
pub mod resources;
