//! Access reviews whose "yes" is remembered briefly, for callers that ask the same thing many times.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::access::{Action, User};
use super::api::Client;
use super::error::Error;

const REMEMBER_AT_MOST: usize = 1024;

pub struct RecentAccess {
    hub: Client,
    /// How long a "yes" is remembered. A "no" never is, so a new right works at once.
    remember_for: Duration,
    allowed: Mutex<HashMap<(User, Action<'static>), Instant>>,
}

impl RecentAccess {
    pub fn new(hub: &Client, remember_for: Duration) -> Self {
        Self { hub: hub.clone(), remember_for, allowed: Mutex::default() }
    }

    pub async fn allows(&self, user: &User, action: &Action<'static>) -> Result<bool, Error> {
        let question = (user.clone(), action.clone());
        if self.allowed.lock().get(&question).is_some_and(|asked| asked.elapsed() < self.remember_for) {
            return Ok(true);
        }
        let asked = Instant::now();
        let is_allowed = self.hub.allows(user, action).await?;
        if is_allowed {
            let mut allowed = self.allowed.lock();
            if allowed.len() >= REMEMBER_AT_MOST {
                allowed.clear();
            }
            allowed.insert(question, asked);
        }
        Ok(is_allowed)
    }
}
