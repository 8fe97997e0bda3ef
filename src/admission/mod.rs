//! Being called by an API server: the review envelope, the description of a webhook, and limits on requests.

pub mod body;
pub mod failure;
pub mod guarded_keys;
pub mod hook;
pub mod mutation;
pub mod response;
pub mod review;
pub mod routes;
