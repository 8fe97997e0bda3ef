//! What every controller runs on: caches, queues, leadership, Events, metrics and the clock.

pub mod cache;
pub mod clock;
pub mod controller;
pub mod events;
pub mod leader;
pub mod metrics;
pub mod page;
pub mod queue;
pub mod seal;
pub mod single_flight;
