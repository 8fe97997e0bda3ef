//! Taking a cluster's rights away for good.

mod former_holders;
mod revocations;
