//! Bad input, and a hub, a network or a hubgate that fails.

pub mod bad_input;
mod failed_reads;
mod failover;
mod outage;
mod refused_writes;
mod restored_etcd;
mod stale;
