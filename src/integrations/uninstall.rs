//! One run of `hubgate uninstall`, as an integration takes part in it.

use anyhow::Context;

use super::config::Flags;
use crate::client::Client;
use crate::kinds::Kind;

pub struct Uninstall {
    /// In a dry run it stores nothing.
    pub hub: Client,
    pub flags: Flags,
    /// Prints a line for the operator.
    pub say: fn(String),
}

impl Uninstall {
    /// Reports a write.
    pub fn done(&self, line: String) {
        (self.say)(if self.hub.is_dry_run() { line + " (dry run)" } else { line });
    }

    pub async fn delete<K: Kind>(&self, object: &K) -> anyhow::Result<()> {
        let what = format!("{} {}", K::RESOURCE.kind, object.key());
        self.hub.delete(object).await.with_context(|| format!("cannot delete {what}"))?;
        self.done(format!("deleted {what}"));
        Ok(())
    }
}
