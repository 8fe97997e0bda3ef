//! What can be seen of a hub from outside. The model and the real hub each give one.

use std::collections::{BTreeMap, BTreeSet};

use super::world::RequestId;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Picture {
    /// The stored requests that are not granted, each with the policy that its stamp names.
    pub waiting: BTreeMap<RequestId, (Verdict, Option<String>)>,
    /// The requests that a cluster names as its holder, each with the policy that it counts against.
    pub holders: BTreeMap<RequestId, Option<String>>,
    /// The requests whose credential the API server honours.
    pub working: BTreeSet<RequestId>,
    /// Those whose credential has only some of an agent's rights. A settled hub has none.
    pub half_working: BTreeSet<RequestId>,
}

impl Picture {
    /// `rights` has the API server's answer for each of an agent's rights.
    pub fn add_credential(&mut self, request: RequestId, rights: &[bool]) {
        if !rights.contains(&false) {
            self.working.insert(request);
        } else if rights.contains(&true) {
            self.half_working.insert(request);
        }
    }
}

/// hubgate's three verdicts, and the two reasons that change what `accept` can do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Grant,
    Hold,
    TokenDeleted,
    Denied,
    Refuse,
}

/// What whoever takes a step hears at once, from the API server or from a command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Done,
    Refused,
}
