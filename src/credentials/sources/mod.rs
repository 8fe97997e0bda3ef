//! Where clusters come from: the kinds that can be exported, seen in one shape.

mod asserted;
mod caches;
mod cluster_api;
mod fleet;
mod needs;
mod ocm;
mod rancher;
mod selection;
mod source;
pub mod verrazzano;

pub use asserted::AssertedLabels;
pub use caches::{Sources, visit};
#[cfg(feature = "sandbox")]
pub use needs::PROJECTS;
pub use needs::{reading_rules, writing_rules};
pub use selection::Selection;
pub use source::{Route, Source, SourceId, SourceKind};
