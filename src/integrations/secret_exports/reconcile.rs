//! One pass over one namespace of one cluster.

use std::time::Duration;

use super::copy::{self, Claim};
use super::ledger::{Ledger, Standing};
use super::state::State;
use super::status::credential_name;
use crate::credentials::copier::{Connection, Job};
use crate::credentials::error::{Error, FirstError, Result};
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::sources::{Source, SourceId};
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind, Meta};
use crate::runtime::cache::Read;

/// Lets the watch tell of the last copy's deletion, before the cluster's job looks whether any is left.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(300);

/// Whether the namespace is to have a copy of this name.
#[derive(PartialEq)]
enum Supply {
    Kept,
    NotWanted,
}

pub struct NamespacePass<'a> {
    pub state: &'a State,
    pub connection: &'a Connection,
    pub cluster: &'a SourceId,
    pub namespace: &'a str,
}

impl NamespacePass<'_> {
    /// Returns how soon it wants to run again, if at all. One export that fails does not hold up the others.
    pub async fn reconcile(&self) -> Result<Option<Duration>> {
        let State { context, sources, .. } = self.state;
        let source = sources.read(self.cluster, Read::Cached).await?;
        let Some(stored) = self.state.stored_ledger(self.cluster) else { return Ok(None) };
        let Some(ledger) = Ledger::in_map(&stored) else { return Ok(None) };
        if source.as_ref().is_some_and(Source::is_paused) {
            return Ok(None);
        }
        let exports = self.state.exports_of(source.as_ref());
        let namespace = self.connection.namespaces.get(&Key::global(self.namespace));
        let claims = namespace.map(|found| copy::claims(&exports, &found.metadata)).unwrap_or_default();

        let mut errors = FirstError::default();
        let mut kept = Vec::new();
        let mut reported = Vec::new();
        for claim in &claims {
            let result = self.supply(claim, &ledger, &stored.metadata).await;
            reported.push(self.report(claim, result.as_ref().err()));
            // The end of the older export wakes us, so there is nothing to retry.
            if claim.beaten_by.is_none() && errors.note(result) != Some(Supply::NotWanted) {
                kept.push(claim.export.copy_name());
            }
        }
        context.problems.forget_part(&self.part(), &reported);

        let mut wait = None;
        for key in self.connection.copies_in(self.namespace) {
            // A cluster that has just gone may have been paused first, which its own job will tell.
            if !kept.contains(&key.name.as_str()) && (source.is_some() || ledger.standing == Standing::Leftover) {
                wait = errors.note(self.prune(&key, &stored.metadata).await).flatten().or(wait);
            }
        }
        errors.into_result().map(|()| wait)
    }

    async fn supply(&self, claim: &Claim<'_>, ledger: &Ledger, stored: &Meta) -> Result<Supply> {
        let export = claim.export;
        let key = Key::new(self.namespace, export.copy_name());
        if let Some(older) = claim.beaten_by {
            let message = format!("the older SecretExport {} also wants the name {}", older.name(), key.name);
            return Err(Problem::new(Health::Conflict, Reason::Conflict, message).into());
        }
        if self.state.check_admitted(export).is_err() {
            return Ok(Supply::Kept);
        }
        // The connection leads wherever another export's author said, and they may not be allowed to read this Secret.
        if export.spec.rancher != ledger.rancher {
            let message = "an older SecretExport reaches this cluster with another spec.rancher; give both the same";
            return Err(Problem::new(Health::Conflict, Reason::Conflict, message).into());
        }
        let Ok(source) = self.state.content(export).await? else { return Ok(Supply::NotWanted) };
        let wanted = || copy::wanted(&source, &key, export, self.cluster, stored);
        let is_ours = |stored: &Secret| copy::is_ours(&stored.metadata, self.cluster);
        self.connection.keep_copy(&key, &source, &copy::terms(export, stored), wanted, is_ours).await?;
        Ok(Supply::Kept)
    }

    /// Returns how long the copy has to wait, if it does.
    async fn prune(&self, key: &Key, ledger: &Meta) -> Result<Option<Duration>> {
        let Some(stored) = self.connection.copies.get(key) else { return Ok(None) };
        let export = copy::export_of(&stored.metadata).and_then(|name| self.state.exports.get(&Key::global(name)));
        if export.is_some_and(|export| self.state.check_admitted(&export).is_err()) {
            return Ok(None);
        }
        // A copy from before this ledger means that the hub was restored, and its export or Secret may still come.
        let wait = self.state.sweep_wait(self.cluster);
        if !copy::was_written_under(&stored.metadata, ledger) && !wait.is_zero() {
            return Ok(Some(wait));
        }
        self.connection.member.delete_unchanged(&*stored).await?;
        self.state.copier.queue.add_after(Job::Cluster(self.cluster.to_string()), LOOK_AGAIN_AFTER);
        Ok(None)
    }

    /// The part of a credential that its copy in this namespace is.
    fn part(&self) -> String {
        format!("{}/{}", self.cluster, self.namespace)
    }

    /// Returns the credential's name.
    fn report(&self, claim: &Claim, error: Option<&Error>) -> String {
        let mut problem = error.map(Error::to_problem);
        if let Some(problem) = &mut problem {
            problem.message = format!("namespace {}: {}", self.namespace, problem.message);
        }
        let credential = credential_name(claim.export, self.cluster);
        self.state.context.problems.report(&credential, &self.part(), claim.export.reference(), problem);
        credential
    }
}
