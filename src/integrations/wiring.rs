//! What an integration is given when the server starts, and where it plugs in its parts.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::admission::routes::Routes;
use crate::credentials::listing::Credential;
use crate::credentials::rotation;
use crate::join::overview::Joins;
use crate::runtime::cache::Caches;
use crate::runtime::clock::Timestamp;
use crate::runtime::page::Page;
use crate::{credentials, join};

/// The background work of an integration.
pub trait Controller: Send + Sync {
    /// Runs while this replica leads.
    fn run(&self) -> BoxFuture<'_, ()>;

    /// Runs while it does not.
    fn stand_by(&self) -> BoxFuture<'_, ()>;

    /// Brings its own gauges up to date.
    fn measure(&self) {}
}

impl Controller for rotation::Controller {
    fn run(&self) -> BoxFuture<'_, ()> {
        rotation::Controller::run(self).boxed()
    }

    fn stand_by(&self) -> BoxFuture<'_, ()> {
        rotation::Controller::stand_by(self).boxed()
    }
}

/// Gives an integration's rows of `kubectl get credentials`.
pub type Listing = Box<dyn Fn(Timestamp, &mut Page<Credential>) + Send + Sync>;

/// The parts of several integrations, whose controllers wait for the same caches to load.
pub struct Group<Context> {
    pub context: Context,
    pub caches: Caches,
    pub controllers: Vec<Arc<dyn Controller>>,
    pub listings: Vec<Listing>,
}

impl<Context> Group<Context> {
    pub fn new(context: Context, caches: Caches) -> Self {
        Self { context, caches, controllers: Vec::new(), listings: Vec::new() }
    }
}

pub struct Wiring {
    pub webhooks: Routes,
    /// The server is ready once these caches have loaded.
    pub joining: Group<join::Context>,
    pub joins: Joins,
    /// Apart, since a broken conversion webhook of another project must not keep clusters from joining.
    pub delivering: Option<Group<credentials::Context>>,
    /// How often orphans are swept, and how old they must be.
    pub sweep_after: Duration,
}

impl Wiring {
    pub fn delivering(&mut self) -> anyhow::Result<&mut Group<credentials::Context>> {
        self.delivering.as_mut().ok_or_else(|| anyhow::anyhow!("its row of the table does not say that it delivers"))
    }
}
