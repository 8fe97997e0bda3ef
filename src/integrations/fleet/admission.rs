//! The webhooks of ClusterRegistrations.

use super::decision::clash_message;
use super::facts::{Judgement, Sender};
use super::indexes::{CLUSTER_BY_CLIENT_ID, within};
use super::registration::{self, Answer, Manager, OperatorDecision};
use super::state::Fleet;
use super::{names, objects};
use crate::admission::review::{Admit, AdmitError, Admitted, Refusal, Review};
use crate::admission::{guarded_keys, mutation};
use crate::join::approvers;
use crate::join::audit::{self, Entry};
use crate::join::policy::dropped_labels_warning;
use crate::join::records::{self, DECIDED, DECISION, REASON, Record, Signature, Stamp};
use crate::join::verdict::{Decision, Reason, Verdict};
use crate::kinds::fleet::{self, Cluster, MANAGEMENT, Registration};
use crate::kinds::protocol::Protocol;
use crate::kinds::rbac::{ClusterRoleBinding, Role, RoleBinding};
use crate::kinds::{Head, Key, Kind, Meta};
use crate::names::NAME;
use crate::runtime::cache::Read;
use crate::runtime::clock;

const DECISION_KEYS: [&str; 3] = [DECISION, REASON, DECIDED];

impl Admit<Registration> for Fleet {
    async fn mutate(&self, review: &Review<Registration>) -> Result<Admitted, AdmitError> {
        self.webhooks.taken_effect().await;
        if let Some(old) = review.old() {
            return Ok(self.sign_decision(review, old));
        }
        self.wait_for_caches().await;
        if self.is_restore(review).await? {
            return self.keep_restored(&review.object).await;
        }
        let mut metadata = guarded_keys::without_our_keys(&review.object.metadata);
        if registration::manager(&review.object) == Manager::Other {
            return Ok(Admitted::with(metadata));
        }
        // An owner reference to a Cluster that is gone would get the registration collected.
        let needs_proof =
            |cached: &Judgement| cached.decision.verdict() == Verdict::Hold || !cached.facts.clusters.is_empty();
        let judgement =
            self.judge_and_confirm(&review.object, Sender::Admitting(&review.user_info), needs_proof).await?;
        let stamp = self.stamp(review, &judgement).planned(&judgement.decision);
        // An observer's webhooks fail open, so nothing would keep its seals off a registration.
        let stamp =
            if self.context.observe { stamp } else { registration::sealed(&self.context.seal, &review.object, stamp) };
        mutation::set_owner(&mut metadata, judgement.facts.clusters.first().map(AsRef::as_ref));
        let dropped = judgement.decision.plan().filter(|_| !self.context.observe).map(|plan| &plan.dropped_labels);
        let warnings =
            stamp.warning().into_iter().chain(dropped.and_then(|keys| dropped_labels_warning(keys))).collect();
        Ok(Admitted {
            metadata: Some(metadata.labelled(MANAGEMENT, NAME).annotated(records::GRANT, &stamp.text())),
            warnings,
        })
    }

    async fn validate(&self, review: &Review<Registration>) -> Result<Admitted, AdmitError> {
        let request = &review.object;
        if let Some(old) = review.old() {
            return self.validate_update(review, old).await;
        }
        let is_restore =
            registration::is_restored(request) && approvers::is_approver(&self.context.hub, review).await?;
        if is_restore || registration::manager(request) == Manager::Other {
            return Ok(Admitted::default());
        }
        self.wait_for_caches().await;
        let is_refusal = |cached: &Judgement| cached.decision.verdict() == Verdict::Refuse;
        let mut judgement = self.judge_and_confirm(request, Sender::Admitting(&review.user_info), is_refusal).await?;
        if !is_refusal(&judgement)
            && let Some(clash) = self.chosen_name_clash(request).await?
        {
            judgement.decision =
                Decision::refused(Reason::NameCollision.because(clash_message(&clash)), &judgement.decision.cluster);
        }
        Entry::of_admission(Protocol::Fleet, review, &self.stamp(review, &judgement)).log();
        judgement.decision.refusal()?;
        let is_ours = |stamp: &Stamp| {
            registration::manager(request) == Manager::Hubgate && stamp.requester == review.user_info.username
        };
        let Some(stamp) = Stamp::of(&request.metadata).filter(is_ours) else {
            let message = format!(
                "metadata.labels[{MANAGEMENT}] or the stamp is not as hubgate sets it; check that its mutating webhook is installed and that no later one undoes its work"
            );
            return Err(Refusal::new("NotStamped", message).into());
        };
        let is_unsealed = !self.context.observe && !registration::is_proven(&self.context.seal, request, &stamp);
        let warning = is_unsealed
            .then(|| "another webhook changed the spec after hubgate sealed it, so the request will be held".into());
        Ok(Admitted { metadata: None, warnings: warning.into_iter().collect() })
    }
}

impl Fleet {
    fn stamp(&self, review: &Review<Registration>, judgement: &Judgement) -> Stamp {
        let token = judgement.facts.caller.as_ref().and_then(|caller| Some(caller.token.as_ref()?.name.clone()));
        let stamp = Stamp::sent_by(&review.user_info, &review.uid, clock::now()).ruled(&judgement.decision);
        Stamp { token, observed: self.context.observe, ..stamp }
    }

    /// A registration from a backup shows its past: our stamp, or the status or owner that Fleet gave it.
    async fn is_restore(&self, review: &Review<Registration>) -> anyhow::Result<bool> {
        let Registration { metadata, status, .. } = &review.object;
        let has_past = metadata.annotation(records::GRANT).is_some()
            || registration::is_restored(&review.object)
            || status.granted
            || metadata.owner_references.iter().any(|owner| Cluster::RESOURCE.is_kind_of(owner));
        Ok(has_past && approvers::is_approver(&self.context.hub, review).await?)
    }

    async fn keep_restored(&self, request: &Registration) -> Result<Admitted, AdmitError> {
        let mut metadata = request.metadata.clone().annotated(records::RESTORED, &clock::now().to_string());
        let known = self.clusters.find(&CLUSTER_BY_CLIENT_ID, &within(&metadata.namespace, &request.spec.client_id));
        let owner = match &known[..] {
            [cluster] => self.clusters.read(&cluster.key(), Read::Live).await?,
            _ => None,
        };
        mutation::set_owner(&mut metadata, owner.as_deref());
        Ok(Admitted::with(metadata))
    }

    /// A caller that picks the registration's name also picks the names of its RBAC objects.
    async fn chosen_name_clash(&self, request: &Registration) -> anyhow::Result<Option<String>> {
        let meta = &request.metadata;
        if !meta.generate_name.is_empty()
            && meta.name.strip_prefix(&meta.generate_name).is_some_and(|suffix| suffix.len() == 5)
        {
            return Ok(None);
        }
        let (own, hash) = (request.key(), objects::grant_hash(&request.key()));
        let reader = Key::new(&self.credential_namespace, &names::reader_role(&meta.name));
        let content = Key::global(&names::content_binding(&meta.name));
        let found = tokio::try_join!(
            self.foreign::<Role>(&own, &hash),
            self.foreign::<RoleBinding>(&own, &hash),
            self.foreign::<Role>(&reader, &hash),
            self.foreign::<ClusterRoleBinding>(&content, &hash),
        )?;
        Ok(found.0.or(found.1).or(found.2).or(found.3))
    }

    async fn foreign<K: Kind>(&self, key: &Key, hash: &str) -> anyhow::Result<Option<String>> {
        let stored = self.context.hub.get::<Head<K>>(key).await?;
        Ok(stored
            .filter(|stored| stored.metadata.label(fleet::HASH) != Some(hash))
            .map(|_| format!("{} {key}", K::RESOURCE.kind)))
    }

    fn sign_decision(&self, review: &Review<Registration>, old: &Registration) -> Admitted {
        let mut metadata = review.object.metadata.clone();
        if guarded_keys::alters_any(&old.metadata, &metadata, &DECISION_KEYS) {
            let signature = Signature::new(&review.user_info.username, clock::now(), metadata.annotation(REASON));
            let word = Answer::of(&review.object).map(|answer| OperatorDecision { answer, signature });
            // The stored UID and spec: a replace may leave the first out, and may not change the second.
            mutation::set_annotation(
                &mut metadata,
                DECIDED,
                word.map(|word| word.sealed_for(&self.context.seal, old).text()),
            );
        }
        Admitted::with(metadata)
    }

    async fn validate_update(&self, review: &Review<Registration>, old: &Registration) -> Result<Admitted, AdmitError> {
        let new = &review.object;
        guarded_keys::keep_our_keys(&old.metadata, &new.metadata, &DECISION_KEYS)?;
        if [old, new].into_iter().any(|version| registration::manager(version) == Manager::Hubgate) {
            check_guarded(old, new)?;
        }
        approvers::keep_approver_to_deciding(&self.context.hub, review, old).await?;
        if guarded_keys::alters_any(&old.metadata, &new.metadata, &DECISION_KEYS) {
            self.check_decidable(old, &new.metadata)?;
            approvers::demand_signed(&self.context.hub, review, DECISION, DECIDED).await?;
            let word = match Answer::of(new) {
                Some(Answer::Accept) => audit::OperatorAction::Accepted,
                Some(Answer::Deny) => audit::OperatorAction::Denied,
                None => return Ok(Admitted::default()),
            };
            audit::log_operator_action(Protocol::Fleet, review, &registration::cluster_of(new), word, DECIDED);
        }
        Ok(Admitted::default())
    }

    fn check_decidable(&self, old: &Registration, new: &Meta) -> Result<(), Refusal> {
        let field = format!("metadata.annotations[{DECISION}]");
        if new.annotation(DECISION).is_some_and(|text| ![Answer::Accept.text(), Answer::Deny.text()].contains(&text)) {
            return Err(Refusal::new("InvalidDecision", format!("{field} must be accept or deny")));
        }
        if !registration::is_pending(old) {
            let message = format!(
                "{field} comes too late, as the registration is no longer waiting; `hubgate revoke` ends its rights"
            );
            return Err(Refusal::new("NotPending", message));
        }
        if !self.manages(old) {
            return Err(Refusal::new(
                "NotPending",
                format!("{field} has no effect, as another controller manages this registration"),
            ));
        }
        Ok(())
    }
}

fn check_guarded(old: &Registration, new: &Registration) -> Result<(), Refusal> {
    if old.spec != new.spec {
        return Err(Refusal::new("GuardedField", "spec cannot change once it is judged; create a new registration"));
    }
    if old.metadata.label(MANAGEMENT) != new.metadata.label(MANAGEMENT) {
        let message =
            format!("metadata.labels[{MANAGEMENT}] decides who grants this registration; leave it as it is stored");
        return Err(Refusal::new("GuardedField", message));
    }
    Ok(())
}
