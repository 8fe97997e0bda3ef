//! Gathers what a decision needs to know, runs the decision, and confirms what it rests on.

mod callers;
mod gather;
mod held_limit;
mod judge;

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::caches::config::FleetConfig;
use super::decision::{Facts, Plan};
use super::settings::Settings;
use crate::client::access::User;
use crate::join::guards::enforcement::Guard;
use crate::join::{Context, judgement};
use crate::kinds::fleet::{Cluster, Registration, Token};
use crate::runtime::cache::Cache;

pub(super) type Judgement = judgement::Judgement<Facts, Plan>;

/// Judges registrations for the webhooks, the controller and the API. It writes nothing.
pub struct Judge {
    pub context: Context,
    pub settings: Arc<Settings>,
    pub registrations: Arc<Cache<Registration>>,
    pub clusters: Arc<Cache<Cluster>>,
    pub tokens: Arc<Cache<Token>>,
    pub config: Arc<FleetConfig>,
    /// Tells since when the webhooks of registrations have been in force.
    pub guard: Guard,
    /// The last live count of each flooding caller's held requests.
    pub held_counts: Mutex<HashMap<String, HeldCount>>,
}

pub(super) struct HeldCount {
    counted_at: Instant,
    held: usize,
}

/// How a registration's sender is known.
#[derive(Clone, Copy)]
pub(super) enum Sender<'a> {
    /// The sender is the caller of the admission review in hand.
    Admitting(&'a User),
    /// The sender is read from the stored registration's sealed stamp.
    Stored,
}
