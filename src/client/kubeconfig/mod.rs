//! Reads and writes kubeconfigs.

mod private_file;
pub mod read;
mod tidy;
mod write;

pub use private_file::PrivateFile;
pub use write::{authority_of, certificate_user, certificates_as_pem, render, render_for, server_of, token_user};
