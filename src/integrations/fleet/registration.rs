//! What a stored registration says about itself.

use serde::Serialize;

use super::{names, renewal};
use crate::client::Edit;
use crate::join::decision::verdict::Verdict;
use crate::join::record::annotations::{self, Holder, Record, Signature, Stamp};
use crate::join::record::audit::Audited;
use crate::join::view::request::{JoinRequest, RequestState};
use crate::kinds::Kind;
use crate::kinds::fleet::{Cluster, MANAGEMENT, Registration};
use crate::kinds::protocol::Protocol;
use crate::names::NAME;
use crate::runtime::clock::Timestamp;
use crate::runtime::seal::Seal;

/// The controller that a registration's label hands it to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Hubgate,
    Fleet,
    Other,
}

pub fn manager(registration: &Registration) -> Manager {
    match registration.metadata.label(MANAGEMENT) {
        None | Some("") => Manager::Fleet,
        Some(NAME) => Manager::Hubgate,
        Some(_) => Manager::Other,
    }
}

pub fn is_restored(registration: &Registration) -> bool {
    registration.metadata.annotation(annotations::RESTORED).is_some()
}

/// Whether a working credential may depend on the registration. A restore drops the status, but not the credential.
pub fn was_granted(registration: &Registration) -> bool {
    registration.status.granted || is_restored(registration)
}

pub fn has_lost_its_account(registration: &Registration) -> bool {
    registration.metadata.annotation(annotations::ACCOUNT_LOST).is_some()
}

/// When its grant was written. A request may have been held for long before that.
pub fn granted_at(granted: &Registration, cluster: Option<&Cluster>) -> Timestamp {
    let holder = cluster.and_then(|cluster| Holder::of(&cluster.metadata));
    let claimed = holder.filter(|holder| holder.request == granted.metadata.name).map(|holder| holder.at);
    claimed.or_else(|| renewal::sent_at(granted)).unwrap_or(granted.metadata.created())
}

pub fn token_rejected_at(registration: &Registration) -> Option<Timestamp> {
    registration.metadata.annotation(annotations::TOKEN_REJECTED)?.parse().ok()
}

/// Whether the registration was granted and is not being deleted. One that someone's finalizer keeps is as good as
/// deleted.
pub fn is_in_use(registration: &Registration) -> bool {
    was_granted(registration) && !registration.metadata.is_deleting()
}

/// Whether the registration's agent was given a credential. A restore also brings back requests that were only waiting.
pub fn has_a_credential(registration: &Registration) -> bool {
    let is_withheld = |stamp: Stamp| stamp.verdict != Verdict::Grant && !stamp.observed;
    let was_waiting = !registration.status.granted && Stamp::of(&registration.metadata).is_some_and(is_withheld);
    is_in_use(registration) && !was_waiting
}

pub fn has_a_live_grant_of_ours(registration: &Registration) -> bool {
    manager(registration) == Manager::Hubgate && is_in_use(registration) && !has_lost_its_account(registration)
}

pub fn is_pending(registration: &Registration) -> bool {
    !was_granted(registration) && !registration.metadata.is_deleting()
}

/// Whether this very request is on record as the Cluster's holder.
pub fn has_claimed(request: &Registration, cluster: Option<&Cluster>) -> bool {
    let holder = cluster.and_then(|cluster| Holder::of(&cluster.metadata));
    holder.is_some_and(|holder| holder.is_from(&request.metadata.uid))
}

/// The Cluster that the registration is for, even if that Cluster's clientID has been edited since.
pub fn cluster_of(registration: &Registration) -> String {
    if !registration.status.cluster_name.is_empty() {
        return registration.status.cluster_name.clone();
    }
    let meta = &registration.metadata;
    let recorded = match Stamp::of(meta) {
        Some(stamp) => stamp.cluster,
        None => {
            let owner = meta.owner_references.iter().find(|owner| Cluster::RESOURCE.is_kind_of(owner));
            owner.map(|owner| owner.name.clone()).unwrap_or_default()
        }
    };
    if recorded.is_empty() { names::cluster(&registration.spec.client_id) } else { recorded }
}

/// Who sent the registration, if it is waiting with a verdict other than Grant, or with a denial that its stamp does not
/// show yet.
pub fn held_caller(registration: &Registration) -> Option<String> {
    if !is_pending(registration) {
        return None;
    }
    let stamp = Stamp::of(&registration.metadata)?;
    let is_withheld = stamp.verdict != Verdict::Grant || Answer::of(registration) == Some(Answer::Deny);
    (is_withheld && !stamp.observed).then_some(stamp.requester)
}

pub fn is_held_for(request: &Registration, username: &str) -> bool {
    held_caller(request).as_deref() == Some(username)
}

/// A total order by age. Creation times alone have whole seconds.
pub fn age_order(registration: &Registration) -> (Timestamp, Option<Timestamp>, String) {
    let meta = &registration.metadata;
    (meta.creation_timestamp.unwrap_or(Timestamp::MAX), Stamp::of(meta).map(|stamp| stamp.at), meta.name.clone())
}

/// What the seal of a stamp covers. Stored seals depend on this very form.
fn sender_content<'a>(registration: &'a Registration, stamp: &'a Stamp) -> impl Serialize + 'a {
    ("sender", &stamp.requester, &stamp.groups, &stamp.token, &registration.metadata.namespace, &registration.spec)
}

pub fn sealed(seal: &Seal, registration: &Registration, stamp: Stamp) -> Stamp {
    let seal = seal.over(&sender_content(registration, &stamp));
    Stamp { seal, ..stamp }
}

/// Whether `stamp` proves who sent this very spec to this workspace.
pub fn is_proven(seal: &Seal, registration: &Registration, stamp: &Stamp) -> bool {
    seal.holds(stamp.seal.as_deref(), &sender_content(registration, stamp))
}

pub fn proven_stamp(seal: &Seal, registration: &Registration) -> Option<Stamp> {
    Stamp::of(&registration.metadata).filter(|stamp| is_proven(seal, registration, stamp))
}

/// The edit that makes the registration's seals again, if one of them is of a former key.
pub fn resealed(seal: &Seal, registration: &Registration) -> Option<Edit> {
    let stamp = Stamp::of(&registration.metadata).and_then(|stamp| {
        let renewed = seal.renewed(stamp.seal.as_deref(), &sender_content(registration, &stamp))?;
        Some((annotations::GRANT, Stamp { seal: Some(renewed), ..stamp }.text()))
    });
    let decision = OperatorDecision::proven(seal, registration).and_then(|decision| {
        let signature = decision.sealed_for(seal, registration);
        (signature != decision.signature).then(|| (annotations::DECIDED, signature.text()))
    });
    let mut changes = stamp.into_iter().chain(decision).peekable();
    changes.peek()?;
    Some(
        changes.fold(Edit::if_unchanged(&registration.metadata), |edit, (key, text)| edit.annotation(key, Some(&text))),
    )
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Accept,
    Deny,
}

impl Answer {
    pub fn text(self) -> &'static str {
        match self {
            Self::Accept => "accept",
            Self::Deny => "deny",
        }
    }

    pub fn of(registration: &Registration) -> Option<Self> {
        Self::parse(registration.metadata.annotation(annotations::DECISION)?)
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        [Self::Accept, Self::Deny].into_iter().find(|answer| answer.text() == text)
    }
}

/// An operator's decision on one registration.
#[derive(Clone, Debug, PartialEq)]
pub struct OperatorDecision {
    pub answer: Answer,
    pub signature: Signature,
}

impl OperatorDecision {
    fn content<'a>(&'a self, registration: &'a Registration) -> impl Serialize + 'a {
        let meta = &registration.metadata;
        let Signature { by, at, note, .. } = &self.signature;
        ("decision", self.answer.text(), by, at, note, &meta.uid, &meta.namespace, &registration.spec)
    }

    pub fn proven(seal: &Seal, registration: &Registration) -> Option<Self> {
        let signature = Signature::read(&registration.metadata, annotations::DECIDED)?;
        let decision = Self { answer: Answer::of(registration)?, signature };
        let holds = seal.holds(decision.signature.seal.as_deref(), &decision.content(registration));
        holds.then_some(decision)
    }

    /// The signature to store on `registration`.
    pub fn sealed_for(&self, seal: &Seal, registration: &Registration) -> Signature {
        Signature { seal: seal.over(&self.content(registration)), ..self.signature.clone() }
    }
}

impl Audited for Registration {
    fn protocol(&self) -> Protocol {
        Protocol::Fleet
    }

    fn client_id(&self) -> &str {
        &self.spec.client_id
    }
}

impl Audited for Cluster {
    fn protocol(&self) -> Protocol {
        Protocol::Fleet
    }

    fn client_id(&self) -> &str {
        &self.spec.client_id
    }
}

fn listed_prefix(registration: &Registration) -> String {
    ["fleet", &registration.metadata.namespace].join(".")
}

/// The name of the registration's row among the join requests, and among the credentials.
pub fn listed_name(registration: &Registration) -> String {
    JoinRequest::name_for(&listed_prefix(registration), &registration.metadata)
}

pub fn view(registration: &Registration) -> JoinRequest {
    let meta = &registration.metadata;
    let stamp = Stamp::of(meta);
    let state = match &stamp {
        _ if is_restored(registration) => RequestState::Restored,
        Some(stamp) if stamp.observed => RequestState::of(stamp),
        _ if registration.status.granted => RequestState::Granted,
        Some(stamp) => RequestState::of(stamp),
        None if manager(registration) == Manager::Hubgate => RequestState::Held,
        None => RequestState::Unmanaged,
    };
    let prefix = listed_prefix(registration);
    let decided = Signature::read(meta, annotations::DECIDED);
    let mut view = JoinRequest::new(Protocol::Fleet, &prefix, meta, state, stamp.unwrap_or_default(), decided);
    view.spec.client_id.clone_from(&registration.spec.client_id);
    view.spec.cluster = cluster_of(registration);
    view
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::kinds::Meta;

    pub fn signed() -> (Seal, Registration) {
        let seal = Seal::default();
        seal.set_key(b"key");
        let mut request =
            Registration { metadata: Meta { uid: "1".into(), ..Meta::named("shops", "r") }, ..Default::default() };
        let stamp = sealed(&seal, &request, Stamp { requester: "till".into(), ..Default::default() });
        let decision = OperatorDecision {
            answer: Answer::Accept,
            signature: Signature::new("operator", Timestamp::UNIX_EPOCH, None),
        };
        let signature = decision.sealed_for(&seal, &request);
        request.metadata = (request.metadata.annotated(annotations::GRANT, &stamp.text()))
            .annotated(annotations::DECISION, "accept")
            .annotated(annotations::DECIDED, &signature.text());
        (seal, request)
    }

    #[test]
    fn a_seal_holds_only_for_what_it_was_made_over() {
        fn rewrite(request: &mut Registration, from: &str, to: &str) {
            for (_, value) in request.metadata.annotations.iter_mut() {
                *value = value.replace(from, to);
            }
        }
        type Tamper = fn(&mut Registration);
        let cases: [(&str, Tamper, bool, bool); 8] = [
            ("untouched", |_| {}, true, true),
            ("another UID", |request| request.metadata.uid = "2".into(), true, false),
            ("another workspace", |request| request.metadata.namespace = "other".into(), false, false),
            ("another clientID", |request| request.spec.client_id = "other".into(), false, false),
            ("another clientRandom", |request| request.spec.client_random.0 = "other".into(), false, false),
            ("another caller", |request| rewrite(request, "till", "thief"), false, true),
            ("another operator", |request| rewrite(request, "operator", "thief"), true, false),
            ("another answer", |request| rewrite(request, "accept", "deny"), true, false),
        ];
        for (case, tamper, stamp_holds, decision_holds) in cases {
            let (seal, mut request) = signed();
            tamper(&mut request);
            let found = (proven_stamp(&seal, &request).is_some(), OperatorDecision::proven(&seal, &request).is_some());
            assert_eq!(found, (stamp_holds, decision_holds), "{case}");
        }
    }

    #[test]
    fn a_denied_request_counts_as_held_before_the_leader_has_stamped_it() {
        for (verdict, answer, is_held) in [
            (Verdict::Hold, "", true),
            (Verdict::Grant, "", false),
            (Verdict::Grant, "accept", false),
            (Verdict::Grant, "deny", true),
        ] {
            let stamp = Stamp { verdict, requester: "till".into(), ..Default::default() };
            let metadata = Meta::default().annotated(annotations::GRANT, &stamp.text());
            let request =
                Registration { metadata: metadata.annotated(annotations::DECISION, answer), ..Default::default() };
            assert_eq!(is_held_for(&request, "till"), is_held, "{verdict:?} {answer}");
        }
    }

    /// The expected value comes from `openssl dgst -sha256 -hmac key`.
    #[test]
    fn stored_seals_keep_their_format() {
        let (seal, request) = signed();
        assert_eq!(proven_stamp(&seal, &request).unwrap().seal.unwrap(), "ToJ86wm5fK3CKAKT6oEdtX65X8qfjPaoZXRwaWyfcDQ");
        assert_eq!(
            OperatorDecision::proven(&seal, &request).unwrap().signature.seal.unwrap(),
            "1ok6g862jER8eSqn8FI3+d45plMhkTUnaFEw+FlGje4"
        );
    }
}
