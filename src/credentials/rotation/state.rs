//! What the passes of one controller share.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;

use super::argocd::uniqueness::Reservations;
use super::inventory::Inventory;
use super::kind::ExportKind;
use super::overwrites::Published;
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

pub struct RotationState {
    pub kind: ExportKind,
    pub context: Context,
    pub inventory: Inventory,
    pub issuers: Issuers,
    /// Only ArgoCDExports reserve anything.
    pub reservations: Reservations,
    /// How often a token that is not due is tried.
    pub check_every: Duration,
    /// The tokens that were minted in this term as leader, by their Secret.
    pub published: Mutex<HashMap<Key, Published>>,
    /// The clusters whose deletion this replica saw.
    pub departed: Mutex<HashMap<SourceId, Departure>>,
}
