//! The webhooks of ManagedClusters.

use std::sync::Arc;

use super::decision::{self, Facts, Plan, Request};
use super::state::Ocm;
use super::{identity, vetting};
use crate::admission::guarded_keys;
use crate::admission::review::{Admit, AdmitError, Admitted, Refusal, Review};
use crate::client::access::Action;
use crate::join::audit::{self, OperatorAction};
use crate::join::policy::{LabelRules, Policy, dropped_labels_warning};
use crate::join::records::{ACCEPTED, GRANT, Holder, REASON, REVOKED, REVOKED_BY, Record, Signature, Stamp};
use crate::join::verdict::{Decision, Reason, Ruling, Verdict};
use crate::join::{adoption, approvers};
use crate::kinds::ocm::{self, ManagedCluster};
use crate::kinds::{CompactMap, Key, Kind, Meta};
use crate::runtime::cache::Read;
use crate::runtime::clock;
use crate::text::quoted;

fn switches_on(review: &Review<ManagedCluster>) -> bool {
    review.object.spec.hub_accepts_client && review.old().is_none_or(|old| !old.spec.hub_accepts_client)
}

fn sign_acceptance(review: &Review<ManagedCluster>, metadata: &mut Meta) {
    if switches_on(review) {
        let note = metadata.annotations.remove(REASON);
        let signature = Signature::new(&review.user_info.username, clock::now(), note.as_deref());
        metadata.annotations.insert(ACCEPTED.into(), signature.text());
    }
}

/// Removes the labels that a cluster may not give itself, and returns their keys.
fn drop_labels(metadata: &mut Meta, rules: &LabelRules) -> Vec<String> {
    let labels = std::mem::take(&mut metadata.labels).into_iter();
    let (kept, dropped): (Vec<_>, Vec<_>) =
        labels.partition(|(key, value)| decision::may_assert(rules, key, Some(value)));
    metadata.labels = CompactMap::from_iter(kept);
    dropped.into_iter().map(|(key, _)| key.to_string()).collect()
}

fn check_form(cluster: &ManagedCluster) -> Result<(), Ruling> {
    vetting::check_name("metadata.name", cluster.name())?;
    let is_https = |url: &str| url.parse::<http::Uri>().is_ok_and(|url| url.scheme_str() == Some("https"));
    match cluster.spec.managed_cluster_client_configs.iter().position(|config| !is_https(&config.url)) {
        Some(index) => Err(Reason::InsecureURL
            .because(format!("spec.managedClusterClientConfigs[{index}].url is not an https URL; give one"))),
        None => Ok(()),
    }
}

impl Admit<ManagedCluster> for Ocm {
    async fn mutate(&self, review: &Review<ManagedCluster>) -> Result<Admitted, AdmitError> {
        let cluster = &review.object;
        if let Some(old) = review.old() {
            let mut metadata = cluster.metadata.clone();
            approvers::sign_revocation(&review.user_info.username, &old.metadata, &mut metadata);
            adoption::sign(&review.user_info.username, &old.metadata, &mut metadata);
            sign_acceptance(review, &mut metadata);
            return Ok(Admitted::with(metadata));
        }
        let mut metadata = guarded_keys::without_our_keys(&cluster.metadata);
        // An approver that sends our keys is restoring a backup, which stays as it is.
        if metadata != cluster.metadata && approvers::is_approver(&self.context.hub, review).await? {
            return Ok(Admitted::default());
        }
        sign_acceptance(review, &mut metadata);
        self.wait_for_caches().await;
        let (decision, rules) = self.judge_cluster(review).await?;
        // The access review costs a call, so it is made only where its answer changes something.
        let caller_matters =
            !metadata.labels.is_empty() || decision.verdict() == Verdict::Refuse || switches_on(review);
        // A malformed one is refused whoever sends it, and an observer has only the stamp to say so.
        if caller_matters && check_form(cluster).is_ok() && self.may_accept(review).await? {
            return Ok(Admitted::with(metadata));
        }
        let dropped = drop_labels(&mut metadata, &rules);
        let stamp = Stamp {
            asserted_labels: metadata.labels.keys().map(ToString::to_string).collect(),
            ..self.stamp(review, &decision)
        };
        let mut warnings = Vec::new();
        // The CSR's warning says that the join is held; a cluster that sends none needs its own.
        if stamp.observed || decision.ruling.reason == Reason::AwsIdentity {
            warnings.extend(stamp.warning());
        }
        if !stamp.observed {
            warnings.extend(dropped_labels_warning(&dropped));
        }
        Ok(Admitted { metadata: Some(metadata.annotated(GRANT, &stamp.text())), warnings })
    }

    async fn validate(&self, review: &Review<ManagedCluster>) -> Result<Admitted, AdmitError> {
        match review.old() {
            Some(old) => self.validate_cluster_update(review, old).await?,
            None => self.validate_cluster_create(review).await?,
        }
        if switches_on(review) {
            self.validate_acceptance(review).await?;
        }
        Ok(Admitted::default())
    }
}

impl Ocm {
    async fn validate_acceptance(&self, review: &Review<ManagedCluster>) -> Result<(), AdmitError> {
        let new = &review.object;
        if !self.may_accept(review).await? {
            let message =
                "spec.hubAcceptsClient can be set only with the right to update managedclusters/accept; leave it false";
            return Err(Refusal::new("NotAnApprover", message).into());
        }
        if review.old().is_some() && new.metadata.annotation(REVOKED).is_some() {
            let message = format!(
                "spec.hubAcceptsClient would give a revoked certificate its rights back; see `hubgate accept -c {} --force`",
                new.name()
            );
            return Err(Refusal::new(Reason::Revoked.code(), message).into());
        }
        audit::log_operator_action(review, new.name(), OperatorAction::Accepted, ACCEPTED);
        Ok(())
    }

    async fn may_accept(&self, review: &Review<ManagedCluster>) -> anyhow::Result<bool> {
        let object = Key::global(review.object.name());
        let accept = Action { verb: "update", group: ocm::REGISTER_GROUP, resource: "managedclusters/accept", object };
        Ok(self.context.hub.allows(&review.user_info, &accept).await?)
    }

    /// The verdict that this caller's CSR for the new cluster would get, and the label rules that come with it.
    async fn judge_cluster(&self, review: &Review<ManagedCluster>) -> anyhow::Result<(Decision<Plan>, LabelRules)> {
        let cluster = &review.object;
        let policies = &self.context.policies;
        if let Err(refusal) = check_form(cluster) {
            return Ok((Decision::refused(refusal, cluster.name()), LabelRules::default()));
        }
        // Whatever status and keys the caller sent will not be stored.
        let as_stored =
            ManagedCluster { metadata: guarded_keys::without_our_keys(&cluster.metadata), ..Default::default() };
        let namespace = self.context.namespaces.get(&cluster.key());
        let invited = self.invited(&review.user_info).await?;
        let facts = Facts { cluster: Some(Arc::new(as_stored)), namespace, invited, ..Default::default() };
        let request = Request { cluster: cluster.name(), key: None, uid: "", caller: &review.user_info };
        let in_force = policies.cache.snapshot();
        let decision = policies.with_rulebook(&in_force, |book| decision::decide(&request, &facts, book, clock::now()));
        let policy = in_force.iter().find(|policy| Some(policy.name()) == decision.policy.as_deref());
        Ok((decision, Plan::new(cluster.name(), policy.map(Arc::as_ref), facts.invited.as_ref()).labels))
    }

    async fn validate_cluster_create(&self, review: &Review<ManagedCluster>) -> Result<(), AdmitError> {
        let meta = &review.object.metadata;
        if let Err(refusal) = guarded_keys::keep_our_keys(&Meta::default(), meta, &[GRANT, ACCEPTED])
            && !approvers::is_approver(&self.context.hub, review).await?
        {
            return Err(refusal.into());
        }
        self.wait_for_caches().await;
        let (mut decision, _) = self.judge_cluster(review).await?;
        if decision.verdict() == Verdict::Refuse && !decision.is_self_evident() {
            // Policies govern agents. An operator, or a restore, may create any cluster.
            if self.may_accept(review).await? {
                return Ok(());
            }
            self.context.policies.confirm_refusal(&decision).await?;
            (decision, _) = self.judge_cluster(review).await?;
        }
        if decision.verdict() == Verdict::Refuse || decision.ruling.reason == Reason::AwsIdentity {
            self.context.report_review(review, &self.stamp(review, &decision));
        }
        Ok(decision.refusal()?)
    }

    async fn validate_cluster_update(
        &self,
        review: &Review<ManagedCluster>,
        old: &ManagedCluster,
    ) -> Result<(), AdmitError> {
        let new = &review.object;
        let mut open = adoption::validate(&self.context.hub, review, old).await?;
        open.extend(approvers::REVOCATION.into_iter().chain(switches_on(review).then_some(ACCEPTED)));
        guarded_keys::keep_our_keys(&old.metadata, &new.metadata, &open)?;
        if switches_on(review) {
            approvers::check_signature(review, ACCEPTED)?;
        }
        if guarded_keys::alters_any(&old.metadata, &new.metadata, &approvers::REVOCATION) {
            approvers::demand_signed(&self.context.hub, review, REVOKED, REVOKED_BY).await?;
            audit::log_revocation(review);
        }
        if identity::is_agent_of(&review.user_info.username, old.name()) && old.metadata.labels != new.metadata.labels {
            self.check_labels_under_policy(&old.metadata, &new.metadata).await?;
            self.check_cluster_set(review, &old.metadata).await?;
        }
        Ok(())
    }

    /// An agent may change only the labels that the policy and the invitation which it joined by leave to it.
    async fn check_labels_under_policy(&self, old: &Meta, new: &Meta) -> Result<(), AdmitError> {
        let Some(holder) = Holder::of(old) else { return Ok(()) };
        let policy = match &holder.policy {
            Some(name) => self.context.policies.cache.read(&Key::global(name), Read::Live).await?,
            None => None,
        };
        for key in guarded_keys::altered(&old.labels, &new.labels).filter(|key| !guarded_keys::is_ours(key)) {
            if let Some(why) = why_not_its_own(key, &holder, policy.as_deref()) {
                return Err(label_not_allowed(key, &why).into());
            }
        }
        Ok(())
    }

    async fn check_cluster_set(&self, review: &Review<ManagedCluster>, old: &Meta) -> Result<(), AdmitError> {
        let old_set = old.label(ocm::CLUSTER_SET);
        let new_set = review.object.metadata.label(ocm::CLUSTER_SET);
        if old_set == new_set {
            return Ok(());
        }
        for set in [old_set, new_set].into_iter().flatten() {
            let join = Action {
                verb: "create",
                group: ocm::GROUP,
                resource: "managedclustersets/join",
                object: Key::global(set),
            };
            if !self.context.hub.allows(&review.user_info, &join).await? {
                let why = "needs the right to join both the old and the new set";
                return Err(label_not_allowed(ocm::CLUSTER_SET, why).into());
            }
        }
        Ok(())
    }
}

/// `policy` is the one that `holder` names, if it still exists.
fn why_not_its_own(key: &str, holder: &Holder, policy: Option<&Policy>) -> Option<String> {
    if let Some(invitation) = &holder.invitation {
        let lists_labels = policy.is_some_and(|policy| policy.spec.labels.allow.is_some());
        if !lists_labels || holder.invited_labels.iter().any(|invited| invited == key) {
            return Some(format!("is one that invitation {invitation} does not leave to the cluster"));
        }
    }
    let why = match policy {
        Some(policy) if policy.spec.labels.leaves_open(key) => return None,
        Some(_) => "does not leave to the cluster",
        None => "can no longer allow, as it is gone",
    };
    Some(format!("is one that JoinPolicy {} {why}", holder.policy.as_ref()?))
}

fn label_not_allowed(key: &str, why: &str) -> Refusal {
    Refusal::new("LabelNotAllowed", format!("metadata.labels[{}] {why}; ask an operator to set it", quoted(key)))
}
