//! What the aggregated API shows of OCM, from the server's caches.

pub mod credentials;
