mod situation;

use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::subsequence;

use super::*;
use crate::integrations::fleet::names;
use crate::integrations::fleet::objects::{self, Objects};
use crate::join::decision::verdict::{Reason, Verdict};
use crate::join::policy::Policy;
use crate::join::policy::tests::{NOW, any_policies, minutes_ago, policies, rulebook, seeded, shuffled_policies};
use crate::join::record::annotations::{self, Holder, Record, Stamped};
use crate::kinds::fleet::{self, ClientRandom, RegistrationSpec};
use crate::kinds::{Key, Meta};
use situation::Twist::{self, *};
use situation::{TWISTS, annotate, situation};

fn decided(twists: &[Twist], in_force: &[Arc<Policy>]) -> Decision<Plan> {
    let (request, facts) = situation(twists);
    decide(&request, &facts, &rulebook(in_force), NOW)
}

#[test]
fn the_table_with_no_policy() {
    let table: &[(&[Twist], Reason)] = &[
        (&[EmptyId], Reason::EmptyClientID),
        (&[LongId], Reason::OversizedClientID),
        (&[EmptyRandom], Reason::InvalidClientRandom),
        (&[BadLabel], Reason::InvalidLabels),
        (&[Twin], Reason::AmbiguousClientID),
        (&[Namesake], Reason::NameCollision),
        (&[ForeignNamespace], Reason::NameCollision),
        (&[LongName], Reason::NameCollision),
        (&[Dotted], Reason::NameCollision),
        (&[Clash, Accept], Reason::NameCollision),
        (&[OtherImport], Reason::ForeignImportToken),
        (&[Exists, OtherImport], Reason::ForeignImportToken),
        (&[Flooding], Reason::TooManyHeld),
        (&[WasRevoked, OwnImport], Reason::Revoked),
        (&[ClaimedByThis, WasRevoked], Reason::Revoked),
        (&[ClaimedByThis, Deny], Reason::Denied),
        (&[WasRevoked, AcceptedEarlier], Reason::Revoked),
        (&[WasRevoked, Accept], Reason::Accepted),
        (&[HasKubeconfig, HeldByOther, Alive, OwnImport], Reason::ImportToken),
        (&[], Reason::NewCluster),
        (&[NoToken], Reason::NewCluster),
        (&[Exists, Namesake], Reason::PreCreated),
        (&[HasKubeconfig], Reason::ManagerInitiated),
        (&[HeldByCaller], Reason::Rejoin),
        (&[HeldByCaller, Silent], Reason::ClusterTaken),
        (&[HeldByCaller, Alive], Reason::ClusterTaken),
        (&[HeldByCaller, Silent, NoToken], Reason::ClusterTaken),
        (&[HeldByOther, Silent], Reason::ClusterTaken),
        (&[Silent], Reason::ClusterTaken),
        (&[Exists, GrantedByFleet], Reason::ClusterTaken),
        (&[HeldByOther, Alive, Accept], Reason::Accepted),
        (&[Deny], Reason::Denied),
        (&[NoSeal], Reason::Unsealed),
        (&[NoSeal, Accept], Reason::Accepted),
        (&[TokenGone, Accept], Reason::TokenDeleted),
        (&[Deleting, Accept], Reason::ClusterDeleting),
        (&[ClaimedByThis, Alive], Reason::NewCluster),
        (&[NoToken, ImportAccount], Reason::ForeignImportToken),
        (&[Exists, NoToken, ImportAccount, Accept], Reason::ForeignImportToken),
        (&[Alive, JustClaimed], Reason::ClusterTaken),
        (&[HeldByCaller, Restored], Reason::ClusterTaken),
        (&[HeldByCaller, RestoredGrant], Reason::ClusterTaken),
        (&[Exposed], Reason::TokenExposed),
        (&[HeldByCaller, Exposed], Reason::TokenExposed),
        (&[ClaimedByThis, Exposed], Reason::NewCluster),
        (&[Exposed, Accept], Reason::Accepted),
        (&[UnprovenNamespace], Reason::NamespaceTaken),
        (&[Restored, UnprovenNamespace], Reason::NamespaceTaken),
        (&[Exists, UnprovenNamespace], Reason::PreCreated),
        (&[UnprovenNamespace, Accept], Reason::Accepted),
        (&[Alive, JustClaimed, NoToken], Reason::ClusterTaken),
        (&[OtherManager, Accept], Reason::ManagedElsewhere),
        (&[OtherManager, UsualNamespace], Reason::PreCreated),
        (&[HeldByOther, Alive, GivenUp, Accept], Reason::Abandoned),
        (&[HeldByOther, Alive, GivenUp], Reason::ClusterTaken),
        (&[ClaimedByThis, GivenUp], Reason::Abandoned),
        (&[GivenUp], Reason::Abandoned),
        (&[GivenUp, Deny], Reason::Denied),
    ];
    for (twists, expected) in table {
        assert_eq!(decided(twists, &[]).ruling.reason, *expected, "{twists:?}");
    }
}

#[test]
fn the_table_under_a_policy() {
    let table: &[(&str, &[Twist], Reason)] = &[
        ("action: Grant", &[], Reason::NewCluster),
        ("action: Hold", &[], Reason::PolicyHold),
        ("action: Hold", &[OwnImport], Reason::PolicyHold),
        ("action: Hold", &[HasKubeconfig, HeldByOther, OwnImport], Reason::ImportToken),
        ("action: Hold", &[HasKubeconfig, GrantedByFleet, OwnImport], Reason::ImportToken),
        ("action: Hold", &[HeldByOther, Alive, OwnImport], Reason::PolicyHold),
        ("action: Grant, expires: 2020-01-01T00:00:00Z", &[HasKubeconfig, HeldByOther, OwnImport], Reason::ImportToken),
        ("action: Grant, maxClusters: 2", &[HasKubeconfig, HeldByOther, OwnImport], Reason::ImportToken),
        ("action: Grant, maxClusters: 2", &[OwnImport], Reason::PolicyFull),
        ("action: Grant, rejoin: Hold", &[HasKubeconfig, HeldByOther, OwnImport], Reason::PolicyHold),
        ("action: Grant, rejoin: Refuse", &[HasKubeconfig, HeldByOther, OwnImport], Reason::RejoinRefused),
        ("action: Refuse", &[HasKubeconfig, HeldByOther, OwnImport], Reason::PolicyRefuse),
        ("action: Hold", &[HeldByOther, WasRevoked, OwnImport], Reason::Revoked),
        ("action: Grant, rejoin: WhenSilent", &[HeldByOther, Redeployed], Reason::ClusterTaken),
        ("action: Hold", &[Accept], Reason::Accepted),
        ("action: Refuse", &[Accept], Reason::PolicyRefuse),
        ("action: Refuse", &[NoSeal, Accept], Reason::PossiblyRefused),
        ("action: Refuse, match: {tokens: [banned]}", &[NoSeal, Accept], Reason::PossiblyRefused),
        ("action: Grant, rejoin: Refuse", &[HeldByOther, NoSeal, Accept], Reason::PossiblyRefused),
        ("action: Refuse, match: {clusters: [other]}", &[NoSeal, Accept], Reason::Accepted),
        ("action: Refuse", &[ClaimedByThis], Reason::NewCluster),
        ("action: Grant, rejoin: Refuse", &[ClaimedByThis, Deny], Reason::Denied),
        ("action: Refuse", &[ClaimedByThis, WasDenied, Accept], Reason::PolicyRefuse),
        ("action: Hold", &[ClaimedByThis, WasDenied, Accept], Reason::Accepted),
        ("action: Grant, rejoin: Refuse", &[ClaimedByThis, WasDenied, Accept], Reason::Accepted),
        ("action: Grant, rejoin: Refuse", &[ClaimedByThis, Alive, WasDenied, Accept], Reason::RejoinRefused),
        ("action: Grant", &[HeldByOther, Silent], Reason::ClusterTaken),
        ("action: Grant", &[HeldByCaller, Silent], Reason::ClusterTaken),
        ("action: Grant, rejoin: WhenSilent", &[HeldByCaller, Silent], Reason::Rejoin),
        ("action: Grant, rejoin: WhenSilent", &[HeldByCaller, Silent, Exposed], Reason::TokenExposed),
        ("action: Grant, rejoin: WhenSilent", &[HeldByOther, Silent], Reason::Rejoin),
        ("action: Hold, rejoin: WhenSilent", &[HeldByOther, Silent], Reason::Rejoin),
        ("action: Grant, rejoin: WhenSilent", &[HeldByOther, Alive], Reason::ClusterTaken),
        ("action: Grant, rejoin: WhenSilent", &[HeldByOther, Silent, WasRevoked], Reason::Revoked),
        ("action: Grant, rejoin: WhenSilent", &[HasKubeconfig], Reason::ManagerInitiated),
        ("action: Grant, rejoin: Hold", &[HeldByCaller, Silent], Reason::PolicyHold),
        ("action: Grant, rejoin: Refuse", &[HeldByCaller, Silent], Reason::RejoinRefused),
        ("action: Grant, rejoin: Refuse", &[Exists], Reason::PreCreated),
        ("action: Grant, maxClusters: 3", &[], Reason::NewCluster),
        ("action: Grant, maxClusters: 2", &[], Reason::PolicyFull),
        ("action: Grant, maxClusters: 2, rejoin: WhenSilent", &[Counted, Silent], Reason::Rejoin),
        ("action: Grant, expires: 2020-01-01T00:00:00Z", &[], Reason::PolicyExpired),
        ("action: Grant, labels: {set: {'a b': c}}", &[], Reason::PolicyFaulty),
        ("action: Hold, match: {preCreated: false}", &[Exists], Reason::PreCreated),
    ];
    for (spec, twists, expected) in table {
        assert_eq!(decided(twists, &policies(&[spec])).ruling.reason, *expected, "{spec} {twists:?}");
    }
}

#[test]
fn the_table_for_an_invitation() {
    let only_invited = "action: Refuse, match: {invited: false}";
    assert_eq!(decided(&[], &policies(&[only_invited])).ruling.reason, Reason::PolicyRefuse);
    let table: &[(&[&str], &[Twist], Reason)] = &[
        (&[], &[], Reason::Invited),
        (&[], &[Exists], Reason::Invited),
        (&[], &[ForOtherId], Reason::NotInvited),
        (&[], &[ForOtherWorkspace], Reason::NotInvited),
        (&[], &[Exists, ForOtherName, MayReplace], Reason::NameCollision),
        (&[], &[Namesake, MayReplace], Reason::NameCollision),
        (&[], &[Ended], Reason::InvitationEnded),
        (&[], &[Ended, Accept], Reason::InvitationEnded),
        (&[], &[HeldByInvitation], Reason::Invited),
        (&[], &[HeldByInvitation, Ended], Reason::InvitationEnded),
        (&[], &[HeldByInvitation, Alive, MayReplace], Reason::InvitationEnded),
        (&[], &[HeldByInvitation, Silent, MayReplace], Reason::InvitationEnded),
        (&[], &[ClaimedByInvitation, Alive, Ended], Reason::Invited),
        (&[], &[HeldByOther, Silent], Reason::ClusterTaken),
        (&[], &[HeldByOther, Alive, MayReplace], Reason::Invited),
        (&[], &[HeldByOther, WasRevoked, MayReplace], Reason::Revoked),
        (&[], &[Deleting, MayReplace], Reason::ClusterDeleting),
        (&[], &[Deny], Reason::Denied),
        (&[], &[Restored, UnprovenNamespace], Reason::NamespaceTaken),
        (&[only_invited], &[], Reason::Invited),
        (&["action: Hold"], &[], Reason::Invited),
        (&["action: Grant, maxClusters: 2"], &[], Reason::Invited),
        (&["action: Grant, expires: 2020-01-01"], &[], Reason::Invited),
        (&["action: Grant, rejoin: WhenSilent"], &[HeldByOther, Silent], Reason::ClusterTaken),
        (&["action: Refuse"], &[], Reason::PolicyRefuse),
        (&["action: Refuse, match: {clusters: [till]}"], &[], Reason::PolicyRefuse),
        (&["action: Grant, rejoin: Refuse"], &[HeldByOther, MayReplace], Reason::RejoinRefused),
    ];
    for (specs, twists, expected) in table {
        let twists = [&[Invitation], *twists].concat();
        assert_eq!(decided(&twists, &policies(specs)).ruling.reason, *expected, "{specs:?} {twists:?}");
    }
}

#[test]
fn a_check_in_that_may_be_a_predecessors_spends_no_invitation() {
    for (former_check_in, seconds_after_the_claim, is_spent) in
        [(None, 1, true), (Some(""), 9, false), (Some("earlier"), 9, false), (Some(""), 10, true)]
    {
        let (request, mut facts) = situation(&[Invitation, Alive]);
        let holder = Holder {
            requester: facts.invited().unwrap().account.username(),
            at: minutes_ago(59) - Duration::from_secs(seconds_after_the_claim),
            former_check_in: former_check_in.map(Into::into),
            ..Default::default()
        };
        annotate(&mut facts, annotations::HOLDER, holder.text());
        let reason = decide(&request, &facts, &rulebook(&[]), NOW).ruling.reason;
        assert_eq!(reason, if is_spent { Reason::InvitationEnded } else { Reason::Invited }, "{holder:?}");
    }
}

#[test]
fn an_invited_agent_keeps_only_the_labels_that_a_policy_names() {
    for (specs, expected) in [
        (&[][..], [None, Some("invited")]),
        (&["action: Grant"], [None, Some("invited")]),
        (&["action: Hold, labels: {allow: [region, tier]}"], [Some("own"), Some("invited")]),
        (&["action: Grant, labels: {set: {tier: edge}}"], [None, Some("edge")]),
    ] {
        let (mut request, facts) = situation(&[Invitation]);
        request.spec.cluster_labels = ["region", "tier"].map(|key| (key.into(), "own".into())).into();
        let decision = decide(&request, &facts, &rulebook(&policies(specs)), NOW);
        let plan = decision.plan().unwrap();
        assert_eq!(plan.cluster, Key::new("shops", "till"));
        assert_eq!(["region", "tier"].map(|key| plan.labels.get(key).map(String::as_str)), expected, "{specs:?}");
    }
}

#[test]
fn a_new_holder_is_not_silent_before_its_first_check_in() {
    let (request, mut facts) = situation(&[Silent]);
    annotate(&mut facts, annotations::HOLDER, Holder { at: minutes_ago(1), ..Default::default() }.text());
    let in_force = policies(&["action: Grant, rejoin: WhenSilent"]);
    assert_eq!(decide(&request, &facts, &rulebook(&in_force), NOW).ruling.reason, Reason::ClusterTaken);
}

#[test]
fn an_agent_is_not_silent_before_it_has_missed_two_check_ins() {
    let minutes = |count: u64| Duration::from_secs(count * 60);
    for (configured, interval, expected) in
        [(60, Some("15m"), 60), (60, Some("1h"), 120), (5, Some("0s"), 30), (5, Some("often"), 30), (5, None, 5)]
    {
        assert_eq!(silent_after(minutes(configured), interval), minutes(expected), "{interval:?}");
    }
}

#[test]
fn labels_are_filtered_for_a_new_cluster_and_never_change_an_existing_one() {
    let planned = |twists: &[Twist], ignore_labels, spec| {
        let (mut request, facts) = situation(twists);
        let keys =
            ["region", "tier", "env", fleet::AGENT_POD, "fleet.cattle.io/x", "management.cattle.io/x", "hubgate.dev/x"];
        request.spec.cluster_labels = keys.map(|key| (key.into(), "own".into())).into();
        let decision = decide(&request, &Facts { ignore_labels, ..facts }, &rulebook(&policies(&[spec])), NOW);
        let labels = decision
            .plan()
            .unwrap()
            .labels
            .iter()
            .filter(|(key, _)| *key != fleet::CLUSTER && *key != fleet::AGENT_POD);
        (
            labels.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" "),
            decision.plan().unwrap().dropped_labels.len(),
        )
    };
    let strict = "action: Grant, labels: {allow: ['reg*', tier], set: {tier: edge}}";
    assert_eq!(planned(&[], false, "action: Grant"), ("env=own region=own tier=own".into(), 3));
    assert_eq!(planned(&[], false, "action: Grant, labels: {allow: []}"), (String::new(), 6));
    assert_eq!(planned(&[], false, strict), ("region=own tier=edge".into(), 5));
    assert_eq!(planned(&[], true, strict), ("tier=edge".into(), 0));
    assert_eq!(planned(&[Exists], false, strict), ("tier=edge".into(), 0));
}

#[test]
fn only_a_policy_that_names_a_label_vouches_for_it() {
    for (specs, expected) in [
        (&[][..], &["region", "tier"][..]),
        (&["action: Grant, labels: {set: {tier: edge}}"], &["region"]),
        (&["action: Grant, labels: {allow: [region]}"], &[]),
    ] {
        let (mut request, facts) = situation(&[]);
        request.spec.cluster_labels = ["region", "tier", fleet::AGENT_POD].map(|key| (key.into(), "own".into())).into();
        let decision = decide(&request, &facts, &rulebook(&policies(specs)), NOW);
        assert_eq!(Vec::from_iter(decision.plan().unwrap().asserted.labels.keys()), expected, "{specs:?}");
    }
}

#[test]
fn the_reader_is_the_calling_token_and_failing_that_follows_fleets_rule() {
    for (twists, import, labelled, expected) in [
        (&[][..], Some("import"), Some("labelled"), Some("caller")),
        (&[NoToken], Some("import"), Some("labelled"), Some("import")),
        (&[NoToken], None, Some("labelled"), Some("labelled")),
        (&[NoToken], None, None, Some("caller")),
        (&[NoSeal, Accept], None, None, None),
    ] {
        let (request, facts) = situation(twists);
        let facts =
            Facts { import_account: import.map(Into::into), labelled_account: labelled.map(Into::into), ..facts };
        let decision = decide(&request, &facts, &rulebook(&[]), NOW);
        assert_eq!(decision.plan().unwrap().reader.as_ref().map(|reader| reader.subject.name.as_str()), expected);
    }
}

fn any_twists() -> impl Strategy<Value = Vec<Twist>> {
    subsequence(TWISTS.to_vec(), 0..4)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_policy_lifts_a_built_in_refusal_or_a_revocation(twists in any_twists(), in_force in any_policies()) {
        let built_in = decided(&twists, &[]);
        let amended = decided(&twists, &in_force);
        if built_in.verdict() == Verdict::Refuse {
            prop_assert_eq!(amended.verdict(), Verdict::Refuse);
        } else if built_in.verdict() == Verdict::Hold && amended.verdict() == Verdict::Grant {
            prop_assert_eq!((built_in.ruling.reason, amended.ruling.reason), (Reason::ClusterTaken, Reason::Rejoin));
        }
    }

    #[test]
    fn the_order_of_policies_does_not_matter(twists in any_twists(), (one, other) in shuffled_policies()) {
        prop_assert_eq!(decided(&twists, &one), decided(&twists, &other));
    }

    #[test]
    fn a_plan_never_names_another_clusters_objects(
        identities in prop::collection::btree_set(("[ab]{1,2}(-[ab])?", "[ab:é-]{1,3}|x{90,99}[ab]"), 2),
        in_force in any_policies(),
    ) {
        let mut footprints = Vec::new();
        for (index, (workspace, client_id)) in identities.into_iter().enumerate() {
            let (mut request, facts) = situation(&[]);
            request.metadata = Meta { uid: format!("uid-{index}"), ..Meta::named(&workspace, &format!("request-{index}")) };
            request.spec = RegistrationSpec { client_id, client_random: ClientRandom(format!("nonce-{index}")), ..request.spec };
            // Where the policies grant nothing, the built-in ruling does, so every case has a plan to check.
            let decisions = [&in_force[..], &[]].map(|policies| decide(&request, &facts, &rulebook(policies), NOW));
            let plan = decisions.iter().find_map(|decision| decision.plan()).unwrap();
            for granted in plan.rules() {
                let is_own = granted.namespace == plan.cluster_namespace
                    || (granted.namespace == workspace && granted.rule.resource_names == Some(vec![names::cluster(&request.spec.client_id)]));
                prop_assert!(is_own || objects::content_rules() == [granted.rule]);
            }
            let objects = Objects::new(&request, plan);
            let mut keys = vec![plan.cluster.clone(), Key::global(&plan.cluster_namespace), plan.credential.clone(), objects.account_key()];
            keys.extend([objects.check_in().0.key(), objects.bundle_binding().key()]);
            keys.extend(objects.readers().iter().map(|(role, _)| role.key()));
            footprints.push(keys);
        }
        prop_assert!(footprints[0].iter().all(|key| !footprints[1].contains(key)));
    }
}
