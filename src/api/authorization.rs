//! Authorisation by SubjectAccessReview, remembered briefly.

use std::time::Duration;

use http::StatusCode;

use super::names::GROUP;
use crate::admission::failure::Failure;
use crate::client::Client;
use crate::client::access::{Action, User};
use crate::client::recent_access::RecentAccess;
use crate::kinds::Key;
use crate::text::quoted;

const REMEMBER_FOR: Duration = Duration::from_secs(10);

pub struct Authorizer {
    access: RecentAccess,
}

impl Authorizer {
    pub fn new(hub: &Client) -> Self {
        Self { access: RecentAccess::new(hub, REMEMBER_FOR) }
    }

    pub async fn demand(
        &self,
        user: &User,
        verb: &'static str,
        resource: &'static str,
        name: &str,
    ) -> Result<(), Failure> {
        let action = Action { verb, group: GROUP, resource, object: Key::global(name) };
        let answer = self.access.allows(user, &action).await;
        let is_allowed = answer
            .map_err(|error| Failure::new(StatusCode::SERVICE_UNAVAILABLE, format!("cannot authorise: {error}")))?;
        if !is_allowed {
            let message = format!(
                "{resource}.{GROUP} is forbidden: user {} cannot {verb} it; ask for ClusterRole hubgate:viewer",
                quoted(&user.username)
            );
            return Err(Failure::new(StatusCode::FORBIDDEN, message));
        }
        Ok(())
    }
}
