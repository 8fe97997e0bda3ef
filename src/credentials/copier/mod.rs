//! Brings Secrets from the hub into the namespaces of members. The bytes are stored nowhere else on the way.
//!
//! An integration decides which namespace gets what. It runs one [`Job`] for each cluster, which keeps its
//! [`Connection`], and one for each namespace, which writes and prunes through that connection and
//! gathers its [`Outcomes`].

mod checked;
mod connection;
mod contents;
mod copy;
mod grace;
mod job;
mod outcomes;
mod state;

pub use connection::{Connection, Watching};
pub use copy::{copy_of, is_copyable};
pub use grace::Grace;
pub use job::Job;
pub use outcomes::{CopyOutcome, Outcomes, problem_at};
pub use state::{Copier, PROBE_EVERY};
