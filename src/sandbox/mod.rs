//! A throwaway real hub on this machine.

mod agents;
mod control_plane;
mod crds;
mod http;
mod hub;
mod ports;
mod process;
mod replica;

pub use crate::kinds::projects::Project;
pub use control_plane::ControlPlane;
pub use crds::all_projects;
pub use hub::{Options, Sandbox};
pub use ports::free_port;
pub use process::{Process, run};
pub use replica::Replica;
