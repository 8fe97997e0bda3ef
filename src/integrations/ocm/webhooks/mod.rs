//! OCM's admission webhooks. They run on every replica, and write nothing.

pub mod add_on;
pub mod binding;
pub mod cluster;
pub mod csr;
pub mod member_update;
