//! What a stored registration token says about itself.

use super::names;
use crate::kinds::fleet::Token;
use crate::kinds::{Key, rbac};
use crate::runtime::clock;

/// An annotation on a token, with the name of a revoked Cluster that joined with it.
pub(super) const EXPOSED: &str = "hubgate.dev/exposed";

/// When a token's `ttl` has it deleted. No `ttl`, or a zero one, means never.
pub(super) fn deletion_time(token: &Token) -> Option<clock::Timestamp> {
    let ttl = clock::parse_go_duration(token.spec.ttl.as_deref()?).ok().filter(|ttl| !ttl.is_zero())?;
    Some(clock::after(token.metadata.created(), ttl))
}

/// The username under which a token's holders call the API server.
pub(super) fn username_of(token: &Token) -> String {
    rbac::username_of(&Key::new(&token.metadata.namespace, &names::account(&token.metadata)))
}

pub(super) fn exposed_by(token: &Token) -> Option<&str> {
    token.metadata.annotation(EXPOSED)
}
