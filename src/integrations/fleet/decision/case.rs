//! One request with its facts, and the questions that the checks, the rules and the plan all ask of it.

use super::facts::{Caller, Facts};
use super::silence::quiet_since;
use crate::integrations::fleet::names;
use crate::join::decision::verdict::Verdict;
use crate::join::invitation::Invited;
use crate::join::policy::{Applicant, Occupancy, Origin};
use crate::join::record::annotations::{Holder, MADE_FOR, Stamp};
use crate::kinds::Kind;
use crate::kinds::fleet::{self, Cluster, Registration};
use crate::kinds::protocol::Protocol;
use crate::names::KEY_PREFIX;
use crate::runtime::clock::{self, Timestamp};

const RESERVED_LABEL_PREFIXES: [&str; 3] = ["fleet.cattle.io/", "management.cattle.io/", KEY_PREFIX];

pub(super) struct Case<'a> {
    pub request: &'a Registration,
    pub facts: &'a Facts,
    /// The existing Cluster that has the request's clientID.
    pub cluster: Option<&'a Cluster>,
    pub now: Timestamp,
}

impl<'a> Case<'a> {
    pub(super) fn workspace(&self) -> &'a str {
        &self.request.metadata.namespace
    }

    pub(super) fn cluster_name(&self) -> String {
        match self.cluster {
            Some(cluster) => cluster.name().into(),
            None => Caller::new_name(self.facts.caller.as_ref(), &self.request.spec.client_id),
        }
    }

    pub(super) fn holder(&self) -> Option<Holder> {
        Holder::of(&self.cluster?.metadata)
    }

    /// The holder, if that is this very request.
    pub(super) fn own_claim(&self) -> Option<Holder> {
        self.holder().filter(|holder| holder.is_from(&self.request.metadata.uid))
    }

    /// The request's own claim, unless a refusal has taken its grant back since.
    pub(super) fn claim_to_finish(&self) -> Option<Holder> {
        let was_refused = Stamp::of(&self.request.metadata).is_some_and(|stamp| stamp.verdict == Verdict::Refuse);
        self.own_claim().filter(|_| !was_refused)
    }

    pub(super) fn is_silent_since(&self, since: Timestamp) -> bool {
        clock::after(since, self.facts.silent_after) <= self.now
    }

    /// The self-asserted labels that Fleet itself would give a new Cluster.
    pub(super) fn asserted_labels(&self) -> impl Iterator<Item = (&'a String, &'a String)> {
        let takes_labels = self.cluster.is_none() && !self.facts.ignore_labels;
        self.request.spec.cluster_labels.iter().filter(move |(key, _)| takes_labels && !is_reserved(key))
    }

    pub(super) fn applicant<'b>(&'b self, caller: &'b Caller) -> Applicant<'b> {
        let client_id = &self.request.spec.client_id;
        let origin = Origin {
            workspace: self.workspace(),
            token: self.facts.token().map(|token| token.name.as_str()),
            pre_created: self.cluster.is_some_and(is_pre_created),
        };
        Applicant {
            protocol: Protocol::Fleet,
            username: &caller.username,
            groups: &caller.groups,
            cluster: client_id,
            origin: Some(origin),
            invited_as: caller.invited.as_ref().map(Invited::name),
            // Only those who were given the right can create a registration in a workspace.
            is_known_caller: true,
        }
    }

    pub(super) fn occupancy(&self) -> Occupancy {
        let Some(cluster) = self.cluster else { return Occupancy::Free };
        // An invited agent that restarts takes the place of its own earlier request.
        if self.facts.invited().zip(self.holder()).is_some_and(|(invited, holder)| invited.was_used_by(&holder)) {
            return Occupancy::Free;
        }
        // A request that was denied after its claim is not its own former agent.
        let has_other_holder = self.holder().is_some() && self.own_claim().is_none();
        let has_joined = has_other_holder || cluster.last_seen().is_some() || self.facts.has_grant;
        if !has_joined {
            Occupancy::Free
        } else if self.is_silent_since(quiet_since(cluster)) {
            Occupancy::Silent
        } else {
            Occupancy::Alive
        }
    }
}

/// Whether an operator made the Cluster, and not a grant.
pub fn is_pre_created(cluster: &Cluster) -> bool {
    let meta = &cluster.metadata;
    meta.label(fleet::CLUSTER) != Some(&names::cluster(&cluster.spec.client_id)) && meta.annotation(MADE_FOR).is_none()
}

pub fn is_reserved(label: &str) -> bool {
    label != fleet::AGENT_POD && RESERVED_LABEL_PREFIXES.iter().any(|prefix| label.starts_with(prefix))
}
