//! Taking a cluster's rights away for good, and the record of that.

mod audit_lines;
mod former_holders;
mod history;
mod retirement;
mod revocations;
mod uninstall;
