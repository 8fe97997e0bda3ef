//! How the hub issues agents' tokens: for how long, as which issuer, for which audiences and with which key.

use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::client::access::Minted;
use crate::credentials::token::claims_of;
use crate::hash::fingerprint;
use crate::runtime::clock::{self, Timestamp};

/// The lifetime that hubgate asks for an agent's token, which the agent never renews.
pub const TOKEN_LIFETIME: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
/// A token that is this much shorter than we granted_at for was shortened by the server, not by clock skew.
const SKEW: Duration = Duration::from_secs(24 * 3600);

pub fn has_full_lifetime(minted: &Minted) -> bool {
    clock::between(clock::now(), minted.expires) + SKEW >= TOKEN_LIFETIME
}

/// A fingerprint of how a token was issued. It is the same for all tokens that a change to the API server's settings
/// would end together.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Issuance(String);

impl Issuance {
    pub fn of(minted: &Minted) -> Self {
        #[derive(Deserialize)]
        struct Claims {
            iss: String,
            aud: Vec<String>,
        }
        if !has_full_lifetime(minted) {
            return Self("shortened".into());
        }
        // The header names the signing key.
        let header = minted.token.split('.').next().unwrap_or_default();
        let claims = claims_of(&minted.token).map(|Claims { iss, aud }| (iss, aud));
        Self(fingerprint(format!("{header} {claims:?}")))
    }
}

/// The issuance of the latest grants, and when the first of those grants was written.
#[derive(Default)]
pub struct LatestIssuance(Mutex<Option<(Issuance, Timestamp)>>);

impl LatestIssuance {
    /// Records the issuance of a grant's token, and returns whether it differs from the one before.
    pub fn note(&self, issuance: Issuance, granted_at: Timestamp) -> bool {
        let mut latest = self.0.lock();
        let has_changed = latest.as_ref().is_none_or(|(known, _)| *known != issuance);
        if has_changed {
            *latest = Some((issuance, granted_at));
        }
        has_changed
    }

    /// Since when grants have had another issuance than `known`, if they have.
    pub fn first_unlike(&self, known: &Issuance) -> Option<Timestamp> {
        self.0.lock().as_ref().filter(|(latest, _)| latest != known).map(|&(_, granted_at)| granted_at)
    }

    pub fn forget(&self) {
        *self.0.lock() = None;
    }
}
