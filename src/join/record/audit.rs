//! The audit line. Its fields are public interface; `docs/reference/audit.md` lists them.

use super::annotations::{ASSERTED_LABELS, LABELS_CHECKED, Record, Signature, Stamp};
use super::cluster_record::ClusterRecord;
use super::member_key::PublicKey;
use crate::admission::review::Review;
use crate::join::decision::invitee::invitation_of;
use crate::join::decision::verdict::{Reason, ReasonCode, Verdict};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Kind, Meta};
use crate::runtime::metrics;
use crate::text::{clipped, printable};

pub const TARGET: &str = "hubgate::audit";
/// The limit on a clientID. A longer one is refused, and clipped in the audit line.
pub const CLIENT_ID_BYTES: usize = 128;
/// The limit on an operator's reason, which is copied into records, Events and the audit line.
pub const NOTE_BYTES: usize = 1024;

/// A kind that decisions are made on.
pub trait Audited: Kind {
    fn protocol(&self) -> Protocol;

    fn client_id(&self) -> &str {
        ""
    }

    /// The invitation that a line is about, as `namespace/name`, or nothing.
    fn invitation(&self, stamp: &Stamp) -> String {
        invitation_of(&stamp.requester)
    }
}

pub struct Entry<'a> {
    protocol: &'static str,
    stage: &'static str,
    kind: &'static str,
    object: &'a Meta,
    pub stamp: &'a Stamp,
    /// The request's clientID, which is empty in a protocol that has none.
    pub client_id: &'a str,
    invitation: String,
    admission_uid: &'a str,
    dry_run: bool,
    signature: Option<&'a Signature>,
}

impl<'a> Entry<'a> {
    pub fn of_controller<K: Audited>(object: &'a K, stamp: &'a Stamp, signature: Option<&'a Signature>) -> Self {
        Self {
            protocol: object.protocol().name(),
            client_id: object.client_id(),
            invitation: object.invitation(stamp),
            stage: "writer",
            kind: K::RESOURCE.kind,
            object: object.meta(),
            stamp,
            admission_uid: &stamp.admission_uid,
            dry_run: false,
            signature,
        }
    }

    pub fn of_admission<K: Audited>(review: &'a Review<K>, stamp: &'a Stamp) -> Self {
        Self {
            stage: "admission",
            admission_uid: &review.uid,
            dry_run: review.dry_run == Some(true),
            ..Self::of_controller(&review.object, stamp, None)
        }
    }

    pub fn log(&self) {
        let Self { stamp, object, .. } = self;
        let verdict = stamp.verdict.to_string();
        if !self.dry_run {
            metrics::DECISIONS.with_label_values(&[self.protocol, self.stage, &verdict, stamp.reason.as_str()]).inc();
        }
        tracing::info!(
            target: TARGET,
            audit = 1,
            stage = self.stage,
            protocol = self.protocol,
            kind = self.kind,
            namespace = object.namespace,
            name = object.name,
            uid = object.uid,
            admissionUID = self.admission_uid,
            cluster = stamp.cluster,
            clientID = printable(&clipped(self.client_id, CLIENT_ID_BYTES)),
            invitation = self.invitation,
            requester = stamp.requester,
            token = stamp.token.as_deref().unwrap_or_default(),
            verdict,
            reason = stamp.reason.as_str(),
            policy = stamp.policy.as_deref().unwrap_or_default(),
            decidedBy = self.signature.map_or("", |signature| &signature.by),
            note = self.signature.and_then(|signature| signature.note.as_deref()).unwrap_or_default(),
            dryRun = self.dry_run,
            observed = stamp.observed,
            message = stamp.message,
        );
    }
}

/// What an operator can do to a request, a cluster or a credential. The names are the audit line's reasons.
#[derive(Clone, Copy, Debug)]
pub enum OperatorAction {
    Accepted,
    Denied,
    Revoked,
    RevocationLifted,
    Retired,
    Invited,
    InvitationRevoked,
    TokenRevoked,
    Adopted,
    Rotated,
    RecoveryAllowed,
    KeyAccepted,
    LabelsVouchedFor,
}

impl OperatorAction {
    /// The stamp of the audit line. `request` is the stamp of the object that was acted on.
    fn stamp(self, cluster: &str, request: Stamp) -> Stamp {
        let verdict = match self {
            Self::Accepted
            | Self::Invited
            | Self::Adopted
            | Self::Rotated
            | Self::RecoveryAllowed
            | Self::KeyAccepted
            | Self::LabelsVouchedFor => Verdict::Grant,
            Self::Denied | Self::Revoked | Self::Retired | Self::InvitationRevoked | Self::TokenRevoked => {
                Verdict::Refuse
            }
            Self::RevocationLifted => Verdict::Hold,
        };
        let message = "an operator's decision".into();
        Stamp { verdict, reason: ReasonCode(format!("{self:?}")), message, cluster: cluster.into(), ..request }
    }
}

/// Logs the action that `review` takes, with the reason in the signature that it stores under `key`.
pub fn log_operator_action<K: Audited>(review: &Review<K>, cluster: &str, action: OperatorAction, key: &str) {
    let note = Signature::read(review.object.meta(), key).and_then(|signature| signature.note);
    log_operator_saying(review, cluster, action, note.as_deref());
}

/// Logs the action that `review` takes, for the reason in `note`.
pub fn log_operator_saying<K: Audited>(review: &Review<K>, cluster: &str, action: OperatorAction, note: Option<&str>) {
    let mut stamp = action.stamp(cluster, Stamp::of(review.object.meta()).unwrap_or_default());
    if matches!(action, OperatorAction::TokenRevoked) {
        stamp.token = Some(review.object.name().into());
    }
    let signature = signature_of(review, note);
    Entry { stage: "operator", signature: Some(&signature), ..Entry::of_admission(review, &stamp) }.log();
}

/// Logs that `review` vouches for a cluster's labels, if it does. That can earn the cluster an export's Secret.
pub fn log_vouching<K: Audited>(review: &Review<K>, old: &Meta) {
    let new = review.object.meta();
    let clears_asserted = old.annotation(ASSERTED_LABELS).is_some() && new.annotation(ASSERTED_LABELS).is_none();
    let is_checked = |cluster: &Meta| cluster.annotation(LABELS_CHECKED) == Some("true");
    if clears_asserted || (is_checked(new) && !is_checked(old)) {
        let labels: Vec<_> = new.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        log_operator_saying(review, &new.name, OperatorAction::LabelsVouchedFor, Some(&labels.join(",")));
    }
}

/// Logs that `review` asks for a new exported token. `source` is the kind of object that stands for the cluster.
pub fn log_rotation<K: Kind>(review: &Review<K>, source: &'static str, cluster: &str, note: &str) {
    let stamp = OperatorAction::Rotated.stamp(cluster, Stamp::default());
    let entry = Entry {
        protocol: source,
        stage: "operator",
        kind: K::RESOURCE.kind,
        object: review.object.meta(),
        stamp: &stamp,
        client_id: "",
        invitation: String::new(),
        admission_uid: &review.uid,
        dry_run: review.dry_run == Some(true),
        signature: Some(&signature_of(review, Some(note))),
    };
    entry.log();
}

/// Logs that an operator's accept of `request` has lifted the revocation of `cluster`.
pub fn log_lift_by_accept(request: &impl Audited, cluster: &str, operator: &Signature) {
    let stamp = OperatorAction::RevocationLifted.stamp(cluster, Stamp::of(request.meta()).unwrap_or_default());
    Entry { stage: "operator", ..Entry::of_controller(request, &stamp, Some(operator)) }.log();
}

/// What can become of a member's key. The names are the audit line's reasons.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(clippy::enum_variant_names, reason = "a reason in a log has to say by itself what it is about")]
pub enum KeyEvent {
    KeyEnrolled,
    KeyWaiting,
    KeyCopied,
    KeyOutdated,
}

/// Logs what has become of the `key` that `requester` has shown for the cluster of `record`.
pub fn log_key_event(record: &ClusterRecord, event: KeyEvent, key: &PublicKey, requester: &str) {
    let stamp = Stamp {
        verdict: if matches!(event, KeyEvent::KeyEnrolled) { Verdict::Grant } else { Verdict::Hold },
        reason: ReasonCode(format!("{event:?}")),
        message: format!("the member's key {}", key.fingerprint()),
        cluster: record.name().into(),
        requester: requester.into(),
        ..Stamp::default()
    };
    Entry::of_controller(record, &stamp, None).log();
}

impl Audited for ClusterRecord {
    fn protocol(&self) -> Protocol {
        self.spec.protocol
    }
}

fn signature_of<K>(review: &Review<K>, note: Option<&str>) -> Signature {
    let note = note.map(|note| clipped(note, NOTE_BYTES));
    Signature::new(&review.user_info.username, Default::default(), note.as_deref())
}

/// Logs that the leader has signed an invitation which came with the install.
pub fn log_invitation_with_install(invitation: &impl Audited, signature: &Signature) {
    let stamp = Stamp {
        verdict: Verdict::Grant,
        reason: Reason::Invited.into(),
        message: "it was applied with hubgate itself".into(),
        cluster: invitation.name().into(),
        ..Stamp::default()
    };
    Entry::of_controller(invitation, &stamp, Some(signature)).log();
}
