//! One pass over one namespace of one cluster.

use std::time::Duration;

use super::copy::{self, Claim};
use super::export::Via;
use super::state::{LOOK_AGAIN_AFTER, SecretExportState};
use super::status::credential_name;
use crate::credentials::copier::{Connection, CopyOutcome, Job, Outcomes, problem_at};
use crate::credentials::error::Result;
use crate::credentials::ledger::{Ledger, Standing, Stored};
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::sources::{Source, SourceId};
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind, Meta};
use crate::runtime::cache::Read;

pub struct NamespacePass<'a> {
    pub state: &'a SecretExportState,
    pub connection: &'a Connection,
    pub cluster: &'a SourceId,
    pub namespace: &'a str,
}

impl NamespacePass<'_> {
    /// Returns how soon it wants to run again, if at all.
    pub async fn reconcile(&self) -> Result<Option<Duration>> {
        let SecretExportState { context, sources, .. } = self.state;
        let source = sources.read(self.cluster, Read::Cached).await?;
        let Some(Stored { map, ledger, .. }) = self.state.stored_ledger(self.cluster) else { return Ok(None) };
        if source.as_ref().is_some_and(Source::is_paused) {
            return Ok(None);
        }
        let exports = self.state.exports_of(source.as_ref(), Via::Direct);
        let namespace = self.connection.namespaces.get(&Key::global(self.namespace));
        let claims = namespace.map(|found| copy::claims(&exports, &found.metadata)).unwrap_or_default();

        let mut outcomes = Outcomes::new(&context.problems, &self.cluster.to_string(), self.namespace);
        for claim in &claims {
            let result = self.supply(claim, &ledger, &map.metadata).await;
            let problem =
                result.as_ref().err().map(|error| problem_at(&format!("namespace {}", self.namespace), error));
            outcomes.report(credential_name(claim.export.name(), self.cluster), claim.export.reference(), problem);
            // The end of the older export wakes us, so there is nothing to retry.
            if claim.beaten_by.is_none() {
                outcomes.note_copy(claim.export.copy_name(), result);
            }
        }
        outcomes.forget_other_problems();
        for key in outcomes.unwanted_copies(self.connection) {
            outcomes.note_pruning(self.prune(&key, &ledger, &map.metadata).await);
        }
        outcomes.finish()
    }

    async fn supply(&self, claim: &Claim<'_>, ledger: &Ledger, stored: &Meta) -> Result<CopyOutcome> {
        let export = claim.export;
        let key = Key::new(self.namespace, export.copy_name());
        claim.check_won()?;
        if self.state.check_admitted(export).is_err() {
            return Ok(CopyOutcome::Kept);
        }
        // The connection leads wherever another export's author said, and they may not be allowed to read this Secret.
        if export.spec.rancher != ledger.rancher {
            let message = "an older SecretExport reaches this cluster with another spec.rancher; give both the same";
            return Err(Problem::new(Health::Conflict, Reason::Conflict, message).into());
        }
        let Ok(source) = self.state.content(export).await? else { return Ok(CopyOutcome::NotWanted) };
        let wanted = |copy| copy::wanted(copy, export, self.cluster, stored);
        let is_ours = |stored: &Secret| copy::is_ours(&stored.metadata, self.cluster);
        self.connection.keep_copy(&key, &source, &copy::terms(export, stored), wanted, is_ours).await?;
        Ok(CopyOutcome::Kept)
    }

    /// Deletes a copy that the caches show no use for, if the API servers agree. Returns how long it has to wait instead.
    async fn prune(&self, key: &Key, ledger: &Ledger, stored_ledger: &Meta) -> Result<Option<Duration>> {
        let Some(stored) = self.connection.copies.get(key) else { return Ok(None) };
        let namespace = Key::global(self.namespace);
        let (source, ()) = tokio::try_join!(
            self.state.confirmed_source(self.cluster),
            self.connection.namespaces.confirm(&namespace)
        )?;
        // A cluster that has just gone may have been paused first, which its own job will tell.
        let may_have_moved = source.as_ref().map_or(ledger.standing != Standing::Leftover, Source::is_paused);
        let export = copy::export_of(&stored.metadata).unwrap_or_default();
        if may_have_moved || self.state.holds_its_copies(export, source.as_ref()) {
            return Ok(None);
        }
        let exports = self.state.exports_of(source.as_ref(), Via::Direct);
        let Some(namespace) = self.connection.namespaces.get(&namespace) else { return Ok(None) };
        let claims = copy::claims(&exports, &namespace.metadata);
        if let Some(claim) = claims.iter().find(|claim| claim.export.copy_name() == key.name)
            && let Some(wait) =
                self.state.wait_for_secret(claim.export, (&self.connection.grace, key), |_| true).await?
        {
            return Ok(Some(wait));
        }
        // A copy from before this ledger means that the hub was restored, and its export may still come.
        let wait = self.state.sweep_wait(self.cluster);
        let is_revoked = source.is_some_and(|source| source.is_revoked);
        if !copy::was_written_under(&stored.metadata, stored_ledger) && !wait.is_zero() && !is_revoked {
            return Ok(Some(wait));
        }
        self.connection.member.delete_unchanged(&*stored).await?;
        // The cluster's job looks whether any copy is left.
        self.state.copier.queue.add_after(Job::Cluster(self.cluster.to_string()), LOOK_AGAIN_AFTER);
        Ok(None)
    }
}
