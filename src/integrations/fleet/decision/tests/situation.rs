//! Builds a request and its facts from a list of twists.

use std::sync::Arc;
use std::time::Duration;

use crate::integrations::fleet::decision::{Caller, CallerToken, Facts};
use crate::integrations::fleet::names;
use crate::integrations::fleet::objects::namespace::namespace_of;
use crate::integrations::fleet::registration::{Answer, OperatorDecision};
use crate::join::decision::invitee::Invitee;
use crate::join::decision::verdict::{Reason, Verdict};
use crate::join::invitation::{Invited, Terms};
use crate::join::policy::tests::{NOW, minutes_ago};
use crate::join::protocol::join_review::IMAGINED_UID;
use crate::join::record::annotations::{self, Holder, Record, Signature, Stamp};
use crate::kinds::fleet::{self, ClientRandom, Cluster, ClusterSpec, Registration, RegistrationSpec};
use crate::kinds::{Key, Kind, Meta};
use Twist::*;

/// One way in which a request differs from a new cluster's, sent with token `stores`. They apply in this order.
#[derive(Clone, Copy, Debug)]
pub enum Twist {
    EmptyId,
    LongId,
    EmptyRandom,
    BadLabel,
    Exists,
    Dotted,
    LongName,
    HasKubeconfig,
    HeldByCaller,
    HeldByOther,
    ClaimedByThis,
    Counted,
    GrantedByFleet,
    Alive,
    Silent,
    Redeployed,
    JustClaimed,
    Restored,
    RestoredGrant,
    OtherManager,
    UsualNamespace,
    WasRevoked,
    Deleting,
    Twin,
    Namesake,
    ForeignNamespace,
    UnprovenNamespace,
    Clash,
    Flooding,
    OwnImport,
    OtherImport,
    TokenGone,
    Exposed,
    NoToken,
    ImportAccount,
    NoSeal,
    GivenUp,
    AcceptedEarlier,
    Accept,
    Deny,
    /// Its stamp shows a denial.
    WasDenied,
    /// The caller is the account of an invitation for Cluster `till`.
    Invitation,
    MayReplace,
    ForOtherId,
    ForOtherName,
    ForOtherWorkspace,
    Ended,
    HeldByInvitation,
    ClaimedByInvitation,
}

pub const TWISTS: [Twist; 41] = [
    LongName,
    EmptyId,
    LongId,
    EmptyRandom,
    BadLabel,
    Exists,
    Dotted,
    HasKubeconfig,
    HeldByCaller,
    HeldByOther,
    ClaimedByThis,
    Counted,
    GrantedByFleet,
    Alive,
    Silent,
    Redeployed,
    JustClaimed,
    Restored,
    RestoredGrant,
    OtherManager,
    UsualNamespace,
    WasRevoked,
    Deleting,
    Twin,
    Namesake,
    ForeignNamespace,
    UnprovenNamespace,
    Clash,
    Flooding,
    OwnImport,
    OtherImport,
    TokenGone,
    Exposed,
    NoToken,
    ImportAccount,
    NoSeal,
    GivenUp,
    AcceptedEarlier,
    Accept,
    Deny,
    WasDenied,
];

fn cluster(facts: &mut Facts) -> &mut Cluster {
    if facts.clusters.is_empty() {
        let spec = ClusterSpec { client_id: "store-1".into(), ..Default::default() };
        facts.clusters.push(Cluster { metadata: Meta::named("shops", "till"), spec, ..Default::default() }.into());
    }
    Arc::make_mut(&mut facts.clusters[0])
}

pub fn annotate(facts: &mut Facts, key: &str, value: String) {
    cluster(facts).metadata.annotations.insert(key.into(), value);
}

pub fn situation(twists: &[Twist]) -> (Registration, Facts) {
    let spec = RegistrationSpec {
        client_id: "store-1".into(),
        client_random: ClientRandom("nonce".into()),
        ..Default::default()
    };
    let mut request = Registration {
        metadata: Meta { uid: "uid".into(), ..Meta::named("shops", "request") },
        spec,
        ..Default::default()
    };
    let mut facts = Facts {
        credential_namespace: "credentials".into(),
        silent_after: Duration::from_secs(3600),
        ..Default::default()
    };
    let mut token = Some(CallerToken { name: "stores".into(), ..Default::default() });
    let holder = |token: &str| Holder { token: Some(token.into()), at: minutes_ago(500), ..Default::default() };
    let said = |answer, minutes| {
        Some(OperatorDecision { answer, signature: Signature::new("operator", minutes_ago(minutes), None) })
    };
    let import = |cluster: &str| {
        Some(CallerToken { name: names::import_token(cluster), imports: Some(cluster.into()), ..Default::default() })
    };
    let mut account = "caller";
    let mut invited = Invited {
        account: Invitee { invitation: Key::new("shops", "till"), uid: IMAGINED_UID.into() },
        terms: Terms {
            client_id: "store-1".into(),
            labels: [("tier".into(), "invited".into())].into(),
            ..Default::default()
        },
        ended: None,
    };
    let by_invitation =
        Holder { requester: invited.account.username(), reason: Reason::Invited.into(), ..Default::default() };
    for twist in twists {
        match twist {
            EmptyId => request.spec.client_id.clear(),
            LongId => request.spec.client_id = "é".repeat(51),
            EmptyRandom => request.spec.client_random.0.clear(),
            BadLabel => request.spec.cluster_labels = [("a b".into(), "c".into())].into(),
            Exists => _ = cluster(&mut facts),
            Dotted => cluster(&mut facts).metadata.name = "a.b".into(),
            LongName => cluster(&mut facts).metadata.name = "a".repeat(64),
            HasKubeconfig => cluster(&mut facts).spec.kube_config_secret = "kubeconfig".into(),
            HeldByCaller => annotate(&mut facts, annotations::HOLDER, holder("stores").text()),
            HeldByOther => annotate(&mut facts, annotations::HOLDER, holder("other").text()),
            ClaimedByThis => annotate(
                &mut facts,
                annotations::HOLDER,
                Holder { request_uid: "uid".into(), ..holder("stores") }.text(),
            ),
            Counted => annotate(
                &mut facts,
                annotations::HOLDER,
                Holder { policy: Some("p0".into()), ..holder("stores") }.text(),
            ),
            GrantedByFleet => facts.has_grant = true,
            Alive => cluster(&mut facts).status.agent.last_seen = minutes_ago(59).to_string(),
            Silent => cluster(&mut facts).status.agent.last_seen = minutes_ago(60).to_string(),
            Redeployed => cluster(&mut facts).last_seen_changed = Some(minutes_ago(1)),
            JustClaimed => {
                let former_check_in = Some(cluster(&mut facts).status.agent.last_seen.clone());
                annotate(&mut facts, annotations::HOLDER, Holder { former_check_in, ..holder("stores") }.text())
            }
            RestoredGrant => (facts.has_grant, facts.has_restored_grant) = (true, true),
            Restored => cluster(&mut facts).metadata.creation_timestamp = Some(minutes_ago(1)),
            OtherManager => _ = cluster(&mut facts).metadata.labels.insert(fleet::MANAGEMENT.into(), "other".into()),
            UsualNamespace => cluster(&mut facts).status.namespace = names::cluster_namespace("shops", "till"),
            WasRevoked => {
                annotate(&mut facts, annotations::REVOKED, "stolen".into());
                annotate(&mut facts, annotations::REVOKED_BY, Signature::new("operator", minutes_ago(5), None).text());
            }
            Deleting => cluster(&mut facts).metadata.deletion_timestamp = Some(NOW),
            Twin => facts.clusters = vec![cluster(&mut facts).clone().into(); 2],
            Namesake => facts.namesake = Some(Arc::default()),
            ForeignNamespace => facts.namespace = Some(namespace_of(&Key::new("shops", "other")).into()),
            UnprovenNamespace => {
                let name = facts.cluster().map_or(names::cluster("store-1"), |cluster| cluster.name().into());
                facts.namespace = Some(namespace_of(&Key::new("shops", &name)).into());
                facts.has_unproven_namespace = true;
            }
            Clash => facts.clash = Some("another registration".into()),
            Flooding => facts.at_held_limit = Some(5000),
            OwnImport => token = import(cluster(&mut facts).name()),
            OtherImport => token = import("other"),
            TokenGone => token = token.map(|token| CallerToken { is_deleted: true, ..token }),
            Exposed => token = token.map(|token| CallerToken { exposed_by: Some("stolen".into()), ..token }),
            NoToken => token = None,
            ImportAccount => account = "import-token-till-uid",
            NoSeal => {}
            GivenUp => facts.is_abandoned = true,
            AcceptedEarlier => facts.operator_decision = said(Answer::Accept, 6),
            Accept => facts.operator_decision = said(Answer::Accept, 1),
            Deny => facts.operator_decision = said(Answer::Deny, 1),
            WasDenied => {
                let stamp = Stamp { verdict: Verdict::Refuse, reason: Reason::Denied.into(), ..Stamp::default() };
                request.metadata.annotations.insert(annotations::GRANT.into(), stamp.text());
            }
            Invitation => token = None,
            MayReplace => invited.terms.replace = true,
            ForOtherId => invited.terms.client_id = "other".into(),
            ForOtherName => invited.account.invitation.name = "other".into(),
            ForOtherWorkspace => invited.account.invitation.namespace = "other".into(),
            Ended => invited.ended = Some("has expired".into()),
            HeldByInvitation => annotate(&mut facts, annotations::HOLDER, by_invitation.text()),
            ClaimedByInvitation => annotate(
                &mut facts,
                annotations::HOLDER,
                Holder { request_uid: "uid".into(), ..by_invitation.clone() }.text(),
            ),
        }
    }
    let invited = twists.iter().any(|twist| matches!(twist, Invitation)).then_some(invited);
    let username = match &invited {
        Some(invited) => invited.account.username(),
        None => format!("system:serviceaccount:shops:{account}"),
    };
    let caller = Caller { username, groups: Vec::new(), token, invited };
    facts.caller = (!twists.iter().any(|twist| matches!(twist, NoSeal))).then_some(caller);
    (request, facts)
}
