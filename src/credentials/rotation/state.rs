//! What the passes of one controller share.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;

use super::export::Export;
use super::inventory::Inventory;
use super::overwrites::Published;
use super::rules::Rules;
use crate::credentials::context::Context;
use crate::credentials::issuers::Issuers;
use crate::credentials::sources::SourceId;
use crate::kinds::Key;

/// How a cluster stood when it was deleted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Departure {
    Deleted,
    /// It was paused, which is how `clusterctl move` takes one to another hub.
    Moved,
}

pub struct State<E: Export> {
    pub context: Context,
    pub inventory: Inventory<E>,
    pub issuers: Issuers,
    pub rules: Box<dyn Rules<E>>,
    /// How often a token that is not due is tried.
    pub check_every: Duration,
    /// By Secret, for the tokens that were minted in this term as leader.
    pub published: Mutex<HashMap<Key, Published>>,
    /// The clusters whose deletion this replica saw.
    pub departed: Mutex<HashMap<SourceId, Departure>>,
}
