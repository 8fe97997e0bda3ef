//! Makes one Secret what an integration wants it to be, in the hub or in a member.

mod rewrites;
mod wanted;
mod writer;

pub use wanted::{SOURCE, Wanted};
pub use writer::{SecretWriter, conflict};
