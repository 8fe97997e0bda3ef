//! What hubgate stores in annotations. Every later release must read these as they are.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::client::access::User;
use crate::join::decision::verdict::{Decision, Reason, ReasonCode, Verdict};
pub use crate::kinds::Record;
use crate::kinds::rbac::{PolicyRule, Subject};
use crate::kinds::{Meta, Unparsed, is_default};
pub use crate::names::{ASSERTED_LABELS, GRANT, HOLDER, LABELS_CHECKED, REVOKED};
use crate::runtime::clock::{self, Timestamp};

/// An operator's `accept` or `deny`, the reason for it, and their [`Signature`].
pub const DECISION: &str = "hubgate.dev/decision";
pub const REASON: &str = "hubgate.dev/reason";
pub const DECIDED: &str = "hubgate.dev/decided";
/// The [`Signature`] of the operator who set [`REVOKED`].
pub const REVOKED_BY: &str = "hubgate.dev/revoked-by";
/// The [`Signature`] of the operator who last lifted a cluster's revocation.
pub const LIFTED: &str = "hubgate.dev/revocation-lifted";
/// The [`Signature`] of the operator who is retiring a revoked cluster.
pub const RETIRED: &str = "hubgate.dev/retired";
/// Marks an invitation as a new one, though an earlier one with the same terms and reason has been used.
pub const AGAIN: &str = "hubgate.dev/again";
/// What the leader found when it checked a revocation.
pub const REVOCATION_CHECK: &str = "hubgate.dev/revocation-check";
/// The [`Signature`] of whoever last switched a ManagedCluster on.
pub const ACCEPTED: &str = "hubgate.dev/accepted";
/// The [`Signature`] of an invitation's author.
pub const INVITED_BY: &str = "hubgate.dev/invited-by";
/// The invitation that a Fleet Cluster was made for, as `namespace/name`.
pub const MADE_FOR: &str = "hubgate.dev/made-for";
/// When a registration arrived from a backup.
pub const RESTORED: &str = "hubgate.dev/restored";
/// When hubgate found a granted registration's ServiceAccount gone.
pub const ACCOUNT_LOST: &str = "hubgate.dev/account-lost";
/// When hubgate found that the hub rejects the tokens of a granted registration's time.
pub const TOKEN_REJECTED: &str = "hubgate.dev/token-rejected";
/// The [`Signature`] of the operator who last asked for a new credential for a cluster's agent.
pub const ROTATE: &str = "hubgate.dev/rotate";
/// The [`Signature`] of the operator who has let a restored cluster's member recover.
pub const RECOVER: &str = "hubgate.dev/recover";
/// The [`Signature`] of the operator who has accepted a member's key. Its note starts with the key's fingerprint.
pub const MEMBER_KEY: &str = "hubgate.dev/member-key";

const FORMAT: u32 = 1;
/// How much newer than its holder record a cluster may be without having been restored.
const RESTORED_IF_NEWER_BY: Duration = Duration::from_secs(300);

impl Record for Stamp {}
impl Record for Holder {}
impl Record for Signature {}

/// The latest decision on a request, and who sent it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stamp {
    pub format: u32,
    pub verdict: Verdict,
    pub reason: ReasonCode,
    pub message: String,
    pub requester: String,
    #[serde(skip_serializing_if = "is_default")]
    pub groups: Vec<String>,
    /// The Fleet token that `requester` is the account of.
    #[serde(skip_serializing_if = "is_default")]
    pub token: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub policy: Option<String>,
    pub cluster: String,
    #[serde(skip_serializing_if = "is_default")]
    pub rules: Option<Unparsed<Vec<GrantedRule>>>,
    #[serde(skip_serializing_if = "is_default")]
    pub credential: Option<Credential>,
    /// The keys of the labels that a ManagedCluster's agent gave it.
    #[serde(skip_serializing_if = "is_default")]
    pub asserted_labels: Vec<String>,
    /// Whether `asserted_labels` were noted in the cluster's annotation for exports, which an operator may remove.
    #[serde(skip_serializing_if = "is_default")]
    pub labels_noted: bool,
    /// Whether the stamp was written under `--observe`, so that nothing came of it.
    #[serde(skip_serializing_if = "is_default")]
    pub observed: bool,
    pub at: Timestamp,
    #[serde(rename = "admissionUID", skip_serializing_if = "is_default")]
    pub admission_uid: String,
    #[serde(skip_serializing_if = "is_default")]
    pub seal: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GrantedRule {
    /// The rule's namespace. It is left out where the rule holds in the whole cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    #[serde(flatten)]
    pub rule: PolicyRule,
}

impl GrantedRule {
    pub fn all_in(namespace: &str, rules: Vec<PolicyRule>) -> impl Iterator<Item = Self> {
        rules.into_iter().map(move |rule| Self { namespace: namespace.into(), rule })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Credential {
    pub namespace: String,
    pub name: String,
    pub keys: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reader: Option<Subject>,
}

/// A plan, as a stamp shows it.
pub trait Stamped {
    fn rules(&self) -> Vec<GrantedRule>;

    fn credential(&self) -> Option<Credential> {
        None
    }
}

impl Stamp {
    pub fn of(meta: &Meta) -> Option<Self> {
        Self::read(meta, GRANT)
    }

    /// A stamp that says who asked, and when. [`Self::showing`] adds the decision.
    pub fn sent_by(caller: &User, admission_uid: &str, at: Timestamp) -> Self {
        Self {
            requester: caller.username.clone(),
            groups: caller.groups.clone(),
            admission_uid: admission_uid.into(),
            at,
            ..Self::default()
        }
    }

    /// This stamp with the decision and its plan.
    pub fn showing(self, decision: &Decision<impl Stamped>) -> Self {
        self.ruled(decision).planned(decision)
    }

    /// This stamp with the decision but not its plan, which is enough for an audit line.
    pub fn ruled<Plan>(self, decision: &Decision<Plan>) -> Self {
        Self {
            format: FORMAT,
            verdict: decision.verdict(),
            reason: decision.ruling.reason.into(),
            message: decision.ruling.message.clone(),
            policy: decision.policy.clone(),
            cluster: decision.cluster.clone(),
            observed: false,
            ..self
        }
    }

    /// This stamp with the rights and the credential that the decision gives, if it is a grant.
    pub fn planned(self, decision: &Decision<impl Stamped>) -> Self {
        let plan = decision.plan();
        Self {
            rules: plan.and_then(|plan| Unparsed::new(&plan.rules())),
            credential: plan.and_then(Stamped::credential),
            ..self
        }
    }

    /// Whether writing `decision` would tell a reader nothing new.
    pub fn shows<Plan>(&self, decision: &Decision<Plan>) -> bool {
        self.reason == decision.ruling.reason
            && self.policy == decision.policy
            && self.cluster == decision.cluster
            && !self.observed
    }

    /// What the caller should hear about a request that was stored.
    pub fn warning(&self) -> Option<String> {
        let Self { verdict, reason, message, .. } = self;
        match (self.observed, verdict) {
            (true, _) => {
                Some(format!("hubgate is only observing; its verdict would be {verdict}. {reason}: {message}"))
            }
            (false, Verdict::Hold) => Some(format!("hubgate is holding this request. {reason}: {message}")),
            (false, Verdict::Refuse) if *reason == Reason::Denied => {
                Some(format!("hubgate will not grant this request. {reason}: {message}"))
            }
            (false, _) => None,
        }
    }
}

/// Who joined as a cluster, when, and on whose authority. It outlives the request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Holder {
    pub format: u32,
    pub requester: String,
    #[serde(skip_serializing_if = "is_default")]
    pub token: Option<String>,
    /// The fingerprint of an OCM agent's first key.
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// The common name of an OCM agent's certificates.
    #[serde(skip_serializing_if = "is_default")]
    pub common_name: Option<String>,
    /// Whether another OCM agent had the name before. The ClusterRecord says so too, but that may get lost.
    #[serde(skip_serializing_if = "is_default")]
    pub has_predecessor: bool,
    pub request: String,
    #[serde(rename = "requestUID")]
    pub request_uid: String,
    pub at: Timestamp,
    pub reason: ReasonCode,
    #[serde(skip_serializing_if = "is_default")]
    pub policy: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub decided_by: Option<String>,
    /// The operator's own words.
    #[serde(skip_serializing_if = "is_default")]
    pub note: Option<String>,
    /// When an operator recorded this holder. `at` is then when the cluster is thought to have joined.
    #[serde(skip_serializing_if = "is_default")]
    pub adopted_at: Option<Timestamp>,
    /// A Fleet Cluster's `lastSeen` at the claim. While it stands, the holder's own agent has not checked in.
    /// An invited holder has it even if its predecessor never checked in, and it is then empty.
    /// For an invited OCM cluster, when its former agent joined.
    #[serde(skip_serializing_if = "is_default")]
    pub former_check_in: Option<String>,
    /// The invitation that the cluster joined by, as `namespace/name`.
    #[serde(skip_serializing_if = "is_default")]
    pub invitation: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub invited_by: Option<String>,
    /// The keys of the labels that the invitation gave the cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub invited_labels: Vec<String>,
}

impl Holder {
    /// Whether `cluster` is clearly newer than this record, as it is after a restore.
    pub fn predates(&self, cluster: &Meta) -> bool {
        cluster.created() > clock::after(self.at, RESTORED_IF_NEWER_BY)
    }

    /// A cluster's holder. An unreadable record gives an unknown one, as the name is still taken.
    pub fn of(meta: &Meta) -> Option<Self> {
        meta.annotation(HOLDER)?;
        Some(Self::read(meta, HOLDER).unwrap_or_default())
    }

    pub fn new(request: &Meta, stamp: &Stamp, signature: Option<&Signature>, at: Timestamp) -> Self {
        Self {
            format: FORMAT,
            requester: stamp.requester.clone(),
            token: stamp.token.clone(),
            request: request.name.clone(),
            request_uid: request.uid.clone(),
            at,
            reason: stamp.reason.clone(),
            policy: stamp.policy.clone(),
            decided_by: signature.map(|signature| signature.by.clone()),
            note: signature.and_then(|signature| signature.note.clone()),
            ..Self::default()
        }
    }

    /// The holder of a cluster that joined without hubgate.
    pub fn adopted(at: Timestamp) -> Self {
        Self { format: FORMAT, at, reason: Reason::Adopted.into(), ..Self::default() }
    }

    /// Whether `adopt` may replace the `stored` holder: only if there is none, or an operator recorded it.
    pub fn is_open_to_adoption(stored: Option<&Self>) -> bool {
        stored.is_none_or(|stored| stored.reason == Reason::Adopted)
    }

    /// The policy whose quota the cluster counts against.
    pub fn counted_under(&self) -> Option<&str> {
        self.policy.as_deref().filter(|_| self.invitation.is_none())
    }

    /// Whether the stored request with this UID made the claim.
    pub fn is_from(&self, uid: &str) -> bool {
        !uid.is_empty() && self.request_uid == uid
    }
}

/// Which operator made a decision, as the API server authenticated them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signature {
    pub by: String,
    pub at: Timestamp,
    #[serde(skip_serializing_if = "is_default")]
    pub note: Option<String>,
    /// Where the operator could approve. `None` in a protocol with no workspaces, and in format 2.
    #[serde(skip_serializing_if = "is_default")]
    pub reach: Option<Reach>,
    #[serde(skip_serializing_if = "is_default")]
    pub seal: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Reach {
    /// The operator may approve in every workspace.
    Hub,
    Workspace,
}

impl Signature {
    pub fn new(by: &str, at: Timestamp, note: Option<&str>) -> Self {
        Self { by: by.into(), at, note: note.filter(|note| !note.is_empty()).map(Into::into), ..Self::default() }
    }

    /// This signature with the operator's reason.
    pub fn saying(&self, note: Option<&str>) -> Self {
        Self { reach: self.reach, ..Self::new(&self.by, self.at, note) }
    }

    /// Whether this operator may lift `revocation`. One whose reach is not on record counts as an administrator's,
    /// except for its own author.
    pub fn may_lift(&self, revocation: &Self) -> bool {
        match (self.reach, revocation.reach) {
            (None | Some(Reach::Hub), _) | (_, Some(Reach::Workspace)) => true,
            (Some(Reach::Workspace), Some(Reach::Hub)) => false,
            (Some(Reach::Workspace), None) => self.by == revocation.by,
        }
    }
}

/// The signature of the cluster's revocation, if it is revoked. A mark with no signature gives an empty one, which
/// counts as older than any decision.
pub fn revocation_of(cluster: &Meta) -> Option<Signature> {
    cluster.annotation(REVOKED)?;
    Some(Signature::read(cluster, REVOKED_BY).unwrap_or_default())
}

pub fn revoked_at(cluster: &Meta) -> Option<Timestamp> {
    revocation_of(cluster).map(|signature| signature.at)
}

/// Until when a revoked cluster's invitations were made in vain: its revocation, or its retirement after that.
pub fn closed_at(cluster: &Meta) -> Option<Timestamp> {
    let retired = Signature::read(cluster, RETIRED).map(|signature| signature.at);
    revoked_at(cluster).map(|revoked| revoked.max(retired.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn opens_whole<R: Record>(stored: &str) {
        let record = R::read(&Meta::default().annotated("key", stored), "key").expect(stored);
        assert_eq!(record.text(), stored);
    }

    #[test]
    fn records_of_format_1_open_whole() {
        opens_whole::<Stamp>(concat!(
            r#"{"format":1,"verdict":"Grant","reason":"NewCluster","message":"m","requester":"u","groups":["g"],"#,
            r#""token":"t","policy":"p","cluster":"c","rules":[{"namespace":"n","apiGroups":[""],"resources":["r"],"#,
            r#""verbs":["get"]}],"credential":{"namespace":"n","name":"c-1","keys":["token"],"reader":"#,
            r#"{"kind":"ServiceAccount","name":"a","namespace":"n"}},"assertedLabels":["l"],"observed":true,"#,
            r#""at":"2026-01-02T03:04:05.678Z","admissionUID":"a","seal":"s"}"#
        ));
        let rules = r#"[{"namespace":"n","apiGroups":[""],"resources":["r"],"verbs":["get"]},{"verbs":["list"]}]"#;
        let stored: Unparsed<Vec<GrantedRule>> = serde_json::from_str(rules).unwrap();
        assert_eq!(Unparsed::new(&stored.parse().unwrap()), Some(stored));
        opens_whole::<Holder>(concat!(
            r#"{"format":1,"requester":"u","token":"t","key":"k","request":"r","requestUID":"i","#,
            r#""at":"2026-01-02T03:04:05Z","reason":"Accepted","policy":"p","decidedBy":"o","note":"n"}"#
        ));
        opens_whole::<Signature>(r#"{"by":"o","at":"2026-01-02T03:04:05Z","note":"n","seal":"s"}"#);
    }

    #[test]
    fn a_holder_that_names_its_agent_opens_whole() {
        opens_whole::<Holder>(concat!(
            r#"{"format":1,"requester":"u","key":"k","commonName":"c","hasPredecessor":true,"request":"r","#,
            r#""requestUID":"i","at":"2026-01-02T03:04:05Z","reason":"Accepted"}"#
        ));
    }

    #[test]
    fn a_tenant_lifts_only_what_a_tenant_has_revoked() {
        use Reach::*;
        let signature = |by: &str, reach| Signature { by: by.into(), reach, ..Default::default() };
        for (lifter, revoker, expected) in [
            (("admin", Some(Hub)), ("other", Some(Hub)), true),
            (("admin", Some(Hub)), ("tenant", Some(Workspace)), true),
            (("admin", Some(Hub)), ("other", None), true),
            (("tenant", Some(Workspace)), ("other", Some(Workspace)), true),
            (("tenant", Some(Workspace)), ("admin", Some(Hub)), false),
            (("demoted", Some(Workspace)), ("demoted", Some(Hub)), false),
            (("tenant", Some(Workspace)), ("admin", None), false),
            (("tenant", Some(Workspace)), ("", None), false),
            (("tenant", Some(Workspace)), ("tenant", None), true),
        ] {
            let found = signature(lifter.0, lifter.1).may_lift(&signature(revoker.0, revoker.1));
            assert_eq!(found, expected, "{lifter:?} {revoker:?}");
        }
    }

    #[test]
    fn an_unreadable_holder_still_takes_the_name() {
        let holder = Holder::of(&Meta::default().annotated(HOLDER, "{")).expect("taken");
        assert!(!holder.is_from(""));
    }
}
