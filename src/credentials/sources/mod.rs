//! Where clusters come from: the four kinds that can be exported, seen in one shape.

mod caches;
mod cluster_api;
mod fleet;
mod needs;
mod rancher;
mod source;
pub mod verrazzano;

pub use caches::Sources;
#[cfg(feature = "sandbox")]
pub use needs::PROJECTS;
pub use needs::reading_rules;
pub use source::{Route, Source, SourceId, SourceKind};
