//! The one client of Rancher's own API. No path of that API is known outside this folder.

pub mod bindings;
pub mod clusters;
mod login;
mod reply;
mod session;
pub mod sharing;
pub mod tokens;
mod wire;

pub use login::{Login, RancherSpec, SecretRef, Server};
pub use session::{Session, Sessions};
