//! Where clusters come from: the four kinds that can be exported, seen in one shape.

mod caches;
mod cluster_api;
mod fleet;
mod rancher;
mod source;
pub mod verrazzano;

pub use caches::Sources;
pub use source::{Route, Source, SourceId, SourceKind};
