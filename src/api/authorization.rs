//! Authorisation by SubjectAccessReview, remembered briefly.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use http::StatusCode;
use parking_lot::Mutex;

use super::names::GROUP;
use crate::admission::failure::Failure;
use crate::client::Client;
use crate::client::access::{Action, User};
use crate::kinds::Key;
use crate::text::quoted;

/// Only a "yes" is remembered, so a new right works at once and a withdrawn one ends this soon.
const REMEMBER_FOR: Duration = Duration::from_secs(10);
const REMEMBER_AT_MOST: usize = 1024;

pub struct Authorizer {
    hub: Client,
    allowed: Mutex<HashMap<(User, Action<'static>), Instant>>,
}

impl Authorizer {
    pub fn new(hub: &Client) -> Self {
        Self { hub: hub.clone(), allowed: Mutex::default() }
    }

    pub async fn demand(
        &self,
        user: &User,
        verb: &'static str,
        resource: &'static str,
        name: &str,
    ) -> Result<(), Failure> {
        let question = (user.clone(), Action { verb, group: GROUP, resource, object: Key::global(name) });
        if self.allowed.lock().get(&question).is_some_and(|asked| asked.elapsed() < REMEMBER_FOR) {
            return Ok(());
        }
        let asked = Instant::now();
        let answer = self.hub.allows(user, &question.1).await;
        let is_allowed = answer
            .map_err(|error| Failure::new(StatusCode::SERVICE_UNAVAILABLE, format!("cannot authorise: {error}")))?;
        if !is_allowed {
            let message = format!(
                "{resource}.{GROUP} is forbidden: user {} cannot {verb} it; ask for ClusterRole hubgate:viewer",
                quoted(&user.username)
            );
            return Err(Failure::new(StatusCode::FORBIDDEN, message));
        }
        let mut allowed = self.allowed.lock();
        if allowed.len() >= REMEMBER_AT_MOST {
            allowed.clear();
        }
        allowed.insert(question, asked);
        Ok(())
    }
}
