//! What is particular to CredentialExports: their kind, the formats of their Secrets, and the objects and rights that
//! some consumers are known to need.

pub mod companions;
pub mod conflicts;
pub mod export;
mod known_rights;
mod target;

pub use export::CredentialExport;
pub use target::ISTIO_CLUSTER;
