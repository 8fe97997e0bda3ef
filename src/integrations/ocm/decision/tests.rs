use proptest::prelude::*;
use proptest::sample::subsequence;

use super::*;
use crate::join::decision::invitee::Invitee;
use crate::join::decision::verdict::Verdict;
use crate::join::policy::tests::{NOW, any_policies, minutes_ago, policies, rulebook, seeded, shuffled_policies};
use crate::join::protocol::join_review::IMAGINED_UID;
use crate::join::record::annotations::{Record, Stamped};
use crate::kinds::core::Condition;
use crate::kinds::{Key, Meta};
use Twist::*;

/// One way in which a request differs from a new cluster's, sent by the bootstrap account.
#[derive(Clone, Copy, Debug)]
enum Twist {
    Stranger,
    Accepting,
    AcceptedOnce,
    JoinedBeforeHubgate,
    HeldByThisKey,
    HeldByOtherKey,
    OtherKeyApproved,
    Alive,
    WasRevoked,
    Aws,
    Deleting,
    OwnNamespace,
    ForeignNamespace,
    UnprovenNamespace,
    Barred,
    OtherBarred,
    Unbarred,
    Invitation,
    MayReplace,
    ForOtherName,
    Ended,
    /// The invitation has got another key its certificate, or this very request.
    HeldByInvitation,
    ClaimedByInvitation,
}

const TWISTS: [Twist; 17] = [
    Stranger,
    Accepting,
    AcceptedOnce,
    JoinedBeforeHubgate,
    HeldByThisKey,
    HeldByOtherKey,
    OtherKeyApproved,
    Alive,
    WasRevoked,
    Aws,
    Deleting,
    OwnNamespace,
    ForeignNamespace,
    UnprovenNamespace,
    Barred,
    OtherBarred,
    Unbarred,
];

fn decided(twists: &[Twist], in_force: &[Arc<Policy>]) -> Decision<Plan> {
    let mut cluster = ManagedCluster::default();
    let mut caller = User::new(identity::BOOTSTRAP_ACCOUNT, &[]);
    let mut facts = Facts { silent_after: Duration::from_secs(3600), ..Default::default() };
    let holder = |key: &str| Holder { key: Some(key.into()), at: minutes_ago(500), ..Default::default() }.text();
    let namespace = |of| Some(Namespace { metadata: Meta::default().labelled(ocm::CLUSTER_NAME, of) }.into());
    let account = Invitee { invitation: Key::new("invitations", "store-1"), uid: IMAGINED_UID.into() };
    let by_invitation = Holder { requester: account.username(), reason: Reason::Invited.into(), ..Default::default() };
    let mut invited = Invited { account, ..Default::default() };
    for twist in twists {
        let mut annotate = |key: &str, value| _ = cluster.metadata.annotations.insert(key.into(), value);
        match twist {
            Stranger => caller.username = "system:bootstrap:abcdef".into(),
            Accepting => cluster.spec.hub_accepts_client = true,
            AcceptedOnce => annotate(annotations::ACCEPTED, String::new()),
            JoinedBeforeHubgate => cluster.status.conditions.push(Condition::new(ocm::JOINED, true, "", "", NOW)),
            HeldByThisKey => annotate(annotations::HOLDER, holder("key")),
            HeldByOtherKey => annotate(annotations::HOLDER, holder("other")),
            OtherKeyApproved => facts.approved_keys.push("other".into()),
            Alive => facts.heartbeat = Some(minutes_ago(59)),
            WasRevoked => annotate(annotations::REVOKED, String::new()),
            Aws => annotate(ocm::AWS_ARN, String::new()),
            Deleting => cluster.metadata.deletion_timestamp = Some(NOW),
            OwnNamespace => facts.namespace = namespace("store-1"),
            ForeignNamespace => facts.namespace = namespace("other"),
            UnprovenNamespace => facts.has_unproven_namespace = true,
            Barred => facts.barred.push("agent".into()),
            Unbarred => facts.has_unbarred_agent = true,
            OtherBarred => facts.barred.push("other".into()),
            Invitation => caller.username = invited.account.username(),
            MayReplace => invited.terms.replace = true,
            ForOtherName => invited.account.invitation.name = "other".into(),
            Ended => invited.ended = Some("has expired".into()),
            HeldByInvitation => {
                annotate(annotations::HOLDER, Holder { key: Some("other".into()), ..by_invitation.clone() }.text())
            }
            ClaimedByInvitation => {
                annotate(annotations::HOLDER, Holder { request_uid: "uid".into(), ..by_invitation.clone() }.text())
            }
        }
    }
    facts.invited = Invitee::called(&caller.username).map(|_| invited);
    facts.cluster = Some(cluster.into());
    decide(
        &Request { cluster: "store-1", key: Some("key"), common_name: Some("agent"), uid: "uid", caller: &caller },
        &facts,
        &rulebook(in_force),
        NOW,
    )
}

#[test]
fn the_table() {
    let grant = "action: Grant";
    let silent = "action: Grant, rejoin: WhenSilent";
    let table: &[(&[&str], &[Twist], Reason)] = &[
        (&[], &[], Reason::AwaitingApproval),
        (&[], &[Accepting, HeldByOtherKey], Reason::ClusterTaken),
        (&[grant], &[], Reason::PolicyGrant),
        (&[grant], &[Accepting, OwnNamespace], Reason::PolicyGrant),
        (&[grant], &[Accepting, HeldByThisKey], Reason::PolicyGrant),
        (&[grant], &[Stranger], Reason::AwaitingApproval),
        (&["action: Grant, match: {users: ['system:bootstrap:*']}"], &[Stranger], Reason::PolicyGrant),
        (&[grant], &[Accepting, HeldByOtherKey], Reason::ClusterTaken),
        (&[grant], &[OtherKeyApproved], Reason::ClusterTaken),
        (&[grant], &[Accepting, JoinedBeforeHubgate], Reason::ClusterTaken),
        (&[grant], &[ForeignNamespace], Reason::NamespaceTaken),
        (&[grant], &[AcceptedOnce, HeldByThisKey], Reason::SwitchedOff),
        (&[grant], &[JoinedBeforeHubgate], Reason::SwitchedOff),
        (&[grant], &[WasRevoked], Reason::Revoked),
        (&[grant], &[Aws], Reason::AwsIdentity),
        (&[grant], &[OwnNamespace, UnprovenNamespace], Reason::NamespaceTaken),
        (&[grant], &[Accepting, OwnNamespace, UnprovenNamespace], Reason::PolicyGrant),
        (&[grant], &[Barred], Reason::RevokedIdentity),
        (&[grant], &[OtherBarred], Reason::PolicyGrant),
        (&[grant], &[Unbarred], Reason::ClusterTaken),
        (&[grant], &[Deleting], Reason::ClusterDeleting),
        (&[silent], &[Accepting, HeldByOtherKey], Reason::Rejoin),
        (&[silent], &[Accepting, HeldByOtherKey, Alive], Reason::ClusterTaken),
        (&[silent], &[Accepting, JoinedBeforeHubgate], Reason::ClusterTaken),
        (&["action: Hold, rejoin: WhenSilent"], &[Stranger, Accepting, HeldByOtherKey], Reason::ClusterTaken),
        (&["action: Grant, rejoin: Refuse"], &[Accepting, HeldByOtherKey], Reason::RejoinRefused),
        (&["action: Hold"], &[], Reason::PolicyHold),
        (&["action: Refuse"], &[Stranger], Reason::PolicyRefuse),
        (&["action: Grant, maxClusters: 2"], &[], Reason::PolicyFull),
        (&["action: Grant, expires: 2020-01-01T00:00:00Z"], &[], Reason::PolicyExpired),
    ];
    for (specs, twists, expected) in table {
        assert_eq!(decided(twists, &policies(specs)).ruling.reason, *expected, "{specs:?} {twists:?}");
    }
}

#[test]
fn the_table_for_an_invitation() {
    let table: &[(&[&str], &[Twist], Reason)] = &[
        (&[], &[], Reason::Invited),
        (&[], &[ForOtherName], Reason::NotInvited),
        (&[], &[Ended], Reason::InvitationEnded),
        (&[], &[Barred, MayReplace], Reason::RevokedIdentity),
        (&[], &[Accepting, HeldByInvitation, MayReplace], Reason::ClusterTaken),
        (&[], &[Accepting, HeldByInvitation, JoinedBeforeHubgate], Reason::InvitationEnded),
        (&[], &[Accepting, ClaimedByInvitation, Ended], Reason::Invited),
        (&[], &[Accepting, HeldByOtherKey], Reason::ClusterTaken),
        (&[], &[OtherKeyApproved], Reason::ClusterTaken),
        (&[], &[Accepting, HeldByOtherKey, Alive, MayReplace], Reason::Invited),
        (&[], &[WasRevoked, MayReplace], Reason::Revoked),
        (&[], &[AcceptedOnce, MayReplace], Reason::SwitchedOff),
        (&[], &[ForeignNamespace], Reason::NamespaceTaken),
        (&[], &[Aws], Reason::AwsIdentity),
        (&["action: Refuse, match: {invited: false}"], &[], Reason::Invited),
        (&["action: Hold"], &[], Reason::Invited),
        (&["action: Grant, maxClusters: 2"], &[], Reason::Invited),
        (&["action: Refuse, match: {invited: true}"], &[], Reason::PolicyRefuse),
        (&["action: Grant, rejoin: Refuse"], &[Accepting, HeldByOtherKey, MayReplace], Reason::RejoinRefused),
    ];
    for (specs, twists, expected) in table {
        let twists = [&[Invitation], *twists].concat();
        assert_eq!(decided(&twists, &policies(specs)).ruling.reason, *expected, "{specs:?} {twists:?}");
    }
}

#[test]
fn an_agent_is_not_silent_before_it_has_missed_two_renewals() {
    for (interval, expected) in [(0, 40), (-5, 40), (60, 120), (i64::MAX, 7200)] {
        let mut cluster = ManagedCluster::default();
        cluster.spec.lease_duration_seconds = interval;
        assert_eq!(silent_after(Duration::from_secs(40), Some(&cluster)).as_secs(), expected);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn only_rejoin_lifts_a_hold_that_has_a_cause(twists in subsequence(TWISTS.to_vec(), 0..4), in_force in any_policies()) {
        let built_in = decided(&twists, &[]).ruling.reason;
        let amended = decided(&twists, &in_force);
        if amended.verdict() == Verdict::Grant {
            let reasons = (built_in, amended.ruling.reason);
            prop_assert!(matches!(reasons, (Reason::AwaitingApproval, Reason::PolicyGrant) | (Reason::ClusterTaken, Reason::Rejoin)), "{reasons:?}");
        }
    }

    #[test]
    fn the_order_of_policies_does_not_matter(twists in subsequence(TWISTS.to_vec(), 0..4), (one, other) in shuffled_policies()) {
        prop_assert_eq!(decided(&twists, &one), decided(&twists, &other));
    }

    #[test]
    fn a_plan_names_no_other_cluster(in_force in any_policies()) {
        for granted in decided(&[], &in_force).plan().into_iter().flat_map(Stamped::rules) {
            let is_about_clusters = granted.rule.api_groups == Some(vec![ocm::GROUP.into()]);
            prop_assert!(["", "store-1"].contains(&granted.namespace.as_str()));
            prop_assert_eq!(granted.rule.resource_names, is_about_clusters.then(|| vec!["store-1".to_owned()]));
        }
    }
}
