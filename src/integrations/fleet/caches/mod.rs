//! What Fleet's caches keep, and how objects are found in them.

pub mod config;
pub mod indexes;
pub mod trim;
