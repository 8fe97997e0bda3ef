//! The webhooks of ManagedClusters.

use std::sync::Arc;
use std::time::Duration;

use super::member_update;
use crate::admission::review::{Admit, AdmitError, Admitted, Refusal, Review};
use crate::admission::{guarded_keys, mutation};
use crate::client::Scope;
use crate::client::access::Action;
use crate::integrations::ocm::caches::OcmCaches;
use crate::integrations::ocm::decision::{self, Facts, Plan, Request, vetting};
use crate::integrations::ocm::facts::FactReader;
use crate::integrations::ocm::identity;
use crate::join::Context;
use crate::join::decision::verdict::{Decision, Reason, Ruling, Verdict};
use crate::join::guards::{adoption, approvers, orders, revocation};
use crate::join::invitation::label_rules;
use crate::join::policy::{LabelRules, dropped_labels_warning};
use crate::join::record::annotations::{
    ACCEPTED, ASSERTED_LABELS, DECIDED, GRANT, Holder, REASON, REVOKED, Record, Signature, Stamp,
};
use crate::join::record::audit::{self, OperatorAction};
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{self, ManagedCluster};
use crate::kinds::{CompactMap, Key, Kind, Meta, syntax};
use crate::runtime::cache::Read;
use crate::runtime::clock;

/// How long after approving a CSR an operator may switch its cluster on, for the two to count as one decision.
const ONE_DECISION_WITHIN: Duration = Duration::from_secs(60);

fn switches_on(review: &Review<ManagedCluster>) -> bool {
    review.object.spec.hub_accepts_client && review.old().is_none_or(|old| !old.spec.hub_accepts_client)
}

fn sign_acceptance(review: &Review<ManagedCluster>, metadata: &mut Meta) {
    if switches_on(review) {
        let note = metadata.annotations.remove(REASON);
        let signature = Signature::new(&review.user_info.username, clock::now(), note.as_deref());
        metadata.annotations.insert(ACCEPTED.into(), signature.text());
    } else if review.object.spec.hub_accepts_client
        && review.old().is_some_and(|old| old.metadata.annotation(REASON).is_none())
    {
        // hubgate has switched the cluster on just before this operator, whose `accept` must not fail for that.
        metadata.annotations.remove(REASON);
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

/// Refuses to mark a cluster as not accepted because hubgate could not review a binding. That binding stays as it was,
/// so the cluster keeps its rights and must keep its agent.
fn check_status(cluster: &ManagedCluster) -> Result<(), Refusal> {
    match cluster.condition(ocm::HUB_ACCEPTED) {
        Some(accepted) if !accepted.is_true() && accepted.message.contains(".hubgate.dev") => {
            let message =
                format!("status.conditions[{}] cannot turn False because of hubgate; try again", ocm::HUB_ACCEPTED);
            Err(Refusal::new("GuardedField", message))
        }
        _ => Ok(()),
    }
}

pub struct ClusterWebhook {
    context: Context,
    facts: FactReader,
}

impl Admit<ManagedCluster> for ClusterWebhook {
    async fn mutate(&self, review: &Review<ManagedCluster>) -> Result<Admitted, AdmitError> {
        let cluster = &review.object;
        if let Some(old) = review.old() {
            let mut metadata = cluster.metadata.clone();
            revocation::sign(&self.context.hub, review, &old.metadata, &mut metadata).await?;
            orders::sign(&review.user_info.username, &old.metadata, &mut metadata);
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
        self.facts.wait_for_caches().await;
        let (decision, rules) = self.judge_cluster(review).await?;
        // The access review costs a call, so it is made only where its answer changes something.
        let caller_matters =
            !metadata.labels.is_empty() || decision.verdict() == Verdict::Refuse || switches_on(review);
        // A malformed one is refused whoever sends it, and an observer has only the stamp to say so.
        if caller_matters && check_form(cluster).is_ok() && self.may_accept(review).await? {
            return Ok(Admitted::with(metadata));
        }
        let dropped = drop_labels(&mut metadata, &rules);
        let asserted_labels: Vec<_> = metadata.labels.keys().map(ToString::to_string).collect();
        let noted = decision::asserted_labels(&metadata, &asserted_labels).annotation();
        // An observer writes the stamp alone.
        let labels_noted = !self.context.observe && !asserted_labels.is_empty();
        let stamp = Stamp { asserted_labels, labels_noted, ..self.context.stamp(review, &decision) };
        mutation::set_annotation(&mut metadata, ASSERTED_LABELS, noted);
        let mut warnings = Vec::new();
        // The CSR's warning says that the join is held; a cluster that sends none needs its own.
        if stamp.observed || decision.ruling.reason == Reason::AwsIdentity {
            warnings.extend(stamp.warning());
        }
        if !stamp.observed {
            warnings.extend(dropped_labels_warning(&dropped));
        }
        Ok(Admitted { warnings, ..Admitted::with(metadata.annotated(GRANT, &stamp.text())) })
    }

    async fn validate(&self, review: &Review<ManagedCluster>) -> Result<Admitted, AdmitError> {
        match review.old() {
            Some(_) if review.sub_resource == "status" => check_status(&review.object)?,
            Some(old) => self.validate_update(review, old).await?,
            None => self.validate_create(review).await?,
        }
        if switches_on(review) {
            self.validate_acceptance(review).await?;
        }
        Ok(Admitted::default())
    }
}

impl ClusterWebhook {
    pub fn new(context: &Context, caches: &OcmCaches) -> Self {
        Self { context: context.clone(), facts: FactReader::new(context, caches) }
    }

    async fn validate_acceptance(&self, review: &Review<ManagedCluster>) -> Result<(), AdmitError> {
        let new = &review.object;
        if !self.may_accept(review).await? {
            let message =
                "spec.hubAcceptsClient can be set only with the right to update managedclusters/accept; leave it false";
            return Err(Refusal::new("NotAnApprover", message).into());
        }
        if review.old().is_some() && new.metadata.annotation(REVOKED).is_some() {
            let message = format!(
                "spec.hubAcceptsClient cannot be set on a revoked cluster; `hubgate accept -c {} --force` admits a replacement",
                new.name()
            );
            return Err(Refusal::new(Reason::Revoked.code(), message).into());
        }
        // One that is switched on again, or restored, has had its namespace all along.
        let has_had_it = review.old().map_or(Holder::of(&new.metadata).is_some(), decision::was_accepted);
        if !has_had_it && self.context.namespaces.get(&new.key()).is_some() {
            let namespace = self.context.namespaces.read(&new.key(), Read::Live).await?;
            decision::check_namespace(new.name(), namespace.as_deref()).map_err(Refusal::from)?;
        }
        if !self.follows_own_approval(review).await? {
            audit::log_operator_action(review, new.name(), OperatorAction::Accepted, ACCEPTED);
        }
        Ok(())
    }

    /// Whether the caller has just approved a CSR of this cluster. `accept` does that and then switches the cluster on,
    /// which is one decision, and the approval has logged it.
    async fn follows_own_approval(&self, review: &Review<ManagedCluster>) -> anyhow::Result<bool> {
        let Some(old) = review.old() else { return Ok(false) };
        let switched_on = Signature::read(&old.metadata, ACCEPTED).map(|signature| signature.at);
        let is_own_approval = |csr: &Csr| {
            Signature::read(&csr.metadata, DECIDED).is_some_and(|Signature { by, at, .. }| {
                let is_recent = clock::between(at, clock::now()) < ONE_DECISION_WITHIN && Some(at) > switched_on;
                csr.approval().is_some() && by == review.user_info.username && is_recent
            })
        };
        let scope = Scope::all().labelled(format!("{}={}", ocm::CLUSTER_NAME, old.name()));
        Ok(syntax::is_label_value(old.name())
            && !self.context.hub.list_where(&scope, is_own_approval).await?.is_empty())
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
        let invited = self.facts.invited(&review.user_info).await?;
        let facts = Facts { cluster: Some(Arc::new(as_stored)), namespace, invited, ..Default::default() };
        let request =
            Request { cluster: cluster.name(), key: None, common_name: None, uid: "", caller: &review.user_info };
        let in_force = policies.cache.snapshot();
        let decision = policies.with_rulebook(&in_force, |book| decision::decide(&request, &facts, book, clock::now()));
        let policy = in_force.iter().find(|policy| Some(policy.name()) == decision.policy.as_deref());
        Ok((decision, label_rules(policy.map(Arc::as_ref), facts.invited.as_ref())))
    }

    async fn validate_create(&self, review: &Review<ManagedCluster>) -> Result<(), AdmitError> {
        let meta = &review.object.metadata;
        if let Err(refusal) = guarded_keys::keep_our_keys(&Meta::default(), meta, &[GRANT, ACCEPTED, ASSERTED_LABELS])
            && !approvers::is_approver(&self.context.hub, review).await?
        {
            return Err(refusal.into());
        }
        self.facts.wait_for_caches().await;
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
            self.context.report_review(review, &self.context.stamp(review, &decision));
        }
        Ok(decision.refusal()?)
    }

    async fn validate_update(&self, review: &Review<ManagedCluster>, old: &ManagedCluster) -> Result<(), AdmitError> {
        let new = &review.object;
        let mut open = adoption::validate(&self.context.hub, review, old).await?;
        open.extend(approvers::validate_removals(&self.context.hub, review, old).await?);
        open.extend(revocation::KEYS.into_iter().chain(orders::KEYS).chain(switches_on(review).then_some(ACCEPTED)));
        guarded_keys::keep_our_keys(&old.metadata, &new.metadata, &open)?;
        if switches_on(review) {
            approvers::check_signature(review, ACCEPTED)?;
        }
        revocation::validate(&self.context.hub, &self.context.history, review, old).await?;
        orders::validate(&self.context.hub, review, &old.metadata).await?;
        if identity::is_member(&review.user_info, old.name()) {
            member_update::check(&self.context, review, &old.metadata).await?;
        }
        audit::log_vouching(review, &old.metadata);
        Ok(())
    }
}
