//! Reads and writes kubeconfigs.

mod private_file;
pub mod read;
mod tidy;
mod write;

pub use private_file::PrivateFile;
pub use write::{certificate_user, render, token_user};
