//! The switch and the rights of the aggregated API, whose code is in `crate::api`.

pub mod integration;
