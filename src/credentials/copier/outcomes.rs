//! The course of a pass over one namespace: write the copies that are due, prune the others, and report on each.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;

use super::connection::Connection;
use crate::credentials::error::{Error, FirstError, Result};
use crate::credentials::problem::Problem;
use crate::credentials::problem_store::ProblemStore;
use crate::kinds::Key;

/// Whether the namespace is to have the copy of one source.
#[derive(PartialEq)]
pub enum CopyOutcome {
    Kept,
    NotWanted,
}

/// What has come of each copy in one pass over a namespace. One that fails holds up neither the others nor the pruning.
pub struct Outcomes<'a> {
    problems: &'a ProblemStore,
    namespace: &'a str,
    /// The part of a credential that its copy in this namespace is, as `cluster/namespace`.
    pub part: String,
    kept_copies: Vec<String>,
    reported_credentials: Vec<String>,
    waits: Vec<Duration>,
    errors: FirstError,
}

impl<'a> Outcomes<'a> {
    pub fn new(problems: &'a ProblemStore, cluster: &str, namespace: &'a str) -> Self {
        Self {
            problems,
            namespace,
            part: format!("{cluster}/{namespace}"),
            kept_copies: Vec::new(),
            reported_credentials: Vec::new(),
            waits: Vec::new(),
            errors: FirstError::default(),
        }
    }

    /// Notes how writing the copy `name` went. After an error it is not known to be unwanted, so it is kept.
    pub fn note_copy(&mut self, name: &str, result: Result<CopyOutcome>) {
        if self.errors.note(result) != Some(CopyOutcome::NotWanted) {
            self.kept_copies.push(name.into());
        }
    }

    /// The copies in the namespace that nothing has kept, and so may have to be pruned.
    pub fn unwanted_copies(&self, connection: &Connection) -> Vec<Key> {
        let mut copies = connection.copies_in(self.namespace);
        copies.retain(|copy| !self.is_kept(&copy.name));
        copies
    }

    pub fn is_kept(&self, name: &str) -> bool {
        self.kept_copies.iter().any(|kept| kept == name)
    }

    /// Notes how pruning a copy went. A duration says how soon to look at that copy again.
    pub fn note_pruning(&mut self, result: Result<Option<Duration>>) {
        self.waits.extend(self.errors.note(result).flatten());
    }

    /// Reports how a credential's copy in this namespace stands.
    pub fn report(&mut self, credential: String, about: ObjectReference, problem: Option<Problem>) {
        self.problems.report(&credential, &self.part, about, problem);
        self.reported_credentials.push(credential);
    }

    /// Drops this namespace's problems with the credentials that the pass has not reported on.
    pub fn forget_other_problems(&self) {
        self.problems.forget_part(&self.part, &self.reported_credentials);
    }

    /// Returns the first error, or else how soon the pass wants to run again, if at all.
    pub fn finish(self) -> Result<Option<Duration>> {
        self.errors.into_result().map(|()| self.waits.into_iter().min())
    }
}

/// The problem of a copy that could not be written, with its `location` before the message.
pub fn problem_at(location: &str, error: &Error) -> Problem {
    let problem = error.to_problem();
    Problem { message: format!("{location}: {}", problem.message), ..problem }
}
