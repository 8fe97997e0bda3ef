//! A JoinReview for OCM: the real decision, on an imagined request with a key that is new.

use crate::integrations::ocm::decision::{self, Facts, Plan, Request, vetting};
use crate::integrations::ocm::grant::edits::accepting;
use crate::integrations::ocm::identity::BOOTSTRAP_ACCOUNT;
use crate::join::DEFAULT_SILENT_AFTER;
use crate::join::decision::verdict::Decision;
use crate::join::policy::Rulebook;
use crate::join::protocol::join_review::{ReviewStatus, Trial};
use crate::kinds::ocm::ManagedCluster;
use crate::kinds::{Key, Map};
use crate::names::NAMESPACE;
use crate::runtime::clock::Timestamp;

pub fn imagined(trial: &Trial, rulebook: &Rulebook, now: Timestamp) -> ReviewStatus {
    let mut facts = Facts { silent_after: DEFAULT_SILENT_AFTER, ..Default::default() };
    if trial.cluster_exists() {
        let metadata = trial.cluster_metadata(trial.last_heard(DEFAULT_SILENT_AFTER, now));
        let cluster = ManagedCluster { metadata, spec: accepting(trial.has_joined()), ..Default::default() };
        facts.cluster = Some(cluster.into());
    }
    decide(trial, facts, rulebook, now)
}

pub fn decide(trial: &Trial, facts: Facts, rulebook: &Rulebook, now: Timestamp) -> ReviewStatus {
    let invited = trial.invitation(Key::new(NAMESPACE, &trial.cluster));
    let caller = trial.caller(&invited.as_ref().map_or(BOOTSTRAP_ACCOUNT.into(), |invited| invited.account.username()));
    let facts = &Facts { invited, ..facts };
    let request = Request { cluster: &trial.cluster, key: None, common_name: None, uid: "", caller: &caller };
    let decision = match vetting::check_name("spec.cluster", &trial.cluster) {
        Ok(()) => decision::decide(&request, facts, rulebook, now),
        Err(refusal) => Decision::refused(refusal, &trial.cluster),
    };
    ReviewStatus::new(&decision, |plan| labels_after(plan, &trial.labels))
}

fn labels_after(plan: &Plan, asserted: &Map) -> Map {
    let mut labels = asserted.clone();
    labels.retain(|key, value| decision::may_assert(&plan.labels, key, Some(value)));
    labels.extend(plan.labels.set.clone());
    labels
}
