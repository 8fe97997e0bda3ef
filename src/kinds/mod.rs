//! Other projects' types, with only the fields that hubgate uses.

pub mod admission;
pub mod agents;
pub mod azure;
pub mod certificates;
pub mod cluster_api;
pub mod consumers;
pub mod core;
mod defaults;
pub mod fleet;
pub mod fleet_bundles;
pub mod fleet_names;
mod interned;
mod key;
mod managed_fields;
mod meta;
pub mod ocm;
pub mod ocm_addons;
pub mod ocm_works;
#[cfg(feature = "sandbox")]
pub mod projects;
pub mod protocol;
pub mod rancher;
pub mod rbac;
mod record;
mod resource;
#[cfg(test)]
pub mod schema_check;
pub mod syntax;
pub mod verrazzano;
pub mod workloads;

pub use defaults::{is_default, nullable};
pub use key::Key;
pub use meta::{CompactMap, LAST_APPLIED, Map, Meta};
pub use record::{Record, Unparsed};
pub(crate) use resource::kind;
pub use resource::{Head, Kind, Resource, Typed};
