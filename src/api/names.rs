//! Where the API is served.

pub use crate::join::protocol::join_review::API_VERSION;

pub const GROUP: &str = crate::names::API_GROUP;
pub const VERSION: &str = "v1alpha1";
