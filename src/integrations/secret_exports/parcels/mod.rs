//! Copies for clusters that only pull. A parcel is one piece of an agent's work that brings one copy, and it lies in
//! that cluster's own namespace on the hub.
//!
//! `parcel` decides the next step for one, and a `carrier` gives it the form that an agent reads.

mod carrier;
mod fleet;
mod ocm;
mod parcel;
mod store;

pub use carrier::Carrier;
pub use parcel::{Parcel, Shipment, Step, Waybill, next_step, parcel_name};
pub use store::{CONCURRENCY, ParcelJob, Parcels, cluster_at, count_clusters, home_of, reading_rules, writing_rules};
