//! One run of `hubgate uninstall`, as an integration takes part in it.

use anyhow::Context;

use super::config::Flags;
use crate::client::{Client, Error};
use crate::join::guards::safeguard;
use crate::kinds::admission::AdmissionPolicy;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Head, Kind};

pub struct Uninstall {
    /// In a dry run it stores nothing.
    pub hub: Client,
    pub dry_run: bool,
    pub flags: Flags,
    /// Whether an earlier run has removed the webhooks and purged the records.
    pub is_purged: bool,
    /// Prints a line for the operator.
    pub say: fn(String),
}

impl Uninstall {
    /// Reports a write.
    pub fn done(&self, line: String) {
        (self.say)(if self.dry_run { line + " (dry run)" } else { line });
    }

    /// Whether the safeguard of `protocol` knows more than is left on the hub, and so must not be written again.
    pub async fn has_final_safeguard(&self, protocol: Protocol) -> Result<bool, Error> {
        Ok(self.is_purged && self.hub.get::<Head<AdmissionPolicy>>(&safeguard::key(protocol)).await?.is_some())
    }

    pub async fn delete<K: Kind>(&self, object: &K) -> anyhow::Result<()> {
        let what = format!("{} {}", K::RESOURCE.kind, object.key());
        self.hub.delete(object).await.with_context(|| format!("cannot delete {what}"))?;
        self.done(format!("deleted {what}"));
        Ok(())
    }
}
